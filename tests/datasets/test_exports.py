"""`init` reads the exports of labelling tools, as their makers document them."""

import json

import numpy as np
import PIL.Image
import pytest
import yaml

import washboard as wb
from washboard.plan import Plan
from washboard.suite.suite import load_suite

# Each export holds one 80x40 image, with one person in this box, and also knows cars.
BOX = [10, 5, 30, 25]
PHOTO = np.zeros((40, 80, 3), np.uint8)
MASK = np.zeros((40, 80), np.uint8)
MASK[5:25, 10:30] = 1
ROW = "1 0.25 0.375 0.25 0.5"
NAMES = "car\nperson\n"


def coco(name):
    return {
        "info": {},
        "categories": [{"id": 1, "name": "car"}, {"id": 2, "name": "person"}],
        "images": [{"id": 0, "file_name": name, "width": 80, "height": 40}],
        "annotations": [{"id": 0, "image_id": 0, "category_id": 2, "bbox": [10, 5, 20, 20]}],
    }


def voc(first_pixel, note=""):
    corners = f"<xmin>{10 + first_pixel}</xmin><ymin>{5 + first_pixel}</ymin>"
    box = f"<bndbox>{corners}<xmax>30</xmax><ymax>25</ymax></bndbox>"
    return f"<annotation>{note}<object><name>person</name>{box}</object></annotation>"


def cvat(shape):
    labels = "<label><name>car</name></label><label><name>person</name></label>"
    image = f'<image id="0" name="a.jpg" width="80" height="40">{shape}<tag label="car"/></image>'
    return f"<annotations><meta><job><labels>{labels}</labels></job></meta>{image}</annotations>"


def label_studio(kind, value, image="/data/upload/3/0a1b2c3d-a%20b.jpg"):
    result = {"type": kind, "original_width": 80, "original_height": 40, "value": value}
    done, skipped = {"result": [result], "was_cancelled": False}, {"was_cancelled": True}
    return [
        {"id": 1, "annotations": [skipped, done], "data": {"image": image}},
        {"id": 2, "annotations": [], "data": {"image": "/data/upload/3/unlabelled.jpg"}},
    ]


def in_splits(files):
    """Roboflow's three folders. Only the validation images are there, so only they can be read."""
    export = {}
    for split in ("train", "valid", "test"):
        for name, content in files.items():
            is_missing = split != "valid" and ".jpg" in name
            export[f"{split}/{name}"] = None if is_missing else content
    return export


