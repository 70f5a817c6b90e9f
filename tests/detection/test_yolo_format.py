"""YOLO datasets, in the layouts that people keep them in."""

import PIL.Image
import pytest

import washboard as wb
from detection.formats_kit import BOX, boxes_of, picture, write
from support import touch
from washboard import tools
from washboard_plugins.tasks.detection.formats.yolo import Yolo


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
    "row", ["0 0,25 0,375 0,25 0,5", "0, 0,25, 0,375, 0,25, 0,5", "0,0.25,0.375,0.25,0.5"]
)
def test_commas_in_a_yolo_row(tmp_path, row):
    assert boxes_of(yolo(tmp_path, row))["a.PNG"] == [BOX]


def test_a_split_is_never_passed_over_for_a_folder(tmp_path):
    yolo(tmp_path, "0 .25 .375 .25 .5")
    assert len(Yolo(path=tmp_path / "images/val", split="val").read().samples) == 3
    with pytest.raises(wb.InputError, match="`split: train` names a key"):
        Yolo(path=tmp_path / "images", split="train").read()


def test_a_repeated_row_is_one_object(tmp_path):
    assert boxes_of(yolo(tmp_path, "0 .25 .375 .25 .5\n0 0.25 0.375 0.25 0.50"))["a.PNG"] == [BOX]


def yolo_set(folder, images, labels):
    touch(folder, images)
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
