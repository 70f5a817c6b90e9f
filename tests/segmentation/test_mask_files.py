import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest

import datasets_kit
import washboard as wb
from washboard_plugins.tasks.segmentation.cityscapes import Cityscapes
from washboard_plugins.tasks.segmentation.mask_folders import Masks
from washboard_plugins.tasks.segmentation.task import Segmentation

CLASSES = ["sky", "road", "car"]
COLOURS = {"sky": [70, 130, 180], "road": "#402020", "car": [0, 0, 142]}
IDS = np.array([[0, 0, 1, 1], [2, 2, 255, 1]], np.uint8)
WANTED = [[0, 0, 1, 1], [2, 2, -1, 1]]
SHOWN = np.zeros((256, 3), np.uint8)
SHOWN[[0, 1, 2, 255]] = [70, 130, 180], [64, 32, 32], [0, 0, 142], [9, 9, 9]


def read(path, picture, size=(2, 4), **keys):
    (picture if isinstance(picture, PIL.Image.Image) else PIL.Image.fromarray(picture)).save(path)
    task = Segmentation(dataset=keys)
    task.check(labelled=True)
    return task.label(task.parse(path), size).tolist()


def with_palette(indices, colours):
    picture = PIL.Image.fromarray(np.array(indices, np.uint8))
    picture.putpalette(np.array(colours, np.uint8).tobytes())
    return picture


@pytest.mark.parametrize(
    "picture",
    [
        IDS,
        IDS.astype(np.uint16),
        np.dstack([IDS] * 3),
        PIL.Image.fromarray(IDS).convert("LA"),
        with_palette(IDS, SHOWN),
        with_palette([[3, 3, 2, 2], [1, 1, 0, 2]], [[255] * 3, [2] * 3, [1] * 3, [0] * 3]),
    ],
    ids=["grey", "16-bit", "grey as RGB", "alpha", "palette", "optimised grey"],
)
def test_index_masks(tmp_path, picture):
    assert read(tmp_path / "m.png", picture, classes=CLASSES) == WANTED


@pytest.mark.parametrize("picture", [SHOWN[IDS], with_palette(255 - IDS, SHOWN[::-1])])
def test_colour_masks(tmp_path, picture):
    assert read(tmp_path / "m.png", picture, colors=COLOURS, ignore=[[9, 9, 9]]) == WANTED


@pytest.mark.parametrize("ignore", ["Void", 3, "#090909"])
def test_ignoring_a_colour_by_name_index_or_value(tmp_path, ignore):
    colours = COLOURS | {"void": [9, 9, 9]}
    assert read(tmp_path / "m.png", SHOWN[IDS], colors=colours, ignore=ignore) == WANTED


def test_black_and_white_masks(tmp_path):
    white, two = (IDS == 1), ["background", "lane"]
    wanted, path = white.astype(int).tolist(), tmp_path / "m.png"
    assert read(path, white, classes=two) == wanted
    assert read(path, with_palette(white, [[0] * 3, [255] * 3]), classes=two) == wanted
    assert read(path, white * np.uint8(255), ids={0: "background", 255: "lane"}) == wanted
    with pytest.raises(wb.InputError, match="255: road"):  # rather than ignoring every lane
        read(path, white * np.uint8(255), classes=two)


@pytest.mark.parametrize(
    ("name", "picture", "keys", "message"),
    [
        ("m.png", IDS, {"classes": CLASSES, "ignore": 3}, r"m\.png: the mask holds the ids 255"),
        ("m.png", IDS, {"classes": CLASSES, "size": (4, 8)}, "mask is 4x2, but .* 8x4"),
        ("m.png", SHOWN[IDS], {"classes": CLASSES}, "in colour.*`colors`"),
        ("m.png", SHOWN[IDS], {"colors": COLOURS}, r"colours \[9, 9, 9\]"),
        ("m.jpg", IDS, {"classes": CLASSES}, "JPEG"),
        ("m.png", IDS, {}, "name the dataset's `classes`"),
        ("m.png", IDS, {"classes": CLASSES, "ignore": "cra"}, "Did you mean 'car'"),
    ],
)
def test_masks_that_do_not_fit(tmp_path, name, picture, keys, message):
    with pytest.raises(wb.InputError, match=message):
        read(tmp_path / name, picture, **keys)


def save(folder, *names, pixels=IDS):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(pixels).save(folder / name)


def test_images_pair_with_masks_by_name(tmp_path):
    save(tmp_path, "i/a/1.2.JPG", "i/b/1.2.jpg", "i/extra.jpg", "m/a/1.2_L.png", "m/b/1.2_L.png")
    keys = {"images": tmp_path / "i", "masks": tmp_path / "m", "mask_suffix": "_L"}
    with pytest.raises(wb.InputError, match=r"no mask for extra\.jpg"):
        Masks(**keys).read()
    samples = Masks(**keys, split=["b/1.2", "a/1.2.JPG"]).read().samples
    assert [(s.id, s.label.source.parent.name) for s in samples] == [("b/1.2", "b"), ("a/1.2", "a")]
    with pytest.raises(wb.InputError, match="lacks c"):
        Masks(**keys, split=["c"]).read()


