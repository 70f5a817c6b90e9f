"""Ultralytics' own checkpoints and exports, of small random networks, against Ultralytics."""

import logging
import os
import sys
import warnings

import cv2
import numpy as np
import PIL.Image
import pytest
import torch

import washboard as wb
from loaders.loader_kit import assert_same_detections, enliven, label_of
from washboard_plugins.models._ultralytics import library
from washboard_plugins.models.onnx import Onnx
from washboard_plugins.models.ultralytics import Ultralytics
from washboard_plugins.models.yolo_onnx import YoloOnnx
from washboard_plugins.tasks.classification.task import Classification
from washboard_plugins.tasks.detection.task import Detection
from washboard_plugins.tasks.segmentation.task import Segmentation

pytestmark = pytest.mark.filterwarnings("ignore")
SIZE, NAMES = 128, {0: "person", 1: "car"}
LEVELS = [2, 3, 4]
NETWORKS = {
    "detect": {"head": [[LEVELS, 1, "Detect", ["nc"]]]},
    "grey": {"head": [[LEVELS, 1, "Detect", ["nc"]]], "channels": 1},
    "two_heads": {"head": [[LEVELS, 1, "Detect", ["nc"]]], "end2end": True},
    "segment": {"head": [[LEVELS, 1, "Segment", ["nc", 8, 8]]]},
    "pose": {"head": [[LEVELS, 1, "Pose", ["nc", [3, 3]]]], "kpt_shape": [3, 3]},
    "obb": {"head": [[LEVELS, 1, "OBB", ["nc", 1]]]},
    "rtdetr": {"head": [[LEVELS, 1, "RTDETRDecoder", ["nc", 32, 60, 2, 2, 1, 32]]]},
    "classify": {"head": [[-1, 1, "Classify", ["nc"]]]},
    "semantic": {"head": [[[2, 3], 1, "SemanticSegment", ["nc"]]]},
}
CLASSES = {
    "segment": "Segmentation",
    "pose": "Pose",
    "obb": "OBB",
    "rtdetr": "RTDETRDetection",
    "classify": "Classification",
    "semantic": "SemanticSegmentation",
}


@pytest.fixture
def ultralytics(tmp_path_factory, monkeypatch, caplog):
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path_factory.getbasetemp()))
    threads = torch.get_num_threads()
    with library() as package, caplog.at_level(logging.ERROR, "ultralytics"):
        yield package
    torch.set_num_threads(threads)


@pytest.fixture
def checkpoint(ultralytics, tmp_path):
    def save(kind, bias=0.2):
        from ultralytics.nn import tasks

        config = {"nc": 2, "backbone": [[-1, 1, "Conv", [16, 3, 2]] for _ in range(5)]}
        channels = NETWORKS[kind].get("channels", 3)
        torch.manual_seed(0)
        build = getattr(tasks, f"{CLASSES.get(kind, 'Detection')}Model")
        module = build(config | NETWORKS[kind], ch=channels, verbose=False)
        for name, parameter in module.model[-1].named_parameters():
            if "dfl" not in name and (name.endswith("bias") or not parameter.any()):
                torch.nn.init.normal_(parameter, std=bias)
        enliven(module.train(), lambda batch: module.predict(batch[:, :channels]))
        module.names = NAMES
        task = kind if kind in CLASSES and kind != "rtdetr" else "detect"
        torch.save(
            {"model": module, "train_args": {"imgsz": SIZE, "task": task}}, tmp_path / "best.pt"
        )
        return tmp_path / "best.pt"

    return save


def results_of(ultralytics, path, photos):
    model, options = ultralytics.YOLO(path), {"imgsz": SIZE, "conf": 0.001, "device": "cpu"}
    return [model(photo[..., ::-1], **options)[0] for photo in photos]


def assert_same(predictions, results):
    for found, result in zip(predictions, results, strict=True):
        assert_same_detections(found, result.boxes.xyxy, result.boxes.conf, result.boxes.cls)


@pytest.mark.parametrize("kind", ["detect", "two_heads", "segment", "pose", "rtdetr"])
def test_a_checkpoint_equals_ultralytics(ultralytics, checkpoint, photos, predict, gradient, kind):
    path = checkpoint(kind)
    model = Ultralytics(**Ultralytics.recognise(str(path)), trusted=True, multi_label=False)
    subject, predictions = predict(model, Detection(), photos)
    assert_same(predictions, results_of(ultralytics, path, photos))
    assert subject.task.model.classes == ("person", "car") and not subject.network.self_contained
    assert gradient(subject, photos[0], label_of(subject.task, [9, 9, 200, 300], photos[0])).any()


