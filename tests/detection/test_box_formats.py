import json
import shutil

import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings, strategies as st

import washboard as wb
from datasets_kit import read
from detection.detection_kit import MAP, found, objects_of, task_for, value, whole_frame
from washboard import tools
from washboard_plugins.tasks.detection.formats.coco import Coco
from washboard_plugins.tasks.detection.formats.kitti import Kitti
from washboard_plugins.tasks.detection.formats.voc import Voc
from washboard_plugins.tasks.detection.formats.yolo import Yolo

BOX = [10, 5, 30, 25]  # in an image of 80x40
KITTI_ROW = "Car 0.00 0 1.8 10 5 30 25 1.6 1.8 3.6 -16.5 2.3 58.4 1.5"


@pytest.fixture(scope="module")
def real(data_folder, coco128):
    return {
        "coco": coco128.read(),
        "yolo": Yolo(path=data_folder / "coco128/config.yaml", split="train").read(),
        "voc": Voc(path=data_folder / "voc").read(),
        "kitti": Kitti(path=data_folder / "kitti").read(),
    }


@pytest.fixture(scope="module")
def real_objects(real):
    return {name: objects_of(data) for name, data in real.items()}


def score(classes, labels, outputs):
    task = task_for(classes)
    seen = task.decode(outputs, [whole_frame((1, 1))] * len(outputs))
    return value(MAP, wb.Records.from_rows(task, list(map(task.record, seen, labels))))


def shaky(labels):
    """A fair detector: every box and region, a little off, with a random score."""
    rng = np.random.default_rng(0)
    return [
        found(
            one.boxes + rng.random(one.boxes.shape) * [-4, -4, 4, 4],
            rng.random(len(one.boxes)),
            one.classes.clip(0),
        )
        for one in labels
    ]


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("coco", (128, 929, 10)),
        ("yolo", (128, 929, 0)),
        ("voc", (20, 52, 6)),
        ("kitti", (4, 18, 13)),
    ],
)
def test_a_model_that_returns_the_labels_scores_100(real, real_objects, name, counts):
    labels = list(real_objects[name].values())
    ignored = np.concatenate([one.ignored for one in labels])
    assert (len(labels), (~ignored).sum(), ignored.sum()) == counts
    kept = [one[~one.ignored] for one in labels]
    outputs = [found(one.boxes, np.ones(len(one.boxes)), one.classes) for one in kept]
    assert score(real[name].facts["classes"], labels, outputs) == pytest.approx(100)


def test_yolo_text_scores_as_its_json_without_the_crowds(real, real_objects):
    classes = real["coco"].facts["classes"]
    assert real["yolo"].facts["classes"] == classes
    assert list(real_objects["yolo"]) == list(real_objects["coco"])
    from_json = [one[~one.ignored] for one in real_objects["coco"].values()]
    outputs = shaky(from_json)
    expected = score(classes, from_json, outputs)
    assert 20 < expected < 90
    assert score(classes, real_objects["yolo"].values(), outputs) == pytest.approx(
        expected, abs=0.01
    )


@pytest.mark.parametrize("name", ["voc", "kitti"])
def test_an_export_reads_back_to_the_same_score(real, real_objects, name, tmp_path):
    data, labels = real[name], real_objects[name]
    shutil.copytree(data.samples[0].image.parent, tmp_path / "images")
    sizes = [tools.size_of(tools.read_image(sample.image)) for sample in data.samples]
    classes = data.facts["classes"]
    section = task_for(classes).export(tmp_path, zip(labels, sizes, labels.values(), strict=True))
    again = Coco(path=tmp_path / section["path"], images=tmp_path / section["images"]).read()
    outputs = shaky(labels.values())
    expected = score(classes, labels.values(), outputs)
    assert score(again.facts["classes"], objects_of(again).values(), outputs) == pytest.approx(
        expected
    )
    assert score(classes, [one[~one.ignored] for one in labels.values()], outputs) < expected


