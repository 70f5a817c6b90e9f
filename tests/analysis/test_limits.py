import json

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import washboard as wb
from washboard.results import Estimate
from washboard_plugins.analyses.scale import Scale
from washboard_plugins.analyses.study import Point
from washboard_plugins.limits.mixtures import search_mixtures
from washboard_plugins.limits.search import STEPS, Search


def scale(**traits):
    return Scale("any", type("Any", (wb.Perturbation,), {"__module__": __name__, **traits})())


def searched(drops, spread=0.0):
    search = Search(scale(levels=(STEPS,)), 5)
    while (step := search.next_step()) is not None:
        assert step not in search.points
        value = drops[step]
        ends = {} if value is None else {"low": value - spread, "high": value + spread}
        drop = Estimate(value=value, **ends)
        search.points[step] = Point(condition="", strength=step, score=drop, drop=drop)
    return search.limit()


any_curve = st.lists(st.floats(-2, 6), min_size=STEPS + 1, max_size=STEPS + 1)


@settings(derandomize=True, deadline=None)
@given(any_curve, st.floats(0, 3), st.booleans())
def test_a_limit_is_a_crossing_and_costs_a_third_of_a_grid(drops, spread, monotone):
    drops = sorted(drops) if monotone else drops
    limit = searched(drops, spread)
    assert len(limit.points) <= STEPS / 3
    first = next((step for step, drop in enumerate(drops) if drop >= 5), None)
    if monotone:
        assert limit.strength == first
    if limit.strength is None:
        assert all(point.drop.value < 5 for point in limit.points)
        assert limit.holds == STEPS
    else:
        assert drops[int(limit.strength)] >= 5
        assert all(
            point.drop.value < 5 for point in limit.points if point.strength < limit.strength
        )
        assert limit.holds == (limit.strength - 1 if limit.strength else None)
        assert limit.low <= limit.strength <= (STEPS if limit.high is None else limit.high)


def test_the_interval_is_where_the_drop_could_be_the_threshold():
    limit = searched(np.arange(STEPS + 1) / 4, spread=1.5)
    assert (limit.low, limit.strength, limit.high) == (14, 20, 26)
    never = searched(np.arange(STEPS + 1) / 12.5, spread=2)
    assert (never.low, never.strength, never.high) == (37.5, None, None)


def test_a_near_miss_is_looked_at_more_closely():
    drops = np.interp(range(STEPS + 1), [0, 8, 9, 12, 16, 20], [0, 4.9, 5.2, 4.5, 4.6, 20])
    assert searched(drops, spread=1).strength == 9


def test_a_missing_score_counts_as_a_break():
    assert searched([0.0] * 23 + [None] * 28).strength == 23


def test_scales():
    def strengths(count, **traits):
        return [condition.strength for condition in scale(**traits).spread(count)]

    assert strengths(4, levels=(1, 2)) == [0.5, 1, 1.5, 2]
    assert strengths(3, levels=(1, 999), logarithmic=True) == [9, 99, 999]
    assert strengths(3, levels=(5,), strength_range=(1, 100), logarithmic=True) == [1, 10, 100]
    assert strengths(3, levels=(80, 30), strength_range=(10, 90)) == [90, 50, 10]
    assert strengths(2, levels=(-1, -2), strength_range=(-4, 4)) == [-2, -4]
    assert strengths(2, levels=(80, 30), strength_range=(0, 90)) == [90, 0]


def test_the_search_beats_random_mixtures():
    wins = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        alone, together = rng.random(20), rng.normal(0, 0.2, (20, 20))
        calls = []

        def harm(mixtures, alone=alone, together=together, calls=calls):
            calls += mixtures
            shares = np.array(
                [[dict(mixture).get(at, 0) for at in range(20)] for mixture in mixtures]
            )
            return shares @ alone + ((shares @ np.triu(together, 1)) * shares).sum(1)

        best = search_mixtures(harm, 20, 3, 80, rng)
        assert len(calls) == len(set(calls)) == 80
        rivals = [tuple((index, 1) for index in rng.permutation(20)[:3]) for _ in range(80)]
        wins += harm([best])[0] > max(harm(rivals))
    assert wins >= 8


