"""Compare every task, every command that loads a model, and the loaders, on a GPU and on the CPU.

    python benchmarks/gpu.py [--device cuda:1] [PATTERN ...]

It makes its own data and models, prints a line for each case, and exits with 1 if any differs.
"""

import argparse
import csv
import dataclasses
import fnmatch
import json
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import PIL.Image
import safetensors.torch
import torch
from gpu_project import MODULES, NETS, write_model, write_project

import washboard as wb
from washboard.registry import Registry
from washboard.suite.suite import load_suite
from washboard_plugins.monitor.predictors.critic import CriticPredictor
from washboard_plugins.perturbations.attacks.member import Attack

FRAMES = 24
LIBRARIES = ("darknet", "timm", "torchvision", "transformers", "ultralytics")
LOADERS = (*LIBRARIES, "onnx", "torch_export", "torchscript")
ATTACKS = [
    "fgsm@8",
    {"type": "pgd", "steps": 3, "strengths": [8]},
    {"type": "apgd", "steps": 3, "strengths": [8]},
    {"type": "square", "queries": 10, "strengths": [8]},
    {"type": "patch", "steps": 3, "strengths": [0.1]},
]


def numbers(value: object) -> Iterator[float]:
    """Yield every number in nested results."""
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        value = [item for key, item in sorted(value.items()) if "second" not in str(key)]
    if isinstance(value, list | tuple):
        for item in value:
            yield from numbers(item)
    elif isinstance(value, int | float | np.ndarray | np.number):
        yield from np.ravel(value).astype(float)


def scores(results: wb.Results) -> list:
    conditions = results.conditions.values()
    return [score.value for result in conditions for score in result.scores.values()]


def setting(**keys: object) -> list[str]:
    return [f"{name}={json.dumps(value, default=str)}" for name, value in keys.items()]


def run(suite: Path, **options: object) -> list:
    return scores(wb.run(suite, **options))


def attacks(suite: Path, **options: object) -> list:
    members = [
        {"type": kind.name, "steps" if kind.needs_gradients else "queries": 3}
        for kind in Registry().all(Attack)
        if kind.serves(suite.stem)
    ]
    ensemble = {"type": "auto", "members": members, "strengths": [8]}
    return run(suite, set=setting(scenarios={"attacks": [*ATTACKS, ensemble]}), **options)


def half_precision(suite: Path, device: str, **options: object) -> list:
    precision = "float32" if device == "cpu" else "float16"
    return run(suite, set=[f"model.precision={precision}"], device=device, **options)


def memory(suite: Path, **options: object) -> list:
    keys = {"factory": f"{NETS}:PilotWithMemory", "history": 2, "stateful": True}
    keys = {f"model.{name}": value for name, value in keys.items()}
    keys |= {"model.inputs": {"speed": "speed"}, "dataset.sequence": True}
    return run(suite, set=setting(**keys, scenarios={"some": ["noise/2", "fgsm@8"]}), **options)


def export(suite: Path, out: Path, **options: object) -> list:
    options["set"] = setting(scenarios={"attacks": ["fgsm@8"]})
    wb.preview(suite, out=out / "preview", **options)
    wb.export(suite, out=out / "export", **options)
    files = sorted(out.glob("export/**/*.png"))
    return [np.asarray(PIL.Image.open(file)).mean((0, 1)) for file in files]


def limits(suite: Path, out: Path, **options: object) -> list:
    found = wb.limits(suite, drop=10, budget=4, out=out, **options).limits
    return [limit.strength or 0 for limit in found.values()]


def explain(suite: Path, **options: object) -> list:
    [view] = wb.explain(suite, conditions=["blur/3"], frames=1, **options).models
    return [view.hidden.width, *(100 * saliency.heat.mean() for saliency in view.maps)]


def sensitivity(suite: Path, out: Path, **options: object) -> list:
    from pytorch_fid import inception

    weights = suite.with_name("inception.safetensors")
    if not weights.exists():
        with (
            mock.patch.object(inception, "load_state_dict_from_url"),
            mock.patch.object(torch.nn.Module, "load_state_dict"),
        ):
            network = inception.fid_inception_v3()
        for layer in network.modules():
            if isinstance(layer, torch.nn.Conv2d):
                torch.nn.init.kaiming_normal_(layer.weight)
        safetensors.torch.save_file(network.state_dict(), weights)
    options |= {"set": setting(scenarios={"single": ["value_darker"]}), "limit": 2}
    [curve] = wb.sensitivity(suite, features=weights, out=out, **options).curves.values()
    return list(100 * np.divide(curve.fid, max(curve.fid)))


def train(suite: Path, **options: object) -> list:
    method = {"type": "minmax", "rounds": 2, "steps": 8, "learning_rate": 0.02}
    method["precision"] = "float32"  # as on a GPU
    log = wb.train(suite, method=method, evaluate=False, batch_size=4, **options).log
    return [[entry.scores, entry.loss or 0] for entry in log.rounds]


