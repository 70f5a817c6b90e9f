"""Measure how often a planted weak slice is found, and how often one is named by chance.

python benchmarks/weak_slices.py RUN... [--trials N]

Each RUN gives real records. A trial draws 400 of its samples and makes up four columns for them. To
plant a weak slice, the perturbation that does most harm is applied to all of one value's samples,
and to only a share of the others; every other condition stays as it is.
"""

import argparse
from pathlib import Path

import numpy as np
from made_up_runs import REGISTRY, MadeUpRun, joined
from measure import header, row

import washboard as wb
from washboard.scoring.scorer import Scorer
from washboard.store import StoredRun

SAMPLES, SHARE_ELSEWHERE = 400, 0.2
AUDIT = REGISTRY.get(wb.Audit, "weak_slices")()


def made_up_columns(rng: wb.Rng) -> dict[str, list]:
    return {
        "camera": rng.choice(list("ABCD"), SAMPLES).tolist(),
        "speed": rng.gamma(4, 10, SAMPLES).tolist(),
        "weather": rng.choice(["clear", "rain", "snow"], SAMPLES, p=[0.8, 0.15, 0.05]).tolist(),
        "site": rng.integers(12, size=SAMPLES).tolist(),
    }


def rates(folder: Path, trials: int) -> tuple[object, ...]:
    scorer = Scorer.of(StoredRun.open(folder), REGISTRY)
    conditions = sorted(scorer.per_sample, key=lambda name: (name != wb.CLEAN, scorer.score(name)))
    records, count = [scorer.records(name) for name in conditions], len(scorer.cells)
    either = joined(records[0], records[1])

    def named(drawn: list[wb.Records], columns: dict[str, list]) -> set[str]:
        run = MadeUpRun(drawn, metadata=columns).scorer(scorer.headline)
        # The labels are real, and may truly be weak.
        return {weak.slice for weak in AUDIT.findings(run) if weak.column in columns}

    rng, found, false = np.random.default_rng(0), 0, 0
    for _ in range(trials):
        samples, columns = rng.integers(count, size=SAMPLES), made_up_columns(rng)
        drawn = [condition.take(samples) for condition in records]
        false += bool(named(drawn, columns))
        hurt = (np.array(columns["camera"]) == "B") | (rng.random(SAMPLES) < SHARE_ELSEWHERE)
        drawn[1] = either.take(samples + count * hurt)
        found += "camera=B" in named(drawn, columns)
    loss = scorer.score(wb.CLEAN) - scorer.score(conditions[1])
    return scorer.task.name, len(conditions) - 1, loss, 100 * found / trials, 100 * false / trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--trials", type=int, default=200)
    arguments = parser.parse_args()
    header("task", "conditions", "loss in the slice", "found, %", "named by chance, %")
    for folder in arguments.runs:
        row(*rates(folder, arguments.trials))


if __name__ == "__main__":
    main()
