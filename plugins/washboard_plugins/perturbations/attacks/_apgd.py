"""APGD: gradient ascent that sets its own step size (Croce and Hein, ICML 2020)."""

from collections.abc import Callable
from itertools import count

import torch
from torch import Tensor

from washboard_plugins.perturbations.attacks._regions import Box

_NEW_DIRECTION = 0.75  # its weight against the momentum
_ENOUGH_RISES = 0.75

Slope = Callable[[Tensor], tuple[Tensor, Tensor]]
"""From a stack of changes to their losses and gradients."""


def checkpoints(steps: int) -> dict[int, int]:
    """Return each step at which progress is judged, with the number of steps since the last."""
    found, step = {}, 0
    for index in count():
        gap = max(1, max(22 - 3 * index, 6) * steps // 100)
        step += gap
        if step >= steps:
            break
        found[step] = gap
    return found


def apgd(slope: Slope, region: Box, changes: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """Climb from each of a stack of changes. Return each one's highest loss, and where it was."""
    losses, gradients = slope(changes)
    best, best_changes, best_gradients = losses, changes.clone(), gradients.clone()
    if not gradients.any():
        return best, best_changes

    gaps, previous = checkpoints(steps), changes
    sizes = changes.new_full((len(changes), 1, 1, 1), 2 * region.epsilon)
    rises, best_when_judged = torch.zeros_like(losses), best
    halved = torch.ones_like(losses, dtype=torch.bool)
    for step in range(1, steps):
        moved = region.step(changes, gradients, sizes)
        if step > 1:
            coasted = changes.mul(2).sub_(previous)
            moved = region.project(coasted.lerp_(moved, _NEW_DIRECTION))
        previous, changes, earlier = changes, moved, losses
        losses, gradients = slope(changes)

        rises += losses > earlier
        for row in (losses > best).nonzero().ravel().tolist():
            best_changes[row], best_gradients[row] = changes[row], gradients[row]
        best = torch.fmax(best, losses)

        if step in gaps:
            stuck = ~halved & (best <= best_when_judged)
            halved = stuck | (rises < _ENOUGH_RISES * gaps[step])
            sizes[halved] /= 2
            changes[halved], gradients[halved] = best_changes[halved], best_gradients[halved]
            rises, best_when_judged = torch.zeros_like(losses), best
    return best, best_changes
