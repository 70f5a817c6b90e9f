"""A dataset's camera and depth maps, from a suite's keys to the pixels that the model sees."""

import zlib

import numpy as np
import PIL.Image
import pytest

import washboard as wb
from perturbations.optics import light
from support import predictions, suite
from washboard import testing

CAMERA = testing.CAMERA.model_dump() | {"focal": 200, "horizon": 40}
BLACK = np.zeros((96, 128, 3), np.uint8)


@pytest.fixture
def seen(tmp_path):
    """Gives the frame that the model saw under one condition."""

    def run(entry, image=BLACK, **dataset):
        frames = {}

        def model(batch):
            images = np.rint(255 * batch).astype(np.uint8).transpose(0, 2, 3, 1)
            numbers = [zlib.crc32(image.tobytes()) >> 10 for image in images]
            frames.update(zip(numbers, images, strict=True))
            return np.array(numbers, float)

        document = suite(scenarios={"real": [entry]}, dataset={"unit": "degrees", **dataset})
        samples = [wb.Sample("drive/0.jpg", image, 0.0)]
        out = tmp_path / str(len(list(tmp_path.iterdir())))
        results = wb.run(document, model=model, dataset=samples, out=out, progress=False)
        return frames[predictions(results)[list(results.conditions)[-1]]["drive/0.jpg"]]

    return run


def depth_folder(tmp_path, stored, name="0.png"):
    file = tmp_path / "depth/drive" / name
    file.parent.mkdir(parents=True)
    np.save(file, stored) if file.suffix == ".npy" else PIL.Image.fromarray(stored).save(file)
    return str(tmp_path / "depth")


def metres_shown(image, visibility):
    """Koschmieder's law, solved for the distance of a black object."""
    contrast = 1 - light(image) / light(np.full((1, 1, 3), 200, np.uint8))
    return visibility * np.log(contrast) / np.log(0.05)


@pytest.mark.parametrize(("name", "scale", "dtype"), [("0.png", 0.001, "u2"), ("0.npy", 1, "f8")])
def test_a_depth_map_is_resized_and_cropped_with_its_image(name, scale, dtype, seen, tmp_path):
    metres = np.full((96, 128), 10)
    metres[:24], metres[:, :48] = 30, 20
    depth = {"path": depth_folder(tmp_path, (metres / scale).astype(dtype), name), "scale": scale}
    wanted = metres[::2, ::2][4:44, 12:52]
    hazy = seen("haze@100", depth=depth, resize=48, crop=40)
    assert metres_shown(hazy, 100) == pytest.approx(wanted, rel=0.02)


def test_a_flat_road_keeps_its_distances_through_resize_and_crop(seen):
    hazy = seen("haze@40", depth="road", camera=CAMERA, resize=48, crop=40)
    stored_rows = 2 * (np.arange(24, 40) + 4) + 0.5
    wanted = 200 * 1.4 / (stored_rows - 40)
    assert metres_shown(hazy[24:, 0:1], 40)[:, 0] == pytest.approx(wanted, rel=0.02)


