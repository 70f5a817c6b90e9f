"""Time each feature beside a plain `run`, at a usual size and at ten times it.

python benchmarks/commands.py [FEATURE ...] [--frames 100 1000] [--through cli python pytest]

The model is the demo's, which is so small that the times are mostly Washboard's own. Each is of a
whole process. The peer is `washboard run` on the same frames and as many conditions.
"""

import argparse
import contextlib
import shutil
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from demo_project import write_frames, write_models, write_suites
from measure import WASHBOARD, Cost, header, measure, row

INTERFACES = ("cli", "python", "pytest")
VERDICTS = (0, 1, 4)


@dataclass(frozen=True)
class Feature:
    command: str
    arguments: list[str]
    options: dict[str, object] = field(default_factory=dict)
    after: str | None = None
    """The feature whose output it reads."""
    pytest_flags: list[str] | None = None
    """None if pytest cannot do it."""

    def through(self, interface: str) -> list[object] | None:
        if interface == "python":
            call = f"washboard.{self.command}(*{self.arguments}, **{self.options})"
            return [sys.executable, "-c", f"import washboard; {call}"]
        if interface == "cli":
            return [*WASHBOARD, self.command, *self.arguments, *self._flags()]
        if self.pytest_flags is None:
            return None
        flags = ["--washboard-allow-inconclusive", *self.pytest_flags]
        return [sys.executable, "-m", "pytest", "--washboard", *self.arguments, *flags]

    def _flags(self) -> list[str]:
        flags = []
        for name, given in self.options.items():
            flag = "--" + name.replace("_", "-")
            values = given if isinstance(given, list) else [given]
            flags += [flag if value is True else f"{flag}={value}" for value in values]
        return flags


ANSWERS = ["task=steering", "dataset.unit=degrees", "model.unit=degrees"]
FEATURES = {
    "run": Feature("run", ["plain.yaml"], {"out": "run"}),
    "resume": Feature("run", ["plain.yaml"], {"out": "run"}, "run"),
    "baseline": Feature("baseline", ["run"], {"out": "baseline.parquet"}, "run"),
    "gates": Feature("run", ["gated.yaml"], {"out": "gated"}, "baseline", []),
    "early-stop": Feature(
        "run", ["gated.yaml"], {"early_stop": True}, "baseline", ["--washboard-early-stop"]
    ),
    "slices": Feature("run", ["sliced.yaml"]),
    "check": Feature("check", ["gated"], after="gates"),
    "compare": Feature("compare", ["run", "gated"], {"out": "compared"}, "gates"),
    "report": Feature("report", ["gated"], after="gates"),
    "failures": Feature("failures", ["gated"], {"condition": "blur/3", "out": "worst"}, "gates"),
    "init": Feature(
        "init", [], {"model": "../hardened.onnx", "dataset": "../labels.csv", "set": ANSWERS}
    ),
    "validate": Feature("validate", ["plain.yaml"]),
    "torch": Feature("run", ["torch.yaml"]),
    "camera": Feature("run", ["camera.yaml"]),
    "clips": Feature("run", ["clips.yaml"]),
    "drive": Feature("drive", ["plain.yaml"]),
    "export": Feature("export", ["plain.yaml"]),
    "limits": Feature("limits", ["plain.yaml"], {"drop": 5, "budget": 10}),
}


def time_features(project: Path, names: list[str], interface: str) -> dict[str, Cost]:
    """What one of them needs from a feature that is not timed is made on the command line."""
    costs, done = {}, set()

    def prepare(name: str | None) -> None:
        if name is not None and name not in done:
            prepare(FEATURES[name].after)
            measure(*FEATURES[name].through("cli"), exits=VERDICTS)
            done.add(name)

    with tempfile.TemporaryDirectory(dir=project) as folder, contextlib.chdir(folder):
        write_suites(Path())
        for name in names:
            command = FEATURES[name].through(interface)
            if command is not None:
                prepare(FEATURES[name].after)
                costs[name] = measure(*command, exits=VERDICTS if interface == "cli" else (0,))
                done.add(name)
                shutil.rmtree("reports", ignore_errors=True)  # or the next would reuse its records
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", help=f"Of: {', '.join(FEATURES)}.")
    parser.add_argument("--frames", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--cpu", action="store_true", help="Give CPU time, on a busy machine.")
    arguments = parser.parse_args()
    names = [name for name in FEATURES if name in (arguments.features or FEATURES)]
    cells: dict[tuple[str, str], list[object]] = {}
    for frames in arguments.frames:
        with tempfile.TemporaryDirectory() as scratch:
            project = Path(scratch)
            write_frames(project, frames)
            write_models(project)
            typed = names if "cli" in arguments.through else []
            costs = {"cli": time_features(project, list(dict.fromkeys(["run", *typed])), "cli")}
            for interface in set(arguments.through) - {"cli"}:
                costs[interface] = time_features(project, names, interface)
        clock = "cpu_seconds" if arguments.cpu else "seconds"
        peer = getattr(costs["cli"]["run"], clock)
        for interface, own in costs.items():
            for name, cost in own.items():
                seconds = getattr(cost, clock)
                cell = f"{seconds:.1f} s, {seconds / peer:.2f}x, {cost.gigabytes:.2f} GB"
                cells.setdefault((name, interface), []).append(cell)
    header("feature", "through", *(f"{frames:,} frames" for frames in arguments.frames))
    for name in FEATURES:
        for interface in INTERFACES:
            if (name, interface) in cells:
                row(name, interface, *cells[name, interface])


if __name__ == "__main__":
    main()
