import json
import pickle
from contextlib import closing

import numpy as np
import PIL.Image
import pytest
from sklearn.metrics import jaccard_score

import washboard as wb
from washboard import tools
from washboard.cli import execute
from washboard.running import remote
from washboard.running.cluster import Cluster
from washboard_plugins.monitor import practice
from washboard_plugins.monitor.predictors.critic import expected_iou

BRIEF = {"predictors": ["judge"], "steps": 20, "limit": 3}


@pytest.fixture(scope="module")
def trained(fit, tmp_path_factory):
    return fit(tmp_path_factory.mktemp("critic"), predictors=["judge"], steps=300, limit=4)


def test_with_a_certain_truth_the_expected_iou_is_the_miou():
    rng = np.random.default_rng(0)
    # Class 0 is only predicted, 3 is only labelled, and 4 is in neither.
    mask, truth = rng.integers(0, 3, 500), rng.integers(1, 4, 500)
    expected = jaccard_score(truth, mask, average="macro")
    assert expected_iou(mask, np.eye(5)[truth].T) == pytest.approx(expected, abs=1e-6)


@pytest.fixture(scope="module")
def evaluate(project, trained):
    def evaluate(out, **options):
        suite = project / "test.yaml"
        return wb.monitor_evaluate(trained.folder, suite, out=out, limit=2, workers=1, **options)

    return evaluate


@pytest.fixture(scope="module")
def found(evaluate, tmp_path_factory):
    return evaluate(tmp_path_factory.mktemp("found"))


def test_it_predicts_the_scores_of_new_frames(found):
    assert found.default.mae < found.default.guessing_mae / 2


def test_a_fit_says_when_the_critic_has_learnt_too_little(fit, trained, tmp_path):
    hasty = fit(tmp_path, **BRIEF | {"steps": 1})
    assert "hardly follows" in hasty.calibration.findings[0]
    assert "hardly follows" not in trained.calibration.findings[0]


def test_shards_give_the_plain_evaluation(evaluate, found, tmp_path):
    shards = [str(evaluate(tmp_path / str(index), shard=f"{index}/2")) for index in (1, 2)]
    recorded = {file.name for file in tmp_path.glob("*/records/*")}
    assert execute(["merge", *shards, "--out", str(tmp_path / "whole"), "--workers", "1"]) == 0
    assert {file.name for file in tmp_path.glob("whole/records/*")} == recorded
    merged = json.loads((tmp_path / "whole/monitor.json").read_text())
    assert (merged["frames"], merged["mae"]) == pytest.approx((16, found.default.mae), abs=1e-3)


def test_a_cluster_gives_the_plain_evaluation(evaluate, found, tmp_path, monkeypatch):
    sent = []

    def spread(cluster, engine, work, parts):
        """Stand in for Ray: each part goes through a worker's pickles, to its own engine."""
        job = remote.Job.of(engine, work, model_optional=False)
        for part in parts:
            sent.append(part)
            data = engine.plan.take(part.positions).fingerprint
            yield from pickle.loads(remote.work_on(job, part, data))

    monkeypatch.setattr(Cluster, "spread", spread)
    with closing(remote.worker):
        spread_out = evaluate(tmp_path, ray="anywhere")
    assert sent
    assert spread_out.default.mae == pytest.approx(found.default.mae, abs=1e-3)


def test_a_reading_takes_one_pass_of_the_model(project, trained, new_net, monkeypatch):
    calls, forward = [], new_net.forward
    monkeypatch.setattr(new_net, "forward", lambda *given: calls.append(1) or forward(*given))
    with wb.open_monitor(trained, model=new_net()) as monitor:
        monitor(project / "test/images/0.png")
        assert len(calls) == 1
        monkeypatch.setattr(new_net, "forward", lambda *given: forward(*given) * np.nan)
        assert np.isnan(monitor(project / "test/images/0.png").score)


def test_a_black_rim_is_flagged_and_a_black_frame_reads_as_a_failure(project, trained):
    image = tools.read_image(project / "test/images/0.png").copy()
    with wb.open_monitor(trained) as monitor:
        image[:4, :4] = 0
        assert "black_share" not in monitor(image).outside
        image[:, :12] = 0
        assert "black_share" in monitor(image).outside
        assert monitor(0 * image).below_threshold


def test_neither_the_layout_nor_the_workers_change_a_reading(project, fit, new_net, tmp_path):
    class ClassesLast(new_net):
        def forward(self, x):
            return super().forward(x).permute(0, 2, 3, 1)

    frame, layout, scores = project / "test/images/0.png", ["model.output_layout=nhwc"], []
    for model, keys, workers in ((new_net(), [], 1), (ClassesLast(), layout, 2)):
        saved = fit(tmp_path / str(workers), model=model, set=keys, workers=workers, **BRIEF)
        with wb.open_monitor(saved, model=model) as monitor:
            scores.append(monitor(frame).signals["expected_iou"])
    assert scores[0] == pytest.approx(scores[1], abs=1e-3)
    misread = wb.open_monitor(saved, model=model, set=["model.output_layout=nchw"])
    with pytest.raises(wb.InputError, match="`output_layout` at nhwc"), misread:
        pass


def test_it_learns_from_frames_of_two_sizes_that_do_not_fit_in_memory(
    project, fit, tmp_path, monkeypatch
):
    (tmp_path / "frames").mkdir()
    for index, size in enumerate([(48, 32), (50, 27)]):
        frame = PIL.Image.open(project / f"train/images/{index}.png")
        frame.resize(size).save(tmp_path / f"frames/{index}.png")
    monkeypatch.setattr(practice, "_MEMORY", 1)
    saved = fit(tmp_path / "out", set=[f"train.dataset.path={tmp_path}/frames"], **BRIEF)
    with wb.open_monitor(saved) as monitor:
        assert 0 < monitor(tmp_path / "frames/1.png").signals["expected_iou"] <= 1


def test_a_model_that_gives_class_ids_is_refused(fit, new_net, tmp_path):
    class Ids(new_net):
        def forward(self, x):
            return super().forward(x).argmax(1)

    with pytest.raises(wb.InputError, match="class ids"):
        fit(tmp_path, model=Ids(), **BRIEF)
