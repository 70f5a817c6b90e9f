"""Replay early stopping on the records of full runs, in many orders.

python benchmarks/gate_runs.py FOLDER digits
python benchmarks/early_stop.py FOLDER/digits/original FOLDER/digits/quantised [--seeds N]

With `--spoil POINTS`, that share of the samples is also made wrong under the first condition.
"""

import argparse
from pathlib import Path

import numpy as np
from measure import header, row
from trials import Pool

from washboard.results import Status
from washboard.scoring.scorer import Scorer
from washboard.scoring.verdicts import judge, overall, record_until_settled


def verdict(scorer: Scorer) -> Status | None:
    return overall(judge(scorer), allow_inconclusive=False)


def replay(pool: Pool, rows: np.ndarray, seed: int) -> tuple[Status | None, float]:
    """The verdict of an early-stopped run, and how many times fewer evaluations it took."""
    recorded = np.zeros(rows.shape, bool)

    def record(wanted: np.ndarray) -> Scorer:
        recorded[wanted] = True
        so_far = np.where(recorded, rows, -1)
        return pool.scorer(pool.baseline, so_far, seed=seed, early_stop="samples")

    empty = pool.made_of(np.full(rows.shape, -1), "new", seed=seed, early_stop="samples")
    return verdict(record_until_settled(empty, record)), recorded.size / recorded.sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", type=Path)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--spoil", type=float, default=0)
    arguments = parser.parse_args()
    header("run", "full verdict", "the same, % of seeds", "times fewer: least", "median", "most")
    for run in arguments.runs:
        pool = Pool(arguments.baseline, run)
        rows, count = pool.other.copy(), pool.other.shape[1]
        spoiled = np.random.default_rng(0).permutation(count)[
            : round(arguments.spoil * count / 100)
        ]
        rows[1, spoiled] = pool.wrong[1, spoiled]
        full = verdict(pool.scorer(pool.baseline, rows))
        replays = [replay(pool, rows, seed) for seed in range(arguments.seeds)]
        same = 100 * np.mean([status == full for status, _ in replays])
        row(run.name, full, same, *np.percentile([saving for _, saving in replays], [0, 50, 100]))


if __name__ == "__main__":
    main()
