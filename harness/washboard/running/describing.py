"""Describes a run before it starts: what it will hold, and the keys of its records."""

import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from typing import Any, cast

import numpy as np

from washboard.api.plugin import Plugin
from washboard.api.scene import Scene
from washboard.inference.subject import Subject
from washboard.manifest import Fingerprints, Manifest
from washboard.plan import Plan
from washboard.running.engine import Engine
from washboard.running.sweeps import Sweep, sweeps
from washboard.signature import CARD, CLIP_CARD, ConditionPrint, card, sketch
from washboard.suite.conditions import Condition
from washboard.tools.fingerprint import code_digest, digest, digest_or_none, short_digest
from washboard.tools.parallel import in_parallel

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
    "av": "av",
}
_CARD_FRAMES = 12


def describe(engine: Engine) -> Manifest:
    """Make the manifest of a run of this engine. Doing so checks every file of the dataset."""
    plan, subject = engine.plan, engine.subject
    suite, task = plan.suite, subject.task
    groups = [sample.group for sample in plan.samples]
    columns = dict.fromkeys(name for sample in plan.samples for name in sample.metadata)
    return Manifest(
        name=suite.name,
        description=suite.description,
        suite=suite.as_written(),
        task={"type": task.name, **task.model_dump(mode="json")},
        metrics=[metric.as_written() for metric in plan.metrics],
        conditions=[condition.info() for condition in suite.conditions],
        condition_keys=condition_keys(engine),
        scenarios={name: [c.id for c in members] for name, members in suite.scenarios.items()},
        against_clean=plan.against_clean,
        seed=suite.seed,
        samples=plan.ids,
        sample_keys=plan.sample_keys,
        record_keys=plan.record_keys,
        metadata={name: [s.metadata.get(name) for s in plan.samples] for name in columns},
        groups=groups if any(group is not None for group in groups) else None,
        sequence=plan.sequence,
        fingerprints=fingerprints(engine, plan.fingerprint),
        plugin_files=digest(suite.registry.files) if suite.registry.files else "",
        versions=library_versions(),
        device=subject.network.device,
        findings=list(subject.network.findings),
    )


def fingerprints(engine: Engine, data: str | None) -> Fingerprints:
    suite, subject = engine.plan.suite, engine.subject
    perturbations = [condition.perturbation for condition in suite.conditions]
    return Fingerprints(
        model=engine.model_fingerprint,
        data=data,
        conditions=digest_or_none({condition.id: condition for condition in suite.conditions}),
        task=digest_or_none(subject.task, engine.plan.against_clean),
        plugins=code_digest(subject.task, suite.dataset, suite.model, perturbations),
    )


def condition_keys(engine: Engine) -> list[str]:
    """For each condition, a hash of all that decides its records but the model and the sample."""
    plan, suite, task = engine.plan, engine.plan.suite, engine.subject.task
    code = code_digest(task, suite.dataset, suite.model, *suite.episode_sections.values())
    probe = engine.probe and engine.probe.identity
    shared = code and digest_or_none(
        code, _resolved(task), plan.against_clean, plan.suite.seed, probe
    )
    keys = {}
    for sweep in sweeps(plan.suite.conditions):
        plugin = sweep.perturbation
        uses_others = engine.in_order(plugin) or (plugin and plugin.reads_other_samples)
        neighbours = digest(plan.whole().record_keys) if uses_others else ""
        options = digest_or_none(plugin and (plugin.name, _resolved(plugin)))
        # What cannot be hashed gets a key that no later run will have.
        known = [part or uuid.uuid4().hex for part in (shared, code_digest(plugin), options)]
        for condition in sweep.conditions:
            keys[condition.id] = short_digest(
                known, neighbours, condition.id, float(condition.strength)
            )
    return [keys[condition.id] for condition in plan.suite.conditions]


def _resolved(plugin: Plugin) -> dict[str, Any]:
    """Return every option with its default filled in, since a default can come from anywhere."""
    return {name: getattr(plugin, name) for name in type(plugin).model_fields}


def condition_prints(engine: Engine) -> dict[str, ConditionPrint]:
    """Each condition's options and pixels, for comparison with a baseline."""
    perturbed = [sweep for sweep in sweeps(engine.plan.suite.conditions) if sweep.perturbation]
    found = dict(in_parallel(lambda sweep: _prints(sweep, engine.plan), perturbed, engine.workers))
    return dict(sorted(found.items()))


def _prints(sweep: Sweep, plan: Plan) -> Iterator[tuple[str, ConditionPrint]]:
    plugin = sweep.perturbation
    assert plugin is not None
    scenes = {} if plugin.adversarial else {CARD: Scene(CARD, card(), plan.suite.seed)}
    if scenes and plan.sequence:
        scenes[CLIP_CARD] = replace(scenes[CARD], clip=CLIP_CARD)
    # One that defines more than `apply` may need a real sample's id, label or camera.
    if scenes and (plugin.may_ask_model or plugin.needs_clip):
        scenes[plan.record_keys[0]] = plan.scene(0)
    pixels: dict[str, dict[str, list[float]]] = {c.id: {} for c in sweep.conditions}
    for key, scene in scenes.items():
        # If it needs the model, or cannot work on the card, there is no sketch. The run itself
        # reports any real fault.
        with suppress(Exception, SystemExit):
            for condition, perturbed in zip(sweep.conditions, _applied(sweep, scene), strict=True):
                pixels[condition.id][key] = sketch(perturbed)
    options = {name: digest_or_none(value) for name, value in _resolved(plugin).items()}
    for condition in sweep.conditions:
        hashes = _short_hashes(options, condition)
        yield condition.id, ConditionPrint(options=hashes, pixels=pixels[condition.id])


def _short_hashes(options: dict[str, str | None], condition: Condition) -> dict[str, str | None]:
    """Add the condition's type and strength to the hashes of its options, and shorten them all."""
    own = {
        "type": digest(condition.info().perturbation),
        "strength": digest(float(condition.strength)),
    }
    return {name: value and value[:16] for name, value in (options | own).items()}


def _applied(sweep: Sweep, scene: Scene) -> list[Scene]:
    """Return the scene at each strength. A condition on clips gives the end of a pan across it."""
    plugin, strengths = sweep.perturbation, [c.strength for c in sweep.conditions]
    assert plugin is not None
    if not plugin.needs_clip:
        return list(plugin.perturb([scene], strengths, cast(Subject, None)))
    panning = [
        replace(scene.showing(np.roll(scene.image, 3 * number, axis=1)), clip=CARD, frame=number)
        for number in range(_CARD_FRAMES)
    ]
    return [list(plugin.perturb_clip(iter(panning), strength))[-1] for strength in strengths]


def library_versions() -> dict[str, Any]:
    versions = {"python": sys.version.split()[0]}
    for module, package in _LIBRARIES.items():
        if module in sys.modules:
            with suppress(PackageNotFoundError):
                versions[package] = version(package)
    return versions
