"""The gradient members of `auto` for segmenters: SEA's losses (Croce, Singh and Hein, ECCV 2024).

The plain cross-entropy spends its effort on pixels that are wrong already. These pass over them.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import washboard as wb
from washboard_plugins.perturbations.attacks.member import GradientMember

if TYPE_CHECKING:
    from torch import Tensor

    from washboard_plugins.perturbations.attacks._search import Search
    from washboard_plugins.tasks.segmentation._goal import Pixels


class PixelMember(GradientMember):
    tasks = ("segmentation",)

    def attack(self, search: "Search") -> None:
        import torch

        goal: Any = search.goal

        def loss(output: Any, labels: Sequence[Any], views: Sequence[wb.View]) -> "Tensor":
            values = torch.stack([self.loss(image) for image in goal.pixels(output, views)])
            # A masked loss falls as pixels go wrong, so APGD judges its steps by the harm.
            return values - values.detach() + goal.harm(output, views)

        search.climb(loss, [search.label], self.steps)

    def loss(self, pixels: "Pixels") -> "Tensor":
        raise NotImplementedError


class Masked(PixelMember):
    """APGD on the cross-entropy of the pixels that are still right."""

    name = "masked"
    adds_nothing_to = ("segmentation",)

    def loss(self, pixels: "Pixels") -> "Tensor":
        return (pixels.losses * pixels.right).mean()


class Balanced(PixelMember):
    """APGD on the cross-entropy of the pixels that are still right, with rare classes weighted up."""

    name = "balanced"

    def loss(self, pixels: "Pixels") -> "Tensor":
        sizes = pixels.counts(pixels.labels, pixels.labels >= 0).clamp(min=1)
        return (pixels.losses * pixels.right * sizes.rsqrt()[pixels.labels]).mean()


class JensenShannon(PixelMember):
    """APGD on the Jensen-Shannon divergence from the label, which levels off at wrong pixels."""

    name = "jensen_shannon"

    def loss(self, pixels: "Pixels") -> "Tensor":
        """Return twice the divergence, less a constant. It depends on the label's probability."""
        chance = (-pixels.losses).exp()
        return (-chance * pixels.losses - (1 + chance) * chance.log1p()).mean()
