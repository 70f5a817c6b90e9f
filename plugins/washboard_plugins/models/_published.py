"""What the loaders of self-describing models share."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from typing import TYPE_CHECKING, Any

import washboard as wb
from washboard import tools

if TYPE_CHECKING:
    import torch

FILTERS = {
    "nearest": "pillow_nearest",
    "bilinear": "pillow_linear",
    "bicubic": "pillow_cubic",
    "lanczos": "pillow_lanczos",
}
_LIBRARIES = {"torch", "torchvision", "timm", "transformers", "washboard", "washboard_plugins"}
_SIZES = {"shorter_side", "longer_side", "stretch", "height", "width"}


@contextmanager
def fetching(what: object) -> Iterator[None]:
    """Report a model that a library cannot find, download or read as bad input.

    Building a model draws its first weights at random, so torch's generator is also put back.
    """
    import torch

    errors = (OSError, ValueError, RuntimeError, TypeError, UnpicklingError)
    fix = "Check its name and options; without a connection, give its files."
    with (
        torch.random.fork_rng(devices=[]),
        tools.explained(f"cannot load the model '{what}'", fix, errors),
    ):
        yield


def is_instance(model: object, package: str, *names: str) -> bool:
    """Return whether it is of one of a package's classes, without importing the package."""
    return any(
        base.__name__ in names and base.__module__.partition(".")[0] == package
        for base in type(model).__mro__
    )


def saved_folder(source: str, key: str) -> dict[str, Any] | None:
    """Return the `path` of a folder whose config.json has this key, given it or its usual files."""
    path = Path(source).expanduser().resolve()
    folder = path.parent if path.name in ("config.json", "model.safetensors") else path
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError):
        return None
    return {"path": folder} if isinstance(config, dict) and key in config else None


def sized_by_user(model: wb.Model) -> bool:
    return bool(model.model_fields_set & _SIZES)


def described(
    model: wb.Model,
    module: "torch.nn.Module",
    device: str,
    keys: dict[str, Any],
    classes: Sequence[str],
    config: object = None,
    kind: "type[wb.TorchNetwork] | None" = None,
) -> wb.Network:
    """Return a network with its own preprocessing. A size in the suite replaces all of its own."""
    import torch

    if sized_by_user(model):
        keys = {name: value for name, value in keys.items() if name not in _SIZES}
    identity = hashlib.sha256(repr((keys, classes, config)).encode())
    for name, tensor in module.state_dict().items():
        identity.update(name.encode())
        identity.update(tensor.cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    # These libraries also build classes that a user's plugin has registered with them.
    packages = {type(part).__module__.partition(".")[0] for part in module.modules()}
    return (kind or wb.TorchNetwork)(
        module,
        keys,
        {"classes": tuple(classes)},
        identity=identity.hexdigest(),
        self_contained=packages <= _LIBRARIES,
        device=device,
    )
