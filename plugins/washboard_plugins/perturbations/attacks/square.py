"""Query-only attacks in the manner of Square Attack (Andriushchenko et al., ECCV 2020)."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field, PositiveInt

import washboard as wb
from washboard_plugins.perturbations.attacks._squares import FIRST_AREA, Square, Squares
from washboard_plugins.perturbations.attacks.calibrated import Calibrated, Headroom
from washboard_plugins.perturbations.attacks.member import Attack

if TYPE_CHECKING:
    from washboard_plugins.perturbations.attacks._objective import Objective
    from washboard_plugins.perturbations.attacks._search import Search


class SquareAttack(Calibrated):
    """Tries squares of plus or minus epsilon, and keeps those that hurt. Needs no gradients."""

    name = "square"
    adversarial = True
    advice: ClassVar[str] = "Try more `queries`, or `auto`."

    queries: PositiveInt = Field(300, description="Calls to the model, for each image and level.")
    area: float = Field(
        FIRST_AREA,
        gt=0,
        le=1,
        description="The first square's share of the image. It halves nine times.",
    )

    def changes(
        self, headrooms: Sequence[Headroom], epsilons: Sequence[float], subject: wb.Subject
    ) -> Iterator[wb.Array]:
        from washboard_plugins.perturbations.attacks._objective import batches

        for objective, sizes in batches(subject, headrooms, epsilons, self.name):
            yield from self._search(objective, sizes)

    def _search(self, objective: "Objective", epsilons: Sequence[float]) -> list[wb.Array]:
        rows = zip(objective.headrooms, objective.inputs, epsilons, objective.rngs(), strict=True)
        painters = [
            Squares(
                headroom.low.clip(min=-epsilon), headroom.high.clip(max=epsilon), prepared.view, rng
            )
            for headroom, prepared, epsilon, rng in rows
        ]
        changes = [painter.stripes() for painter in painters]

        def query() -> wb.Array:
            losses = objective.losses([objective.caller.tensor(change) for change in changes])
            return losses.nan_to_num(math.inf).cpu().numpy()  # a broken answer is a wrong one

        worst = query()
        for spent in range(1, self.queries):
            replaced = [
                self._paint(painter, change, spent / self.queries)
                for painter, change in zip(painters, changes, strict=True)
            ]
            losses = query()
            for i in np.flatnonzero(losses <= worst):
                square, before = replaced[i]
                changes[i][square.place] = before
            worst = np.maximum(worst, losses)
        return changes

    def _paint(self, painter: Squares, change: wb.Array, spent: float) -> tuple[Square, wb.Array]:
        """Paint a random square. Return it, and what it covered."""
        square = painter.draw(spent, self.area)
        before = change[square.place].copy()
        painter.paint(change, square)
        if (change[square.place] == before).all():  # it would waste a query
            painter.paint(change, Square(square.place, ~square.raised))
        return square, before


class SquareMember(Attack):
    """Random squares of plus or minus epsilon, which masked gradients do not mislead."""

    name = "square"
    needs_gradients = False

    queries: PositiveInt = Field(5000, description="The most calls to the model in one attempt.")

    def attack(self, search: "Search") -> None:
        from washboard_plugins.perturbations.attacks._square_search import search_with_squares

        search_with_squares(search, self.queries)
