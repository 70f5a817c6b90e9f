"""The figures on training in docs/measurements.md. Every training has its default settings.

python benchmarks/training.py STUDY --out DIR [--steps N] [--workers N]

A study resumes in DIR.
"""

import argparse
import json
import time
from functools import partial
from pathlib import Path

import numpy as np
from measure import SHARED, header, row

import washboard as wb
from washboard.cli.process import set_up_process
from washboard_plugins.train.methods.gauntlet import Gauntlet

SCENARIOS = {"single": ["basic"], "combined": ["combined"], "unseen": ["unseen"]}
ROAD_SCENARIOS = {
    "single": [{"type": "basic", "levels": [4]}],
    "combined": ["combined"],
    "unseen": [{"type": "unseen", "levels": [4]}],
}
STEERING = SHARED / "suites/steering_training.yaml"
UDACITY_CAMERA = "train.dataset.camera={focal: 750, height: 1.4, horizon: 240}"
DEMO_CAMERA = "train.dataset.camera={focal: 200, height: 1.5, horizon: 48}"


def train(args, suite, name, **options):
    """Train, and print what that cost and which weights were kept."""
    clock, cpu = time.perf_counter(), time.process_time()
    trained = wb.train(suite, out=args.out / name, steps=args.steps, **args.options, **options)
    clock, cpu = time.perf_counter() - clock, time.process_time() - cpu
    header("training", "steps", "share of trained weights", "minutes", "CPU minutes", "cores busy")
    row(name, trained.log.last.step, f"{trained.log.share:g}", clock / 60, cpu / 60, cpu / clock)
    return trained


def scored_training(args, suite, name, before, **options):
    """Train, and print the test scores. Studies of one model share the run called `before`."""
    if not (args.out / before / "results.json").exists():
        wb.run(suite, out=args.out / before, **args.options)
    trained = train(args, suite, name, baseline=args.out / before, **options)
    if trained.results:
        show_changes(trained.results, trained.recovered)
    return trained


def show_changes(after, recovered=lambda scenario: None):
    metric = after.headline
    header("scenario", "before", "after", "change", "low", "high", "recovered, %")
    for name, scored in {wb.CLEAN: after.conditions[wb.CLEAN], **after.scenarios}.items():
        scores = scored.baseline[metric].value, scored.scores[metric].value
        change, share = scored.change[metric], "" if name == wb.CLEAN else recovered(name)
        row(name, *scores, change.value, change.low, change.high, share)


def steering(args, name, **options):
    scored_training(args, STEERING, name, "steering-before", **options)


def roads(args):
    """The demo's model learns on 1,000 roads, and drives six others."""
    changes = {"plain": []}
    for name, camera in {"roads": [], "roads-camera": [DEMO_CAMERA]}.items():
        trained = train(args, "demo", name, set=camera, evaluate=False)
        changes[name] = [f"model.weights={trained.weights}"]
    for name, weights in changes.items():
        keys = [*weights, f"scenarios={json.dumps(ROAD_SCENARIOS)}"]
        results = wb.drive("demo-drive", out=args.out / f"drive-{name}", set=keys, **args.options)
        scorer = wb.FinishedRun.open(results).scorer
        groups = {key: scenario.conditions for key, scenario in results.scenarios.items()}
        header(f"interventions, {name}", "count")
        for key, conditions in {wb.CLEAN: [wb.CLEAN], **groups}.items():
            row(key, int(sum(scorer.records(each)["interventions"].sum() for each in conditions)))


def segmentation_suite():
    """It learns on CamVid's training images, and is scored on the street of its validation set."""
    camvid = SHARED / "data/segmentation/CamVid"
    suite = {"extends": SHARED / "suites/segmentation.yaml", "scenarios": SCENARIOS}
    test = wb.SuiteCommand(suite=suite).read_suite().dataset.as_written()
    suite["train"] = {
        "dataset": test | {"images": camvid / "train", "masks": camvid / "trainannot"}
    }
    return suite


def segmentation(args):
    scored_training(args, segmentation_suite(), "segmentation", "segmentation-before")


def cores(args):
    """The pace of the segmenter's steps, and how many cores they keep busy."""
    times = []

    class Timed(Gauntlet):
        name = "timed"

        def objective(self, losses):
            times.append((time.perf_counter(), time.process_time()))
            return super().objective(losses)

    suite = segmentation_suite() | {"scenarios": {"single": [{"type": "basic", "levels": [3]}]}}
    method = Timed(steps=args.steps or 80, rounds=1, keep="last")
    wb.train(suite, out=args.out / "cores", method=method, evaluate=False, **args.options)
    clock, cpu = np.subtract(times[-1], times[0])
    header("seconds a step", "cores busy")
    row(clock / (len(times) - 1), cpu / clock)


def detection(args):
    """It learns on three of every four COCO images, and is scored on the others and in real fog."""
    suite = {"extends": SHARED / "suites/detection.yaml", "scenarios": SCENARIOS}
    suite |= {"dataset": coco_part(args, "test"), "train": {"dataset": coco_part(args, "train")}}
    trained = scored_training(args, suite, "detection", "detection-before")
    fog = {"type": "voc", "path": SHARED / "data/detection/dawn_fog"}
    in_fog = partial(wb.run, suite | {"dataset": fog, "scenarios": {}}, **args.options)
    before, weights = in_fog(out=args.out / "fog-before"), [f"model.weights={trained.weights}"]
    show_changes(in_fog(out=args.out / "fog-after", set=weights, baseline=before))


def coco_part(args, name):
    folder = SHARED / "data/detection/coco128"
    coco = json.loads((folder / "annotations/instances_train2017.json").read_text())
    images = [each for at, each in enumerate(coco["images"]) if (at % 4 == 0) == (name == "test")]
    ids = {image["id"] for image in images}
    boxes = [box for box in coco["annotations"] if box["image_id"] in ids]
    path = args.out / f"coco-{name}.json"
    path.write_text(json.dumps(coco | {"images": images, "annotations": boxes}))
    return {"type": "coco", "path": path, "images": folder / "images/train2017"}


STUDIES = {
    "steering": partial(steering, name="steering"),
    "camera": partial(steering, name="camera", set=[UDACITY_CAMERA]),
    "minmax": partial(steering, name="minmax", method="minmax"),
    "roads": roads,
    "cores": cores,
    "segmentation": segmentation,
    "detection": detection,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--out", type=lambda text: Path(text).resolve(), required=True)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    arguments.options = {"workers": arguments.workers, "progress": False}
    arguments.out.mkdir(parents=True, exist_ok=True)
    set_up_process()  # as the command line does
    STUDIES[arguments.study](arguments)
