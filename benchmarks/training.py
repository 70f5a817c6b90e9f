"""The figures of docs/training.md.

python benchmarks/training.py STUDY --out DIR

Each study resumes in DIR. `--shared` is the folder with the data, the models and their suites.
"""

import argparse
import csv
import json
import time
from pathlib import Path

import numpy as np
import torch

import washboard as wb
from washboard_plugins.train.command import TrainCommand
from washboard_plugins.train.setup import Setup

VALUE = ["value_darker", "value_lighter"]
SUMMARIES = ("mmai", "amai", "mce")
SCENARIOS = {  # levels 2 and 4 keep the larger models' studies short
    "single": [{"type": "basic", "levels": [2, 4]}],
    "combined": ["combined"],
    "unseen": [{"type": "unseen", "levels": [2, 4]}],
}


def show(name, *cells):
    texts = ["n/a" if c is None else f"{c:.1f}" if isinstance(c, float) else str(c) for c in cells]
    print("|", " | ".join([name, *texts]), "|", flush=True)


def summaries(results):
    """MMAI / AMAI / mCE of each scenario."""
    figures = ([results.score(name, one) for one in SUMMARIES] for name in results.scenarios)
    return [" / ".join("n/a" if x is None else f"{x:.1f}" for x in row) for row in figures]


def waiting(args):
    """The loop beside the usual one: a DataLoader that decodes and perturbs for every step."""
    command = TrainCommand(suite=args.steering, progress=False, workers=args.workers)
    plan = command.plan()
    show("loop", "examples/s", "waiting, % of the time")
    for name in ("gauntlet", "minmax"):
        method = plan.suite.registry.get(wb.Method, name)(steps=args.steps or 300, rounds=2)
        with Setup.of(command, plan, method).trainer() as trainer:
            last = trainer.run(args.out / f"waiting-{name}").rounds[2]  # every frame is decoded
            steps = last.step // 2
            rate = steps * trainer.feed.batch_size / last.seconds
            show(name, rate, 100 * last.waited / last.seconds)
            if name == "minmax":
                show("DataLoader", *usual_loop(trainer, steps))


def usual_loop(trainer, steps):
    course, plan, size = trainer.course, trainer.feed.plan, trainer.feed.batch_size
    rng, basis = np.random.default_rng(0), list(trainer.course.basis.values())

    class Perturbed(torch.utils.data.Dataset):
        def __len__(self):
            return steps * size

        def __getitem__(self, index):
            scene = plan.scene(index % len(plan.samples))
            return course.example(scene, [basis[rng.integers(len(basis))]])

    loader = torch.utils.data.DataLoader(
        Perturbed(), size, num_workers=1, collate_fn=list, multiprocessing_context="fork"
    )
    batches, waited, start = iter(loader), 0, time.perf_counter()
    for _ in range(steps):
        asked = time.perf_counter()
        batch = next(batches)
        waited += time.perf_counter() - asked
        trainer.trainee.learn(batch, torch.mean, 0.0)
    seconds = time.perf_counter() - start
    return steps * size / seconds, 100 * waited / seconds


def methods(args):
    """Every method and variant on the steering suite, at one budget."""
    options = {"limit": args.limit, "workers": args.workers}
    before = wb.run(args.steering, out=args.out / "before", **options)
    minmax = {"type": "minmax", "rounds": 6}
    variants = {
        "plain": ({"type": "plain", "rounds": 1}, None),
        "augmix": ({"type": "augmix", "rounds": 1}, None),
        "minmax": (minmax, None),
        "gauntlet": ({"type": "gauntlet", "rounds": 6}, None),
        "minmax, no second stage": (minmax | {"clean_rounds": 0}, None),
        "minmax, frequency branch": (minmax, None),
        "minmax, value only": (minmax, VALUE),
        "minmax, value, blue and blur": (minmax, [*VALUE, "blue_darker", "blue_lighter", "blur"]),
    }
    show("method", "clean", *before.scenarios)
    show("before", before.score(), *(f"mean {before.score(one):.1f}" for one in before.scenarios))
    for name, (method, basis) in variants.items():
        trained = wb.train(
            args.steering,
            out=args.out / name.replace(",", "").replace(" ", "-"),
            method=method,
            steps=args.steps or 1000,
            frequency_branch="frequency" in name,
            set=[f"scenarios.single={json.dumps(basis)}"] if basis else [],
            evaluate=False,
            workers=args.workers,
        )
        weights = [f"model.weights={trained.weights}"]
        after = wb.run(
            args.steering, out=trained.folder / "after", baseline=before, set=weights, **options
        )
        show(name, after.score(), *summaries(after))


