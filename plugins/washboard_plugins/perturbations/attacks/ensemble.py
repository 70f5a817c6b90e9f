"""Attacks that search each sample until it is broken: APGD alone, and a whole ensemble."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import (
    Field,
    PlainSerializer,
    PlainValidator,
    PositiveInt,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)

import washboard as wb
from washboard import tools
from washboard_plugins.perturbations.attacks.calibrated import Calibrated, Headroom
from washboard_plugins.perturbations.attacks.gradient import GradientAttack
from washboard_plugins.perturbations.attacks.member import Attack, Untargeted

if TYPE_CHECKING:
    from washboard_plugins.perturbations.attacks._sweep import Sweep, Worst

BROKEN_BY = "broken_by."
"""With a member's name, the measure that is 1 for the samples that it broke."""
NO_GRADIENT = "flag.no_gradient"
"""The measure that is 1 for the samples that held against queries alone."""


class Apgd(GradientAttack):
    """Gradient ascent that sets its own step size, within epsilon, in units of 1/255."""

    name = "apgd"
    linked_strengths = True
    outdoes: ClassVar[tuple[str, ...]] = ("fgsm", "pgd", "square")

    steps: PositiveInt = 100
    norm: Literal["max", "l2"] = Field(
        "max", description="Under l2, epsilon bounds the RMS change."
    )

    def perturb(
        self, scenes: Sequence[wb.Scene], strengths: Sequence[float], subject: wb.Subject
    ) -> Iterator[wb.Scene]:
        from washboard_plugins.perturbations.attacks._caller import no_gradient_error
        from washboard_plugins.perturbations.attacks._sweep import Sweep

        for headroom in map(Headroom, scenes):
            sweep = Sweep(self, headroom, subject, self.attacked(subject))
            for worst in _in_order(sweep, strengths, [Untargeted(steps=self.steps)], self.norm):
                if worst.blind:
                    raise no_gradient_error(headroom.scene.id)
                yield self.changed(headroom, worst.change)


def _member(entry: Any, info: ValidationInfo) -> Attack:
    if isinstance(entry, Attack):
        return entry
    keys = dict(entry) if isinstance(entry, Mapping) else {"type": entry}
    context = info.context or {}
    kind = context["registry"].get(Attack, keys.pop("type", None))
    task = context["task"].frame_task
    if not kind.serves(task):
        raise ValueError(f"{kind.name} is for {tools.abridge(kind.tasks)}, not {task}")
    return kind.model_validate(keys)


Member = Annotated[
    Attack,
    PlainValidator(_member),
    PlainSerializer(Attack.as_written),
    WithJsonSchema({"type": ["string", "object"]}),
]


class Auto(Calibrated):
    """Each sample's worst case within epsilon, in units of 1/255, over an ensemble of attacks."""

    name = "auto"
    adversarial = True
    linked_strengths = True
    outdoes: ClassVar[tuple[str, ...]] = ("fgsm", "pgd", "apgd", "square")
    advice: ClassVar[str] = "Give its `members` more `steps` or `queries`."

    members: tuple[Member, ...] = Field(
        (), description="Names, or mappings with options. By default, the attacks for the task."
    )

    @model_validator(mode="before")
    @classmethod
    def _name_the_members(cls, keys: Any, info: ValidationInfo) -> Any:
        """Write the default out, so that a run with another member is known to be another run."""
        if keys.get("members"):
            return keys
        if not info.context:
            raise ValueError("outside a suite, give its `members`")
        task = info.context["task"].frame_task
        kinds = [
            kind
            for kind in info.context["registry"].all(Attack)
            if kind.serves(task) and task not in kind.adds_nothing_to
        ]
        kinds.sort(key=lambda kind: not kind.needs_gradients)
        return {**keys, "members": [kind.name for kind in kinds]}

    def check(self, subject: wb.Subject, samples: Sequence[str]) -> None:
        if not self._usable(subject):
            raise wb.InputError(
                f"all its `members` need gradients, which a model of type {subject.model.name} "
                "does not give. Add `square` to them."
            )

    def perturb(
        self, scenes: Sequence[wb.Scene], strengths: Sequence[float], subject: wb.Subject
    ) -> Iterator[wb.Scene]:
        from washboard_plugins.perturbations.attacks._sweep import Sweep

        members = self._usable(subject)
        for headroom in map(Headroom, scenes):
            sweep = Sweep(self, headroom, subject, subject)
            for worst in _in_order(sweep, strengths, members, "max"):
                measures = {BROKEN_BY + m.name: float(m.name == worst.finder) for m in members}
                measures[NO_GRADIENT] = float(worst.blind)
                yield self.changed(headroom, worst.change, measures)

    def _usable(self, subject: wb.Subject) -> list[Attack]:
        gradients = subject.network.differentiable
        return [member for member in self.members if gradients or not member.needs_gradients]


def _in_order(
    sweep: "Sweep", strengths: Sequence[float], members: Sequence[Attack], norm: str
) -> Iterator["Worst"]:
    """Search from the smallest strength up, and yield the results in the order given."""
    ascending, found = iter(sorted(set(strengths))), {}
    for index, strength in enumerate(strengths):
        while strength not in found:
            level = next(ascending)
            found[level] = sweep.worst_at(level / 255, members, norm)
        yield found[strength]
        if strength not in strengths[index + 1 :]:
            del found[strength]
