"""COCO, VOC and KITTI files, and what all the formats of boxes share."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import washboard as wb
from detection.detection_kit import task_for
from detection.formats_kit import BOX, boxes_of, coco, objects_in, picture, voc, write
from washboard import tools
from washboard_plugins.tasks.detection.formats.coco import Coco
from washboard_plugins.tasks.detection.formats.kitti import Kitti
from washboard_plugins.tasks.detection.formats.voc import Voc
from washboard_plugins.tasks.detection.formats.yolo import Yolo

KITTI_ROW = "Car 0.00 0 1.8 10 5 30 25 1.6 1.8 3.6 -16.5 2.3 58.4 1.5"


@pytest.mark.parametrize(
    "untidy",
    [
        {},
        {"image": {"id": "frame-007"}, "annotation": {"image_id": "frame-007"}},
        {"annotation": {"image_id": "1", "category_id": 7.0, "iscrowd": "0"}},
        {"annotation": {"bbox": ["10", "5", "20.0", "20"]}},
        {"image": {"file_name": "C:\\Users\\me\\a.png", "width": None}},
        {"image": {"file_name": "export/images/A.PNG"}},
        {"categories": [{"id": 0, "name": "cat"}]},
    ],
)
def test_untidy_coco_reads_as_clean(tmp_path, untidy):
    picture(tmp_path / "a.png")
    dataset = coco(tmp_path, **untidy)
    assert boxes_of(dataset) == {"a.png": [BOX]}
    assert dataset.read().samples[0].label["iscrowd"] == [False]
    assert dataset.read().facts["classes"] == ("cat",)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"annotation": {"image_id": 2}}, "annotation number 1: none of the `images` has the id 2"),
        ({"annotation": {"category_id": 1}}, "none of the `categories`"),
        ({"annotation": {"bbox": []}}, r"A `bbox` is \[x, y"),
        ({"image": {"file_name": "b.png"}}, "image 1: there is no image 'b.png'"),
        ({"categories": [{"id": 7, "name": "dog"}]}, "two `categories` have the id 7"),
        ({"categories": [{"id": 8, "name": None}]}, "category 8: its `name` is null"),
        ({"categories": [{"id": 8}]}, "category 8: an entry lacks 'name'"),
    ],
)
def test_faulty_coco_is_named(tmp_path, fault, message):
    picture(tmp_path / "a.png")
    with pytest.raises(wb.InputError, match=f"labels.json.*{message}"):
        coco(tmp_path, **fault).read()


@pytest.mark.parametrize(("text", "message"), [('{"images": [', "not JSON"), ("[]", "no list of")])
def test_another_json_file_is_refused(tmp_path, text, message):
    with pytest.raises(wb.InputError, match=message):
        Coco(path=write(tmp_path / "x.json", text)).read()


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_boxes_drawn_before_or_after_an_exif_rotation_land_on_the_object(
    tmp_path, orientation, suffix
):
    upright = tools.read_image(picture(tmp_path / f"a.{suffix}", orientation))
    rows, columns = np.nonzero(upright[..., 0] > 127)
    x, y = int(columns.min()), int(rows.min())
    expected, image = {f"a.{suffix}": [[x, y, x + 20, y + 20]]}, {"file_name": f"a.{suffix}"}
    after = image | dict(zip(("height", "width"), upright.shape, strict=False))
    said = orientation < 5  # a mirror or a half turn keeps the size, so the user must say
    before_keys, after_keys = (
        {"orientation": word} if said else {} for word in ("stored", "upright")
    )
    assert boxes_of(coco(tmp_path, image, **before_keys)) == expected
    assert boxes_of(coco(tmp_path, after, {"bbox": [x, y, 20, 20]}, **after_keys)) == expected
    if said:
        with pytest.raises(wb.InputError, match="orientation: upright"):
            boxes_of(coco(tmp_path, image))


PART = "<part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin></bndbox></part>"


@pytest.mark.parametrize(
    "untidy",
    [
        {"inside": PART},
        {"inside": "<difficult>False</difficult>", "corners": ("11.0", " 6 ", "3e1", 25)},
        {"corners": BOX, "origin": 0},
    ],
)
def test_untidy_voc_reads_as_clean(tmp_path, untidy):
    dataset = voc(tmp_path, **untidy)
    assert boxes_of(dataset) == {"a.jpg": [BOX]}
    label = dataset.read().samples[0].label
    assert (label["labels"], label["iscrowd"]) == (["café"], [False])


@pytest.mark.parametrize(
    ("fault", "message"),
    [({"corners": (1, 2, 3)}, "object 1: it has no <bndbox/ymax>"), ({"inside": "<"}, "this XML")],
)
def test_faulty_voc_is_named(tmp_path, fault, message):
    with pytest.raises(wb.InputError, match=f"a.xml: .*{message}"):
        voc(tmp_path, **fault).read()


def test_vocs_filename_settles_which_image_is_meant(tmp_path):
    dataset, file = voc(tmp_path), tmp_path / "Annotations/a.xml"
    picture(tmp_path / "JPEGImages/a.png")
    with pytest.raises(wb.InputError, match=r"could be a\.jpg or a\.png"):
        dataset.read()
    file.write_bytes(file.read_bytes().replace(b"stale.jpg", b"C:\\set\\a.png"))
    assert boxes_of(dataset) == {"a.png": [BOX]}
    file.rename(file.with_name("renamed.xml"))
    assert boxes_of(dataset) == {"a.png": [BOX]}


def test_a_voc_split_picks_its_images(tmp_path):
    dataset = voc(tmp_path, split="val")
    shutil.copy(tmp_path / "Annotations/a.xml", tmp_path / "Annotations/b.xml")
    write(tmp_path / "ImageSets/Main/val.txt", "a  1\n")
    assert list(boxes_of(dataset)) == ["a.jpg"]
    with pytest.raises(wb.InputError, match=r"b\.xml: there is no image 'b'"):
        Voc(path=tmp_path).read()


def test_untidy_kitti_reads_as_clean(tmp_path):
    for name in ("000007", "000008"):
        picture(tmp_path / f"image_2/{name}.png")
    write(tmp_path / "label_2/000007.txt", f"{KITTI_ROW} 0.9\n\n{KITTI_ROW}")  # a repeat is one box
    empty = write(tmp_path / "label_2/000008.txt", "")
    assert boxes_of(Kitti(path=tmp_path)) == {"000007.png": [BOX], "000008.png": []}
    write(empty, f"Police {KITTI_ROW}")
    with pytest.raises(wb.InputError, match=r"000008\.txt, line 1: 'Car' is not a number"):
        Kitti(path=tmp_path / "label_2").read()


corners = st.tuples(
    st.integers(0, 39), st.integers(0, 19), st.integers(40, 80), st.integers(20, 40)
)


@settings(derandomize=True, max_examples=12, deadline=None)
@given(
    st.lists(corners, min_size=1, max_size=4, unique=True),
    st.sampled_from(["\n", "\r\n", "\r", " \n\n"]),
)
def test_any_boxes_read_the_same_in_every_format(tmp_path_factory, boxes, end):
    folder = tmp_path_factory.mktemp("boxes")
    images = picture(folder / "images/a.png").parent
    annotations, rows = [], {"labels/a.txt": [], "label_2/a.txt": [], "Annotations/a.xml": []}
    for x1, y1, x2, y2 in boxes:
        width, height = x2 - x1, y2 - y1
        annotations.append({"image_id": 1, "category_id": 1, "bbox": [x1, y1, width, height]})
        lines = (
            f"0 {(x1 + x2) / 160} {(y1 + y2) / 80} {width / 80} {height / 40}",
            f"Car 0 0 0 {x1} {y1} {x2} {y2} 0 0 0 0 0 0 0",
            f"<object><name>Car</name><bndbox><xmin>{x1 + 1}</xmin><ymin>{y1 + 1}</ymin>"
            f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>",
        )
        for listed, line in zip(rows.values(), lines, strict=True):
            listed.append(line)
    rows["Annotations/a.xml"] = ["<annotation>", *rows["Annotations/a.xml"], "</annotation>"]
    for name, listed in rows.items():
        write(folder / name, "").write_bytes(end.join(listed).encode())
    document = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "annotations": annotations,
        "categories": [{"id": 1, "name": "Car"}],
    }
    for dataset in (
        Coco(path=write(folder / "a.json", json.dumps(document)), images=images),
        Yolo(path=images),
        Voc(path=folder),
        Kitti(path=folder, images=images),
    ):
        assert boxes_of(dataset) == {"a.png": [list(box) for box in boxes]}, dataset.name


@pytest.mark.parametrize(
    "flag",
    [{"ignore": 1}, {"iscrowd": True}, {"difficult": "1"}, {"attributes": {"difficult": True}}],
)
def test_any_dialects_flag_makes_an_ignore_region(tmp_path, flag):
    picture(tmp_path / "a.png")
    assert objects_in(coco(tmp_path, annotation=flag))["a.png"].ignored.tolist() == [True]


def test_other_keys_that_change_the_score_are_honoured_or_refused(tmp_path):
    picture(tmp_path / "a.png")
    for annotation in (
        {"bbox": BOX, "bbox_mode": 0},
        {"bbox": [10, 5, 20, 20], "attributes": {"rotation": 90}},
    ):
        assert boxes_of(coco(tmp_path, annotation=annotation)) == {"a.png": [BOX]}
    turned = {"bbox": [10, 15, 20, 10], "attributes": {"rotation": 90}}
    assert boxes_of(coco(tmp_path, annotation=turned)) == {"a.png": [[15, 10, 25, 30]]}
    with pytest.raises(wb.InputError, match="LVIS"):
        coco(tmp_path, {"neg_category_ids": []}).read()
    note = "<attributes><attribute><name>ignore</name><value>True</value></attribute></attributes>"
    assert objects_in(voc(tmp_path, inside=note))["a.jpg"].ignored.tolist() == [True]


def test_an_export_keeps_each_objects_own_area(tmp_path):
    picture(tmp_path / "images/a.png")
    [objects] = objects_in(
        coco(tmp_path, annotation={"area": 123}, images=tmp_path / "images")
    ).values()
    section = task_for(["cat"]).export(tmp_path, [("a.png", (40, 80), objects)])
    again = Coco(path=tmp_path / section["path"], images=tmp_path / "images")
    assert objects_in(again)["a.png"].areas.tolist() == [123]


def test_a_guard_on_boxes_names_the_way_past_it(tmp_path):
    picture(tmp_path / "a.png")
    past = coco(tmp_path, annotation={"bbox": [-10, 5, 40, 60]})
    with pytest.raises(wb.InputError, match="`past_edge: clip`"):
        boxes_of(past)
    assert boxes_of(past, past_edge="clip") == {"a.png": [[0, 5, 30, 40]]}
    assert boxes_of(past, past_edge="keep") == {"a.png": [[-10, 5, 30, 65]]}
    larger = coco(tmp_path, {"width": 160, "height": 80}, {"bbox": [20, 10, 40, 40], "area": 800})
    with pytest.raises(wb.InputError, match="`rescale_boxes: true`"):
        boxes_of(larger)
    [objects] = objects_in(larger, rescale_boxes=True).values()
    assert (objects.boxes.tolist(), objects.areas.tolist()) == ([BOX], [200])