def test_limits_and_the_worst_mixture(project, tmp_path, evaluations):
    suite, out = project(), tmp_path / "out"
    result = wb.limits(suite, drop=12.5, budget=14, mix=2, out=out)
    limits = json.loads((out / "limits.json").read_text())
    # Halving the whole range would find the hump's second crossing, at 44.
    assert {name: limit["strength"] for name, limit in limits.items()} == {
        "hump": 7,
        "lift": 13,
        "sink": None,
    }
    assert result.levels_only == ["combined"]
    assert sum(condition == "clean" for condition, _ in evaluations) == 12

    worst = result.worst
    assert sorted(worst.steps) == ["hump@6", "lift@12"]
    assert worst.held_back.drop.value == pytest.approx(24, abs=1e-3)
    held_back = set(worst.held_back_samples)
    assert len(held_back) == len(worst.searched_samples) == 6
    assert not any("+" in condition for condition, sample in evaluations if sample in held_back)
    assert worst.evaluations == 14

    done = len(evaluations)
    again = wb.limits(suite, drop=12.5, budget=14, mix=2, out=out, reuse=True)
    assert again.worst.steps == worst.steps
    assert [condition for condition, _ in evaluations[done:]] == ["clean"] * 2  # the replay
    gated = wb.run(
        out / "worst.yaml", set=["gates=[{scenario: worst, max: 20}]"], out=tmp_path / "run"
    )
    assert gated.score("worst") == pytest.approx(24, abs=1e-3)
    assert gated.verdict == "failed"

    wb.limits(suite, drop=12.5, budget=0, out=out)
    assert not (out / "worst.yaml").exists()
    with pytest.raises(wb.InputError, match="holds another run: the model"):
        wb.limits(suite, drop=12.5, out=out, set=["model.args={top: 0}"])


def test_objects_and_no_labels(tmp_path):
    images = list(np.random.default_rng(0).integers(90, 110, (6, 16, 16, 3), np.uint8))
    scenarios = {"light": ["value_darker", "red_lighter"]}
    suite = {"task": "steering", "model": {"unit": "degrees"}, "scenarios": scenarios}
    objects = {"model": lambda batch: 100 * batch.mean((1, 2, 3)), "dataset": images}
    result = wb.limits(suite, drop=20, budget=3, out=tmp_path / "out", **objects)
    limit = result.limits["value_darker"]
    near = f"scenarios.light=[value_darker@{limit.holds}, value_darker@{limit.strength}]"
    run = wb.run(suite, set=[near], out=tmp_path / "near", **objects)
    below, at = (run.score() - run.score(name) for name in list(run.conditions)[1:])
    assert below < 20 <= at
    assert (
        "worst/1" in wb.run(tmp_path / "out/worst.yaml", out=tmp_path / "run", **objects).conditions
    )


@pytest.mark.parametrize(
    ("changes", "keys", "message"),
    [
        ({}, {"drop": 0}, "--drop 0"),
        ({}, {"drop": float("nan")}, "--drop nan"),
        ({}, {"drop": 1, "mix": 1}, "--mix 1"),
        ({"scenarios": {"a": ["combined"]}}, {"drop": 1}, "combined: levels only"),
        (
            {"scenarios": {"a": ["distortion/1", {"type": "distortion", "focal": 9, "levels": 2}]}},
            {"drop": 1},
            "another name with `as`",
        ),
    ],
)
def test_bad_input(project, tmp_path, changes, keys, message):
    with pytest.raises(wb.InputError, match=message):
        wb.limits(project(**changes), out=tmp_path / "out", **keys)


def test_another_report_is_not_overwritten(project, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(wb.InputError, match=r"its own report\.html"):
        wb.limits(project(), drop=1, out=tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_an_interrupted_search_resumes(project, tmp_path, evaluations, monkeypatch):
    suite, keys = project(), {"drop": 12.5, "budget": 0, "workers": 1}
    whole = wb.limits(suite, out=tmp_path / "whole", **keys)
    needed, rows = len(evaluations), wb.Engine.rows

    def failing(self, batch):
        if len(evaluations) > 1.5 * needed:
            raise KeyboardInterrupt
        return rows(self, batch)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(wb.Engine, "rows", failing)
        wb.limits(suite, out=tmp_path / "out", **keys)
    assert wb.limits(suite, out=tmp_path / "out", **keys).limits == whole.limits
    replayed = 2 * len({condition for condition, _ in evaluations})
    assert 2 * needed <= len(evaluations) <= 2 * needed + replayed
