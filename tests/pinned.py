"""The small runs that `core/stored` pins, one of each task.

To pin a new format, run this file with the folder to write: `python pinned.py core/stored/format-N`.
Format 3 is the detection baseline alone, written with `baseline_file.LARGEST_FILE` set to 0.
"""

import sys
from pathlib import Path

import numpy as np

import washboard as wb

SCENARIOS = {"light": ["value_darker/3", {"type": "distortion", "focal": 9, "levels": [1]}]}


def ramp(step, side=8):
    return (np.arange(side * side * 3).reshape(side, side, 3) * step % 256).astype(np.uint8)


def steering():
    def model(batch):
        return (batch[..., 4:].mean((1, 2, 3)) - batch[..., :4].mean((1, 2, 3))) * 255

    keys = {"dataset": {"unit": "degrees"}, "model": {"unit": "degrees"}}
    return keys, model, [(ramp(step), step / 2) for step in range(1, 7)]


def classification():
    names = {"classes": ["red", "green", "blue"]}
    labelled = [(ramp(step), step % 3) for step in range(1, 13)]
    return {"dataset": names, "model": names}, lambda batch: batch[:, :, 3, 5], labelled


def segmentation():
    names = {"classes": ["red", "green", "blue"]}
    labelled = [(ramp(step), ramp(step + 1).argmax(2).astype(np.uint8)) for step in range(1, 7)]
    return {"dataset": names, "model": names}, lambda batch: batch, labelled


def detection():
    def model(batch):
        boxes = np.array([[2.0, 2, 12, 12], [3, 3, 9, 14]])
        return [
            {"boxes": boxes, "scores": image[:2, 7, 7], "labels": np.array([0, 1])}
            for image in batch
        ]

    names = {"classes": ["car", "person"]}
    labelled = [
        (ramp(step, 16), {"boxes": [[2, 2, 12, 9 + step]], "labels": [step % 2]})
        for step in range(1, 7)
    ]
    return {"dataset": names, "model": names}, model, labelled


TASKS = {task.__name__: task for task in (steering, classification, segmentation, detection)}


def run(task, out, **options):
    keys, model, dataset = TASKS[task]()
    suite = {"task": task, "scenarios": SCENARIOS, **keys}
    return wb.run(suite, model=model, dataset=dataset, out=out, **options)


if __name__ == "__main__":
    for task in sys.argv[2:] or TASKS:
        folder = Path(sys.argv[1]) / task
        wb.baseline(run(task, folder / "run"), folder / "baseline.parquet")
        for name in ("report.html", "summary.md", "scores.csv", ".lock", ".reports"):
            (folder / "run" / name).unlink(missing_ok=True)
