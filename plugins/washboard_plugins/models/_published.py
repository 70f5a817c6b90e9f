"""What the loaders of self-describing models share."""

import hashlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pickle import UnpicklingError
from typing import Any

import torch

import washboard as wb
from washboard import tools

FILTERS = {"bilinear": "pillow_linear", "bicubic": "pillow_cubic"}
_LIBRARIES = {"torch", "torchvision", "timm", "transformers", "washboard", "washboard_plugins"}
_SIZES = {"shorter_side", "longer_side", "stretch", "height", "width"}


def fetching(what: object) -> AbstractContextManager[None]:
    """Report a model that a library cannot find, download or read as the user's to mend."""
    return tools.explained(
        f"cannot load the model '{what}'",
        "Check its name and options; without a connection, give its files.",
        (OSError, ValueError, RuntimeError, TypeError, UnpicklingError),
    )


def sized_by_user(model: wb.Model) -> bool:
    return bool(model.model_fields_set & _SIZES)


def described(
    model: wb.Model,
    module: torch.nn.Module,
    device: str,
    keys: dict[str, Any],
    classes: Sequence[str],
    config: object = None,
) -> wb.Network:
    """A network with its own preprocessing. A size in the suite replaces all of its own sizes."""
    if sized_by_user(model):
        keys = {name: value for name, value in keys.items() if name not in _SIZES}
    digest = hashlib.sha256(repr((keys, classes, config)).encode())
    for name, tensor in module.state_dict().items():
        digest.update(name.encode())
        digest.update(tensor.cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    facts = {"classes": tuple(classes)}
    # These libraries also build classes that a user's plugin has registered with them.
    packages = {type(part).__module__.partition(".")[0] for part in module.modules()}
    return wb.TorchNetwork(
        module,
        keys,
        facts,
        identity=digest.hexdigest(),
        self_contained=packages <= _LIBRARIES,
        device=device,
    )
