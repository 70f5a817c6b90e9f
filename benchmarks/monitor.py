"""What a monitor adds to the segmenter's time for one frame, on one thread.

python benchmarks/monitor.py MONITOR [--images FOLDER] [--rounds N]

It exits with 1 if a predictor is over its allowance.
"""

import argparse
import statistics
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import cv2
import torch

import washboard as wb
from washboard import tools
from washboard_plugins.monitor.saved import SavedMonitor

DUSK = Path(__file__).resolve().parents[2] / "shared/data/segmentation/CamVid/test"
ALLOWANCES = {"critic": 0.3, "paper": 0.5, "agreement": 1.5}


def seconds(work, image):
    start = time.thread_time()
    work(image)
    return time.thread_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("monitor", help="the folder that `washboard monitor fit` wrote")
    parser.add_argument("--images", type=Path, default=DUSK)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    images = [tools.read_image(file) for file in tools.list_images(arguments.images)]
    names = list(SavedMonitor.open(arguments.monitor).calibration.predictors)
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    with ExitStack() as stack:
        monitors = {
            name: stack.enter_context(
                wb.open_monitor(arguments.monitor, predictor=name, device="cpu")
            )
            for name in names
        }
        subject = monitors[names[0]].observer.subject
        works = {"alone": lambda image: subject.predict([subject.prepare(wb.Scene("", image))])}
        works |= monitors
        # Each frame goes through them all in turn, so that a busy machine slows them alike.
        _warm_up, *rows = [
            {name: seconds(work, image) for name, work in works.items()}
            for image in images[:1] + images * arguments.rounds
        ]
    alone = statistics.median(row["alone"] for row in rows)
    print(f"From a decoded frame to its mask, median CPU time of {len(rows)} frames")
    print(f"the segmenter alone  {1000 * alone:6.1f} ms")
    over = False
    for name in names:
        taken, allowance = statistics.median(row[name] for row in rows), ALLOWANCES[name]
        added = taken / alone - 1
        over |= added > allowance
        print(f"with {name:14}  {1000 * taken:6.1f} ms  {added:+.0%} (at most {allowance:+.0%})")
    sys.exit(over)


if __name__ == "__main__":
    main()