def blocks(args):
    """From scratch, with every fifth of 20 stretches of the drive as the test set."""
    folder = args.shared / "data/steering/udacity_ch2"
    with (folder / "CH2_final_evaluation.csv").open() as file:
        header, *rows = csv.reader(file)
    stretches = np.array_split(np.array(sorted(rows)), 20)
    # Ten frames, a second and a half, are dropped from each end of a test stretch.
    sets = {
        "test": [one[10:-10] for one in stretches[2::5]],
        "train": [one for index, one in enumerate(stretches) if index % 5 != 2],
    }
    for name, parts in sets.items():
        with (args.out / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([header, *np.concatenate(parts)])
    keys = [f"dataset.path={args.out / 'test.csv'}", f"train.dataset.path={args.out / 'train.csv'}"]
    keys += ["train.validation=null", "dataset.sequence=true"]
    options = {"set": keys, "limit": args.limit, "workers": args.workers}
    before = None
    for name, rounds in (("plain", 1), ("gauntlet", 6)):
        method = {"type": name, "rounds": rounds, "steps": args.steps or 2000}
        trained = wb.train(
            args.steering,
            out=args.out / name,
            method=method,
            scratch=True,
            evaluate=False,
            **options,
        )
        after = wb.run(
            trained.folder / "suite.yaml",
            out=trained.folder / "after",
            baseline=before,
            limit=args.limit,
            workers=args.workers,
        )
        if not before:
            show("method", "clean", "clean MAE", *after.scenarios)
            show(after.floor.name, *(after.floor.scores[one] for one in ("ma", "mae")))
        means = [after.score(one) for one in after.scenarios]
        show(
            name,
            after.score(),
            after.score("clean", "mae"),
            *means,
            *(summaries(after) if before else []),
        )
        before = after


def segmentation(args):
    """CamVid's training images, with a tenth held out, and its validation images as the test."""
    camvid = args.shared / "data/segmentation/CamVid"
    suite = {"extends": args.shared / "suites/segmentation.yaml"}
    test = TrainCommand(suite=suite).read_suite().dataset.as_written()
    train = test | {"images": camvid / "train", "masks": camvid / "trainannot"}
    fine_tune(args, suite | {"train": {"dataset": train}}, ["gauntlet"], SCENARIOS, steps=200)


def detection(args, scenarios=SCENARIOS, depth=0.1):
    """Three of every four COCO images to train on, and the others as the test."""
    folder = args.shared / "data/detection"
    coco = json.loads((folder / "coco128/annotations/instances_train2017.json").read_text())
    sections = {}
    for name in ("test", "train"):
        images = [im for at, im in enumerate(coco["images"]) if (at % 4 == 0) == (name == "test")]
        ids = {image["id"] for image in images}
        boxes = [box for box in coco["annotations"] if box["image_id"] in ids]
        (path := args.out / f"{name}.json").write_text(
            json.dumps(coco | {"images": images, "annotations": boxes})
        )
        sections[name] = {
            "type": "coco",
            "path": path,
            "images": folder / "coco128/images/train2017",
        }
    suite = {
        "extends": args.shared / "suites/detection.yaml",
        "dataset": sections["test"],
        "train": {"dataset": sections["train"]},
    }
    stem = folder / "darknet/yolo-fastest-1.1"
    model = TrainCommand(suite=suite).read_suite().model.as_written()
    suite["model"] = model | {"cfg": f"{stem}.cfg", "weights": f"{stem}.weights"}
    fine_tune(
        args,
        suite,
        ["augmix", "minmax", "gauntlet"],
        scenarios,
        steps=300,
        learning_rate=0.001,
        depth=depth,
    )


def detection_noise(args):
    """The same, aimed at one weakness."""
    detection(args, {"single": [{"type": "noise", "levels": [1, 2, 3]}]}, depth=0.4)


def fine_tune(args, suite, names, scenarios, steps, **keys):
    suite = suite | {"scenarios": scenarios}
    options = {"limit": args.limit, "workers": args.workers}
    before = wb.run(suite, out=args.out / "before", **options)
    show("method", "clean", *(f"{one} mPC" for one in scenarios), *scenarios)
    show("before", before.score(), *(before.score(one) for one in scenarios))
    for name in names:
        method = {"type": name, "steps": args.steps or steps, "rounds": 3, **keys}
        method |= {"clean_rounds": 1} if name == "minmax" else {}
        after = wb.train(
            suite, out=args.out / name, method=method, baseline=before, **options
        ).results
        show(name, after.score(), *(after.score(one) for one in scenarios), *summaries(after))


def main():
    every = (waiting, methods, blocks, segmentation, detection, detection_noise)
    studies = {one.__name__: one for one in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--steps", type=int)
    parser.add_argument("--limit", type=int, help="test samples")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    args.out, args.shared = args.out.resolve(), args.shared.resolve()
    args.out.mkdir(parents=True, exist_ok=True)
    args.steering = args.shared / "suites/steering_training.yaml"
    studies[args.study](args)


if __name__ == "__main__":
    main()
