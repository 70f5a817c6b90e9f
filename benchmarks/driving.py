"""How well replay stands for true driving, and what driving costs beside `run`.

python benchmarks/driving.py truth|speed [--frames N]
"""

import argparse
import math
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from measure import SHARED, header, row
from scipy.stats import spearmanr

import washboard as wb
from washboard_plugins.drive.replay import Replay

sys.path.insert(0, str(Path(__file__).parents[1] / "suites/demo"))
from roads import HORIZON, WIDTH, Road

FOCAL = 200
CONDITIONS = [
    *("fog/1", "fog/3", "fog/5", "snow/1", "snow/3", "snow/5"),
    *("blur/3", "blur/5", "noise/2", "noise/5", "distortion/3"),
]
UDACITY = SHARED / "data/steering/udacity_ch2"


@dataclass(frozen=True)
class TurnedRoad(Road):
    heading: float

    def grid(self):
        """Each pixel's ray is turned by the heading, and drawn even where no recording reaches."""
        rows, columns = super().grid()
        middle, cos, sin = (WIDTH - 1) / 2, math.cos(self.heading), math.sin(self.heading)
        across = (columns - middle) / FOCAL
        ahead = cos - across * sin
        return HORIZON + (rows - HORIZON) / ahead, middle + FOCAL * (across * cos + sin) / ahead


class TrueRoads(Replay):
    """The same car on the same roads, with each view rendered from where it is."""

    name = "true_roads"

    def view(self, recorded, offset, heading):
        seed, curve = int(recorded.metadata["road"]), recorded.metadata["curve"]
        return recorded.showing(TurnedRoad(seed, curve, -offset, heading)())


def truth(folder, frames):
    changes = [
        f"scenarios={{all: {CONDITIONS}}}",
        "dataset.count=4",
        f"dataset.seconds={frames // 40}",
    ]
    counts, errors = {}, {}
    for simulator in ("replay", "true_roads"):
        chosen = [*changes, f"drive.type={simulator}"]
        results = wb.drive("demo-drive", out=folder / simulator, set=chosen, plugins=[TrueRoads])
        scorer = wb.FinishedRun.open(results, [TrueRoads]).scorer
        counts[simulator] = [scorer.records(c)["interventions"].sum() for c in results.conditions]
        errors[simulator] = [results.score(name, "lateral_error") for name in results.conditions]
    header("condition", "interventions, replay", "true", "lateral error, replay", "true")
    for cells in zip(results.conditions, *counts.values(), *errors.values(), strict=True):
        row(*cells)
    print(f"\nSpearman: {spearmanr(*counts.values()).statistic:.3f}")


def speed(folder, frames):
    """CPU time to fill the records, without the start-up and the reports that both share."""
    lines = (UDACITY / "CH2_final_evaluation.csv").read_text().splitlines()
    (folder / "stretch.csv").write_text("\n".join(lines[: 1 + frames]))
    changes = [
        f"dataset.path={folder / 'stretch.csv'}",
        "dataset.positive=left",
        "dataset.camera={focal: 750, height: 1.4, horizon: 240}",
        "drive={type: replay, speed: 15, time: frame_id, time_unit: ns, wheelbase: 2.85, "
        "steering_ratio: 14.8}",
        "metrics=[]",
    ]
    header("task", "conditions", "frames", "CPU ms a frame")
    for task in ("steering", "driving"):
        command = wb.Run(
            suite=SHARED / "suites/steering.yaml", out=folder / task, set=[*changes, f"task={task}"]
        )
        with command.engine() as engine, command.recorder(engine) as recorder:
            conditions, start = engine.plan.suite.conditions, time.process_time()
            recorder.evaluate(conditions)
            seconds = time.process_time() - start
        row(task, len(conditions), frames, 1000 * seconds / frames / len(conditions))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["truth", "speed"])
    parser.add_argument("--frames", type=int, help="For each condition: 400 and 30 by default.")
    arguments = parser.parse_args()
    check, usual = {"truth": (truth, 400), "speed": (speed, 30)}[arguments.check]
    with tempfile.TemporaryDirectory() as scratch:
        check(Path(scratch), arguments.frames or usual)
