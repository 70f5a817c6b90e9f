"""Frames and datasets from Python give the pixels and labels that were put into them."""

import gc
import weakref

import numpy as np
import PIL.Image
import pytest

import washboard as wb
from datasets_kit import read
from support import frames

PAIRS = frames(4)
IMAGES, ANGLES = map(list, zip(*PAIRS, strict=True))
ROADS = ["wet", "dry", "wet", "icy"]


def check(plan, *, metadata=True):
    assert [sample.label for sample in plan.samples] == pytest.approx(ANGLES)
    for position, image in enumerate(IMAGES):
        assert np.array_equal(plan.scene(position).image, image)
    if metadata:
        assert [sample.metadata["road"] for sample in plan.samples] == ROADS


@pytest.fixture
def files(tmp_path):
    for index, image in enumerate(IMAGES):
        PIL.Image.fromarray(image).save(tmp_path / f"{index}.png")
    return sorted(tmp_path.glob("*.png"))


@pytest.mark.parametrize("form", ["paths", "names", "bytes", "arrays"])
def test_a_pandas_frame(files, form):
    import pandas as pd

    cells = {
        "paths": files,
        "names": range(4),
        "bytes": [file.read_bytes() for file in files],
        "arrays": IMAGES,
    }[form]
    frame = pd.DataFrame({"image": cells, "angle": ANGLES, "road": ROADS}, index=[9, 0, 5, 1])
    plan = read(frame, unit=1, images=files[0].parent, group_column="road")
    check(plan)
    assert [sample.group for sample in plan.samples] == ROADS
    with pytest.raises(wb.InputError, match="row 0: the label is missing"):
        read(frame.assign(angle=[None, 1, 2, 3]), unit=1, images=files[0].parent)
    with pytest.raises(wb.InputError, match="`label_column`, or `labelled: false`"):
        read(frame.rename(columns={"angle": "wheel"}), unit=1, images=files[0].parent)


@pytest.mark.parametrize("form", ["floats", "bytes", "dicts"])
def test_a_torch_dataset(form):
    import torch

    pixels = torch.from_numpy(np.stack(IMAGES)).permute(0, 3, 1, 2)
    data = torch.utils.data.TensorDataset(
        pixels if form == "bytes" else pixels / 255, torch.tensor(ANGLES)
    )
    if form == "dicts":
        data = [
            {"image_id": torch.tensor(7), "rgb": image, "steering": angle, "road": road}
            for (image, angle), road in zip(data, ROADS, strict=True)
        ]
    check(read(data, unit=1), metadata=form == "dicts")


@pytest.mark.parametrize("change", [lambda x: (x / 255 - 0.5) / 0.25, lambda x: x * 1.0])
def test_normalised_pixels_are_refused(change):
    with pytest.raises(wb.InputError, match="not from 0 to 1"):
        read([(change(IMAGES[0]), 1)], unit=1).scene(0)


def test_neither_images_nor_masks_are_kept():
    made = []

    class Lazy:
        def __len__(self):
            return 4

        def __getitem__(self, index):
            item = {"image": IMAGES[index].copy(), "mask": np.full((24, 32), index % 2)}
            made.extend(map(weakref.ref, item.values()))
            return item

    plan = read(Lazy(), "segmentation", classes=["sky", "road"])
    assert plan.scene(3).label.min() == 1
    gc.collect()
    assert made and not any(array() is not None for array in made)


