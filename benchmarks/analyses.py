"""Checks the searches of `limits` against plain runs and random search, and times the analyses.

python benchmarks/analyses.py searches [SUITE]
python benchmarks/analyses.py times [SUITE=LIMIT]...
"""

import argparse
import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from measure import SHARED

import washboard as wb
from washboard_plugins.analyses.scale import Scale, scales_of
from washboard_plugins.analyses.study import open_study
from washboard_plugins.limits.command import LimitsCommand
from washboard_plugins.limits.mixtures import Ingredients, Mixture, chain_of
from washboard_plugins.limits.search import STEPS, Limits

SUITES = SHARED / "suites"
TIMED = ("steering=200", "detection=128", "segmentation=21")
MIX = 3


@contextmanager
def timed(title: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{title}: {cpu:.1f} s of CPU, {wall:.1f} s on the clock", flush=True)


def confirm(suite: Path, found: Limits, scales: list[Scale], out: Path, workers: int) -> None:
    """Plain runs one step below each limit, at it, and one step above."""
    expected = {}
    for scale in scales:
        share = found.limits[scale.name].share
        if share is None:
            expected["at the end, without a limit", scale.name] = scale.at(1), False
            continue
        for place, steps in (("a step below", -1), ("at the limit", 0), ("a step above", 1)):
            step = round(share * STEPS) + steps
            if 0 <= step <= STEPS:
                expected[place, scale.name] = scale.at(step / STEPS), steps >= 0
    scenarios = json.dumps({"near": [condition.as_written() for condition, _ in expected.values()]})
    run = wb.run(suite, set=[f"scenarios={scenarios}"], out=out, workers=workers, gates=False)
    sign = 1 if found.metric.higher_is_better else -1
    for place in dict.fromkeys(place for place, _ in expected):
        cases = [case for (at, _), case in expected.items() if at == place]
        drops = {
            condition.id: sign * (run.score() - run.score(condition.id)) for condition, _ in cases
        }
        wrong = [
            f"{condition.id} drops {drops[condition.id]:.2f}"
            for condition, breaks in cases
            if (drops[condition.id] >= found.drop - 1e-9) != breaks
        ]
        print(f"  {place}: {len(cases) - len(wrong)} of {len(cases)} confirmed", *wrong, sep="; ")


def searches(arguments: argparse.Namespace, out: Path) -> None:
    suite, workers = arguments.suite, arguments.workers
    with timed(f"limits --drop {arguments.drop:g}"):
        found = wb.limits(suite, drop=arguments.drop, mix=MIX, out=out / "limits", workers=workers)
    spent = [len(limit.points) for limit in found.limits.values()]
    grid = STEPS * len(spent)
    print(f"  {sum(spent)} evaluations, {sum(spent) / grid:.0%} of a grid's {grid}", end="; ")
    print(f"at most {max(spent)} for one perturbation")
    command = LimitsCommand(suite=suite, drop=arguments.drop, workers=workers, out=out / "random")
    plan = command.plan()
    scales, _ = scales_of(plan.suite)
    confirm(suite, found, scales, out / "confirmed", workers)

    worst = found.worst
    assert worst is not None, found.not_searched
    print(f"{', '.join(worst.steps)}: drops {worst.held_back.drop.value:.1f} on the held-back half")
    shares = [found.limits[scale.name].share for scale in scales]
    ceilings = [1 if share is None else share - 1 / STEPS for share in shares]
    usable = [pair for pair in zip(scales, ceilings, strict=True) if pair[1] > 0]
    ingredients, rng = Ingredients(usable, chain_of(plan.suite)), np.random.default_rng(1)
    with open_study(command, plan) as whole:
        held = [plan.ids.index(sample) for sample in worst.held_back_samples]
        study = whole.on(held)
        # The rivals are picked on the held-back half itself, which favours them.
        for title, lowest in (("random strengths", 0), ("every strength at its ceiling", 1)):
            mixtures: set[Mixture] = set()
            for _ in range(worst.evaluations):
                members = rng.permutation(len(usable))[:MIX].tolist()
                mixtures.add(tuple((index, rng.uniform(lowest, 1)) for index in members))
            points = study.points(list(map(ingredients.condition, sorted(mixtures))), title)
            drops = [point.drop.value for point in points]
            best = f"best {max(drops):.1f}, median {np.median(drops):.1f}"
            print(f"  {len(drops)} random mixtures, {title}: {best}", flush=True)


def times(arguments: argparse.Namespace, out: Path) -> None:
    commands = {
        "sensitivity": {"features": arguments.features},
        "limits": {"drop": arguments.drop, "budget": arguments.budget},
        "explain": {},
    }
    for name, _, limit in (entry.partition("=") for entry in arguments.suites or TIMED):
        for command in arguments.commands or commands:
            shared = {"limit": int(limit), "workers": arguments.workers, "progress": False}
            with timed(f"{name}, {limit} samples, {command}"):
                twin, folder = getattr(wb, command), out / f"{name}-{command}"
                twin(SUITES / f"{name}.yaml", out=folder, **commands[command], **shared)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="Keep the reports here.")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--drop", type=float, default=5)
    parts = parser.add_subparsers(required=True)
    checking, timing = parts.add_parser("searches"), parts.add_parser("times")
    checking.add_argument("suite", nargs="?", type=Path, default=SUITES / "steering.yaml")
    checking.set_defaults(part=searches)
    timing.add_argument("suites", nargs="*", metavar="SUITE=LIMIT")
    timing.add_argument("--command", action="append", dest="commands")
    timing.add_argument("--features", default="timm:resnet18.a1_in1k")
    timing.add_argument("--budget", type=int, default=100)
    timing.set_defaults(part=times)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        arguments.part(arguments, arguments.out or Path(scratch))


if __name__ == "__main__":
    main()
