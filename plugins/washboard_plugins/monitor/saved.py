"""A fitted monitor on disk: JSON for what it is, and safetensors for its numbers."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import safetensors.numpy
import torch
from pydantic import BaseModel, Field

import washboard as wb
from washboard import tools
from washboard_plugins.monitor.calibration import FittedPredictor
from washboard_plugins.monitor.critic import Critic
from washboard_plugins.monitor.decoder import Decoder
from washboard_plugins.monitor.observer import Observer, weights_digest
from washboard_plugins.monitor.predictor import Predictor

FORMAT = 2  # Format 1 is the same, but never has a critic.
CALIBRATION = "calibration.json"
WEIGHTS = "weights.safetensors"
_THRESHOLD_SHARE = 0.75
Familiarity = Literal["seen", "similar", "unseen"]
"""Whether calibration met this very condition, its perturbations in another form, or neither."""


class SeenCondition(BaseModel):
    """A condition that a predictor has learnt from."""

    id: str
    fingerprint: str | None
    perturbations: list[str]

    @classmethod
    def of(cls, condition: wb.Condition) -> Self:
        plugin = condition.perturbation
        if plugin is None or not (condition.strength or plugin.levels_only):
            return cls(id=condition.id, fingerprint=tools.digest(None), perturbations=[])
        fingerprint = tools.digest_or_none(plugin, float(condition.strength))
        return cls(id=condition.id, fingerprint=fingerprint, perturbations=[*_names(plugin)])


def _names(plugin: wb.Perturbation) -> Iterator[str]:
    steps: tuple[wb.PerturbationAt, ...] = getattr(plugin, "steps") if plugin.chains else ()  # noqa: B009
    if not steps:
        yield plugin.name
    for step in steps:
        yield from _names(step.perturbation)


class SavedPredictor(BaseModel):
    section: dict[str, Any]
    conditions: list[SeenCondition]
    ranges: dict[str, tuple[float, float]] = Field(description="Of each signal, with a margin.")
    errors: list[tuple[float, float, float]] = Field(description="As `FittedPredictor.errors`.")
    held_out: dict[str, dict[str, float | None]] = Field(description="Cross-validated figures.")

    def familiarity(self, condition: wb.Condition) -> Familiarity:
        asked = SeenCondition.of(condition)
        fingerprints = {seen.fingerprint for seen in self.conditions}
        if asked.fingerprint and asked.fingerprint in fingerprints:
            return "seen"
        known = {name for condition in self.conditions for name in condition.perturbations}
        return "similar" if known.issuperset(asked.perturbations) else "unseen"


class Calibration(BaseModel):
    """What `calibration.json` holds."""

    format: int = FORMAT
    name: str
    suite: dict[str, Any] = Field(description="Enough of the suite to load the model again.")
    metric: str
    model_weights: str
    model_options: dict[str, Any]
    layers: dict[str, int] = Field(description="Each layer's channels, finest first.")
    critic_classes: int | None = Field(None, description="None if the monitor has no critic.")
    input_sizes: list[wb.Size]
    clean: float = Field(description="The mean true score of the clean calibration frames.")
    predictors: dict[str, SavedPredictor] = Field(min_length=1, description="The default first.")
    training_frames: list[str] = Field(description="Hashes of their pixels.")
    calibration_frames: list[str]
    findings: list[str] = []
    tensors: str = Field("", description="A hash of the safetensors file.")

    @property
    def threshold(self) -> float:
        """The score under which a frame is flagged, unless the user gives another."""
        return round(_THRESHOLD_SHARE * self.clean, 1)


def model_options(subject: wb.Subject) -> dict[str, Any]:
    """Return what decides a model's answers besides its code and weights."""
    return {
        **subject.preprocessing.model_dump(mode="json"),
        **subject.task.model.model_dump(mode="json"),
        "output": subject.model.output,
    }


@dataclass(frozen=True, eq=False)
class SavedMonitor:
    folder: Path
    calibration: Calibration
    tensors: Mapping[str, wb.Array]

    @classmethod
    def open(cls, path: "str | Path | SavedMonitor") -> "SavedMonitor":
        if isinstance(path, SavedMonitor):
            return path
        folder = Path(path).expanduser()
        folder = folder.parent if folder.name in {CALIBRATION, WEIGHTS} else folder
        if not (folder / CALIBRATION).is_file():
            raise wb.InputError(
                f"{path} is not a monitor. Give the folder that `monitor fit` wrote."
            )
        with tools.readable(folder / CALIBRATION):
            keys = json.loads((folder / CALIBRATION).read_bytes())
            if keys["format"] not in range(1, FORMAT + 1):
                raise wb.InputError(
                    f"{folder} has format {keys['format']}, not {FORMAT}. Upgrade Washboard."
                )
            calibration = Calibration.model_validate(keys)
        with tools.readable(folder / WEIGHTS):
            content = (folder / WEIGHTS).read_bytes()
            if tools.digest(content) != calibration.tensors:
                raise ValueError("it is not the file that the calibration names")
        return cls(folder, calibration, safetensors.numpy.load(content))

    @classmethod
    def write(
        cls,
        folder: Path,
        calibration: Calibration,
        observer: Observer,
        fitted: Mapping[str, FittedPredictor],
    ) -> Self:
        tensors = {
            f"{name}/{key}": value.cpu().numpy()
            for name, network in observer.networks.items()
            for key, value in network.state_dict().items()
        }
        tensors |= {
            f"predictors/{name}/{key}": value
            for name, calibrated in fitted.items()
            for key, value in calibrated.parameters.items()
        }
        content = safetensors.numpy.save(tensors)
        calibration = calibration.model_copy(update={"tensors": tools.digest(content)})
        tools.write_file(folder / WEIGHTS, content)
        tools.write_file(folder / CALIBRATION, calibration.model_dump_json(indent=1) + "\n")
        return cls(folder, calibration, tensors)

    def predictor(self, suite: wb.Suite, name: str | None = None) -> FittedPredictor:
        known = self.calibration.predictors
        name = name or next(iter(known))
        if name not in known:
            raise wb.InputError(
                f"{self.folder} has no predictor '{name}'. {tools.suggest(name, known)}"
            )
        with tools.located(self.folder / CALIBRATION):
            predictor = suite.plugin(Predictor, known[name].section)
        parameters = self._below(f"predictors/{name}/")
        return FittedPredictor(predictor, parameters, known[name].errors, known[name].ranges)

    def attach(self, subject: wb.Subject) -> Observer:
        """Attach the monitor to a model. Any but the one that it was fitted on is refused."""
        saved, again = self.calibration, "Use that model, or run `washboard monitor fit` again."
        if weights_digest(subject) != saved.model_weights:
            raise wb.InputError(f"{self.folder} was fitted on a model with other weights. {again}")
        for key, value in model_options(subject).items():
            before = saved.model_options.get(key, value)
            if value != before:
                raise wb.InputError(
                    f"{self.folder} was fitted with the model's `{key}` at {before}, not {value}. {again}"
                )
        channels = list(saved.layers.values())
        critic = Critic(channels, saved.critic_classes) if saved.critic_classes else None
        observer = Observer(subject, list(saved.layers), Decoder(channels), critic)
        for name, network in observer.networks.items():
            weights = self._below(f"{name}/")
            network.load_state_dict({key: torch.tensor(array) for key, array in weights.items()})
        return observer

    def _below(self, prefix: str) -> dict[str, wb.Array]:
        return {k.removeprefix(prefix): v for k, v in self.tensors.items() if k.startswith(prefix)}
