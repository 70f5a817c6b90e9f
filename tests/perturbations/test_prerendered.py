import numpy as np
import PIL.Image
import pytest
from pydantic import ValidationError

import washboard as wb
from washboard_plugins.perturbations.prerendered import Prerendered

CLEAN = np.zeros((6, 8, 3), np.uint8)


@pytest.fixture
def folder(tmp_path):
    def holding(files, size=(8, 6)):
        for name, grey in files.items():
            (tmp_path / "fog" / name).parent.mkdir(parents=True, exist_ok=True)
            PIL.Image.new("L", size, grey).save(tmp_path / "fog" / name)
        return tmp_path / "fog"

    return holding


def greys(perturbation, *samples):
    perturbation.check(None, samples)
    scenes = [wb.Scene(sample, CLEAN) for sample in samples]
    results = perturbation.perturb(scenes, perturbation.standard_levels(), None)
    return [scene.image[0, 0, 0] for scene in results]


def test_numbered_subfolders_are_levels(folder):
    path = folder({f"{n}/cat/{x}.JPEG": 10 * n + x for n in range(1, 11) for x in (0, 5)})
    fog = Prerendered(path=path)
    assert fog.default_name() == "fog"
    assert greys(fog, "cat/0.JPEG", "cat/5") == [*range(10, 101, 10), *range(15, 106, 10)]


def test_a_copy_may_have_another_extension_and_dots_in_its_names(folder):
    path = folder({"a.1.png": 1, "a.2.png": 2})
    assert greys(Prerendered(path=path), "a.1.jpg", "a.2") == [1, 2]


def test_suffixes_are_levels(folder):
    path = folder({"city/a_beta_0.01.png": 1, "city/a_beta_0.02.png": 2})
    fog = Prerendered(path=path, suffixes=["_beta_0.01", "_beta_0.02"])
    assert greys(fog, "city/a.png") == [1, 2]


def test_class_folders_that_look_like_levels_are_not_misread(folder):
    path = folder({"1/a.png": 1, "2/a.png": 2})
    with pytest.raises(wb.InputError, match="`subfolders`"):
        greys(Prerendered(path=path), "1/a.png", "2/a.png")
    assert greys(Prerendered(path=path, subfolders=["."]), "1/a.png", "2/a.png") == [1, 2]


@pytest.mark.parametrize(
    ("files", "samples", "cause"),
    [
        (["1/a.png", "1/b.png", "2/a.png"], ["a", "b"], "2: no image for 1 of the samples: b"),
        (["a.png", "a.bmp"], ["a.jpg"], "could be a.bmp or a.png"),
        (["a.png"], ["a.jpg", "a.png"], "both 'a.jpg' and 'a.png'"),
    ],
)
def test_the_check_finds_missing_and_ambiguous_files(files, samples, cause, folder):
    with pytest.raises(wb.InputError, match=cause):
        Prerendered(path=folder(dict.fromkeys(files, 0))).check(None, samples)


def test_another_size_is_refused(folder):
    with pytest.raises(wb.InputError, match=r"a\.png is 6x8, but the clean frame of 'a' is 8x6"):
        greys(Prerendered(path=folder({"a.png": 0}, size=(6, 8))), "a")


def test_an_earlier_warp_is_not_undone_silently(folder):
    scene = wb.Scene("a", CLEAN).showing(CLEAN, wb.Warp.affine(np.eye(2, 3), (6, 8)))
    with pytest.raises(wb.InputError, match="first in the chain"):
        next(Prerendered(path=folder({"a.png": 0})).perturb([scene], [1], None))


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"subfolders": [3]}, "not a folder"), ({"suffixes": ["a", "b", "c"]}, "2 subfolders but 3")],
)
def test_bad_levels_are_refused(options, cause, folder):
    with pytest.raises(ValidationError, match=cause):
        Prerendered(path=folder({"1/a.png": 0, "2/a.png": 0}), **options)


def brightest_channel(batch):
    return batch.mean((2, 3))


@pytest.fixture
def against_alexnet(tmp_path):
    """Gives the mCE of four red samples, from how many turn green at each level of each folder."""

    def mce(**turned_green):
        red, green = (np.full((6, 8, 3), rgb, np.uint8) for rgb in [(255, 0, 0), (0, 255, 0)])
        for name, counts in turned_green.items():
            for level, count in enumerate(counts, 1):
                (tmp_path / name / str(level)).mkdir(parents=True)
                for number in range(4):
                    picture = PIL.Image.fromarray(green if number < count else red)
                    picture.save(tmp_path / name / str(level) / f"{number}.png")
        folders = [{"type": "prerendered", "path": str(tmp_path / name)} for name in turned_green]
        suite = {
            "task": "classification",
            "dataset": {"classes": list("rgb")},
            "scenarios": {"stored": folders},
        }
        samples = [wb.Sample(str(number), red, 0) for number in range(4)]
        options = {"baseline": "alexnet", "out": tmp_path / "run", "progress": False}
        results = wb.run(suite, model=brightest_channel, dataset=samples, **options)
        return results.scenarios["stored"].scores["mce"]

    return mce


def test_the_mce_of_released_folders_divides_by_alexnets_published_errors(against_alexnet):
    mce = against_alexnet(fog=[0, 1, 2, 3, 4], elastic_transform=[0, 0, 1, 1, 2])
    assert mce.value == pytest.approx(100 * (50 / 81.9324 + 20 / 64.6056) / 2)


@pytest.mark.parametrize(
    ("folders", "reason"), [({"fog": [1, 2, 3]}, "levels"), ({"night": [1] * 5}, "night")]
)
def test_folders_that_alexnet_never_saw_have_no_mce(folders, reason, against_alexnet):
    mce = against_alexnet(**folders)
    assert mce.value is None
    assert reason in mce.reason