def test_a_checkpoint_with_one_channel_gets_grey_images(ultralytics, checkpoint, photos, predict):
    path = checkpoint("grey")
    _, found = predict(Ultralytics(path=path, trusted=True, multi_label=False), Detection(), photos)
    assert_same(found, results_of(ultralytics, path, photos))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("detect", {}),
        ("detect", {"dynamic": True}),
        ("two_heads", {"nms": False}),
        ("segment", {}),
        ("segment", {"nms": True, "conf": 0.001}),
        ("pose", {}),
        ("rtdetr", {}),
    ],
)
def test_an_export_equals_ultralytics(ultralytics, checkpoint, photos, predict, kind, options):
    path = ultralytics.YOLO(checkpoint(kind)).export(format="onnx", simplify=False, **options)
    model = YoloOnnx(**YoloOnnx.recognise(path), multi_label=False)
    _, predictions = predict(model, Detection(), photos)
    assert_same(predictions, results_of(ultralytics, path, photos))


def test_the_defaults_suppress_as_ultralytics_validates(ultralytics, checkpoint, photos, predict):
    from ultralytics.models.yolo.detect import DetectionValidator

    path, square = checkpoint("detect"), np.ascontiguousarray(photos[1][:SIZE, :SIZE])
    _, [found] = predict(Ultralytics(path=path, trusted=True), Detection(), [square])
    validator = DetectionValidator(save_dir=path.parent)
    validator.end2end = False
    with torch.no_grad():
        output = ultralytics.YOLO(path).model(torch.tensor(square).permute(2, 0, 1)[None] / 255)
    [wanted] = validator.postprocess(output)
    assert_same_detections(found, wanted["bboxes"].clip(0, SIZE), wanted["conf"], wanted["cls"])
    options = YoloOnnx(path=path)
    ours = options.confidence, options.nms_iou, options.max_detections
    assert ours == (validator.args.conf, validator.args.iou, validator.args.max_det)


def test_a_classifier_equals_ultralytics(ultralytics, checkpoint, photos, predict):
    path = checkpoint("classify")
    wanted = [result.probs.data for result in results_of(ultralytics, path, photos)]
    _, logits = predict(Ultralytics(path=path, trusted=True), Classification(), photos)
    np.testing.assert_allclose(torch.tensor(np.array(logits)).softmax(1), wanted, atol=1e-5)

    exported = ultralytics.YOLO(path).export(format="onnx", simplify=False)
    subject, probabilities = predict(Onnx(path=exported), Classification(), photos)
    np.testing.assert_allclose(probabilities, wanted, atol=1e-5)
    assert subject.task.model.classes == ("person", "car") and not YoloOnnx.recognise(exported)


def test_a_semantic_segmenter_equals_ultralytics(ultralytics, checkpoint, photos, predict):
    path = checkpoint("semantic", bias=0)
    _, masks = predict(Ultralytics(path=path, trusted=True), Segmentation(), photos)
    for mask, result in zip(masks, results_of(ultralytics, path, photos), strict=True):
        wanted = result.semantic_mask.data.numpy()
        for index in NAMES:
            ours, theirs = mask == index, wanted == index
            assert (ours & theirs).sum() > 0.9 * (ours | theirs).sum()


def test_an_object_is_scored_and_comes_back_unchanged(ultralytics, checkpoint, photos, tmp_path):
    yolo = ultralytics.YOLO(checkpoint("detect"))
    before = {name: tensor.clone() for name, tensor in yolo.model.state_dict().items()}
    samples = []
    for photo in photos:
        boxes = yolo(photo[..., ::-1], conf=0.001, max_det=3, device="cpu")[0].boxes
        samples.append((photo, {"boxes": boxes.xyxy.tolist(), "labels": boxes.cls.int().tolist()}))
    keys = {"dataset": {"classes": ["person", "car"]}, "metrics": ["map"]}
    keys["model"] = {"max_detections": 3, "multi_label": False}
    suite = {"task": "detection", "scenarios": {}, **keys}
    results = wb.run(suite, model=yolo, dataset=samples, out=tmp_path / "out", progress=False)
    assert results.score("clean") == pytest.approx(100)
    torch.testing.assert_close(dict(yolo.model.state_dict()), before, atol=0, rtol=0)


def test_mistakes(checkpoint):
    path = checkpoint("obb")
    with pytest.raises(wb.InputError, match="`trusted: true`"):
        Ultralytics(path=path).load("detection", "cpu")
    renamed = path.rename(path.with_name("it's.pt"))
    with pytest.raises(wb.InputError, match="for 'obb', not detection"):
        Ultralytics(path=renamed, trusted=True).load("detection", "cpu")


def test_its_import_is_offline_and_leaves_the_process_as_it_was(tmp_path, monkeypatch):
    def process():
        functions = torch.save, PIL.Image.open, cv2.imread
        printed = repr(np.full(40, 0.5)), repr(torch.full([40], 0.5))
        return functions, printed, dict(os.environ), cv2.getNumThreads(), list(warnings.filters)

    def its_modules():
        return [name for name in sys.modules if name.partition(".")[0] == "ultralytics"]

    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path))
    for name in its_modules():
        monkeypatch.delitem(sys.modules, name)
    before = process()
    with library() as ultralytics:
        assert os.environ["YOLO_OFFLINE"] == "true" and not ultralytics.utils.ONLINE
        assert PIL.Image.open not in before[0]
    for name in its_modules():
        del sys.modules[name]
    assert process() == before