@pytest.mark.parametrize("route", ["object", "parquet"])
def test_hugging_faces_layouts(files, tmp_path, route):
    import datasets

    def plan(task, label, feature, **keys):
        columns = {"image": [PIL.Image.fromarray(image) for image in IMAGES], "road": ROADS}
        features = {"image": datasets.Image(), "road": datasets.Value("string")}
        data = datasets.Dataset.from_dict(columns | label, datasets.Features(features | feature))
        if route == "object":
            return read(data.with_format("numpy"), task, **keys)
        data.to_parquet(tmp_path / f"{task}.parquet")
        return read(task=task, type="parquet", path=tmp_path / f"{task}.parquet", **keys)

    check(plan("steering", {"angle": ANGLES}, {"angle": datasets.Value("float64")}, unit=1))

    names = datasets.ClassLabel(names=["dog", "cat"])
    classified = plan("classification", {"labels": [1, 0, 0, 1]}, {"labels": names})
    assert [classified.task.title(s.label) for s in classified.samples[:2]] == ["cat", "dog"]

    masks = {"annotation": [PIL.Image.new("L", (32, 24), index) for index in range(4)]}
    segmented = plan("segmentation", masks, {"annotation": datasets.Image()}, classes=list("abcd"))
    assert np.unique(segmented.scene(2).label).tolist() == [2]

    objects = {"objects": [{"bbox": [[2, 3, 10, 5]], "category": [1]}] * 4}
    boxes = datasets.Sequence(datasets.Sequence(datasets.Value("float32")))
    feature = {"objects": {"bbox": boxes, "category": datasets.Sequence(names)}}
    with pytest.raises(wb.InputError, match="`box_format: xywh`"):
        plan("detection", objects, feature)
    detected = plan("detection", objects, feature, box_format="xywh")
    assert detected.scene(0).label.boxes.tolist() == [[2, 3, 12, 8]]
    assert detected.task.dataset.classes == ("dog", "cat")


def test_an_image_folders_numbers_are_never_taken_for_other_classes(tmp_path):
    from torch.utils.data import Subset
    from torchvision.datasets import ImageFolder

    for name, green in (("cat", 0), ("dog", 255)):
        (tmp_path / "pets" / name).mkdir(parents=True)
        image = PIL.Image.new("RGB", (4, 4), (0, green, 99))
        image.save(tmp_path / "pets" / name / "a.png")
    pets = ImageFolder(tmp_path / "pets")

    def score(dataset, outputs, **keys):
        def model(batch):
            seen = ["dog" if green else "cat" for green in batch[:, 1, 0, 0]]
            return np.eye(3)[[outputs.index(name) for name in seen]]

        suite = {"task": "classification", "dataset": keys, "model": {"classes": outputs}}
        out = tmp_path / f"{outputs[0]} {len(keys)}"
        return wb.run(suite, model=model, dataset=dataset, out=out).score()

    assert score(pets, ["cat", "dog", "yak"]) == 100
    with pytest.raises(wb.InputError, match=r"label 1 'dog', which is the model's output 2"):
        score(Subset(pets, [1]), ["yak", "cat", "dog"])
    assert score(pets, ["yak", "cat", "dog"], classes=pets.classes) == 100


def test_boxes_as_torchvision_gives_them():
    from torchvision import tv_tensors

    centred = tv_tensors.BoundingBoxes([[7, 6, 10, 6]], format="CXCYWH", canvas_size=(24, 32))
    for item, keys in (
        ({"image": IMAGES[0], "boxes": [[2, 3, 12, 9]], "labels": [0], "image_id": 5}, {}),
        ((IMAGES[0], {"boxes": centred, "labels": [0]}), {}),
        ((IMAGES[0], [{"bbox": [2, 3, 10, 6], "category_id": 0}]), {"box_format": "xywh"}),
    ):
        assert read([item], "detection", **keys).scene(0).label.boxes.tolist() == [[2, 3, 12, 9]]


def test_boxes_on_a_turned_pillow_image_need_an_orientation():
    image = PIL.Image.new("RGB", (32, 24))
    image.getexif()[274] = 3
    data = [(image, {"boxes": [[0, 0, 4, 4]], "labels": [0]})]
    with pytest.raises(wb.InputError, match="orientation: stored"):
        read(data, "detection")
    turned = read(data, "detection", orientation="stored").scene(0).label
    assert turned.boxes.tolist() == [[28, 20, 32, 24]]
