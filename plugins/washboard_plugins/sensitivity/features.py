"""The networks whose features FID compares. This module imports torch."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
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
_CPU_BATCH = 5  # a larger one takes longer for each image, and this divides a sample's strengths


@dataclass(frozen=True, eq=False)
class Extractor:
    """A feature network, and how its input is sized and normalised."""

    name: str
    module: torch.nn.Module
    size: wb.Size
    mean: Sequence[float]
    std: Sequence[float]

    def prepared(self, image: wb.Array) -> wb.Array:
        """The whole frame, stretched without antialiasing, as pytorch-fid does it. It is HWC."""
        floats = image.astype(np.float32, copy=False)
        resized = cv2.resize(floats, self.size[::-1], interpolation=cv2.INTER_LINEAR)
        return np.asarray(cv2.transform(resized, self._normalising))

    @cached_property
    def _normalising(self) -> wb.Array:
        mean, std = np.array(self.mean), np.array(self.std)
        return np.column_stack([np.diag(1 / (255 * std)), -mean / std])


@dataclass(frozen=True, eq=False)
class FeatureProbe(wb.Probe):
    """Records each scene's features, and its L2 distance from the clean one in grey levels."""

    source: str | Path | None
    device: str
    extractor: Extractor
    network: wb.TorchNetwork

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker of a cluster loads its own network, on its own device."""
        return _lasting_probe, (self.source, self.device)

    @property
    def identity(self) -> str:
        return self._weights

    @cached_property
    def _weights(self) -> str:
        return tools.digest(self.extractor.name, dict(self.extractor.module.state_dict()))

    def look(self, scene: wb.Scene, clean: wb.Scene) -> tuple[wb.Array, float]:
        image: wb.Array = scene.image
        before: wb.Array = clean.image
        if scene.delta is not None:  # in floats, so that an attack below one grey level counts
            image = (image + scene.delta * 255).astype(np.float32, copy=False)
            before = before.astype(np.float32)
        return self.extractor.prepared(image), cv2.norm(image, before)

    def measure(self, outcomes: Sequence[wb.Outcome]) -> list[wb.Record]:
        images, distances = zip(*(outcome.probed for outcome in outcomes), strict=True)
        step = _CPU_BATCH if self.network.device == "cpu" else len(images)
        parts = [self._features(images[at : at + step]) for at in range(0, len(images), step)]
        rows = zip(np.concatenate(parts), distances, strict=True)
        return [{"features": row, "l2": distance} for row, distance in rows]

    def _features(self, images: Sequence[wb.Array]) -> wb.Array:
        with self.network.borrow() as forward:
            output = forward(np.stack(images).transpose(0, 3, 1, 2))
        features = output[0] if isinstance(output, list) else output  # pytorch-fid gives a list
        if not features.isfinite().all():
            raise wb.InputError(
                f"{self.extractor.name} gave features that are not finite. Check its weights."
            )
        return np.asarray(features.flatten(1).cpu())


@contextmanager
def feature_probe(source: str | Path | None, device: str) -> Iterator[FeatureProbe]:
    """A probe whose network is ready to run on several threads."""
    loaded = extractor(source)
    network = wb.TorchNetwork(loaded.module, device=device)
    with network.running():
        network.tune(np.random.default_rng(0).standard_normal((1, 3, *loaded.size), np.float32))
        yield FeatureProbe(source, device, loaded, network)


_lasting = ExitStack()


@lru_cache(maxsize=1)
def _lasting_probe(source: str | Path | None, device: str) -> FeatureProbe:
    """The probe stays ready until the worker is asked for another."""
    _lasting.close()
    return _lasting.enter_context(feature_probe(source, device))


def extractor(source: str | Path | None) -> Extractor:
    """`source` is None for the standard network, a file of its weights, or `timm:NAME`."""
    if source is None:
        return _downloaded()
    return _from_timm(str(source)) if str(source).startswith(_TIMM) else _from_file(Path(source))


def _from_timm(source: str) -> Extractor:
    timm = tools.require("timm")
    with tools.explained(f"--features {source}: cannot load this model", "Check its name."):
        module = timm.create_model(source.removeprefix(_TIMM), pretrained=True, num_classes=0)
    config = timm.data.resolve_model_data_config(module)
    _, height, width = config["input_size"]
    return Extractor(source, module, (height, width), config["mean"], config["std"])


def _downloaded() -> Extractor:
    from pytorch_fid.inception import FID_WEIGHTS_URL

    fix = f"Give --features {_CHOICES}."
    with tools.explained("Cannot download the standard FID weights", fix):
        state = torch.hub.load_state_dict_from_url(
            FID_WEIGHTS_URL, check_hash=True, weights_only=True
        )
        return _inception(STANDARD, state)


def _from_file(source: Path) -> Extractor:
    file = source.expanduser()
    if not file.is_file():
        raise wb.InputError(f"--features {source}: there is no such file. Give {_CHOICES}.")
    try:
        if file.suffix.lower() == ".safetensors":
            state = safetensors.torch.load_file(file)
        else:
            state = torch.load(file, map_location="cpu", weights_only=True)
        return _inception(f"{STANDARD} with {file.name}", state)
    except Exception as error:
        raise wb.InputError(
            f"--features {source}: these are not plain weights for {STANDARD} "
            f"({type(error).__name__}). Give {_CHOICES}."
        ) from error


def _inception(name: str, state: Any) -> Extractor:
    from pytorch_fid import inception

    # Its constructor takes no weights: it always downloads them, and would run a pickle.
    with mock.patch.object(inception, "load_state_dict_from_url", return_value=state):
        module = inception.InceptionV3(resize_input=False, normalize_input=False)
    return Extractor(name, module, (299, 299), [0.5] * 3, [0.5] * 3)
