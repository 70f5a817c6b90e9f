"""Learns a patch over random frames, placements and light (Athalye et al., ICML 2018)."""

from collections.abc import Sequence

import torch
from torch import Tensor

import washboard as wb
from washboard_plugins.perturbations.attacks._caller import Caller
from washboard_plugins.perturbations.attacks._placement import Placement
from washboard_plugins.perturbations.attacks._rounding import ThroughRounding
from washboard_plugins.perturbations.attacks._sweep import goals_for
from washboard_plugins.perturbations.attacks.patch import PRINTABLE

_PLACEMENTS = 4  # in each step
_FIRST_RATE = 0.1


@torch.enable_grad()
def learn(
    start: wb.Image,
    subject: wb.Subject,
    samples: wb.Samples,
    positions: Sequence[int],
    steps: int,
    shares: Sequence[float],
) -> wb.Image:
    """Return a patch that moves the model's answers away from its clean ones, at any of `shares`."""
    rng = samples.scene(positions[0]).rng("patch learning")
    patch = (torch.tensor(start) / 255).requires_grad_()
    optimiser = torch.optim.Adam([patch], _FIRST_RATE, maximize=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    had_gradient = False
    for position in rng.choice(positions, steps).tolist():
        scene = samples.scene(position)
        gradient = _gradient(patch, subject, scene, rng.choice(shares, _PLACEMENTS).tolist(), rng)
        had_gradient = had_gradient or bool(gradient.any())
        # Every frame gets the same say, whatever the size of its loss.
        patch.grad = gradient / gradient.abs().mean().clamp(min=torch.finfo().tiny)
        optimiser.step()
        schedule.step()
        patch.data.clamp_(*PRINTABLE)
    if not had_gradient:
        raise wb.InputError(
            "every gradient was zero, so the patch would stay random. The model may threshold or "
            "detach its input. Learn one on another model, and name its patch.png as `image`."
        )
    return (patch.detach() * 255).round().byte().numpy()


def _gradient(
    patch: Tensor, subject: wb.Subject, scene: wb.Scene, shares: Sequence[float], rng: wb.Rng
) -> Tensor:
    prepared = subject.prepare(scene)
    caller = Caller(subject, prepared.view)
    label = subject.task.as_label(subject.predict([prepared])[0])
    goal, _ = goals_for(caller, prepared, label)[0]

    placements = [Placement.drawn(prepared.view, share, rng) for share in shares]
    changes, covered = torch.zeros(len(placements), *scene.image.shape), []
    for change, placement in zip(changes, placements, strict=True):
        background = torch.tensor(scene.image[placement.area]) / 255
        covered.append(placement.over(patch, background))
        change[placement.area] = covered[-1].detach() - background

    count = len(placements)
    with ThroughRounding():
        _, gradients = caller.gradients(
            [prepared] * count, changes.to(caller.device), [label] * count, goal.loss
        )
    slopes = [
        gradient[placement.area].cpu().nan_to_num(0, 0, 0)
        for gradient, placement in zip(gradients, placements, strict=True)
    ]
    return torch.autograd.grad(covered, patch, slopes)[0]
