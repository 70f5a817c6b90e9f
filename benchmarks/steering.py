"""Time the whole steering command beside the script that users write today.

python benchmarks/steering.py [--frames 100] [--size 704x512] [--model torch|onnx]

Both take real frames, brought to that size, through all 117 conditions. The script takes minutes,
so it runs once, and Washboard's time is the median of three runs.
"""

import argparse
import csv
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
from measure import SHARED, WASHBOARD, header, measure, row, run

DRIVE = SHARED / "data/steering/udacity_ch2"
SUITES = {"torch": "steering.yaml", "onnx": "steering_onnx.yaml"}


def write_frames(folder: Path, count: int, size: list[int]) -> Path:
    """Write the first frames of the test set at this width and height, and return their table."""
    lines = (DRIVE / "test.csv").read_text().splitlines()[: 1 + count]
    for record in csv.DictReader(lines):
        name = f"{record['frame_id']}.jpg"
        frame = cv2.imread(str(DRIVE / "center" / name))
        cv2.imwrite(str(folder / name), cv2.resize(frame, size, interpolation=cv2.INTER_CUBIC))
    table = folder / "labels.csv"
    table.write_text("\n".join(lines))
    return table


def compare(model: str, table: Path) -> None:
    dataset = ("--set", f"dataset.path={table}", "--set", f"dataset.images={table.parent}")
    runs = [run(SHARED / "suites" / SUITES[model], *dataset) for _ in range(3)]
    ours = sorted(runs, key=lambda cost: cost.seconds)[1]
    yardstick = SHARED / "reference/yardstick.py"
    peer = measure(sys.executable, yardstick, table, table.parent, "--model", model)
    ratio = peer.seconds / ours.seconds
    row(model, peer.seconds, ours.seconds, ratio, peer.gigabytes, ours.gigabytes)


def start_up(command: str) -> float:
    start = time.perf_counter()
    subprocess.run([*WASHBOARD, command], capture_output=True, check=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=100, help="at most 200")
    parser.add_argument("--size", default="704x512")
    parser.add_argument("--model", choices=SUITES, action="append")
    arguments = parser.parse_args()
    size = [int(side) for side in arguments.size.split("x")]
    header("model", "yardstick, s", "Washboard, s", "ratio", "yardstick, GB", "Washboard, GB")
    with tempfile.TemporaryDirectory() as folder:
        table = write_frames(Path(folder), arguments.frames, size)
        for model in arguments.model or SUITES:
            compare(model, table)
    header("command", "median of 9, s")
    for command in ("--help", "list"):
        row(command, statistics.median(start_up(command) for _ in range(9)))


if __name__ == "__main__":
    main()
