"""The gradient descent that the decoder and the critic share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

import washboard as wb

_LEARNING_RATE = 4e-3
_WARM_UP = 0.05  # of the steps


@dataclass
class Descent:
    """Trains a network with AdamW. The rate warms up, and then falls to 0 at the last step."""

    network: nn.Module
    steps: int
    largest_gradient: float
    weight_decay: float = 0

    def __post_init__(self) -> None:
        self._taken = 0
        self._optimiser = torch.optim.AdamW(
            self.network.parameters(), betas=(0.9, 0.99), weight_decay=self.weight_decay
        )

    def step(self, loss_of: Callable[..., Tensor], *batch: object) -> None:
        done = (self._taken + 0.5) / self.steps
        self._optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(done / _WARM_UP, 1 - done)
        with torch.enable_grad():
            loss = loss_of(*batch)
            if not loss.isfinite():
                raise wb.InputError(
                    "The monitor's loss is not finite. Check that the model's feature maps are, "
                    "or name other layers with --layer."
                )
            self._optimiser.zero_grad()
            loss.backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), self.largest_gradient)
        self._optimiser.step()
        self._taken += 1


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the first weights of new layers, and leave torch's global generator as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def shuffled(count: int, length: int, rng: wb.Rng) -> list[int]:
    """Return `length` of the numbers below `count`, in as many shuffled passes as that takes."""
    passes = [rng.permutation(count) for _ in range(0, length, count)]
    return np.concatenate(passes)[:length].tolist()


def magnitudes(frames: list[list[Tensor]]) -> Tensor:
    """Return each layer's root mean square, from the feature maps of some frames."""
    powers = [[maps.float().square().mean() for maps in layers] for layers in frames]
    return torch.tensor(powers).mean(0).sqrt().clamp(min=1e-6)


def resized(maps: Tensor, size: tuple[int, ...]) -> Tensor:
    if tuple(maps.shape[2:]) == tuple(size):
        return maps
    return nn.functional.interpolate(maps, tuple(size), mode="bilinear")
