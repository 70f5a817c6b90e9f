"""Compare Washboard's clean predictions with each library's own, on full-size models.

    python benchmarks/library_parity.py [--images ../shared/data/detection/coco128/images/train2017]

The transformers and timm models are trained ones from the hub. Ultralytics' have random weights.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import PIL.Image
import timm
import torch
import transformers

import washboard as wb
from washboard import tools
from washboard_plugins.models._ultralytics import library
from washboard_plugins.models.timm import Timm
from washboard_plugins.models.transformers import Transformers
from washboard_plugins.models.ultralytics import Ultralytics
from washboard_plugins.models.yolo_onnx import YoloOnnx
from washboard_plugins.tasks.classification.task import Classification
from washboard_plugins.tasks.detection.task import Detection

PHOTOS = (415, 581, 472)  # 359x640, 473x500 and 640x226
BEST = 20


def predictions(model, task, photos):
    subject = wb.Subject.load(model, task, "cpu")
    with subject.network.running():
        return subject.predict([subject.prepare(wb.Scene("", photo)) for photo in photos])


def report(name, score_gaps, box_gaps=()):
    boxes = f"{max(box_gaps):.0e}" if box_gaps else ""
    print(f"| {name} | {max(score_gaps):.0e} | {boxes} |", flush=True)


def compare_scores(name, model, photos, probabilities):
    ours = torch.tensor(np.array(predictions(model, Classification(), photos))).softmax(1)
    theirs = np.array([probabilities(PIL.Image.fromarray(photo)) for photo in photos])
    report(name, [np.abs(ours.numpy() - theirs).max()])


def compare_boxes(name, model, photos, detect):
    """Pair each of the library's best boxes with our nearest one of its class."""
    score_gaps, box_gaps = [], []
    for photo, ours in zip(photos, predictions(model, Detection(), photos), strict=True):
        boxes, scores, labels = map(np.asarray, detect(photo))
        for row in np.argsort(-scores)[:BEST]:
            box_gap = np.abs(ours.boxes - boxes[row]).max(1)
            score_gap = abs(ours.scores - scores[row])
            nearest = np.where(ours.classes == labels[row], box_gap + score_gap, np.inf).argmin()
            score_gaps.append(score_gap[nearest])
            box_gaps.append(box_gap[nearest])
    report(name, score_gaps, box_gaps)


def timm_classifier(name, photos):
    module = timm.create_model(name, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(module))

    def probabilities(image):
        return module(transform(image)[None])[0].softmax(0)

    compare_scores(f"timm {name}", Timm(id=name), photos, probabilities)


def transformers_classifier(name, photos):
    pipeline = transformers.pipeline("image-classification", name, device="cpu")

    def probabilities(image):
        return pipeline.forward(pipeline.preprocess(image)).logits[0].softmax(0)

    compare_scores(name, Transformers(id=name), photos, probabilities)


def transformers_detector(name, photos, folder, **options):
    pipeline = transformers.pipeline("object-detection", name, device="cpu")
    pipeline.image_processor = transformers.AutoImageProcessor.from_pretrained(name, **options)
    pipeline.save_pretrained(folder)

    def detect(photo):
        """Run the pipeline's steps but the last, which rounds boxes to whole pixels."""
        output = pipeline.forward(pipeline.preprocess(PIL.Image.fromarray(photo)))
        [found] = pipeline.image_processor.post_process_object_detection(
            output, 0, [photo.shape[:2]]
        )
        return found["boxes"], found["scores"], found["labels"]

    compare_boxes(f"{name}, {options['size']}", Transformers(path=folder), photos, detect)


def ultralytics_detector(ultralytics, name, photos, folder):
    torch.manual_seed(0)
    is_rtdetr = "rtdetr" in name
    model = (ultralytics.RTDETR if is_rtdetr else ultralytics.YOLO)(f"{name}.yaml")
    for part in model.model.modules():
        if isinstance(part, torch.nn.BatchNorm2d):
            part.momentum = 1  # so that one real image keeps the random outputs from fading
    picture = torch.tensor(photos[1][:448, :448]).permute(2, 0, 1)[None] / 255
    model.model.train().predict(picture)
    task = "detect" if is_rtdetr else model.task
    checkpoint = folder / f"{name}.pt"
    torch.save(
        {"model": model.model.eval(), "train_args": {"imgsz": 640, "task": task}}, checkpoint
    )
    exported = ultralytics.YOLO(checkpoint).export(format="onnx", simplify=False)
    options = {"confidence": 1e-6, "multi_label": False}
    for loader in (
        Ultralytics(path=checkpoint, trusted=True, **options),
        YoloOnnx(path=exported, **options),
    ):

        def detect(photo, path=loader.path):
            boxes = ultralytics.YOLO(path)(photo[..., ::-1], conf=1e-6, device="cpu")[0].boxes
            return boxes.xyxy, boxes.conf, boxes.cls

        compare_boxes(loader.path.name, loader, photos, detect)


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    default = "../shared/data/detection/coco128/images/train2017"
    parser.add_argument("--images", type=Path, default=default)
    images = parser.parse_args().images
    photos = [tools.read_image(images / f"{number:012}.jpg") for number in PHOTOS]
    print("| Model | Largest gap in a score | In a box, pixels |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        timm_classifier("resnet18.a1_in1k", photos)
        for name in ("microsoft/resnet-50", "google/vit-base-patch16-224"):
            transformers_classifier(name, photos)
        sizes = {"shortest_edge": 800, "longest_edge": 1333}, {"max_height": 640, "max_width": 640}
        for size in sizes:
            transformers_detector("facebook/detr-resnet-50", photos, folder / "detr", size=size)
        os.environ |= {"YOLO_VERBOSE": "false", "YOLO_CONFIG_DIR": scratch}
        with library() as ultralytics:
            for name in ("yolo11n", "yolo26n-seg", "yolov8n-pose", "yolov8n-rtdetr"):
                ultralytics_detector(ultralytics, name, photos, folder)


if __name__ == "__main__":
    main()
