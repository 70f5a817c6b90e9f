"""Any ordinary image becomes the RGB pixels that training code reads from it."""

import struct

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings, strategies as st

import washboard as wb
from datasets_kit import read as read_dataset
from washboard import tools
from washboard.testing import picture
from washboard.tools.images import check_image
from washboard.tools.resize import resize

RGB = picture((24, 32))
GREY = np.dstack([RGB[..., 0]] * 3)


def pillow(mode, source=RGB, **options):
    return lambda path: PIL.Image.fromarray(source).convert(mode).save(path, **options)


def sideways(path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(np.rot90(RGB)).save(path, exif=exif, quality=100, subsampling=0)


def sideways_with_an_odd_tag(path):
    """A resolution that is text, which Pillow reads but cannot write."""
    tags = struct.pack("<HHII", 274, 3, 1, 6) + struct.pack("<HHI4s", 282, 2, 3, b"72")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    PIL.Image.fromarray(np.rot90(RGB)).save(path, exif=exif, quality=100, subsampling=0)


def palette(path):
    image = PIL.Image.fromarray(RGB[..., 0], "P")
    image.putpalette([channel for index in range(256) for channel in (index, 0, 255 - index)])
    image.save(path)


HALF_CLEAR = np.dstack([RGB, np.repeat([[255], [0]], 12, 0) * np.ones(32)]).astype(np.uint8)


@pytest.mark.parametrize(
    ("name", "save", "expected", "within"),
    [
        ("grey.png", pillow("L", GREY), GREY, 0),
        ("grey_alpha.png", pillow("LA", GREY), GREY, 0),
        ("palette.png", palette, GREY * [1, 0, -1] + [0, 0, 255], 0),
        ("alpha.png", pillow("RGBA", HALF_CLEAR), RGB, 0),
        ("cmyk.jpg", pillow("CMYK", quality=100, subsampling=0), RGB, 4),
        ("grey16.png", lambda p: cv2.imwrite(str(p), GREY[..., 0] * np.uint16(257)), GREY, 0),
        ("grey16.tif", lambda p: cv2.imwrite(str(p), GREY[..., 0] * np.uint16(257)), GREY, 0),
        ("colour16.png", lambda p: cv2.imwrite(str(p), RGB[..., ::-1] * np.uint16(257)), RGB, 0),
        ("colour16.tif", lambda p: cv2.imwrite(str(p), RGB[..., ::-1] * np.uint16(257)), RGB, 0),
        ("rotated.jpg", sideways, RGB, 4),
        ("odd_exif.jpg", sideways_with_an_odd_tag, RGB, 4),
        ("really_a_png.JPG", pillow("RGB", format="PNG"), RGB, 0),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_forms(tmp_path, name, save, expected, within):
    save(tmp_path / name)
    check_image(tmp_path / name)
    image = tools.read_image(tmp_path / name)
    assert image.dtype == np.uint8 and np.abs(image.astype(int) - expected).max() <= within


@pytest.mark.parametrize("read", [tools.read_image, check_image])
@pytest.mark.parametrize("name", ["cut.jpg", "cut.png", "cut.webp", "cut.bmp", "cut.tif"])
def test_a_truncated_image_is_refused_by_name(tmp_path, name, read, monkeypatch):
    # Other libraries switch this on for the whole process.
    monkeypatch.setattr("PIL.ImageFile.LOAD_TRUNCATED_IMAGES", True)
    file = tmp_path / name
    PIL.Image.fromarray(picture((200, 200))).save(file)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    with pytest.raises(wb.InputError, match=name):
        read(file)
    assert PIL.ImageFile.LOAD_TRUNCATED_IMAGES


@pytest.mark.parametrize("read", [tools.read_image, check_image])
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
def test_a_cut_jpeg_that_still_has_its_end_marker_is_refused(tmp_path, read, mode, share):
    file = tmp_path / "cut.jpg"
    PIL.Image.fromarray(picture((200, 200))).convert(mode).save(file)
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * share)] + b"\xff\xd9")
    with pytest.raises(wb.InputError, match=r"cut\.jpg.*ends early"):
        read(file)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_whole_jpeg_may_end_in_grey(tmp_path, options):
    letterboxed = np.concatenate([picture((32, 48)), np.full((32, 48, 3), 128, np.uint8)])
    file = tmp_path / "grey.jpg"
    PIL.Image.fromarray(letterboxed).save(file, **options)
    check_image(file)
    assert (tools.read_image(file)[-8:] == 128).all()


