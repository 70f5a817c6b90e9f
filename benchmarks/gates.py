"""Simulate the intervals' coverage and the gates' error rates.

python benchmarks/gates.py RUN RUN [--trials N]

The per-sample differences come from those two runs of one suite, of two real trainings.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from measure import header, row
from scipy import signal, special

import washboard as wb
from washboard.scoring.resampling import Resampling, choose_resampling
from washboard.scoring.scorer import Scorer
from washboard.scoring.verdicts import judge_drops
from washboard.store import StoredRun
from washboard_plugins.tasks.steering.metrics import MeanAbsoluteError, MeanAccuracy
from washboard_plugins.tasks.steering.task import Steering


def latent(rng: wb.Rng, count: int, rho: float) -> np.ndarray:
    """Standard normal values with this lag-1 correlation."""
    return signal.lfilter([(1 - rho**2) ** 0.5], [1, -rho], rng.normal(size=count + 300))[300:]


def coverage(count: int, rho: float, trials: int) -> list[float]:
    """Of MA, MAE and a share such as top-1, when the log of the error is a correlated normal."""
    task, rng, centre, spread = Steering(), np.random.default_rng(count), 1.2, 0.7
    truths = [
        100 * special.ndtr((np.log(task.thresholds) - centre) / spread).mean(),
        np.exp(centre + spread**2 / 2),
        100 * special.ndtr(0.7),
    ]
    covered = np.zeros(3)
    for trial in range(trials):
        normal = latent(rng, count, rho)
        errors = {"prediction": np.exp(centre + spread * normal), "label": np.zeros(count)}
        records = wb.Records(task, errors)
        cases = [(m.per_sample(records), m.unit) for m in (MeanAccuracy(), MeanAbsoluteError())]
        for index, (values, unit) in enumerate([*cases, (100.0 * (normal < 0.7), "%")]):
            resampling = choose_resampling([values], count, None, False, trial)
            estimate = resampling.estimate(means(resampling, values), unit)
            covered[index] += estimate.low <= truths[index] <= estimate.high
    return (100 * covered / trials).tolist()


def means(resampling: Resampling, values: np.ndarray) -> np.ndarray:
    return (values @ resampling.weights.T) / resampling.weights.sum(axis=1)


def statuses(drops: np.ndarray, scenarios: list[list[int]], seed: int) -> list[str]:
    """The default gates' verdicts on (conditions, samples) drops; `clean` is the first."""
    resampling = choose_resampling(drops, drops.shape[1], None, False, seed)
    each = means(resampling, drops)
    compared = [*each, *(each[members].mean(axis=0) for members in scenarios)]
    tolerances = [1] + [3] * (len(each) - 1) + [1] * len(scenarios)
    return [test.status for test in judge_drops(resampling, compared, tolerances)]


def equal_models(rng: wb.Rng, real: np.ndarray, count: int, rho: float) -> np.ndarray:
    """Real frames' differences, each with a sign that is as likely to favour either model."""
    picked = rng.integers(real.shape[1], size=count)
    if rho:  # neighbours often show the same scene
        picked = picked[np.maximum.accumulate(np.arange(count) * (rng.random(count) > rho))]
    return real[:, picked] * np.sign(latent(rng, count, rho))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs=2, type=Path)
    parser.add_argument("--trials", type=int, default=1000)
    arguments = parser.parse_args()
    trials = arguments.trials
    header("samples", "lag-1 correlation", "MA covered, %", "MAE covered, %", "share covered, %")
    for count, rho in ((50, 0), (200, 0), (2000, 0), (200, 0.5), (2000, 0.9)):
        row(count, rho, *coverage(count, rho, trials))

    first, second = map(StoredRun.open, arguments.runs)
    one, other = (Scorer.of(run).per_sample for run in (first, second))
    start = time.process_time()
    wb.compare(first.path, second.path)
    seconds = (time.process_time() - start) / 2
    real, ids = np.array([one[name] - other[name] for name in one]), list(one)
    scenarios = [[ids.index(name) for name in group] for group in first.manifest.scenarios.values()]
    spreads = np.sqrt((real**2).mean(axis=1))
    print(
        f"\nRMS difference: {spreads[0]:.1f} clean, {np.median(spreads):.1f} median, {spreads.max():.1f} most"
    )
    print(f"Scores, intervals and paired tests for one run: {seconds:.2f} s")

    rng = np.random.default_rng(0)
    header("equally good models, samples", "lag-1 correlation", "exit 1, %", "exit 4, %")
    for count, rho in ((200, 0), (200, 0.5), (2000, 0)):
        seen = [
            set(statuses(equal_models(rng, real, count, rho), scenarios, t)) for t in range(trials)
        ]
        failed = sum("failed" in one for one in seen)
        unsure = sum("failed" not in one and "inconclusive" in one for one in seen)
        row(count, rho, 100 * failed / trials, 100 * unsure / trials)

    caught = 0
    for trial in range(trials):
        drops, condition = equal_models(rng, real, 1000, 0), rng.integers(len(ids))
        drops[condition] += 50 * (rng.random(1000) < 0.2)  # a fifth of the frames lose half
        caught += statuses(drops, scenarios, trial)[condition] == "failed"
    print(
        f"\nA drop of 10 points in one condition, 1,000 samples: caught in {100 * caught / trials}%"
    )


if __name__ == "__main__":
    main()
