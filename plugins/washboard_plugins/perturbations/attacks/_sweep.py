"""Takes one sample through an ensemble at each epsilon, from the smallest up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

import washboard as wb
from washboard_plugins.perturbations.attacks._caller import Caller
from washboard_plugins.perturbations.attacks._goal import Goal
from washboard_plugins.perturbations.attacks._regions import REGIONS
from washboard_plugins.perturbations.attacks._search import Search, Victim
from washboard_plugins.perturbations.attacks.calibrated import Calibrated, Headroom
from washboard_plugins.perturbations.attacks.member import Attack
from washboard_plugins.tasks.classification._goal import OutOfTheTop
from washboard_plugins.tasks.detection._goal import NothingFound
from washboard_plugins.tasks.segmentation._goal import NoPixelRight

_GOALS: dict[str, type[Goal]] = {
    "classification": OutOfTheTop,
    "detection": NothingFound,
    "segmentation": NoPixelRight,
}


def goals_for(caller: Caller, prepared: wb.Input, label: Any) -> list[tuple[Goal, float]]:
    """Return a sample's goals, each with the harm that the clean image does."""
    task, found = caller.subject.task, []

    def read(output: Any, _: Any, views: Sequence[wb.View]) -> Tensor:
        for goal in _GOALS.get(task.name, Goal).for_sample(task, label, output, views):
            harms = goal.harm(output, views).nan_to_num(math.inf, math.inf)
            found.append((goal, float(harms[0])))
        return harms

    unchanged = torch.zeros(1, *prepared.view.frame, 3, device=caller.device)
    caller.losses([prepared], unchanged, [label], read)
    return found


@dataclass(frozen=True)
class Worst:
    """The worst change that was found at one epsilon."""

    change: wb.Array | None = None
    finder: str | None = None
    """The member that broke the sample or, where harm has degrees, that did the most."""
    blind: bool = False
    """Whether the sample held, with something to lose, but no member had a gradient to follow."""


class Sweep:
    """Searches for changes that harm `subject`, by asking `attacked`: itself, or a surrogate."""

    def __init__(
        self, attack: Calibrated, headroom: Headroom, subject: wb.Subject, attacked: wb.Subject
    ):
        self._attack, self._headroom, self._subject = attack, headroom, subject
        prepared = attacked.prepare(headroom.scene)
        self._victim = Victim(
            headroom.scene,
            subject.task.follow(headroom.scene.label, headroom.scene.warps),
            prepared,
            Caller(attacked, prepared.view),
            subject.task,
            whole_levels=attack.rounded or subject.model.input in ("pil", "uint8"),
            predict=self._prediction,
        )
        self._goals = goals_for(self._victim.caller, prepared, self._victim.label)
        self._met: list[Worst] = []

    def worst_at(self, epsilon: float, members: Sequence[Attack], norm: str) -> Worst:
        """Search at an epsilon that is no smaller than the last. A goal once met stays met."""
        if not epsilon:
            return Worst()
        tensor = self._victim.caller.tensor
        for goal, clean_harm in self._goals[len(self._met) :]:
            region = REGIONS[norm](tensor(self._headroom.low), tensor(self._headroom.high), epsilon)
            search = Search(self._victim, goal, region, clean_harm)
            for member in members:
                search.run(member)
            worst = Worst(search.worst.cpu().numpy() if search.finder else None, search.finder)
            if search.broken:
                self._met.append(worst)
            elif self._met:
                break
            else:
                blind = not search.had_gradient and self._at_stake()
                finder = None if goal.all_or_none else worst.finder
                return replace(worst, finder=finder, blind=blind)
        return replace(self._met[-1], finder=self._met[0].finder)

    def _prediction(self, change: wb.Array | None) -> Any:
        scene = self._attack.changed(self._headroom, change)
        return self._subject.predict([self._subject.prepare(scene)])[0]

    def _at_stake(self) -> bool:
        return self._subject.task.at_stake(self._prediction(None), self._victim.label)
