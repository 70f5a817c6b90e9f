"""Check the released forms of ImageNet-C against their authors' code and published scores.

python benchmarks/released.py parity PYTHON    beside the imagenet-c package, before the JPEG step
python benchmarks/released.py pin PYTHON       store some of the package's pixels for the tests
python benchmarks/released.py resnet50         accuracy kept, beside RobustBench's (half an hour)

PYTHON is an environment of the package's own age, with Debian's libmagickwand-6.q16-6:

    python3.7 -m venv oracle
    oracle/bin/pip install numpy==1.16.6 scipy==1.2.3 scikit-image==0.15.0 pillow==9.5.0 \\
        opencv-python-headless==3.4.8.29 wand==0.5.9
    oracle/bin/pip install --no-deps imagenet-c
"""

import argparse
import csv
import pickle
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps
from measure import SHARED

import washboard as wb
from washboard import tools
from washboard_plugins.perturbations.imagenet_c import COMMON, VALIDATION

ROOT = Path(__file__).resolve().parents[1]
SEVERITIES = range(1, 6)
PUBLISHED_CLEAN = 76.72
# The others settle within 12 draws. Glass blur takes the package a second for each.
DRAWS = {"snow": 180, "spatter": 180, "glass_blur": 20}
sys.path.insert(0, str(ROOT / "tests"))


def package(python, jobs):
    """The package's image for each (image, name, severity, seed)."""
    import imagecorruptions

    photographs = Path(imagecorruptions.__file__).parent
    request = pickle.dumps([(image.tobytes(), *rest) for image, *rest in jobs], protocol=4)
    command = [python, "-W", "ignore", ROOT / "benchmarks/released_oracle.py", photographs]
    answer = subprocess.run(command, input=request, stdout=subprocess.PIPE, check=True)
    return np.frombuffer(answer.stdout, np.uint8).reshape(-1, 224, 224, 3)


def photographs():
    files = tools.list_images(SHARED / "data/classification/imagenet-sample-images")[10::70]
    pictures = (PIL.Image.fromarray(tools.read_image(file)) for file in files)
    return [np.asarray(PIL.ImageOps.fit(picture, (224, 224))) for picture in pictures]


def pixel_gap(python, name, images):
    from perturbations.parity import share_off
    from perturbations.released_parity import before_jpeg

    jobs = [(image, name, level, 0) for image, level in product(images, SEVERITIES)]
    pairs = zip(jobs, package(python, jobs), strict=True)
    worst = max(share_off(before_jpeg(*job), theirs) for job, theirs in pairs)
    return f"{worst:.3%} of pixels are over 2 grey levels off"


def distribution_gap(python, name, images):
    from perturbations.parity import statistics
    from perturbations.released_parity import PAIRED, before_jpeg

    draws, octaves = DRAWS.get(name, 12), 7 if name in PAIRED else 5
    gaps, spreads = [], []
    for level in SEVERITIES:
        image = images[level % len(images)]
        jobs = [(image, name, level, seed) for seed in range(draws)]
        theirs = package(python, jobs)
        ours = statistics(image, (before_jpeg(*job) for job in jobs), octaves)
        gaps.append(abs(ours / statistics(image, theirs, octaves) - 1))
        halves = [statistics(image, half, 0) for half in (theirs[::2], theirs[1::2])]
        spreads.append(abs(halves[0] / halves[1] - 1).max())
    brightness, change, *powers = np.max(gaps, axis=0)
    own = "same draws" if name in PAIRED else f"its own halves differ by {max(spreads):.1%}"
    return f"brightness {brightness:.1%}, RMS change {change:.1%}, octave {max(powers):.1%}; {own}"


def parity(python, names):
    from perturbations.released_parity import DETERMINISTIC

    images = photographs()
    for name in names:
        measure = pixel_gap if name in DETERMINISTIC else distribution_gap
        print(f"{name}: {measure(python, name, images)}", flush=True)


def pin(python):
    from perturbations import released_parity as shared

    pixels = {}
    for name in shared.DETERMINISTIC + shared.PAIRED:
        images = package(python, [(shared.card(), name, level, level) for level in SEVERITIES])
        pixels[name] = [image[shared.PINNED_PIXELS] for image in images]
    np.savez_compressed(shared.PINNED, **pixels)


def resnet50(out):
    data = SHARED / "data/classification"
    files = {"path": str(data / "labels.csv"), "images": str(data / "imagenet-sample-images")}
    suite = {
        "extends": "imagenet-c",
        "dataset": {"type": "csv", **files, "resize": 256, "crop": 224},
        "model": {"type": "timm", "id": "resnet50.tv_in1k"},
    }
    results = wb.run(suite, baseline="alexnet", out=out, workers=1)
    with (SHARED / "reference/published_imagenet_c_resnet50.csv").open() as file:
        rows = list(csv.DictReader(file))
    print("| share of clean accuracy kept | here | published |\n| --- | --- | --- |")
    for title, names in {**{name: [name] for name in COMMON}, "all": COMMON}.items():
        chosen = [row for row in rows if row["corruption"] in names]
        ours = np.mean([results.score(f"{row['corruption']}/{row['severity']}") for row in chosen])
        theirs = np.mean([float(row["top1"]) for row in chosen])
        print(f"| {title} | {ours / results.score():.1%} | {theirs / PUBLISHED_CLEAN:.1%} |")
    print(f"Clean top-1 {results.score():.1f}, mCE {results.score('corruptions', 'mce'):.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("check", choices=["parity", "pin", "resnet50"])
    parser.add_argument("python", nargs="?", help="the interpreter that has imagenet-c")
    parser.add_argument("--names", nargs="+", default=COMMON + VALIDATION)
    parser.add_argument("--out", type=Path, help="the folder for resnet50's run")
    args = parser.parse_args()
    if args.check == "resnet50":
        resnet50(args.out)
    elif not args.python:
        parser.error("give the interpreter that has imagenet-c")
    elif args.check == "pin":
        pin(args.python)
    else:
        parity(args.python, args.names)


if __name__ == "__main__":
    main()