@pytest.mark.parametrize("entry", ["shake@4", "aberration@2", "underexposure@6"])
def test_a_condition_is_as_strong_on_a_resized_frame_as_before_the_resize(entry, seen):
    image = np.full((96, 128, 3), 110, np.uint8)
    if not entry.startswith("under"):
        image[np.add.outer(np.arange(96) // 16, np.arange(128) // 16) % 2 == 0] = 160
    before = light(seen(entry, image, camera=CAMERA)).reshape(48, 2, 64, 2).mean((1, 3))
    after = light(seen(entry, image, camera=CAMERA, resize=48))
    assert after.std() == pytest.approx(before.std(), rel=0.06)


def test_a_depth_model_gives_the_distances(seen, tmp_path):
    code = "import numpy\ndef metres(frame): return numpy.full(frame.shape[:2], 25)\n"
    (tmp_path / "depth.py").write_text(code)
    haze = {"type": "haze", "strengths": [100], "depth_model": f"{tmp_path}/depth.py:metres"}
    assert metres_shown(seen(haze), 100) == pytest.approx(25, rel=0.02)


@pytest.mark.parametrize(
    ("entry", "dataset", "key"),
    [
        ("haze", {"camera": CAMERA}, "`depth: road`"),
        ("haze", {"depth": "road", "camera": {"focal": 200}}, "{height: ..., horizon: ...}"),
        ("shake", {}, "{focal: ...}"),
        ({"type": "chain", "steps": ["fog/1", "shake/1"]}, {}, "{focal: ...}"),
        ("underexposure", {}, "{full_well: ..., read_noise: ...}"),
        ("aberration", {}, "{f_number: ..., pixel_pitch: ...}"),
        ("aberration", {"camera": {"pixel_pitch": 3e-6}}, "pixel_pitch"),
        ("haze", {"camera": {"horizon": 0.5}}, "row of pixels"),
        ("frozen_frames", {"sequence": True}, "{fps: ...}"),
        ("video_compression", {}, "sequence"),
        ({"type": "chain", "steps": ["frozen_frames/1", "fgsm@2"]}, {}, "separate conditions"),
    ],
)
def test_nothing_physical_is_guessed(entry, dataset, key, seen, tmp_path):
    with pytest.raises(wb.InputError) as refusal:
        seen(entry, **dataset)
    assert key in str(refusal.value)
    assert not list(tmp_path.rglob("*.parquet"))


@pytest.mark.parametrize(("entry", "key"), [("shake", "focal"), ("frozen_frames", "sequence")])
def test_validate_names_what_the_dataset_lacks(entry, key, project):
    with pytest.raises(wb.InputError, match=key):
        wb.validate(project.suite, set=[f"scenarios={{real: [{entry}]}}"])


@pytest.mark.parametrize(
    ("stored", "name", "message"),
    [
        (np.zeros((96, 128), "u2"), "0.png", "`missing`"),
        (np.full((96, 128), np.nan), "0.npy", "`missing`"),
        (np.ones((48, 64), "u2"), "0.png", "one distance for each pixel"),
        (np.ones((96, 128, 3), "u1"), "0.png", "one distance for each pixel"),
        (np.ones((96, 128), "u2"), "0_depth.png", "`suffix`"),
    ],
)
def test_a_map_that_leaves_a_distance_open_is_refused(stored, name, message, seen, tmp_path):
    with pytest.raises(wb.InputError, match=message):
        seen("haze@50", depth={"path": depth_folder(tmp_path, stored, name), "scale": 1})


def test_gaps_in_a_map_take_the_distance_given(seen, tmp_path):
    folder = depth_folder(tmp_path, np.zeros((96, 128), "u2"), "0_depth.png")
    hazy = seen("haze@100", depth={"path": folder, "scale": 1, "suffix": "_depth", "missing": 20})
    assert metres_shown(hazy, 100) == pytest.approx(20, rel=0.02)


def brightness(batch):
    return 255 * batch.mean((1, 2, 3))


def run_on_clip(document, out, count=12, **options):
    clip = [(np.full((24, 32, 3), 10 * frame, np.uint8), 10.0 * frame) for frame in range(count)]
    return wb.run(document, model=brightness, dataset=clip, out=out, progress=False, **options)


def clip_suite(**keys):
    dataset = {"unit": "degrees", "sequence": True, "camera": CAMERA, "depth": "road"}
    return suite(**keys | {"dataset": dataset | keys.get("dataset", {})})


@pytest.mark.parametrize(
    ("every", "limit", "shown"),
    [(1, None, [0] * 5 + [50] * 5 + [100] * 2), (2, None, [0] * 3 + [60] * 3), (1, 3, [0, 0, 50])],
)
def test_a_freeze_lasts_its_seconds_whichever_frames_are_scored(every, limit, shown, tmp_path):
    document = clip_suite(scenarios={"link": ["frozen_frames@0.14"]}, dataset={"every": every})
    answers = predictions(run_on_clip(document, tmp_path, limit=limit))["frozen_frames@0.14"]
    assert list(answers.values()) == pytest.approx(shown, abs=0.01)


@pytest.mark.parametrize(
    "freeze", ["frozen_frames", {"type": "chain", "steps": ["fog/1", "frozen_frames@0.1"]}]
)
def test_a_freeze_that_ends_before_the_next_sample_is_refused(freeze, tmp_path):
    document = clip_suite(scenarios={"link": [freeze]}, dataset={"every": 4})
    with pytest.raises(wb.InputError, match=r"0\.1 s ends before the next sample.*`every`"):
        run_on_clip(document, tmp_path)


def test_the_bundled_suite_runs_and_says_where_the_codec_could_not_go_so_low(tmp_path):
    document = clip_suite(extends="camera", dataset={"camera": CAMERA | {"horizon": 10}})
    results = run_on_clip(document, tmp_path, count=4)
    assert len(results.conditions) == 31
    assert any("video_compression/5 took" in finding for finding in results.findings)
