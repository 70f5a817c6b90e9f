"""A query-only attack in the manner of Square Attack (Andriushchenko et al., ECCV 2020)."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field, PositiveInt

import washboard as wb
from washboard_plugins.perturbations.attacks.calibrated import Calibrated, Room

if TYPE_CHECKING:
    from washboard_plugins.perturbations.attacks._objective import Objective

_HALVINGS = (0.001, 0.005, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8)  # shares of the budget


class Square(Calibrated):
    """Tries squares of plus or minus epsilon, and keeps those that hurt. Needs no gradients."""

    name = "square"

    queries: PositiveInt = Field(300, description="Calls to the model, for each image and level.")
    area: float = Field(
        0.8, gt=0, le=1, description="The first square's share of the image. It halves nine times."
    )

    @contextmanager
    def running(self, subject: wb.Subject, samples: wb.Samples) -> Iterator[None]:
        import torch

        # The loss is torch's even where the model is not, and its threads would fight the workers.
        threads = torch.get_num_threads()
        torch.set_num_threads(threads if subject.network.differentiable else 1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)

    def changes(
        self, rooms: Sequence[Room], epsilons: Sequence[float], subject: wb.Subject
    ) -> Iterator[wb.Array]:
        from washboard_plugins.perturbations.attacks._objective import batches

        for objective, sizes in batches(subject, rooms, epsilons, self.name):
            yield from self._search(objective, sizes)

    def _search(self, objective: "Objective", epsilons: Sequence[float]) -> list[wb.Array]:
        searches = [
            _Search(room, prepared.view, epsilon, rng)
            for room, prepared, epsilon, rng in zip(
                objective.rooms, objective.inputs, epsilons, objective.rngs(), strict=True
            )
        ]

        def query() -> wb.Array:
            losses = objective.losses([objective.tensor(search.change) for search in searches])
            return losses.nan_to_num(math.inf).cpu().numpy()  # a broken answer is a wrong one

        worst = query()
        for spent in range(1, self.queries):
            area = self.area / 2 ** bisect_left(_HALVINGS, spent / self.queries)
            replaced = [search.paint(area) for search in searches]
            losses = query()
            for i in np.flatnonzero(losses <= worst):
                square, before = replaced[i]
                searches[i].change[square] = before
            worst = np.maximum(worst, losses)
        return [search.change for search in searches]


class _Search:
    """One image's change. It starts as upright stripes, wide enough to survive the resize."""

    def __init__(self, room: Room, view: wb.View, epsilon: float, rng: wb.Rng):
        self.room, self.view, self.rng = room, view, rng
        self.values = np.array([-epsilon, epsilon], np.float32)
        width = view.frame[1]
        stripes = rng.choice(self.values, (width, 3))
        self.change = room.clipped(stripes[np.arange(width) // math.ceil(1 / view.scale[0])])

    def paint(self, area: float) -> tuple[tuple[slice, slice], wb.Array]:
        """Change a random square where the model looks. Return it, and what it held."""
        window = self.view.window
        side = int(np.clip(round(math.sqrt(area * window[0] * window[1])), 1, min(window)))
        top, left = self.view.corner + self.rng.integers(np.subtract(window, side), endpoint=True)
        square = np.s_[top : top + side, left : left + side]
        before = self.change[square].copy()
        colour = self.rng.choice(self.values, 3)
        for candidate in (colour, -colour):  # no query is spent on a square that is there already
            self.change[square] = candidate.clip(self.room.low[square], self.room.high[square])
            if (self.change[square] != before).any():
                break
        return square, before
