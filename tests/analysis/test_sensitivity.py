import json
import shutil
from collections import Counter
from itertools import pairwise, product
from pathlib import Path
from types import SimpleNamespace
from urllib.error import URLError

import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import given, settings, strategies as st

import washboard as wb
from washboard_plugins.sensitivity import features
from washboard_plugins.sensitivity.curves import choose_levels
from washboard_plugins.sensitivity.fid import Gaussian


def textbook_fid(a, b):
    first, second = np.cov(a, rowvar=False), np.cov(b, rowvar=False)
    root = scipy.linalg.sqrtm(first @ second).real
    return np.square(a.mean(0) - b.mean(0)).sum() + np.trace(first + second - 2 * root)


def fid(a, b):
    return Gaussian.fit(a).distance(Gaussian.fit(b))


@pytest.mark.parametrize(("count", "width"), [(300, 16), (500, 64), (40, 32)])
def test_fid_agrees_with_the_textbook(count, width):
    rng = np.random.default_rng(count)
    a = rng.normal(size=(count, width)) @ (np.eye(width) + rng.normal(0, 0.1, (width, width)))
    b = rng.normal(0.3, 1.5, size=(count + 7, width))
    assert fid(a.astype(np.float32), b) == pytest.approx(textbook_fid(a, b), rel=1e-6)


def test_fid_on_fewer_images_than_features():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 20, 2048), np.float32)
    assert 0 < fid(a, b) < np.inf
    assert fid(a, a) == 0
    assert fid(a, a + 0.5) == pytest.approx(2048 * 0.25, rel=1e-5)
    # Rotating narrow features into a wide space changes no distance.
    rotation = np.linalg.qr(rng.normal(size=(2048, 6)))[0].T
    a, b = a[:, :6].astype(float), b[:, :6].astype(float)
    assert fid(a @ rotation, b @ rotation) == pytest.approx(textbook_fid(a, b), rel=1e-6)


curves = st.lists(st.floats(0, 1), min_size=10, max_size=10)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(curves, curves, st.integers(2, 10), st.booleans())
def test_levels_equal_brute_force(scores, distances, count, score_only):
    distances = [300 * share + 1 for share in distances]

    def smallest_gap(kept):
        return min(
            abs(scores[a] - scores[b])
            + (0 if score_only else abs(distances[a] - distances[b]) / max(distances))
            for a, b in pairwise(kept)
        )

    masks = (mask for mask in product([0, 1], repeat=8) if sum(mask) == count - 2)
    best = max(smallest_gap(np.flatnonzero([1, *mask, 1])) for mask in masks)
    kept = choose_levels(np.array(scores), None if score_only else np.array(distances), count)
    assert (len(set(kept)), kept[0], kept[-1]) == (count, 0, 9)
    assert smallest_gap(kept) == pytest.approx(best)


@pytest.mark.usefixtures("mean_colour")
def test_curves_slopes_and_resume(project, tmp_path, evaluations):
    suite = project(scenarios={"light": ["lift/1", "sink", "idle"], "fixed": ["combined/1"]})
    result = wb.sensitivity(suite, out=tmp_path / "out", features="any")
    curves = json.loads((tmp_path / "out/sensitivity.json").read_text())
    added = np.arange(5, 51, 5)
    assert list(curves) == ["sink", "lift", "idle"]
    assert result.levels_only == ["combined"]
    lift = curves["lift"]
    assert lift["strengths"] == added.tolist()
    assert lift["scores"] == pytest.approx(added, abs=1e-3)
    assert lift["fid"] == pytest.approx(3 * added**2, rel=1e-3)
    assert lift["l2"] == pytest.approx(added * np.sqrt(32 * 40 * 3))
    slope = np.linalg.lstsq(3.0 * added[:, None] ** 2, added)[0][0]
    assert lift["slope"]["value"] == pytest.approx(slope, rel=1e-3)
    assert lift["near_slope"]["value"] is None  # the weakest is at FID 75
    assert curves["sink"]["near_slope"]["value"] > curves["sink"]["slope"]["value"]
    assert curves["idle"]["slope"]["reason"] == "the features do not change"
    assert "FID (mean colour, 12 samples)" in (tmp_path / "out/report.html").read_text()

    assert len(evaluations) == 12 * 31
    assert set(Counter(evaluations).values()) == {1}  # the clean ones too
    again = wb.sensitivity(suite, out=tmp_path / "out", levels=3, score_only=True, reuse=True)
    assert len(evaluations) == 12 * 31 + 2  # the replay of two clean samples
    assert again.curves["lift"].fid == lift["fid"]
    assert again.curves["lift"].kept in ([5, 25, 50], [5, 30, 50])