def write(path, text):
    """As Notepad saves it: with a byte-order mark and Windows line ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    return path


def picture(path, orientation=1):
    """A white box on black, with the stray files that copying leaves beside it."""
    pixels, exif = np.zeros((40, 80, 3), np.uint8), PIL.Image.Exif()
    pixels[5:25, 10:30], exif[274] = 255, orientation
    for stray in (f"._{path.name}", "Thumbs.db"):
        write(path.with_name(stray), "stray")
    PIL.Image.fromarray(pixels).save(path, exif=exif)
    return path


def objects_in(dataset, **keys):
    plan = read(dataset, "detection", **keys)
    return {name: plan.scene(position).label for position, name in enumerate(plan.ids)}


def boxes_of(dataset, **keys):
    objects = objects_in(dataset, **keys)
    return {name: label.boxes.round(6).tolist() for name, label in objects.items()}


def coco(folder, image=(), annotation=(), categories=(), **options):
    document = {
        "images": [{"id": 1, "file_name": "a.png", "width": 80, "height": 40} | dict(image)],
        "annotations": [
            {"image_id": 1, "category_id": 7, "bbox": [10, 5, 20, 20]} | dict(annotation)
        ],
        "categories": [{"id": 7, "name": "cat"}, *categories],
    }
    return Coco(path=write(folder / "labels.json", json.dumps(document, indent=1)), **options)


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


def yolo(folder, row, settings="val: images/val\nnames: [no, '007']", **options):
    for name in ("a.PNG", "empty.png", "sub/absent.png"):
        picture(folder / "images/val" / name)
    write(folder / "labels/val/a.txt", row)
    write(folder / "labels/val/empty.txt", "\n")
    write(
        folder / "val.txt",
        "./images/val/a.PNG\n\nimages\\val\\empty.png\nimages/val/sub/absent.png",
    )
    return Yolo(path=write(folder / "data.yaml", settings), **options)


@pytest.mark.parametrize(
    "row",
    ["1 0.25 0.375 0.25 0.5", "\n1.0\t2.5e-1  0.375 0.25 0.5 \n\n", "1 .125 .125 .375 .2 .2 .625"],
)
@pytest.mark.parametrize(
    "settings",
    [
        "val: images/val\nnames: [no, 007]",
        "path: /on/another/machine\nval: [images/val]\nnames: {1: 007, 0: no}",
        "train: ../images/val\nnc: 2\nnames: [no, 007]",
        "train: images\nvalidation: images/val\nnames: [no, 007]",
        "train: images\nvalid: images/val\nnames: [no, 007]",
        "train: images\nval: val.txt\ntest:\nnames: [no, 007]",
    ],
)
def test_untidy_yolo_reads_as_clean(tmp_path, row, settings):
    dataset = yolo(tmp_path, row, settings)
    assert boxes_of(dataset) == {"a.PNG": [BOX], "empty.png": [], "sub/absent.png": []}
    assert dataset.read().facts["classes"] == ("no", "007")
    assert dataset.read().samples[0].label["labels"] == [1]


@pytest.mark.parametrize("start", ["data/", "/content/drive/set/", "D:\\set\\"])
def test_a_yolo_list_may_start_from_another_folder(tmp_path, start):
    dataset = yolo(tmp_path, "0 .25 .375 .25 .5", "val: val.txt")
    write(tmp_path / "val.txt", f"{start}images/val/a.PNG")
    assert boxes_of(dataset) == {"a.PNG": [BOX]}
    write(tmp_path / "val.txt", f"\n{start}images/val/b.png")
    with pytest.raises(wb.InputError, match=r"val\.txt, line 2: .*b\.png does not exist"):
        dataset.read()


def test_a_yolo_label_file_may_be_spelt_another_way(tmp_path):
    for name in ("IMG_1.png", "café.png", "b.png", "B.png"):
        picture(tmp_path / name)
    for name in ("img_1.TXT", "cafe\u0301.txt", "b.txt"):
        write(tmp_path / name, "0 .25 .375 .25 .5")
    expected = {"IMG_1.png": [BOX], "café.png": [BOX], "b.png": [BOX], "B.png": []}
    if (tmp_path / "B.txt").exists():
        pytest.skip("this file system ignores case")
    assert boxes_of(Yolo(path=tmp_path)) == expected


def test_yolo_keypoints_are_not_a_polygon(tmp_path):
    dataset = yolo(tmp_path, "0 .25 .375 .25 .5 .9 .9", "val: images/val\nkpt_shape: [1, 2]")
    assert boxes_of(dataset)["a.PNG"] == [BOX]


def test_yolo_labels_may_lie_beside_the_images_and_follow_the_upright_picture(tmp_path):
    picture(tmp_path / "a.jpg", orientation=6)
    write(tmp_path / "a.txt", "0 0.625 0.25 0.5 0.25")
    write(tmp_path / "classes.txt", "traffic light\n")
    assert boxes_of(Yolo(path=tmp_path, orientation="upright")) == {"a.jpg": [[15, 10, 35, 30]]}
    with pytest.raises(wb.InputError, match=r"a\.txt: .*orientation: stored"):
        boxes_of(Yolo(path=tmp_path))
    write(tmp_path / "a.txt", "0 0.25 0.375 0.25 0.5")
    assert boxes_of(Yolo(path=tmp_path, orientation="stored")) == {"a.jpg": [[15, 10, 35, 30]]}
    assert tools.read_image(tmp_path / "a.jpg")[10:30, 15:35].min() > 127
    assert Yolo(path=tmp_path).read().facts["classes"] == ("traffic light",)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"row": "\n0 20 15 20 20"}, "a.txt, line 2: .*fractions"),
        ({"row": "0 .5 .5 .1 .1 .93"}, "5 numbers after the class"),
        ({"row": "0 .5 .5 n/a .1"}, "'n/a' is not a number"),
        ({"settings": "val: nowhere"}, r"`val` \(nowhere\)"),
        ({"settings": "val: images/val\nnames: {1: a}"}, "numbered from 0"),
        ({"settings": "val: images/val\nnc: 3\nnames: [a]"}, "`nc` is 3"),
        ({"settings": "train: images\ntest: images/val"}, "`split: test` or write `split: tr"),
        ({"settings": "train: images\nval: gone"}, "or write `split: train`"),
        ({"split": "test"}, "`test` .not given"),
    ],
)
def test_faulty_yolo_is_named(tmp_path, fault, message):
    with pytest.raises(wb.InputError, match=message):
        yolo(tmp_path, **{"row": ""} | fault).read()


def test_yolo_without_any_label_file_is_refused(tmp_path):
    picture(tmp_path / "images/a.png")
    with pytest.raises(wb.InputError, match="Set `labels`"):
        Yolo(path=tmp_path / "images").read()


def voc(folder, corners=(11, 6, 30, 25), inside="", **options):
    tags = zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=False)
    box = "".join(f"<{tag}>{corner}</{tag}>" for tag, corner in tags)
    picture(folder / "JPEGImages/a.jpg")
    write(folder / "Annotations/._a.xml", "stray")
    write(
        folder / "Annotations/a.xml",
        "<annotation><filename>stale.jpg</filename><size><width>0</width><height>0</height></size>"
        f"<object>{inside}<name>\n  café </name><bndbox>{box}</bndbox></object></annotation>",
    )
    return Voc(path=folder, **options)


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
    write(tmp_path / "label_2/000007.txt", f"{KITTI_ROW} 0.9\n\n")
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


@pytest.mark.parametrize("layout", ["valid/{}", "{}/val"])
def test_a_yolo_folder_takes_its_names_from_the_yaml_above_it(tmp_path, layout):
    images, labels = (tmp_path / layout.format(part) for part in ("images", "labels"))
    for folder in (images, labels):
        folder.mkdir(parents=True)
    PIL.Image.new("RGB", (8, 8)).save(images / "a.png")
    (labels / "a.txt").write_text("1 0.5 0.5 0.5 0.5")
    (tmp_path / "data.yaml").write_text("names: [person, car]")
    assert Yolo(path=images).read().facts == {"classes": ("person", "car")}
    assert Yolo.recognise(tmp_path) == {"path": tmp_path / "data.yaml"}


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


@pytest.mark.parametrize(
    "row", ["0 0,25 0,375 0,25 0,5", "0, 0,25, 0,375, 0,25, 0,5", "0,0.25,0.375,0.25,0.5"]
)
def test_commas_in_a_yolo_row(tmp_path, row):
    assert boxes_of(yolo(tmp_path, row))["a.PNG"] == [BOX]


def test_a_repeated_row_is_one_object(tmp_path):
    assert boxes_of(yolo(tmp_path, "0 .25 .375 .25 .5\n0 0.25 0.375 0.25 0.50"))["a.PNG"] == [BOX]
    picture(tmp_path / "image_2/1.png")
    write(tmp_path / "label_2/1.txt", f"{KITTI_ROW}\n{KITTI_ROW}")
    assert boxes_of(Kitti(path=tmp_path)) == {"1.png": [BOX]}


def yolo_set(folder, images, labels):
    for name in images:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    for name in labels:
        write(folder / name, "0 .5 .5 .1 .1")
    sources = sorted({name.rpartition("/")[0] for name in images})
    samples = Yolo(path=write(folder / "data.yaml", f"val: {sources}")).read().samples
    return [len(sample.label["boxes"]) for sample in samples]


@pytest.mark.parametrize("layout", ["Images/Labels", "IMAGES/labels", "JPEGImages/labels", "x/x"])
def test_yolo_labels_are_found_in_each_of_several_folders(tmp_path, layout):
    images, labels = layout.split("/")
    files = ["a/images/1.png", f"b/{images}/2.png"], ["a/labels/1.txt", f"b/{labels}/2.txt"]
    assert yolo_set(tmp_path, *files) == [1, 1]


@pytest.mark.parametrize(
    ("count", "more_images", "more_labels", "refused"),
    [
        (40, ["a/images/x.png", "a/images/y.png"], ["a/labels/p.txt", "a/labels/q.txt"], False),
        (2, ["a/images/x.png", "a/images/y.png"], ["a/labels/p.txt", "a/labels/q.txt"], True),
        (40, ["a/images/x.png"], ["a/labels/0a1b2c3d-x.txt"], True),
        (40, ["a/images/x.png"], ["a/labels/x.png.txt"], True),
        (40, ["b/images/x.png"], ["b/annotations/x.txt"], True),
        (2, ["empty_roads/0.png", "empty_roads/x.png"], [], False),
    ],
)
def test_labels_without_images_beside_images_without_labels(
    tmp_path, count, more_images, more_labels, refused
):
    images = [f"a/images/{index}.png" for index in range(count)] + more_images
    labels = [f"a/labels/{index}.txt" for index in range(count)] + more_labels
    if refused:
        with pytest.raises(wb.InputError, match="label files have no image"):
            yolo_set(tmp_path, images, labels)
    else:
        assert sum(yolo_set(tmp_path, images, labels)) == count


@pytest.mark.parametrize("route", ["", "images", "data.yaml"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("classes.txt", "car\nperson"),
        ("labels/classes.txt", "car\nperson"),
        ("obj.names", "car\nperson"),
        ("notes.json", '{"categories": [{"id": 1, "name": "person"}, {"id": 0, "name": "car"}]}'),
    ],
)
def test_every_route_to_a_yolo_dataset_finds_its_names(tmp_path, route, name, text):
    write(tmp_path / name, text)
    yolo_set(tmp_path, ["images/a.png"], ["labels/a.txt"])
    assert Yolo(path=tmp_path / route).read().facts == {"classes": ("car", "person")}
    write(tmp_path / "data.yaml", "val: images\nnames: [person, car]")
    with pytest.raises(wb.InputError, match=r"different numbers\. Set the dataset's `names`"):
        Yolo(path=tmp_path / route).read()
    chosen = Yolo(path=tmp_path / route, names=tmp_path / name)
    assert chosen.read().facts == {"classes": ("car", "person")}


def test_a_folder_of_splits_is_refused_and_one_of_poses_finds_its_yaml(tmp_path):
    dataset = yolo(tmp_path, "0 .25 .375 .25 .5 .9 .9", "val: images/val\nkpt_shape: [1, 2]")
    assert boxes_of(Yolo(path=tmp_path / "images/val")) == boxes_of(dataset)
    picture(tmp_path / "images/train/b.png")
    with pytest.raises(wb.InputError, match="splits train, val"):
        Yolo(path=tmp_path).read()
