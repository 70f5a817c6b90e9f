"""Describes a run before it starts, and decides whether a folder holds that same run."""

import dataclasses
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np

from washboard.arrays import Array
from washboard.errors import InputError
from washboard.running.runner import Runner
from washboard.store import Fingerprints, Manifest
from washboard.suite.conditions import Condition
from washboard.tools.fingerprint import code_digest, digest, digest_or_none

_LIBRARIES = {
    "washboard": "washboard",
    "numpy": "numpy",
    "cv2": "opencv-python-headless",
    "PIL": "pillow",
    "torch": "torch",
    "torchvision": "torchvision",
    "onnxruntime": "onnxruntime",
    "timm": "timm",
    "transformers": "transformers",
    "albumentations": "albumentations",
}
_REPLAY_SAMPLES = 4
_REPLAY_VALUES = 1024


def describe(runner: Runner) -> Manifest:
    """This also checks every file, and takes one batch through the model."""
    plan, subject = runner.plan, runner.subject
    suite, task = plan.suite, subject.task
    suite.check_gates(plan.metrics, suite.gates)
    data, answers = plan.fingerprint, _replay(runner)
    findings = list(subject.network.findings)
    if not _same_answers(answers, _replay(runner)):
        findings.append(
            "The model gave two different answers for the same images, so its scores vary from "
            "run to run. If it was exported in training mode, export it again after .eval()."
        )
    groups = [sample.group for sample in plan.samples]
    return Manifest(
        name=suite.name,
        description=suite.description,
        suite=suite.as_written(),
        task={"type": task.name, **task.model_dump(mode="json")},
        metrics=[metric.as_written() for metric in plan.metrics],
        conditions=[condition.info() for condition in suite.conditions],
        scenarios={name: [one.id for one in group] for name, group in suite.scenarios.items()},
        against_clean=plan.against_clean,
        seed=suite.seed,
        samples=plan.ids,
        groups=groups if any(group is not None for group in groups) else None,
        sequence=plan.sequence,
        fingerprints=fingerprints(runner, data),
        plugin_files=digest(suite.registry.files) if suite.registry.files else "",
        versions=_versions(),
        device=runner.subject.network.device,
        findings=findings,
        replay=answers.tolist(),
    )


def fingerprints(runner: Runner, data: str | None) -> Fingerprints:
    suite, subject = runner.plan.suite, runner.subject
    perturbations = [condition.perturbation for condition in suite.conditions]
    return Fingerprints(
        model=digest_or_none(suite.model, subject.preprocessing, subject.network.identity),
        data=data,
        conditions=digest_or_none({one.id: one for one in suite.conditions}),
        task=digest_or_none(subject.task, runner.plan.against_clean),
        plugins=code_digest(subject.task, suite.dataset, suite.model, perturbations),
    )


def fingerprint(manifest: Manifest) -> str | None:
    """Of all that decides the records."""
    parts = manifest.fingerprints.model_dump()
    return None if None in parts.values() else digest(parts, manifest.seed)


def check_same_run(stored: Manifest, new: Manifest, folder: Path) -> None:
    """Refuse to mix records unless everything that decides them is known to be the same."""
    if difference := how_runs_differ(stored, new):
        raise InputError(
            f"{folder} holds another run: {difference}. Use another --out, or delete it."
        )


def how_runs_differ(one: Manifest, other: Manifest) -> str | None:
    words = {
        "model": "the model or its options",
        "data": "the samples, images or labels",
        "conditions": "the conditions",
        "task": "the task's options, or which metrics need labels",
        "plugins": "the code of Washboard or a plugin",
    }
    for key, what in words.items():
        hashes = getattr(one.fingerprints, key), getattr(other.fingerprints, key)
        if None in hashes:
            return f"{what} cannot be fingerprinted, so it is never resumed"
        if hashes[0] != hashes[1]:
            return f"{what} changed"
    if one.seed != other.seed:
        return "the seed changed"
    if not _same_answers(np.array(one.replay), np.array(other.replay)):
        return "the model no longer gives the same answers"
    return None


def _replay(runner: Runner) -> Array:
    count = len(runner.plan.samples)
    positions = np.unique(np.linspace(0, count - 1, _REPLAY_SAMPLES).astype(int)).tolist()
    outcomes = [one for batch in runner.outcomes(positions, [Condition()]) for one in batch]
    for outcome in outcomes:
        runner.row(outcome)
    values = np.concatenate([[], *_numbers([outcome.prediction for outcome in outcomes])])
    return values[:: len(values) // _REPLAY_VALUES + 1]


def _numbers(value: Any) -> Iterator[Array]:
    if dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, Mapping | list | tuple):
        for member in value.values() if isinstance(value, Mapping) else value:
            yield from _numbers(member)
    elif (array := np.asarray(value)).dtype.kind in "biuf":
        yield array.ravel()


def _same_answers(one: Array, other: Array) -> bool:
    if one.shape != other.shape:
        return False
    # Another processor or batch size rounds differently, which can flip a rare close call.
    differing = ~np.isclose(one, other, rtol=1e-4, atol=1e-4, equal_nan=True)
    return bool(differing.sum() <= len(one) // 200)


def _versions() -> dict[str, str]:
    versions = {"python": sys.version.split()[0]}
    for module, package in _LIBRARIES.items():
        if module in sys.modules:
            with suppress(PackageNotFoundError):
                versions[package] = version(package)
    return versions
