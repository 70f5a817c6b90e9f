"""Simulate how often the default gates are wrong, on the records of real models.

python benchmarks/gate_runs.py FOLDER
python benchmarks/gates.py FOLDER [TASK...] [--trials N]

Each trial draws its samples, with replacement, from those of the runs in FOLDER. The trials
that gate every condition are slower, so there are half as many of them.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from measure import header, row
from trials import REGISTRY, Pool

import washboard as wb
from washboard.scoring.scorer import Scorer
from washboard.scoring.verdicts import judge, overall

SIZES = (5, 20, 200, 2000)
TRUE_DROP = 10
Trial = Callable[..., Scorer]


def percentages(trial: Trial, count: int, trials: int) -> Counter:
    """How often each verdict comes."""
    rng = np.random.default_rng(count)
    verdicts = (overall(judge(trial(rng, count)), allow_inconclusive=False) for _ in range(trials))
    return Counter({verdict: 100 * n / trials for verdict, n in Counter(verdicts).items()})


def as_they_are(pool: Pool) -> Trial:
    def trial(rng: wb.Rng, count: int) -> Scorer:
        drawn = rng.integers(pool.baseline.shape[1], size=count)
        return pool.scorer(pool.baseline[:, drawn], pool.other[:, drawn], seed=seed_from(rng))

    return trial


def made_equal(pool: Pool) -> Trial:
    """A coin decides, for each sample, which of the two models' records is the baseline's."""

    def trial(rng: wb.Rng, count: int) -> Scorer:
        drawn, swapped = rng.integers(pool.baseline.shape[1], size=count), rng.random(count) < 0.5
        first, second = pool.baseline[:, drawn], pool.other[:, drawn]
        rows = np.where(swapped, second, first), np.where(swapped, first, second)
        return pool.scorer(*rows, seed=seed_from(rng))

    return trial


def planted(pool: Pool) -> Trial:
    """The hardest drop to see: under one condition, some samples fail wholly and all else is equal.

    Only that condition and `clean` are gated, so that no scenario's mean helps to catch it.
    """
    conditions = pool.run.manifest.conditions
    per_sample = Scorer.of(pool.run, REGISTRY).per_sample
    kept = [0, 1 + int(np.argmax([np.nanmean(per_sample[info.id]) for info in conditions[1:]]))]
    changes = {"conditions": [conditions[index] for index in kept], "scenarios": {}}

    def scorer(drawn: np.ndarray, failing: np.ndarray, seed: int) -> Scorer:
        baseline = pool.baseline[kept][:, drawn]
        rows = np.stack([baseline[0], np.where(failing, pool.wrong[kept[1], drawn], baseline[1])])
        return pool.scorer(baseline, rows, seed=seed, **changes)

    def true_drop(share: float) -> float:
        """Over 20 copies of every sample, of which that share fails."""
        copies = np.repeat(np.arange(20), pool.baseline.shape[1])
        drawn = np.arange(len(copies)) % pool.baseline.shape[1]
        both = scorer(drawn, (copies + drawn / (drawn.max() + 1)) / 20 < share, 0)
        once, name = np.ones((1, len(drawn))), conditions[kept[1]].id
        old, new = (both.headline.score(side.records(name), once) for side in (both.paired, both))
        return float(old[0] - new[0])

    shares = np.array([0, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1])
    share = np.interp(TRUE_DROP, [true_drop(share) for share in shares], shares)

    def trial(rng: wb.Rng, count: int, burst: int = 1) -> Scorer:
        failing = np.repeat(rng.random(count // burst) < share, burst)
        return scorer(rng.integers(pool.baseline.shape[1], size=count), failing, seed_from(rng))

    return trial


def seed_from(rng: wb.Rng) -> int:
    return int(rng.integers(2**31))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    tasks = ["steering", "classification", "detection", "segmentation"]
    parser.add_argument("tasks", nargs="*", default=tasks)
    parser.add_argument("--trials", type=int, default=400)
    arguments = parser.parse_args()
    header("task", "models", "samples", "passed, %", "inconclusive, %", "failed, %")
    for task in arguments.tasks:
        runs = arguments.folder / task
        retrained = Pool(runs / "original", runs / "retrained")
        quantised = Pool(runs / "original", runs / "quantised")
        worse, many = planted(retrained), arguments.trials
        cases = [
            ("10 points worse", worse, SIZES, many),
            ("10 points worse, in bursts of 5", partial(worse, burst=5), [200], many),
            ("quantised copy", as_they_are(quantised), [200], many // 2),
            ("equally good", made_equal(retrained), SIZES, many // 2),
        ]
        for name, trial, sizes, trials in cases:
            for count in sizes:
                seen = percentages(trial, count, trials)
                row(task, name, count, seen["passed"], seen["inconclusive"], seen["failed"])


if __name__ == "__main__":
    main()