@pytest.mark.usefixtures("mean_colour")
def test_the_levels_run_as_they_are_from_a_project_that_has_moved(
    project, tmp_path_factory, monkeypatch
):
    gates = [{"condition": "lift/3", "max": 1}]
    scenarios = {"light": [{"type": "lift", "as": "1e3", "levels": [1]}, "lift/3", "combined/1"]}
    suite = project(plugins=[], scenarios=scenarios, gates=gates)
    monkeypatch.chdir(suite.parent)
    changes = {"plugins": ["made_up.py"], "set": ["model.unit=2", "dataset.every=2", "seed=4"]}
    suite.write_text(suite.read_text().replace("1e3", "'1e3'"))
    result = wb.sensitivity("suite.yaml", out="out", levels=4, **changes)
    monkeypatch.chdir(tmp_path_factory.mktemp("current"))
    moved = shutil.move(suite.parent, tmp_path_factory.mktemp("elsewhere"))
    run = wb.run(Path(moved, "out/levels.yaml"))
    assert (run.samples, run.seed, run.exit_code, len(run.conditions)) == (6, 4, 0, 1 + 4 + 4 + 1)
    for curve in result.curves.values():
        for point in curve.points:
            if point.strength in curve.kept:
                assert run.score(point.condition) == pytest.approx(point.score.value)


def test_a_failed_download_names_the_option(project, tmp_path, monkeypatch):
    def offline(*arguments, **keys):
        raise URLError("no route")

    monkeypatch.setattr(torch.hub, "load_state_dict_from_url", offline)
    with pytest.raises(wb.InputError, match=r"Cannot download.*no route.*--features.*timm:"):
        wb.sensitivity(project(), out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_weights_that_do_not_fit_are_refused(project, tmp_path):
    (tmp_path / "words.pth").write_text("not weights")
    for name, cause in (("words.pth", "not plain weights"), ("absent.pth", "no such file")):
        with pytest.raises(wb.InputError, match=cause):
            wb.sensitivity(project(), features=tmp_path / name, out=tmp_path / "out")


def test_the_standard_network_is_pytorch_fids(tmp_path, monkeypatch):
    from pytorch_fid import inception

    with monkeypatch.context() as patch, torch.random.fork_rng():
        torch.manual_seed(0)
        patch.setattr(inception, "load_state_dict_from_url", lambda *_, **__: None)
        made = []
        patch.setattr(torch.nn.Module, "load_state_dict", lambda self, _: made.append(self))
        theirs = inception.InceptionV3().eval()
        for weight in made[0].parameters():
            if weight.ndim == 4:
                torch.nn.init.kaiming_normal_(weight)
    torch.save(made[0].state_dict(), tmp_path / "weights.pth")
    asked = {}

    def download(url, **keys):
        asked.update(keys, url=url)
        return made[0].state_dict()

    monkeypatch.setattr(torch.hub, "load_state_dict_from_url", download)
    scene = wb.Scene("a", np.random.default_rng(0).integers(0, 256, (360, 480, 3), np.uint8))
    expected = theirs(torch.tensor(scene.image).permute(2, 0, 1)[None] / 255)[0].flatten().numpy()
    assert expected.std() > 0.01
    for source in (None, tmp_path / "weights.pth"):
        with features.feature_probe(source, "cpu") as probe:
            (record,) = probe.measure([SimpleNamespace(probed=probe.look(scene, scene))])
        assert record["features"] == pytest.approx(expected, abs=1e-4 * float(expected.max()))
    assert asked == {"url": inception.FID_WEIGHTS_URL, "check_hash": True, "weights_only": True}


@pytest.mark.usefixtures("mean_colour")
def test_a_perturbation_that_leaves_no_score_is_not_dropped(project, tmp_path):
    def fails_when_bright(batch):
        brightness = batch.mean((1, 2, 3))
        return np.where(brightness > 0.5, np.nan, 100 * brightness)

    suite = project(scenarios={"light": ["sink", "lift"]})
    result = wb.sensitivity(suite, model=fails_when_bright, out=tmp_path / "out")
    assert list(result.curves) == ["lift", "sink"]
    assert result.curves["lift"].kept[-1] == 50
    assert result.by_perturbation()["lift"]["scores"][-1] is None
    assert "without a score" in (tmp_path / "out/report.html").read_text()