@pytest.mark.parametrize("read", [tools.read_image, check_image])
def test_floating_point_pixels_are_refused(tmp_path, read):
    pillow("F")(tmp_path / "a.tif")
    with pytest.raises(wb.InputError, match="floating-point"):
        read(tmp_path / "a.tif")


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 8), st.sampled_from(["png", "jpg"]))
def test_any_size_and_rotation_reads_as_in_opencv(tmp_path_factory, rows, columns, turn, suffix):
    exif = PIL.Image.Exif()
    exif[0x0112] = turn
    file = tmp_path_factory.getbasetemp() / f"any.{suffix}"
    PIL.Image.fromarray(picture((rows, columns))).save(file, exif=exif, subsampling=0)
    ours, theirs = tools.read_image(file), cv2.imread(str(file))[..., ::-1]
    assert ours.shape == theirs.shape and np.abs(ours.astype(int) - theirs).max() <= 1


def test_a_transposed_array_can_be_perturbed():
    image = tools.read_image(RGB.transpose(2, 0, 1).copy().transpose(1, 2, 0))
    assert image.flags.c_contiguous and (image == RGB).all()


def test_images_of_mixed_sizes_are_each_scored(project):
    for index, size in enumerate([(8, 8), (50, 20), (120, 300)]):
        PIL.Image.new("L", size, 50 * index).save(project.folder / f"images/{index:03}.png")
    (project.folder / "labels.csv").write_text("image,angle\n000,0\n001,50\n002,100\n")
    project.write(model={"unit": 255}, scenarios={})
    results = project.run(model=lambda batch: batch.mean((1, 2, 3)))
    assert results.samples == 3 and results.score(metric="mae") < 0.001


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [9_000, 60_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    file = tmp_path / "huge.pgm"
    file.write_bytes(f"P5 {side} {side} 255 ".encode())
    with pytest.raises(wb.InputError, match="80,000,000 pixels"):
        tools.read_image(file)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(60, 500), st.integers(20, 500), st.integers(1, 20), st.integers(1, 20))
def test_the_quick_area_resize_is_opencvs_but_for_exact_halves(height, width, rows, columns):
    image = picture((height, width + 3))[:, 3:]
    exact = cv2.resize(image.astype(np.float64), (columns, rows), interpolation=cv2.INTER_AREA)
    theirs = cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA)
    differing = resize(image, (rows, columns), "area") != theirs
    assert np.abs(exact[differing] % 1 - 0.5).max(initial=0) < 0.01


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.ppm"])
@pytest.mark.parametrize(("image", "bits"), [(RGB, 12), (GREY, 10), (RGB, 14)])
def test_a_sensors_bits_are_never_read_as_sixteen(tmp_path, name, image, bits):
    values = np.rint(image * ((2**bits - 1) / 255)).astype(np.uint16)
    is_grey = image is GREY and name != "a.ppm"
    cv2.imwrite(str(tmp_path / name), values[..., 0] if is_grey else values[..., ::-1])
    with pytest.raises(wb.InputError, match=f"`bit_depth: {bits}`"):
        read_dataset(type="images", path=tmp_path)
    plan = read_dataset(type="images", path=tmp_path, bit_depth=bits)
    assert np.array_equal(plan.scene(0).image, image)
    with pytest.raises(wb.InputError, match="Correct the dataset's `bit_depth`"):
        read_dataset(type="images", path=tmp_path, bit_depth=8).scene(0)


def test_one_dark_frame_is_not_brightened(tmp_path):
    for name, value in (("a.png", 1024), ("b.png", 51200)):
        cv2.imwrite(str(tmp_path / name), np.full((4, 4), value, np.uint16))
    plan = read_dataset(type="images", path=tmp_path)
    assert [plan.scene(position).image.max() for position in (0, 1)] == [4, 200]


def test_a_pillow_image_is_turned_as_its_file_is_and_left_unchanged(tmp_path):
    sideways(tmp_path / "a.jpg")
    opened = PIL.Image.open(tmp_path / "a.jpg")
    for source in (opened, opened.convert("RGB"), opened):
        assert np.array_equal(tools.read_image(source), tools.read_image(tmp_path / "a.jpg"))
