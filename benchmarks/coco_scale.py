"""Score and gate a detector at COCO's size: 5,000 images, 80 classes and 100 detections each.

python benchmarks/coco_scale.py map [--images N]
python benchmarks/coco_scale.py gates [--images N] [--conditions N] [--folder FOLDER]

`map` times mAP with its intervals, matching included, beside pycocotools without any. `gates`
writes a baseline, and then times `check` and `compare`. Its runs are kept in FOLDER, if one is given.
"""

import argparse
import contextlib
import io
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from made_up_runs import REGISTRY, MadeUpRun
from measure import WASHBOARD, header, measure, row

import washboard as wb
from washboard.parts import write_sealed
from washboard.store import RECORDS, StoredRun, as_numbers, write_manifest

CLASSES, OBJECTS, DETECTIONS, SIDE = 80, 7, 100, 640
NAMES = {"classes": [f"class {index}" for index in range(CLASSES)]}
TASK = REGISTRY.get(wb.Task, "detection")(dataset=NAMES, model=NAMES)
IMAGES_IN_A_PART = 5


def made_up_labels(count: int) -> list[dict]:
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, SIDE - 160, (count, OBJECTS, 2))
    boxes = np.dstack([corners, corners + rng.uniform(16, 160, corners.shape)])
    classes = rng.integers(CLASSES, size=(count, OBJECTS))
    return [{"boxes": own, "labels": named} for own, named in zip(boxes, classes, strict=True)]


def made_up_output(label: dict, rng: wb.Rng) -> dict:
    """Every box is near an object, and a fifth have its class. Scores say nothing of which."""
    near = rng.integers(OBJECTS, size=DETECTIONS)
    boxes = label["boxes"][near]
    sides = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    is_right = rng.random(DETECTIONS) < 0.2
    return {
        "boxes": boxes + sides * rng.normal(0, 0.08, boxes.shape).clip(-0.25, 0.25),
        "scores": rng.random(DETECTIONS, np.float32) ** 3,
        "labels": np.where(is_right, label["labels"][near], rng.integers(CLASSES, size=DETECTIONS)),
    }


def matched(outputs: list[dict], labels: list[dict]) -> list[wb.Record]:
    size = SIDE, SIDE
    predictions = TASK.decode(outputs, [wb.Preprocessing().view(size)] * len(outputs))
    objects = (TASK.label(TASK.parse(label), size) for label in labels)
    return list(map(TASK.record, predictions, objects))


def as_coco(images: list[dict]) -> list[dict]:
    """Labels or outputs, as the rows of COCO's JSON."""
    rows = []
    for image, found in enumerate(images):
        for place, (x1, y1, x2, y2) in enumerate(found["boxes"].tolist()):
            width, height = x2 - x1, y2 - y1
            keys = {"id": len(rows) + 1, "image_id": image, "iscrowd": 0, "area": width * height}
            keys |= {"bbox": [x1, y1, width, height], "category_id": int(found["labels"][place])}
            rows.append(keys | {"score": float(found["scores"][place]) if "scores" in found else 1})
    return rows


def by_pycocotools(annotations: list[dict], results: list[dict], count: int) -> float:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {
            "info": {},
            "images": [{"id": index} for index in range(count)],
            "categories": [{"id": index} for index in range(CLASSES)],
            "annotations": annotations,
        }
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return 100 * evaluation.stats[0]


def beside_pycocotools(count: int) -> None:
    labels, rng = made_up_labels(count), np.random.default_rng(1)
    outputs = [made_up_output(label, rng) for label in labels]
    metric = REGISTRY.get(wb.Metric, "map")()
    annotations, results = as_coco(labels), as_coco(outputs)

    start = time.process_time()
    records = wb.Records.from_rows(TASK, matched(outputs, labels))
    scorer = MadeUpRun([records]).scorer(metric)
    estimate = scorer.resampled(metric, [wb.CLEAN]).estimate()
    for name in scorer.class_counts(metric):
        scorer.resampled(metric, [wb.CLEAN], name).estimate()
    ours = time.process_time() - start
    expected = by_pycocotools(annotations, results, count)
    theirs = time.process_time() - start - ours

    if abs(estimate.value - expected) > 1e-6:
        sys.exit(f"mAP is {estimate.value}, but pycocotools gives {expected}")
    header("images", "mAP", "low", "high", "Washboard, CPU s", "pycocotools, CPU s", "ratio")
    row(count, estimate.value, estimate.low, estimate.high, ours, theirs, theirs / ours)


def made_up_run(folder: Path, count: int, conditions: int, seed: int) -> None:
    """Every condition deals out the same records to other images. Parts are as a run writes them."""
    labels, rng = made_up_labels(count), np.random.default_rng(seed)
    rows = matched([made_up_output(label, rng) for label in labels], labels)
    records = pa.Table.from_pylist(rows)

    blurs = {"type": "blur", "strengths": np.linspace(0.5, 2, conditions - 1).round(3).tolist()}
    suite = {"task": "detection", "dataset": NAMES, "model": NAMES, "scenarios": {"blur": [blurs]}}
    nothing = {"boxes": np.zeros((0, 4)), "scores": np.zeros(0), "labels": np.zeros(0, int)}
    with tempfile.TemporaryDirectory() as scratch:
        dataset = [(np.zeros((8, 8, 3), np.uint8), {"boxes": [[0, 0, 4, 4]], "labels": [0]})]
        wb.run(suite, model=lambda batch: [nothing] * len(batch), dataset=dataset, out=scratch)
        manifest = StoredRun.open(Path(scratch)).manifest
    manifest.samples = [f"{index:012}.jpg" for index in range(count)]
    manifest.sample_keys = manifest.record_keys = [f"{index:016x}" for index in range(count)]
    manifest.model_outline = str(seed)

    for start in range(0, count, IMAGES_IN_A_PART):
        images = np.arange(start, min(start + IMAGES_IN_A_PART, count))
        image, condition = (grid.ravel() for grid in np.meshgrid(images, np.arange(conditions)))
        part = records.take((image + condition * 37) % count)
        part = part.append_column("sample_key", [image])
        part = part.append_column("condition_key", [as_numbers(manifest.condition_keys)[condition]])
        write_sealed(folder / RECORDS / f"{rng.bytes(8).hex()}.parquet", [part], {"versions": "{}"})
    write_manifest(folder, manifest)


def gates(folder: Path, count: int, conditions: int) -> None:
    old, new, baseline = folder / "old", folder / "new", folder / "baseline.parquet"
    for seed, run in enumerate((old, new), 1):
        if not run.exists():
            made_up_run(run, count, conditions, seed)
    commands = [
        ("baseline", old, "--out", baseline, "--force"),
        ("check", new, "--baseline", baseline),
        ("compare", baseline, new, "--out", folder / "comparison"),
    ]
    header(f"{count:,} images, {conditions} conditions", "s", "CPU s", "GB", "the baseline's MB")
    for command in commands:
        cost = measure(*WASHBOARD, *command)
        megabytes = baseline.stat().st_size / 1e6
        row(command[0], cost.seconds, cost.cpu_seconds, cost.gigabytes, megabytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["map", "gates"])
    parser.add_argument("--images", type=int, default=5000)
    parser.add_argument("--conditions", type=int, default=117)
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    if arguments.case == "map":
        beside_pycocotools(arguments.images)
        return
    with tempfile.TemporaryDirectory() as scratch:
        gates(arguments.folder or Path(scratch), arguments.images, arguments.conditions)


if __name__ == "__main__":
    main()
