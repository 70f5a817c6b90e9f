"""Time the 19 ImageNet-C corruptions beside imagecorruptions, on one thread.

python benchmarks/corruptions.py [IMAGE ...] [--size 455x256] [--parity]

Every call is timed once, on a new image or at a new severity. The first image pays for the tables
and photographs that later ones reuse, so it is shown apart as well.
"""

import argparse
import sys
import time
from functools import partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import skimage.data
from measure import header, row
from threadpoolctl import threadpool_limits

import washboard as wb
from washboard import tools
from washboard_plugins.corruptions import corrupt, get_corruption_names

NAMES = get_corruption_names("all")
SEVERITIES = range(1, 6)
PHOTOGRAPHS = ("coffee", "astronaut", "chelsea", "rocket")
PLUGINS = {kind.name: kind for kind in wb.plugins_in("washboard_plugins.perturbations")}


def milliseconds(work, repeat=1):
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


def timed(way, images):
    """The milliseconds that each corruption takes on each image, for its five severities."""
    times = [[milliseconds(partial(way, name, image)) for name in NAMES] for image in images]
    return np.transpose(times)


def speed(images):
    # Washboard goes first, so that it gains nothing from what its peer imports or allocates.
    ours = timed(partial(one_by_one, corrupt), images)
    in_a_run = timed(as_in_a_run, images)

    import imagecorruptions

    one_by_one(imagecorruptions.corrupt, "glass_blur", images[0][:32, :32])  # compiles it
    theirs = timed(partial(one_by_one, imagecorruptions.corrupt), images)

    titles = ["ms for five severities", "imagecorruptions", "Washboard", "ratio"]
    header(*titles, "on the first image")
    for name, slow, fast in zip(NAMES, theirs, ours, strict=True):
        compare(f"`{name}`", slow, fast)
    compare("**all 19**", theirs.sum(axis=0), ours.sum(axis=0))
    compare("in a run, where levels share work", theirs.sum(axis=0), in_a_run.sum(axis=0))


def compare(title, slow, fast):
    ratios = slow.sum() / fast.sum(), slow[0] / fast[0]
    row(title, round(slow.mean()), f"{fast.mean():.1f}", *(f"{ratio:.1f}x" for ratio in ratios))


def agreement(images):
    import imagecorruptions

    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from perturbations import parity

    cases = list(product(images, SEVERITIES))
    header("worst case", "pixels over 2 grey levels off")
    for name in parity.DETERMINISTIC:
        pairs = ((corrupt(*case, name), imagecorruptions.corrupt(*case, name)) for case in cases)
        row(f"`{name}`", f"{max(parity.share_off(*pair) for pair in pairs):.3%}")

    header("worst gap", "mean brightness", "RMS change", "power in an octave")
    for name in parity.RANDOM:
        gaps = [parity.gaps(name, severity, image) for image, severity in cases]
        brightness, change, *octaves = np.max(gaps, axis=0)
        row(f"`{name}`", f"{brightness:.1%}", f"{change:.1%}", f"{max(octaves):.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("images", nargs="*", type=Path, help="default: scikit-image's photographs")
    parser.add_argument("--size", default="455x256", help="the width and height to resize them to")
    parser.add_argument("--parity", action="store_true", help="measure agreement instead of speed")
    args = parser.parse_args()
    sources = args.images or [getattr(skimage.data, name)() for name in PHOTOGRAPHS]
    size = [int(length) for length in args.size.split("x")]
    images = [cv2.resize(tools.read_image(source), size) for source in sources]
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        (agreement if args.parity else speed)(images)


if __name__ == "__main__":
    main()
