"""A training on disk: one file with all that the next round needs, and the finished weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import safetensors.torch
from pydantic import ValidationError
from torch import Tensor

import washboard as wb
from washboard import tools
from washboard_plugins.train.log import Log

CHECKPOINT, WEIGHTS, LOG = "checkpoint.safetensors", "weights.safetensors", "training.json"


@dataclass(frozen=True)
class Checkpoint:
    log: Log
    weights: dict[str, Tensor]
    optimizers: dict[str, Tensor]

    def save(self, folder: Path) -> None:
        groups = {"weights": self.weights, "optimizers": self.optimizers}
        tensors = {
            f"{group}/{name}": tensor
            for group, members in groups.items()
            for name, tensor in members.items()
        }
        write_tensors(folder / CHECKPOINT, tensors, {"washboard": self.log.model_dump_json()})
        tools.write_file(folder / LOG, self.log.model_dump_json(indent=1))

    @classmethod
    def load(cls, folder: Path, expected: Log) -> Self | None:
        """The folder's checkpoint, if it has one. That of another training is an error."""
        path = folder / CHECKPOINT
        if not path.exists():
            return None
        groups: dict[str, dict[str, Tensor]] = {"weights": {}, "optimizers": {}}
        try:
            with safetensors.safe_open(path, "pt") as file:
                log = Log.model_validate_json((file.metadata() or {})["washboard"])
                for key in file.keys():  # noqa: SIM118  (it is no mapping)
                    group, _, name = key.partition("/")
                    groups[group][name] = file.get_tensor(key).clone()
        except (OSError, KeyError, ValidationError, safetensors.SafetensorError) as error:
            raise wb.InputError(f"{path} is damaged. Use another --out, or delete it.") from error
        if difference := _difference(log, expected):
            raise wb.InputError(
                f"{folder} holds another training: {difference}. Use another --out, or delete it."
            )
        return cls(log, **groups)


def _difference(stored: Log, new: Log) -> str | None:
    for key, value in new.fingerprints.items():
        if value is None:
            return f"the {key} cannot be fingerprinted, so it is never resumed"
        if stored.fingerprints.get(key) != value:
            return f"the {key} changed"
    if new.method["type"] != stored.method["type"]:
        return f"its method was {stored.method['type']}"
    ours, theirs = _settings(new), _settings(stored)
    for key in ours:
        if ours[key] != theirs.get(key):
            return f"its `{key}` was {theirs.get(key)}"
    return None


def _settings(log: Log) -> dict[str, Any]:
    return log.method | log.model_dump(exclude={"method", "rounds", "averages", "notes", "remarks"})


def write_tensors(
    path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None
) -> None:
    """Layers that share a tensor each get a copy, so that a strict `load_state_dict` works."""
    apart = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    tools.write_file(path, safetensors.torch.save(apart, metadata))
