import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import signal, stats

import washboard as wb
from support import frames, suite
from washboard.scoring.resampling import choose_resampling, holm
from washboard.scoring.serial import block_length


def means(resampling, values):
    return resampling.weights @ values / resampling.weights.sum(axis=1)


def correlated(rng, count, rho):
    return signal.lfilter([(1 - rho**2) ** 0.5], [1, -rho], rng.normal(size=count + 200))[200:]


def test_independent_samples_give_students_interval_and_test():
    values = np.random.default_rng(1).normal(0.3, 1, 80)
    resampling = choose_resampling([values], 80, None, False, 0)
    estimate, student = resampling.estimate(means(resampling, values)), stats.ttest_1samp(values, 0)
    assert resampling.count == 80
    assert (estimate.low, estimate.high) == pytest.approx(student.confidence_interval(), abs=0.02)
    assert resampling.p_positive(means(resampling, values)) == pytest.approx(
        student.pvalue / 2, abs=0.01
    )


@pytest.mark.parametrize("hits", [0, 3, 30, 60])
def test_a_share_gets_wilsons_interval_even_when_it_is_perfect(hits):
    resampling = choose_resampling([], 60, None, False, 0)
    estimate = resampling.estimate(means(resampling, 100.0 * (np.arange(60) < hits)), "%")
    wilson = stats.binomtest(hits, 60).proportion_ci(method="wilson")
    assert (estimate.low, estimate.high) == pytest.approx(np.multiply(wilson, 100), abs=1.2)


def test_correlated_frames_are_covered_where_single_samples_would_not_be():
    rng, covered = np.random.default_rng(0), {True: 0, False: 0}
    for trial in range(150):
        values = correlated(rng, 1000, 0.8)
        for blocks in covered:
            resampling = choose_resampling([values] * blocks, 1000, None, False, trial)
            estimate = resampling.estimate(means(resampling, values))
            covered[blocks] += estimate.low <= 0 <= estimate.high
    assert covered[True] >= 135 and covered[False] < 100


def test_the_block_length_follows_the_correlation():
    lengths = [
        block_length(correlated(np.random.default_rng(2), 50_000, rho)) for rho in (0, 0.5, 0.9)
    ]
    assert lengths == pytest.approx([1, 2 * 0.5 / 0.75 / 0.05, 2 * 0.9 / 0.19 / 0.05], rel=0.25)


def test_groups_and_sequences_are_resampled_whole(project):
    rows = (project.folder / "labels.csv").read_text().splitlines()
    grouped = [f"{row},{index % 3}" for index, row in enumerate(rows[1:])]
    (project.folder / "labels.csv").write_text("\n".join([rows[0] + ",drive", *grouped]))
    assert "3 whole groups" in project.run("a", set=["dataset.group_column=drive"]).resampling
    assert "blocks" in project.run("b", set=["dataset.sequence=true"]).resampling


def test_one_sample_has_a_score_but_no_interval(tmp_path):
    results = wb.run(suite(), model=lambda batch: 0.0, dataset=frames(1), out=tmp_path)
    estimate = results.conditions["clean"].scores["mae"]
    assert (estimate.value, estimate.low) == (abs(frames(1)[0][1]), None)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=12), st.floats(0.001, 0.5))
def test_holm_rejects_what_its_step_down_rule_does(p_values, level):
    rejected = 0
    for rank, p in enumerate(sorted(p_values)):
        if p * (len(p_values) - rank) > level:
            break
        rejected += 1
    assert (holm(p_values) <= level).sum() == rejected


@pytest.mark.parametrize(("right", "value"), [(1, 50), (0, 0)])
def test_the_interval_of_a_ratio_ends_at_zero(tmp_path, right, value):
    images = [np.full((8, 8, 3), 200 if index < right else 100, np.uint8) for index in range(4)]
    frames = list(zip(images, [0, 0, 500, 500], strict=True))  # the last two are always wrong
    results = wb.run(
        suite(scenarios={"dark": ["value_darker/3"]}),
        model=lambda batch: 100.0 * (batch.mean((1, 2, 3)) < 0.3),
        dataset=frames,
        out=tmp_path,
    )
    rpc = results.scenarios["dark"].scores["rpc"]
    assert (rpc.value, rpc.low) == (value, 0 if right else None)
