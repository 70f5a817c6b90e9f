import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper

import washboard as wb
from washboard import tools
from washboard_plugins.models.darknet.loader import Darknet
from washboard_plugins.models.yolo_onnx import YoloOnnx
from washboard_plugins.tasks.detection.task import Detection

METADATA = {"names": "{0: 'cat', 1: \"o'dog\"}", "imgsz": "[64, 64]"}
FRAME = np.zeros((100, 200, 3), np.uint8)
V5 = np.zeros((2000, 7), np.float32)
V5[:3] = [32, 32, 16, 8, 0.9, 0, 1], [33, 32, 16, 8, 0.8, 0, 1], [60, 20, 16, 16, 1, 0.5, 0]
V8 = np.hstack([V5[:, :4], V5[:, 4:5] * V5[:, 5:]]).T
FINAL = np.float32([[52, 12, 68, 28, 0.5, 0], [24, 28, 40, 36, 0.9, 1], [0] * 6])
# Centres and sizes as shares of the image, then a score for each class.
RTDETR = np.float32([[0.5, 0.5, 0.25, 0.25, 1e-4, 0.9], [0.9, 0.2, 0.2, 0.2, 0.5, 1e-4]])


def with_masks(output, axis):
    coefficients = np.full(np.where(np.arange(2) == axis, 32, output.shape), -3, np.float32)
    masks = np.zeros((32, 4, 4), np.float32)
    return {"output0": np.concatenate([output, coefficients], axis), "output1": masks}


def export(folder, output, /, metadata=METADATA, size=(64, 64), **options):
    """A file that answers `output` for one image, or each of a dict of outputs."""
    outputs = output if isinstance(output, dict) else {"output0": output}
    nodes = [
        helper.make_node("Constant", [], [name], value=numpy_helper.from_array(array[None]))
        for name, array in outputs.items()
    ]
    images = helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, *size])
    results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
    graph = helper.make_graph(nodes, "yolo", [images], results)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, metadata)
    onnx.save(model, folder / "yolo.onnx")
    return YoloOnnx(path=folder / "yolo.onnx", **options)


def predict(model, image=FRAME):
    subject = wb.Subject.load(model, Detection(), "cpu")
    with subject.network.running():
        return subject, subject.predict([subject.prepare(wb.Scene("", image))] * 2)[1]


@pytest.mark.parametrize("output", [V5, V8, FINAL, with_masks(V5, 1), with_masks(V8, 0)])
@pytest.mark.parametrize(
    ("metadata", "size", "names"),
    [(METADATA, ("height", "width"), ("cat", "o'dog")), ({}, (64, 64), ())],
)
def test_each_layout_gives_the_same_boxes_in_the_frame(tmp_path, output, metadata, size, names):
    subject, seen = predict(export(tmp_path, output, metadata, size))
    np.testing.assert_allclose(seen.boxes, [[75, 37.5, 125, 62.5], [162.5, 0, 200, 37.5]])
    assert seen.scores == pytest.approx([0.9, 0.5]) and seen.classes.tolist() == [1, 0]
    assert seen.shapes == isinstance(output, dict)
    assert (subject.task.model.classes, subject.preprocessing.letterbox) == (names, 114)


@pytest.mark.parametrize(
    ("output", "keys", "message"),
    [
        (np.vstack([V8, V8]), {}, r"shape \(1, 12, 2000\) and names 2 classes"),
        (V8, {"head": "v5"}, "does not fit `head: v5`"),
        (V8 - 3, {}, "outside 0 to 1"),
        (V8[0], {"metadata": {}}, r"shape \(1, 2000\)"),
        (V8, {"metadata": {"task": "obb"}}, "'obb', which gives no upright boxes"),
        (RTDETR, {}, r"layout `head: final`.*its layout: `head: rtdetr`\."),
        (np.pad(RTDETR, [(0, 20), (0, 3)]), {"metadata": {}}, "as RT-DETR does.*`head: rtdetr`"),
        (V5[:99, :6] * np.float32(0.9), {"metadata": {}}, "its layout: `head: v5`"),
        (V5[:84], {"metadata": {}}, "Give its layout: `head: v5` or `head: v8`"),
    ],
)
def test_another_kind_of_export_is_refused(tmp_path, output, keys, message):
    with pytest.raises(wb.InputError, match=message):
        predict(export(tmp_path, output, **keys))


@pytest.mark.parametrize(
    "keys",
    [{"head": "rtdetr"}, {"metadata": METADATA | {"description": "Ultralytics rt-detr-l model"}}],
)
def test_rt_detr_gets_a_stretched_image_and_gives_shares_of_it(tmp_path, keys):
    _, seen = predict(export(tmp_path, RTDETR, **keys))
    np.testing.assert_allclose(seen.boxes, [[75, 37.5, 125, 62.5], [160, 10, 200, 30]], atol=1e-4)
    assert seen.scores == pytest.approx([0.9, 0.5]) and seen.classes.tolist() == [1, 0]


def test_a_task_for_dense_scenes_raises_the_limit_on_boxes(tmp_path):
    corners = 3 * np.mgrid[:20, :20].reshape(2, -1)
    output = np.vstack([corners + 1, np.full((2, 400), 2), np.full((2, 400), [[0.9], [0]])])
    counts = []
    for keys in ({}, {"max_detections": 7}):
        model = export(tmp_path, output.astype(np.float32), **keys)
        subject = wb.Subject.load(model, Detection(max_detections=1000), "cpu")
        counts.append(len(subject.predict([subject.prepare(wb.Scene("", FRAME))])[0].scores))
    assert counts == [400, 7]


def test_a_file_with_two_branches_is_refused_until_one_is_picked(tmp_path):
    outputs = {"output0": V8 * np.float32(0.5), "main": V8}
    with pytest.raises(wb.InputError, match=r"output0, main\. Name one with `output`"):
        predict(export(tmp_path, outputs))
    for choice, best in (("main", 0.9), (1, 0.9), ("output0", 0.45)):
        assert predict(export(tmp_path, outputs, output=choice))[1].scores[0] == pytest.approx(best)


@pytest.mark.parametrize("output", [V5, V8, FINAL])
def test_an_output_that_is_not_finite_is_reported(tmp_path, output):
    assert predict(export(tmp_path, np.where(output == 0, np.nan, output)))[1].invalid


def test_a_real_networks_output_gives_that_networks_detections(trained, coco128, tmp_path):
    image = tools.read_image(coco128.images / "000000000074.jpg")
    subject, expected = predict(Darknet(**trained, letterbox=114, nms="plain"), image)
    batch = subject.preprocessing.batch([subject.prepare(wb.Scene("", image)).image])
    with torch.no_grad():
        heads = subject.network.function.eval()(torch.from_numpy(batch)).heads
    start, end = torch.cat([head.boxes(head.logits[0], head.cells()) for head in heads]).chunk(2, 1)
    chances = torch.cat([head.logits[0, :, 4:] for head in heads]).sigmoid()
    output = torch.cat([(start + end) / 2, end - start, chances], 1).numpy()
    seen = predict(export(tmp_path, output, {}, (320, 320), nms_iou=0.45), image)[1]
    assert expected.scores[0] > 0.5
    np.testing.assert_allclose(seen.boxes[:20], expected.boxes[:20], atol=0.01)
    np.testing.assert_array_equal(seen.classes[:20], expected.classes[:20])
