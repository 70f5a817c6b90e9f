"""What the benchmarks share: timing a command, and printing a table."""

import os
import sys
import tempfile
import time
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

SHARED = Path(__file__).resolve().parents[2] / "shared"
CORES = len(os.sched_getaffinity(0))
WASHBOARD = (sys.executable, "-m", "washboard")


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float
    """The peak resident memory, summed over all processes."""
    output: str
    cpu_seconds: float


def measure(*command: object, exits: Container[int] = (0,)) -> Cost:
    """Run a command, and end the benchmark if its exit code is not among `exits`."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, used, peak = time.perf_counter(), _cpu_of_children(), 0
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=errors)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.25)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if process.wait() not in exits:
            sys.exit(f"{command} failed:\n{output.read()}{errors.read()}")
        return Cost(seconds, peak / 1e9, output.read(), _cpu_of_children() - used)


def _cpu_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def run(suite: object, *arguments: object) -> Cost:
    """The whole `washboard run`, into a fresh folder."""
    with tempfile.TemporaryDirectory() as folder:
        return measure(*WASHBOARD, "run", suite, "--out", folder, *arguments)


def row(*cells: object) -> None:
    texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))
