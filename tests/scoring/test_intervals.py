"""Each case that an interval must allow for. `benchmarks/intervals.py` measures them at length."""

import numpy as np
import pytest
from pytest import approx

import washboard as wb
from detection.detection_kit import MAP, task_for, value
from scoring.scoring_kit import run, scores_for
from scoring.test_resampling import correlated, means
from washboard.scoring.resampled import Resampled
from washboard.scoring.resampling import Resampling, choose_resampling


def estimate_of(scores, unit, groups=None, video=False, seed=0):
    resampling = choose_resampling([scores], len(scores), groups, video, seed)
    return Resampled(means(resampling, scores), resampling, unit).estimate()


@pytest.mark.parametrize("rho", [0.98, 0.995])
def test_a_short_clip_gets_an_interval_that_holds_or_none(rho):
    rng = np.random.default_rng(0)
    clips = [100.0 * (correlated(rng, 200, rho) > 0) for _ in range(100)]
    estimates = [estimate_of(clip, "%", video=True) for clip in clips]
    missed = [found for found in estimates if not (found.reason or found.low <= 50 <= found.high)]
    assert len(missed) <= 5


def test_a_drifting_score_keeps_an_interval_that_is_wide_enough():
    rng = np.random.default_rng(0)
    estimates = [estimate_of(correlated(rng, 200, 0.98), None, video=True) for _ in range(100)]
    assert sum(found.low <= 0 <= found.high for found in estimates) >= 90


def test_three_groups_give_no_interval_but_still_a_paired_test():
    changes, groups = np.random.default_rng(0).normal(5, 1, 60), list("abc" * 20)
    resampling = choose_resampling([changes], 60, groups, False, 0)
    change = Resampled(means(resampling, changes), resampling)
    assert change.estimate().low is None and "too few" in change.estimate().reason
    assert change.p_positive() < 0.01


def test_a_layout_that_lasts_through_a_clip_gets_an_interval_only_from_several_clips(tmp_path):
    rng, units = np.random.default_rng(0), {"unit": "degrees"}
    images = rng.integers(256, size=(24, 16, 16, 3), dtype=np.uint8)
    lasting = ["rain/3", "sun_flare/3", "shadow/3", "lens_dirt/3"]
    fresh = ["noise/3", {"type": "shadow", "as": "flicker", "hold_still": False, "levels": [3]}]
    suite = {"task": "steering", "dataset": units | {"sequence": True}, "model": units}
    suite |= {"metrics": ["mae"], "scenarios": {"lasting": lasting, "fresh": fresh}}

    def without_interval(clips):
        frames = [
            wb.Sample(str(index), image, 3.0 * (index % 2), group=clips[index % len(clips)])
            for index, image in enumerate(images)
        ]
        out = tmp_path / str(len(clips))
        results = wb.run(suite, model=lambda b: b.mean((1, 2, 3)), dataset=frames, out=out)
        scored = results.conditions | results.scenarios
        return {name for name in scored if scored[name].scores["mae"].low is None}

    assert without_interval([None]) == {*lasting, "lasting"}
    assert without_interval(list("abcd")) == set()


def test_one_layout_is_still_gated_since_both_models_saw_it(tmp_path):
    images = np.full((48, 32, 32, 3), 40, np.uint8)
    frames, units = [(image, 0.0) for image in images], {"unit": "degrees"}
    suite = {"task": "steering", "dataset": units | {"sequence": True}, "model": units}

    def gated(name, gain, **options):
        def model(batch):
            return gain * (batch.mean((1, 2, 3)) - 40 / 255)

        keys = {"model": model, "dataset": frames, "out": tmp_path / name}
        return wb.run(suite | {"scenarios": {"wet": ["rain/5"]}}, **keys, **options)

    base = gated("base", 0)
    assert base.conditions["rain/5"].scores["ma"].low is None
    verdicts = [gated(str(gain), gain, baseline=base).verdict for gain in (0, 0.01, 500)]
    assert verdicts == ["passed", "passed", "failed"]


def test_samples_without_a_group_are_not_one_group():
    scores = np.random.default_rng(1).normal(size=50)
    assert choose_resampling([scores], 50, ["a"] * 5 + [None] * 45, False, 0).count == 46


def test_equal_scores_are_not_certainty():
    share = estimate_of(np.full(6, 250 / 3), "%")
    assert share.low < 50 and share.high > 95
    for unit in ("degrees", None):
        alike = estimate_of(np.full(6, 0.1), unit)
        assert (alike.value, alike.low) == (approx(0.1), None) and "the same" in alike.reason


def test_class_folders_are_as_certain_as_the_same_images_shuffled(tmp_path):
    labels = np.repeat(np.arange(5), 40)
    right, dead = scores_for(labels, 5), scores_for(np.where(labels == 3, 0, labels), 5)
    widths = []
    for name, order in (
        ("sorted", range(200)),
        ("mixed", np.random.default_rng(0).permutation(200)),
    ):
        keys = {"only": order, "classes": list("abcde")}
        results = run(tmp_path / name, "classification", labels.tolist(), right, dead, **keys)
        mean = results.scenarios["dark"].scores["top1"]
        widths.append(mean.high - mean.low)
    assert widths == approx([11.1, 11.1], abs=1.2)  # Wilson's, for 160 of 200


def test_the_largest_of_many_chance_gains_is_not_taken_for_a_real_one(tmp_path):
    def noisy(seed):
        rng = np.random.default_rng(seed)
        return lambda batch: rng.normal(0, 5, len(batch))

    units = {"unit": "degrees"}
    blurs = {"type": "blur", "strengths": np.linspace(0.5, 2, 20).tolist()}
    suite = {"task": "steering", "dataset": units, "model": units, "scenarios": {"many": [blurs]}}
    keys = {"dataset": [(np.zeros((8, 8, 3), np.uint8), 0)] * 30, "workers": 1, "gates": False}
    old = wb.run(suite, model=noisy(0), out=tmp_path / "old", **keys)
    new = wb.run(suite, model=noisy(1), out=tmp_path / "new", baseline=old, **keys)
    mmai = new.scenarios["many"].scores["mmai"]
    gains = [condition.change["ma"] for condition in new.conditions.values()]
    assert mmai.value == max(gain.value for gain in gains[1:]) > 5
    assert mmai.low < min(max(gain.low for gain in gains[1:]) - 2, 0)


def test_map_on_a_few_long_tailed_images_covers_that_of_many():
    rng, frequency, rows = np.random.default_rng(0), np.arange(1, 31) ** -1.2, []
    for _ in range(1200):
        objects = rng.choice(30, 4, p=frequency / frequency.sum())
        scores = np.append(rng.beta(4, 2, 3), rng.beta(2, 3, 6))
        seen = {"classes": np.append(objects[:3], rng.integers(30, size=6)), "scores": scores}
        hits = np.repeat([1023, 0], [3, 6])
        rows.append(seen | {"objects": objects, "matched": hits, "excused": 0 * hits})
    task, resampling = task_for(()), Resampling(np.arange(40), "", 0)
    truth, estimates = value(MAP, wb.Records.from_rows(task, rows)), []
    for start in range(0, len(rows), 40):
        few, weights = wb.Records.from_rows(task, rows[start : start + 40]), resampling.weights
        rare = MAP.rare_share(few, weights)
        estimates.append(Resampled(MAP.score(few, weights), resampling, "%", None, rare).estimate())
    assert np.mean([found.value for found in estimates]) > truth + 10
    assert sum(found.low <= truth <= found.high for found in estimates) >= 27