def test_masks_beside_their_images(tmp_path):
    save(tmp_path, "1.jpg", "1_mask.png")
    [sample] = Masks(images=tmp_path, masks=tmp_path, mask_suffix="_mask").read().samples
    assert (sample.image.name, sample.label.source.name) == ("1.jpg", "1_mask.png")


def test_cityscapes_label_ids_become_train_ids(tmp_path):
    from torchvision.datasets import Cityscapes as Reference

    ids = np.arange(34, dtype=np.uint8)[None]
    files = [f"gtFine/val/ulm/ulm_0_1_gtFine_{kind}.png" for kind in ("labelIds", "color")]
    save(tmp_path, "leftImg8bit/val/ulm/ulm_0_1_leftImg8bit.png", *files, pixels=ids)
    data = Cityscapes(path=tmp_path).read()
    task = Segmentation(dataset=data.facts)
    [sample] = data.samples
    table = Reference.classes[:34]
    assert task.label(sample.label, (1, 34)).tolist() == [
        [-1 if entry.ignore_in_eval else entry.train_id for entry in table]
    ]
    assert list(task.dataset.classes) == [e.name for e in table if not e.ignore_in_eval]


@pytest.mark.parametrize("keys", [{"classes": CLASSES}, {"classes": list(map(str, range(300)))}])
def test_exported_masks_read_back(tmp_path, keys):
    mask = np.array(WANTED, np.int16)
    section = Segmentation(dataset=keys).export(tmp_path, [("a/b.png", (2, 4), mask)])
    again = Segmentation(dataset={name: section[name] for name in ("classes", "ignore")})
    assert (
        again.label(again.parse(tmp_path / section["masks"] / "a/b.png"), (2, 4)).tolist() == WANTED
    )


def test_validate_reads_every_mask(tmp_path):
    for name, mask in (("a", IDS), ("b", IDS + 7)):
        PIL.Image.fromarray(IDS).save(tmp_path / f"{name}.png")
        PIL.Image.fromarray(mask).save(tmp_path / f"{name}_L.png")
    folders = {"images": tmp_path, "masks": tmp_path, "mask_suffix": "_L"}
    suite = {"task": "segmentation", "dataset": {"type": "masks", "classes": CLASSES, **folders}}
    with pytest.raises(wb.InputError, match=r"b_L\.png: the mask holds the ids"):
        wb.validate(suite, model=np.asarray)


def read_all(folder, masks, image=None, **keys):
    for part in ("images", "masks"):
        (folder / part).mkdir(exist_ok=True)
    for index, mask in enumerate(masks):
        mask.save(folder / f"masks/{index}.png")
        photo = image or PIL.Image.new("RGB", mask.size)
        photo.save(folder / f"images/{index}.png", exif=photo.getexif())
    folders = {"images": folder / "images", "masks": folder / "masks"}
    plan = datasets_kit.read(task="segmentation", type="masks", **folders, **keys)
    return [plan.scene(index).label.tolist() for index in range(len(masks))]


MANY = [f"c{index}" for index in range(150)]


def greys(*values):
    return [[value] * 3 for value in values]


@pytest.mark.parametrize("palette", [[*greys(120, 140), [9, 0, 0]], greys(0, 100, 200)])
def test_a_shared_palette_only_shows_the_ids(tmp_path, palette):
    ids = [[[0, 1]], [[1, 2]], [[1, 1]]]
    assert read_all(tmp_path, [with_palette(mask, palette) for mask in ids], classes=MANY) == ids


def test_a_grey_palette_that_could_be_either_is_refused(tmp_path):
    masks = [with_palette(mask, greys(0, 10, 20)) for mask in ([[0, 1, 2]], [[1, 1, 1]])]
    with pytest.raises(wb.InputError, match="`palette: indices`"):
        read_all(tmp_path, masks, classes=MANY)
    assert read_all(tmp_path, masks, classes=MANY, palette="indices") == [[[0, 1, 2]], [[1] * 3]]


def test_optimised_palettes_are_all_read_by_their_greys(tmp_path):
    masks = [with_palette([[0, 1]], greys(*pair)) for pair in ((1, 2), (0, 255), (2, 200))]
    assert read_all(tmp_path, masks[:2], classes=CLASSES) == [[[1, 2]], [[0, -1]]]
    with pytest.raises(wb.InputError, match="holds the ids 200"):
        read_all(tmp_path, masks, classes=CLASSES)
    coloured = [with_palette([[0, 1]], SHOWN[pair]) for pair in ([0, 1], [1, 2], [0, 2])]
    with pytest.raises(wb.InputError, match="differ in their palettes"):
        read_all(tmp_path, coloured, classes=CLASSES)


@pytest.mark.parametrize("tag", range(2, 9))
def test_a_mask_turns_with_its_image_or_is_refused(tmp_path, tag):
    stored = PIL.Image.fromarray(np.arange(6, dtype=np.uint8).reshape(2, 3))
    image = stored.copy()
    image.getexif()[274] = tag
    upright = PIL.ImageOps.exif_transpose(image)
    wanted = [np.asarray(upright).tolist()]
    for mask, word in ((stored, "stored"), (upright, "upright")):
        keys = {"orientation": word} if tag < 5 else {}
        assert read_all(tmp_path, [mask], image, classes=MANY, **keys) == wanted
    if tag < 5:
        with pytest.raises(wb.InputError, match="orientation: stored"):
            read_all(tmp_path, [stored], image, classes=MANY)
