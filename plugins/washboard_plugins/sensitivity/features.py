"""The networks whose features FID compares. This module imports torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from unittest import mock

import cv2
import numpy as np
import safetensors.torch
import torch

import washboard as wb
from washboard import tools

STANDARD = "pytorch-fid's Inception"
_TIMM = "timm:"
_CHOICES = "a file of pytorch-fid's weights, or a timm model such as timm:inception_v3.tv_in1k"


@dataclass(frozen=True, eq=False)
class FeatureProbe(wb.Probe):
    """Records each scene's features, and its L2 distance from the clean one in grey levels."""

    name: str
    network: wb.TorchNetwork
    size: wb.Size
    mean: Sequence[float]
    std: Sequence[float]

    @property
    def identity(self) -> str:
        return self._weights

    @cached_property
    def _weights(self) -> str:
        return tools.digest(self.name, dict(self.network.function.state_dict()))

    def look(self, scene: wb.Scene, clean: wb.Scene) -> tuple[wb.Array, float]:
        # In floats, so that an attack below one grey level still counts.
        image = scene.image.astype(np.float32)
        if scene.delta is not None:
            image += scene.delta * 255
        distance = cv2.norm(image, clean.image.astype(np.float32))
        # The whole frame, stretched without antialiasing, as pytorch-fid does it.
        return cv2.resize(image, self.size[::-1], interpolation=cv2.INTER_LINEAR), distance

    def measure(self, outcomes: Sequence[wb.Outcome]) -> list[wb.Record]:
        images, distances = zip(*(outcome.probed for outcome in outcomes), strict=True)
        mean, std = (np.array(values, np.float32) * 255 for values in (self.mean, self.std))
        batch = ((np.stack(images) - mean) / std).transpose(0, 3, 1, 2)
        # On a CPU, a larger batch takes longer per image.
        step = 4 if self.network.device == "cpu" else len(batch)
        with self.network.borrow() as forward:
            parts = [forward(batch[at : at + step]) for at in range(0, len(batch), step)]
            features = torch.cat(
                [part[0] if isinstance(part, list) else part for part in parts]
            ).cpu()
        if not features.isfinite().all():
            raise wb.InputError(
                f"{self.name} gave features that are not finite. Check its weights."
            )
        rows = zip(features.flatten(1).numpy(), distances, strict=True)
        return [{"features": row, "l2": distance} for row, distance in rows]


def feature_probe(source: str | Path | None, device: str) -> FeatureProbe:
    """`source` is None for the standard network, a file of its weights, or `timm:NAME`."""
    if str(source).startswith(_TIMM):
        timm = tools.require("timm")
        with tools.explained(f"--features {source}: cannot load this model", "Check its name."):
            module = timm.create_model(str(source)[len(_TIMM) :], pretrained=True, num_classes=0)
        config = timm.data.resolve_model_data_config(module)
        network = wb.TorchNetwork(module, device=device)
        size = tuple(config["input_size"][1:])
        return FeatureProbe(str(source), network, size, config["mean"], config["std"])
    from pytorch_fid import inception

    if source is None:
        name = STANDARD
        with tools.explained(
            "Cannot download the standard FID weights", f"Give --features {_CHOICES}."
        ):
            url = inception.FID_WEIGHTS_URL
            state = torch.hub.load_state_dict_from_url(url, check_hash=True, weights_only=True)
            module = _inception(state)
    else:
        file = Path(source).expanduser()
        name = f"{STANDARD} with {file.name}"
        if not file.is_file():
            raise wb.InputError(f"--features {source}: there is no such file. Give {_CHOICES}.")
        try:
            module = _inception(_read(file))
        except Exception as error:
            raise wb.InputError(
                f"--features {source}: these are not plain weights for {STANDARD} "
                f"({type(error).__name__}). Give {_CHOICES}."
            ) from error
    return FeatureProbe(
        name, wb.TorchNetwork(module, device=device), (299, 299), [0.5] * 3, [0.5] * 3
    )


def _read(file: Path) -> Any:
    if file.suffix.lower() == ".safetensors":
        return safetensors.torch.load_file(file)
    return torch.load(file, map_location="cpu", weights_only=True)


def _inception(state: Any) -> torch.nn.Module:
    from pytorch_fid import inception

    # Its constructor takes no weights: it always downloads them, and would run a pickle.
    with mock.patch.object(inception, "load_state_dict_from_url", return_value=state):
        module: torch.nn.Module = inception.InceptionV3(resize_input=False, normalize_input=False)
    return module