UPRIGHT = {"x": 12.5, "y": 12.5, "width": 25, "height": 50, "rectanglelabels": ["person"]}
BOXES = {
    "CVAT for images": {
        "annotations.xml": cvat('<box label="person" xtl="10" ytl="5" xbr="30" ybr="25"/>'),
        "images/a.jpg": PHOTO,
    },
    "CVAT for images, a polygon": {
        "annotations.xml": cvat('<polygon label="person" points="10,5;30,9;12,25"/>'),
        "images/a.jpg": PHOTO,
    },
    "CVAT COCO": {
        "annotations/instances_default.json": coco("a.jpg"),
        "images/default/a.jpg": PHOTO,
    },
    "CVAT COCO, older": {
        "annotations/instances_default.json": coco("a.jpg"),
        "images/a.jpg": PHOTO,
    },
    "CVAT YOLO": {
        "obj.data": "classes = 2\ntrain = data/train.txt\nnames = data/obj.names\nbackup = backup/",
        "obj.names": NAMES,
        "train.txt": "data/obj_train_data/a.jpg",
        "obj_train_data/a.jpg": PHOTO,
        "obj_train_data/a.txt": ROW,
    },
    "CVAT Ultralytics": {
        "data.yaml": "Validation: Validation.txt\nnames: {0: car, 1: person}\npath: .",
        "Validation.txt": "data/images/Validation/a.jpg",
        "images/Validation/a.jpg": PHOTO,
        "labels/Validation/a.txt": ROW,
    },
    "CVAT VOC": {
        "labelmap.txt": "# label:color_rgb:parts:actions\nperson:1,2,3::",
        "Annotations/a.xml": voc(0),
        "ImageSets/Main/default.txt": "a",
        "JPEGImages/a.jpg": PHOTO,
    },
    "Label Studio JSON": {
        "project-3.json": label_studio("rectanglelabels", UPRIGHT),
        "images/a b.jpg": PHOTO,
    },
    "Label Studio JSON, rotated, from local files": {
        "project-3.json": label_studio(
            "rectanglelabels", UPRIGHT | {"x": 37.5, "rotation": 90}, "/data/local-files/?d=x/a.jpg"
        ),
        "x/a.jpg": PHOTO,
    },
    "Label Studio COCO": {"result.json": coco("images\\0a-a.jpg"), "images/0a-a.jpg": PHOTO},
    "Label Studio YOLO": {
        "classes.txt": NAMES,
        "notes.json": {"categories": [{"id": 0, "name": "car"}, {"id": 1, "name": "person"}]},
        "images/a.jpg": PHOTO,
        "labels/a.txt": ROW,
    },
    "Label Studio VOC": {
        "Annotations/a.xml": voc(0, "<owner><name>Label Studio</name></owner>"),
        "images/a.jpg": PHOTO,
    },
    "Roboflow COCO": in_splits({"_annotations.coco.json": coco("a.jpg"), "a.jpg": PHOTO}),
    "Roboflow YOLOv8": in_splits({"images/a.jpg": PHOTO, "labels/a.txt": ROW})
    | {"data.yaml": "train: ../train/images\nval: ../valid/images\nnames: [car, person]"},
    "Roboflow Darknet": in_splits({"_darknet.labels": NAMES, "a.jpg": PHOTO, "a.txt": ROW}),
    "Roboflow VOC": in_splits({"a.xml": voc(1), "a.jpg": PHOTO}),
    "Roboflow, not split": {"train/_annotations.coco.json": coco("a.jpg"), "train/a.jpg": PHOTO},
}
MASKS = {
    "CVAT": {
        "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\nperson:9,80,7::",
        "ImageSets/Segmentation/default.txt": "a",
        "JPEGImages/a.jpg": PHOTO,
        "SegmentationClass/a.png": MASK[..., None] * np.uint8([9, 80, 7]),
        "SegmentationObject/a.png": MASK,
    },
    "Roboflow": in_splits(
        {
            "_classes.csv": "Pixel Value, Class\n0, background\n1, person",
            "a_jpg.rf.1f.jpg": PHOTO,
            "a_jpg.rf.1f_mask.png": MASK,
        }
    ),
}
CLASSES = {
    "Label Studio": {
        "project-3.json": label_studio("choices", {"choices": ["person"]}),
        "images/0a1b2c3d-a b.jpg": PHOTO,
    },
    "Roboflow": in_splits({"person/a.jpg": PHOTO, "robot/b.jpg": PHOTO}),
    "a list with spaces": {"val.txt": "x/a.jpg person", "x/a.jpg": PHOTO},
}


def through_init(folder, files, task):
    for name, content in files.items():
        file = folder / "export" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            PIL.Image.fromarray(content).save(file)
        elif content is not None:
            file.write_text(content if isinstance(content, str) else json.dumps(content))
    (folder / "model.py").write_text("def predict(batch): ...")
    source = folder / ("export/val.txt" if "val.txt" in files else "export")
    suite = wb.init(
        f"{folder}/model.py:predict", source, out=folder / "s.yaml", set=[f"task={task}"]
    )
    section = yaml.safe_load(suite.read_text())["dataset"]
    assert not any(str(value).startswith("/") for value in section.values())
    plan = Plan.read(load_suite(suite))
    return plan.task, plan.scene(0).label


@pytest.mark.parametrize("export", BOXES)
def test_boxes(tmp_path, export):
    task, objects = through_init(tmp_path, BOXES[export], "detection")
    assert objects.boxes.round(6).tolist() == [BOX]
    assert task.class_name(objects.classes[0]) == "person"


@pytest.mark.parametrize("export", MASKS)
def test_masks(tmp_path, export):
    task, mask = through_init(tmp_path, MASKS[export], "segmentation")
    assert np.array_equal(mask, MASK) and task.title(1) == "person"


@pytest.mark.parametrize("export", CLASSES)
def test_classes(tmp_path, export):
    task, label = through_init(tmp_path, CLASSES[export], "classification")
    assert task.caption(label, None) == "person"


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"annotations.xml": cvat('<polyline label="car" points="1,1;2,2"/>')}, "has no box"),
        ({"project.json": label_studio("rectangle", UPRIGHT)}, "type 'rectangle'"),
    ],
)
def test_a_region_that_cannot_be_read_is_never_dropped(tmp_path, files, words):
    with pytest.raises(wb.InputError, match=words):
        through_init(tmp_path, files | {"images/a.jpg": PHOTO}, "detection")
