"""How time and memory grow, and what a killed run loses.

python benchmarks/scale.py [samples] [scoring] [4k] [kills]
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pyarrow as pa
from measure import SHARED, WASHBOARD, header, measure, row, run

import washboard as wb
from washboard.parts import write_sealed
from washboard.store import RECORDS, StoredRun, as_numbers, write_manifest

SUITE = SHARED / "suites/steering_onnx.yaml"
FRAMES = sorted((SHARED / "data/steering/udacity_ch2/center").glob("*.jpg"))


def dataset(folder: Path, images: list[Path], count: int) -> tuple[str, str]:
    """`count` links to the images, as arguments for `run`."""
    folder = folder / f"{images[0].stem}-{count}"
    folder.mkdir()
    for index in range(count):
        (folder / f"{index}.jpg").symlink_to(images[index % len(images)])
    rows = "".join(f"{index}.jpg,{index % 7}\n" for index in range(count))
    (folder / "labels.csv").write_text("image,label\n" + rows)
    return "--set", f"dataset={{type: csv, path: {folder / 'labels.csv'}, unit: degrees}}"


def samples(folder: Path) -> None:
    header("samples under 4 conditions", "s", "GB")
    few = ("--set", "scenarios={a: [blur/1, noise/2, value_darker/3]}")
    for count in (2_000, 20_000):
        cost = run(SUITE, *dataset(folder, FRAMES, count), *few)
        row(count, cost.seconds, cost.gigabytes)


def scoring(folder: Path, count: int = 50_000, part: int = 50) -> None:
    """Made-up records, in parts as small as a real run's."""
    small = wb.run(SUITE, limit=2, out=folder / "small", progress=False)
    manifest, rng = StoredRun.open(small.folder).manifest, np.random.default_rng(0)
    manifest.samples = [f"{index:019}.jpg" for index in range(count)]
    manifest.sample_keys = manifest.record_keys = [f"{index:016x}" for index in range(count)]
    manifest.metadata, condition_keys = {}, as_numbers(manifest.condition_keys)
    large = folder / "large"
    write_manifest(large, manifest)
    ids = [condition.id for condition in manifest.conditions]
    for start in range(0, count, part):
        positions = np.arange(start, start + part).repeat(len(ids))
        labels = rng.normal(0, 12, part).repeat(len(ids))
        columns = {
            "sample": [manifest.samples[position] for position in positions],
            "sample_key": positions,
            "condition_key": np.tile(condition_keys, part),
            "condition": ids * part,
            "prediction": labels + rng.normal(0, 5, len(labels)),
            "label": labels,
            "invalid": np.zeros(len(labels), bool),
        }
        write_sealed(large / RECORDS / f"{start}.parquet", [pa.table(columns)], {"versions": "{}"})
    cost = measure(*WASHBOARD, "report", large)
    header("scoring and reporting", "s", "GB")
    row(f"{count:,} samples, {len(ids)} conditions", cost.seconds, cost.gigabytes)


def frames_of_4k(folder: Path) -> None:
    large = folder / "4k.jpg"
    cv2.imwrite(large, cv2.resize(cv2.imread(FRAMES[0]), (3840, 2160)))
    cost = run(SUITE, *dataset(folder, [large], 2))
    header("4K frames", "s", "GB")
    row("2 frames, 117 conditions", cost.seconds, cost.gigabytes)


def kills(folder: Path, count: int = 20) -> None:
    """Each kill is on a run that the earlier ones have already cut short and resumed."""
    arguments = (*WASHBOARD, "run", SUITE, "--out")
    whole = measure(*arguments, folder / "unbroken")
    rng, broken, longest, killed = random.Random(0), folder / "broken", 0.0, 0
    while killed < count:
        began = time.time()
        process = subprocess.Popen([*arguments, broken], stdout=subprocess.DEVNULL)
        try:
            process.wait(rng.uniform(0.5, 7))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            saved = [part.stat().st_mtime for part in broken.glob(f"{RECORDS}/*.parquet")]
            longest, killed = max(longest, time.time() - max([began, *saved])), killed + 1
        else:
            same_scores(folder / "unbroken", broken)
            broken = broken.with_name(f"{broken.name}-again")
    measure(*arguments, broken)
    same_scores(folder / "unbroken", broken)
    header("kills", "unbroken run, s", "most work lost, s", "scores")
    row(killed, whole.seconds, longest, "identical")


def same_scores(*folders: Path) -> None:
    first, second = (json.loads((folder / "results.json").read_text()) for folder in folders)
    if any(first[key] != second[key] for key in ("conditions", "scenarios")):
        sys.exit(f"{folders} have different scores")


if __name__ == "__main__":
    cases = {"samples": samples, "scoring": scoring, "4k": frames_of_4k, "kills": kills}
    for name in sys.argv[1:] or cases:
        with tempfile.TemporaryDirectory() as scratch:
            cases[name](Path(scratch))
