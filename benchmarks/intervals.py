"""Measure how often a 95% interval covers the truth, for all four tasks.

python benchmarks/intervals.py [--runs RUN...] [--trials N] [--only WORD]

The simulated cases need no data. Each RUN is a finished run, on whose real records smaller sets are
drawn at random and compared with the whole.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from made_up_runs import REGISTRY, MadeUpRun
from measure import header, row
from scipy import signal, special

import washboard as wb
from washboard.results import Estimate
from washboard.scoring.scorer import Scorer
from washboard.scoring.summaries import summarise
from washboard.store import StoredRun

Trial = Callable[[wb.Rng], tuple[Estimate, float]]
"""Gives an estimate, and the truth that it should cover."""
Cases = Iterator[tuple[str, str, Trial]]

STEERING, CLASSIFICATION = (
    REGISTRY.get(wb.Task, name)() for name in ("steering", "classification")
)
MA, MAE, TOP1, MAP = (REGISTRY.get(wb.Metric, name)() for name in ("ma", "mae", "top1", "map"))
CENTRE, SPREAD, EASE = 1.2, 0.7, 0.7
TRUTHS = {
    "ma": 100 * special.ndtr((np.log(STEERING.thresholds) - CENTRE) / SPREAD).mean(),
    "mae": np.exp(CENTRE + SPREAD**2 / 2),
    "top1": 100 * special.ndtr(EASE),
}


def correlated(rng: wb.Rng, count: int, rho: float) -> np.ndarray:
    """Standard normal values with this lag-1 correlation."""
    shocks = rng.normal(size=count)
    shocks[1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], shocks)


def records_of(metric: wb.Metric, difficulty: np.ndarray) -> wb.Records:
    """Log-normal steering errors, or a classifier that is wrong on the difficult images."""
    zeros = np.zeros(len(difficulty), int)
    if metric is TOP1:
        return wb.Records(CLASSIFICATION, {"label": zeros, "rank": 1 + (difficulty > EASE)})
    errors = np.exp(CENTRE + SPREAD * difficulty)
    return wb.Records(STEERING, {"label": zeros.astype(float), "prediction": errors})


def clean_estimate(rng: wb.Rng, metric: wb.Metric, records: wb.Records, **keys) -> Estimate:
    scorer = MadeUpRun([records], int(rng.integers(2**31)), **keys).scorer(metric)
    return scorer.resampled(metric, [wb.CLEAN]).estimate()


def frames(metric: wb.Metric, count: int, rho: float, sequence: bool) -> Trial:
    def trial(rng: wb.Rng) -> tuple[Estimate, float]:
        records = records_of(metric, correlated(rng, count, rho))
        return clean_estimate(rng, metric, records, sequence=sequence), TRUTHS[metric.name]

    return trial


def groups(metric: wb.Metric, count: int) -> Trial:
    """Groups of 20 to 60 samples. A third of the variance lies between the groups."""

    def trial(rng: wb.Rng) -> tuple[Estimate, float]:
        group = np.repeat(np.arange(count), rng.integers(20, 61, count))
        difficulty = (rng.normal(size=count)[group] + 2**0.5 * rng.normal(size=len(group))) / 3**0.5
        records, names = records_of(metric, difficulty), list(map(str, group))
        return clean_estimate(rng, metric, records, groups=names), TRUTHS[metric.name]

    return trial


def class_folders(shuffled: bool) -> Trial:
    """Ten classes of 200 images, of which one is mostly wrong."""
    accuracies = np.array([0.98] * 3 + [0.2] + [0.98] * 6)

    def trial(rng: wb.Rng) -> tuple[Estimate, float]:
        labels = np.repeat(np.arange(10), 200)
        labels = rng.permutation(labels) if shuffled else labels
        ranks = 1 + (rng.random(len(labels)) > accuracies[labels])
        records = wb.Records(CLASSIFICATION, {"label": labels, "rank": ranks})
        return clean_estimate(rng, TOP1, records), 100 * accuracies.mean()

    return trial


def largest_gain(gains: np.ndarray) -> Trial:
    """MMAI on 200 images, where each condition's true gain is one of `gains`."""

    def trial(rng: wb.Rng) -> tuple[Estimate, float]:
        shifts = np.append(0, EASE - special.ndtri(special.ndtr(EASE) + gains / 100))
        old = MadeUpRun([records_of(TOP1, rng.normal(size=200)) for _ in shifts])
        new = MadeUpRun([records_of(TOP1, rng.normal(size=200) + shift) for shift in shifts])
        scorer = new.scorer(TOP1, baseline=old)
        return summarise(scorer, scorer.conditions[1:], None)["mmai"], gains.max()

    return trial


