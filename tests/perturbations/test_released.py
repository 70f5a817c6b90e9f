import io

import numpy as np
import PIL.Image
import pytest

import washboard as wb
from perturbations import released_parity as parity
from washboard import testing
from washboard_plugins.perturbations.imagenet_c import COMMON
from washboard_plugins.perturbations.imagenet_c.released import ReleasedCorruption

SEVERITIES = range(1, 6)


@pytest.mark.parametrize("name", parity.DETERMINISTIC + parity.PAIRED)
def test_the_pixels_are_those_of_the_authors_package(name):
    ours = [parity.before_jpeg(parity.card(), name, s, s)[parity.PINNED_PIXELS] for s in SEVERITIES]
    gaps = abs(np.array(ours, int) - np.load(parity.PINNED)[name])
    if name == "elastic_transform":  # the SciPy of those days reflected an edge inexactly
        gaps = gaps[:, :-1, :-1]
    # The frost photographs were saved again as JPEGs, which moves single pixels.
    assert gaps.mean() < 2 if name == "frost" else gaps.max() <= 2


@pytest.mark.parametrize("name", ["gaussian_noise", "jpeg_compression"])
def test_the_result_is_saved_as_the_authors_saved_it(name):
    file = io.BytesIO()
    plain = parity.before_jpeg(parity.card(), name, 2, 0)
    PIL.Image.fromarray(plain).save(file, "JPEG", quality=85, optimize=True)
    ours = ReleasedCorruption(corruption=name).apply(parity.card(), 2, np.random.default_rng(0))
    assert np.array_equal(ours, PIL.Image.open(file))


@pytest.mark.parametrize("name", ["elastic_transform", "frost", "pixelate", "zoom_blur"])
def test_the_forms_of_its_own_keep_the_contract(name, monkeypatch):
    card = testing.scene
    monkeypatch.setattr(testing, "scene", lambda name="a": card(name, (224, 224)))
    for check in set(testing.PERTURBATION_CHECKS) - {testing.keeps_shape_and_type}:
        check(ReleasedCorruption(corruption=name))


def guess(batch):
    return batch.mean((2, 3))


def run(out, size=(224, 224), baseline=None, **keys):
    suite = {"extends": "imagenet-c", "dataset": {"classes": list("rgb")}, **keys}
    dataset = [(testing.picture(size, 1), 1)]
    return wb.run(suite, model=guess, dataset=dataset, baseline=baseline, out=out, progress=False)


def test_the_suite_keeps_its_ids_records_the_jpeg_step_and_has_an_mce(tmp_path):
    results = run(tmp_path, baseline="alexnet")
    ids = [f"{name}/{level}" for name in COMMON for level in SEVERITIES]
    assert list(results.conditions) == ["clean", *ids]
    assert (tmp_path / "results.json").read_text().count('"jpeg_quality": 85') >= 75
    assert results.score("corruptions", "mce") >= 0


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ("elastic_transform", "another corruption"),
        ({"type": "released_corruption", "corruption": "fog", "jpeg_quality": None}, "quality 85"),
    ],
)
def test_what_alexnet_never_saw_has_no_mce(entry, reason, tmp_path):
    results = run(tmp_path, baseline="alexnet", scenarios={"mine": [entry]})
    assert reason in results.scenarios["mine"].scores["mce"].reason


def test_a_baseline_of_the_any_size_forms_is_refused(tmp_path):
    released = {"type": "released_corruption", "corruption": "contrast", "levels": [5]}
    run(tmp_path / "old", scenarios={"corruptions": ["contrast/5"]})
    with pytest.raises(wb.InputError, match="cannot be compared"):
        run(tmp_path / "new", baseline=tmp_path / "old", scenarios={"corruptions": [released]})


def test_another_size_is_refused_with_both_ways_out(tmp_path):
    with pytest.raises(wb.InputError, match=r"crop: 224.*\[imagenet_c\]"):
        run(tmp_path, size=(32, 32))
