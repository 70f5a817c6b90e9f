"""Time the 19 ImageNet-C corruptions beside imagecorruptions, on one thread.

python benchmarks/corruptions.py [IMAGE] [--repeat N] [--parity]
"""

import argparse
import sys
import time
from functools import partial
from pathlib import Path

import cv2
import imagecorruptions
import numpy as np
import skimage.data
from threadpoolctl import threadpool_limits

import washboard as wb
from washboard import tools
from washboard_plugins.corruptions import corrupt, get_corruption_names

SIZES = ((224, 224), (640, 480), (1280, 720))
NAMES = get_corruption_names("all")
SEVERITIES = range(1, 6)
PLUGINS = {kind.name: kind for kind in wb.plugins_in("washboard_plugins.perturbations")}


def milliseconds(work, repeat):
    """The least processor time of some runs, which other programs disturb less than the clock."""
    times = []
    for _ in range(repeat):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def one_by_one(function, name, image):
    for severity in SEVERITIES:
        function(image, severity, name)


def as_in_a_run(name, image):
    perturbation = PLUGINS[name]()
    new_rng = partial(wb.Scene("sample", image).rng, name)
    for _ in perturbation.apply_many(image, perturbation.standard_levels(), new_rng):
        pass


def print_table(corner, rows):
    print(f"\n| {corner} | " + " | ".join(f"{width}x{height}" for width, height in SIZES) + " |")
    print("| --- " * (len(SIZES) + 1) + "|")
    for title, cells in rows.items():
        print(f"| {title} | " + " | ".join(cells) + " |")


def speed(images, repeat):
    times = np.empty((len(NAMES), len(images), 3))
    for column, image in enumerate(images):
        for row, name in enumerate(NAMES):
            theirs = partial(one_by_one, imagecorruptions.corrupt, name)
            ways = theirs, partial(one_by_one, corrupt, name), partial(as_in_a_run, name)
            theirs(image[:32, :32])  # compiles
            for _ in range(5):  # fills our caches, as a run's first samples do
                ways[1](image)
            times[row, column] = [milliseconds(partial(way, image), repeat) for way in ways]

    def cells(row, way=1):
        return [f"{t[0]:.0f} / {t[way]:.1f} = {t[0] / t[way]:.1f}x" for t in row]

    rows = {f"`{name}`": cells(row) for name, row in zip(NAMES, times, strict=True)}
    rows["**all 19**"] = cells(times.sum(axis=0))
    rows["all 19 in a run, where levels share work"] = cells(times.sum(axis=0), way=2)
    print_table("ms for five severities: imagecorruptions / Washboard", rows)

    steering = [*PLUGINS["basic"].members, "combined", *PLUGINS["unseen"].members]
    count = sum(len(PLUGINS[name]().standard_levels()) for name in steering)
    total = sum(milliseconds(partial(as_in_a_run, n, images[1]), repeat + 1) for n in steering)
    print(f"\nThe {count} steering conditions at 640x480: {total / count:.2f} ms each")


def agreement(images):
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from perturbations import parity

    def pixelwise(name, image):
        pairs = (
            (corrupt(image, s, name), imagecorruptions.corrupt(image, s, name)) for s in SEVERITIES
        )
        return f"{max(parity.share_off(*pair) for pair in pairs):.3%}"

    def in_distribution(name, image):
        brightness, change, *octaves = np.max([parity.gaps(name, s, image) for s in SEVERITIES], 0)
        return f"{brightness:.1%}, {change:.1%}, {max(octaves):.1%}"

    for corner, names, measure in (
        ("pixels over 2 grey levels off", parity.DETERMINISTIC, pixelwise),
        ("worst gap in brightness, RMS change, octave power", parity.RANDOM, in_distribution),
    ):
        print_table(corner, {f"`{n}`": [measure(n, image) for image in images] for n in names})


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("image", nargs="?", type=Path, help="default: a scikit-image photograph")
    parser.add_argument("--repeat", type=int, default=2, help="runs to take the fastest of")
    parser.add_argument("--parity", action="store_true", help="measure agreement instead of speed")
    args = parser.parse_args()
    photo = tools.read_image(args.image) if args.image else skimage.data.coffee()
    images = [cv2.resize(photo, size, interpolation=cv2.INTER_CUBIC) for size in SIZES]
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        if args.parity:
            agreement(images)
        else:
            speed(images, args.repeat)


if __name__ == "__main__":
    main()
