"""The physical conditions: their speed, and how they compare with references and real dusk.

python benchmarks/camera.py speed    processor time at 640x480, on one thread
python benchmarks/camera.py codec    the real bit rates on a drive
python benchmarks/camera.py optics   beside pyBSM (pip install --no-deps pybsm)
python benchmarks/camera.py dusk     which CamVid classes simulated and real dusk hurt
"""

import argparse
import inspect
import re
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from corruptions import PLUGINS, milliseconds
from measure import SHARED
from threadpoolctl import threadpool_limits

import washboard as wb
from washboard import testing, tools
from washboard.cli.process import set_up_process

ROOT = Path(__file__).resolve().parents[1]


def drive(count):
    files = tools.list_images(SHARED / "data/steering/udacity_ch2/center")[:count]
    camera = testing.CAMERA.model_copy(update={"focal": 750, "horizon": 240})
    return [wb.Scene(file.name, tools.read_image(file), camera=camera) for file in files]


def speed():
    (scene,) = drive(1)
    depth = np.random.default_rng(0).uniform(2, 200, (480, 640)).astype(np.float32)
    scene = replace(scene, depth=lambda: depth)
    plugins = {name: PLUGINS[name]() for name in PLUGINS["camera"].members}
    plugins["shake, rolling shutter"] = PLUGINS["shake"](axis="yaw", rolling_shutter=2)
    plugins["gaussian_noise, for scale"] = PLUGINS["gaussian_noise"]()
    del plugins["video_compression"]

    def render(plugin, strengths):
        if plugin.needs_clip:
            return [list(plugin.perturb_clip(iter([scene] * 2), level)) for level in strengths]
        return list(plugin.perturb([scene], strengths, None))

    print("| ms at 640x480 | slowest level alone | each level in a run |\n| --- | --- | --- |")
    for title, plugin in plugins.items():
        levels = plugin.standard_levels()
        alone = max(milliseconds(partial(render, plugin, [level]), 15) for level in levels)
        together = milliseconds(partial(render, plugin, levels), 15) / len(levels)
        print(f"| {title} | {alone:.1f} | {together:.1f} |")


def codec():
    scenes = drive(60)
    for name in ("h264", "h265"):
        plugin = PLUGINS["video_compression"](codec=name)
        for level in plugin.standard_levels():
            start = time.process_time()
            made = list(plugin.perturb_clip(iter(scenes), level))
            each = 1000 * (time.process_time() - start) / len(scenes)
            rate = np.mean([scene.measures["bits_per_pixel"] for scene in made])
            print(f"{name} at {level}: {rate / level - 1:+.1%} off, {each:.0f} ms a frame")


def with_hopkins_brackets(function):
    """pyBSM's defocus series as Hopkins (1955) has it: sin(n b) (J - J), not sin(n b (J - J))."""
    source = inspect.getsource(function).replace("2 / (np.pi * alpha)", "4 / (np.pi * alpha)")
    misplaced = r"np\.sin\(((?:\d \* )?beta) \* (\(jn\(\d, alpha\) - jn\(\d, alpha\)\))\)"
    scope = dict(function.__globals__)
    exec(re.sub(misplaced, r"np.sin(\1) * \2", source), scope)
    return scope[function.__name__]


def optics():
    from pybsm.otf import circular_aperture_OTF_with_defocus as shipped

    sys.path.insert(0, str(ROOT / "tests"))
    from perturbations import optics as reference

    mended, focal, wavelength = with_hopkins_brackets(shipped), 0.02, 0.55e-6
    print("| f-number, pitch, waves | largest gap to pyBSM | mended | Hopkins's integral |")
    for (f_number, pitch), waves in product([(2, 3), (4, 2)], (0.001, 0.1, 0.25, 0.5, 1, 2)):
        camera = testing.CAMERA.model_copy(update={"f_number": f_number, "pixel_pitch": pitch})
        angular = reference.FREQUENCIES[None] * focal / (pitch * 1e-6)
        lens = dict(u=angular, v=0 * angular, wavelength=wavelength, D=focal / f_number, f=focal)  # noqa: C408
        shift = 2 * 3**0.5 * waves * wavelength * 2 * (1 + 4 * f_number**2)
        perfect = shipped(**lens, defocus=0)
        ours = reference.measured("defocus", waves, camera) * perfect
        exact = reference.by_integral("defocus", waves, camera) * perfect
        others = shipped(**lens, defocus=shift), mended(**lens, defocus=shift), exact
        gaps = " | ".join(f"{abs(ours - other).max():.3f}" for other in others)
        print(f"| {f_number}, {pitch}, {waves} | {gaps} |")


def class_scores(split, scenarios):
    """Each condition's IoU by class, for the shared segmenter on one of CamVid's folders."""
    folder = SHARED / "data/segmentation/CamVid"
    changes = [
        f"dataset.images={folder / split}",
        f"dataset.masks={folder / split}annot",
        "dataset.camera={full_well: 10000, read_noise: 2}",
        f"scenarios={scenarios}",
    ]
    with tempfile.TemporaryDirectory() as out:
        results = wb.run(SHARED / "suites/segmentation.yaml", set=changes, out=out, progress=False)
    return {name: result.per_class["miou"] for name, result in results.conditions.items()}


def dusk():
    from scipy.stats import spearmanr

    simulations = "[underexposure/3, underexposure/4, low_light/2, low_light/3, blur/3]"
    scores = class_scores("val", f"{{simulated: {simulations}}}")
    day = scores.pop("clean")
    scores = {"real dusk": class_scores("test", "{}")["clean"], **scores}
    kept = {name: np.array([ious[key] / day[key] for key in day]) for name, ious in scores.items()}
    print("| share of daylight IoU kept | mIoU |", " | ".join(day), "| rank correlation |")
    print(
        f"| daylight IoU | {np.mean([*day.values()]):.1f} |", *(f"{v:.0f} |" for v in day.values())
    )
    for name, shares in kept.items():
        test = spearmanr(shares, kept["real dusk"])
        cells = " | ".join(f"{share:.0%}" for share in shares)
        mean = np.mean([*scores[name].values()])
        print(f"| {name} | {mean:.1f} | {cells} | {test.statistic:.2f} (p {test.pvalue:.2f}) |")


def main():
    checks = {check.__name__: check for check in (speed, codec, optics, dusk)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("check", choices=checks)
    set_up_process()  # as the command line does
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        checks[parser.parse_args().check]()


if __name__ == "__main__":
    main()
