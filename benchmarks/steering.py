"""Time the whole steering command beside the script that users write today.

python benchmarks/steering.py [--limit N] [--model torch|onnx]
"""

import argparse
import statistics
import subprocess
import sys
import time

from measure import SHARED, WASHBOARD, header, measure, row, run

FRAMES = SHARED / "data/steering/udacity_ch2"
SUITES = {"torch": "steering.yaml", "onnx": "steering_onnx.yaml"}


def start_up(command: str) -> float:
    start = time.perf_counter()
    subprocess.run([*WASHBOARD, command], capture_output=True, check=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, default=200)
    parser.add_argument("--model", choices=SUITES, action="append")
    arguments = parser.parse_args()
    limit = ("--limit", arguments.limit)
    header("model", "yardstick, s", "Washboard, s", "ratio", "yardstick, GB", "Washboard, GB")
    for model in arguments.model or SUITES:
        script = (sys.executable, SHARED / "reference/yardstick.py", "--model", model)
        ours = run(SHARED / "suites" / SUITES[model], *limit)
        peer = measure(*script, FRAMES / "test.csv", FRAMES / "center", *limit)
        ratio = peer.seconds / ours.seconds
        row(model, peer.seconds, ours.seconds, ratio, peer.gigabytes, ours.gigabytes)
    header("command", "median of 9, s")
    for command in ("--help", "list"):
        row(command, statistics.median(start_up(command) for _ in range(9)))


if __name__ == "__main__":
    main()