def rare_changes(count: int, share: float) -> Trial:
    """The change from a baseline, where a few images go from right to wrong."""

    def trial(rng: wb.Rng) -> tuple[Estimate, float]:
        old, new = np.zeros(count), 9.0 * (rng.random(count) < share)
        run = MadeUpRun([records_of(TOP1, new)], int(rng.integers(2**31)))
        scorer = run.scorer(TOP1, baseline=MadeUpRun([records_of(TOP1, old)]))
        return scorer.change(TOP1, [wb.CLEAN]).estimate(), -100 * share

    return trial


def long_tailed(classes: int, false_boxes: int, count: int = 5000) -> wb.Records:
    """Detections of classes whose frequency falls with their rank, as in LVIS or COCO."""
    rng, rows = np.random.default_rng(classes), []
    frequency = np.arange(1, classes + 1) ** -1.2
    for _ in range(count):
        objects = rng.choice(classes, 1 + rng.poisson(3), p=frequency / frequency.sum())
        hits = objects[rng.random(len(objects)) < 0.8 - 0.3 * objects / classes]
        misses = rng.integers(classes, size=rng.poisson(false_boxes))
        matched = np.append(2 ** rng.integers(3, 11, len(hits)) - 1, 0 * misses)
        scores = np.append(rng.beta(4, 2, len(hits)), rng.beta(2, 3, len(misses)))
        found = {"classes": np.append(hits, misses), "scores": scores}
        rows.append(found | {"matched": matched, "excused": 0 * matched, "objects": objects})
    return wb.Records.from_rows(REGISTRY.get(wb.Task, "detection")(), rows)


def drawn_from(metric: wb.Metric, whole: wb.Records, count: int) -> Trial:
    """Samples are drawn with replacement, so that the whole is a population of any size."""
    truth = float(metric.score(whole, np.ones((1, len(whole))))[0])

    def trial(rng: wb.Rng) -> tuple[Estimate, float]:
        return clean_estimate(rng, metric, whole.take(rng.integers(len(whole), size=count))), truth

    return trial


def simulated() -> Cases:
    for metric in (MA, MAE, TOP1):
        for count, rho in ((5, 0), (20, 0), (200, 0), (200, 0.5), (2000, 0.9)):
            yield metric.name, f"{count} at correlation {rho}", frames(metric, count, rho, False)
        for rho in (0.9, 0.98, 0.995):
            yield metric.name, f"a clip of 200 at correlation {rho}", frames(metric, 200, rho, True)
        for count in (3, 5, 12):
            yield metric.name, f"{count} groups", groups(metric, count)
    yield "top1", "10 class folders", class_folders(shuffled=False)
    yield "top1", "10 class folders, shuffled", class_folders(shuffled=True)
    yield "top1", "a change in 1.5% of 200", rare_changes(200, 0.015)
    yield "mmai", "75 equal conditions", largest_gain(np.zeros(75))
    yield "mmai", "75 gains from 0 to 10", largest_gain(np.linspace(0, 10, 75))
    for classes, false_boxes in ((30, 6), (80, 30)):
        whole = long_tailed(classes, false_boxes)
        for count in (20, 40, 128, 500):
            yield "map", f"{count} of {classes} long-tailed classes", drawn_from(MAP, whole, count)


def real(folder: Path) -> Cases:
    scorer = Scorer.of(StoredRun.open(folder), REGISTRY)
    worst = min(scorer.per_sample, key=scorer.score)
    for condition in dict.fromkeys([wb.CLEAN, worst]):
        whole = scorer.records(condition)
        for count in (20, 40, 128):
            case = f"{count} of {len(whole)} real, {condition}"
            yield scorer.headline.name, case, drawn_from(scorer.headline, whole, count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", nargs="*", type=Path, default=[])
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--only", default="", help="Keep the rows that hold this word.")
    arguments = parser.parse_args()
    header("metric", "samples", "has an interval, %", "of those, covered, %", "median width")
    cases = [*simulated(), *(case for folder in arguments.runs for case in real(folder))]
    for metric, case, trial in cases:
        if arguments.only in f"{metric} {case}":
            rng = np.random.default_rng(1)
            trials = [trial(rng) for _ in range(arguments.trials)]
            given = [(found, truth) for found, truth in trials if found.low is not None]
            covered = [100 * (found.low <= truth <= found.high) for found, truth in given]
            widths = [found.high - found.low for found, _ in given]
            figures = (np.mean(covered), np.median(widths)) if given else ("", "")
            row(metric, case, 100 * len(given) / len(trials), *figures)


if __name__ == "__main__":
    main()