class Brief(CriticPredictor):
    """The monitor's default predictor, calibrated on a few conditions."""

    name = "brief"
    default = False
    benchmark = ({"type": "calibrated_gaussian", "strengths": [8, 16, 32]}, "fgsm@4")

    def calibration(self) -> tuple:
        return self.benchmark

    practice = calibration


def monitor(suite: Path, out: Path, **options: object) -> list:
    options |= {"plugins": [Brief], "limit": 8}
    wb.monitor_fit(suite, steps=5, predictors=["brief"], out=out / "fit", **options)
    unseen = setting(
        **{f"dataset.{part}": suite.parent / "new" / part for part in ("images", "masks")}
    )
    wb.monitor_evaluate(out / "fit", suite, out=out / "evaluate", set=unseen, **options)
    wb.monitor_predict(out / "fit", suite.parent / "test/images", out=out / "predict", **options)
    [table] = (out / "predict").glob("*.csv")
    return [float(row["predicted_miou"]) for row in csv.DictReader(table.read_text().splitlines())]


def drive(suite: Path, **options: object) -> list:
    """Return the lateral errors in centimetres, from the demo, which brings its own drives."""
    keys = {"dataset.count": 1, "dataset.seconds": 3, "scenarios": {"some": ["noise/2", "fgsm@2"]}}
    results = wb.drive("demo-drive", set=setting(**keys), **options)
    return [100 * results.score(name, "lateral_error") for name in results.conditions]


def loader(kind: str, folder: Path, device: str, **options: object) -> list:
    """Return a loader's predictions and, if it has them, its gradients, both scaled to 100."""
    task, model = write_model(kind, folder / kind)
    suite = load_suite(folder / f"{task}.yaml", overrides=setting(model=model))
    subject = suite.require_model().load(suite.task, device)
    image = np.asarray(PIL.Image.open(folder / "test/images/000.png"))
    prepared = subject.prepare(wb.Scene("", image))
    with subject.network.running():
        [prediction] = subject.predict([prepared])
        found = [np.sort(list(numbers(prediction)))]
        if subject.network.differentiable:
            delta = torch.zeros(image.shape, device=subject.network.device, requires_grad=True)
            loss = subject.loss([prepared], [delta], [subject.task.as_label(prediction)])
            found.append(torch.autograd.grad(loss.sum(), delta)[0].cpu().numpy())
    return [100 * values / np.abs(values).max() for values in found]


def cases(folder: Path) -> dict[str, tuple[Callable[..., list], float]]:
    """Return each case with how far its figures may differ, in points out of 100.

    Rounding flips an attack's signs and steers a training, so those get a wider tolerance.
    """
    each_task = {run: 0.5, attacks: 5, export: 0.5, limits: 0.5, explain: 1, train: 5}
    one_task = {
        half_precision: ("segmentation", 2),
        memory: ("steering", 5),
        drive: ("steering", 5),
        sensitivity: ("classification", 1),
        monitor: ("segmentation", 5),
    }
    listed = [(case, task, tolerance) for case, tolerance in each_task.items() for task in MODULES]
    listed += [(case, task, tolerance) for case, (task, tolerance) in one_task.items()]
    found = {
        f"{case.__name__}/{task}": (partial(case, folder / f"{task}.yaml"), tolerance)
        for case, task, tolerance in listed
    }
    return found | {f"loader/{kind}": (partial(loader, kind, folder), 0.5) for kind in LOADERS}


def largest_gap(case: Callable[..., list], device: str, out: Path) -> tuple[float, int]:
    """Return the largest difference between the CPU's figures and the device's, and their count."""
    on_cpu, on_device = (
        np.array(list(numbers(case(device=name, out=out / side, progress=False))))
        for side, name in (("cpu", "cpu"), ("device", device))
    )
    if on_cpu.shape != on_device.shape or not on_cpu.any():
        raise ValueError(f"the figures cannot be compared: {on_cpu} and {on_device}")
    return float(np.abs(on_cpu - on_device).max()), len(on_cpu)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'train/*'")
    parser.add_argument("--device", default="cuda")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(
        f"cpu against {wb.TorchNetwork.device_named(arguments.device)}, torch {torch.__version__}"
    )
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        write_project(Path(scratch), FRAMES)
        for name, (case, tolerance) in cases(Path(scratch)).items():
            if not any(fnmatch.fnmatch(name, pattern) for pattern in arguments.patterns):
                continue
            start = time.perf_counter()
            try:
                gap, count = largest_gap(case, arguments.device, Path(scratch, "out", name))
                agrees = gap <= tolerance
                note = f"{count} figures differ by {gap:.2g} (allowed: {tolerance})"
            except Exception as error:
                traceback.print_exc()
                agrees, note = False, f"{type(error).__name__}: {error}"
            failures += not agrees
            seconds = time.perf_counter() - start
            print(f"{'ok' if agrees else 'FAILED':7}{name:28}{seconds:4.0f} s  {note}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
