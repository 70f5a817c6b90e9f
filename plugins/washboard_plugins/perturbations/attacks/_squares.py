"""The stripes and squares that Square Attack paints."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

import washboard as wb

FIRST_AREA = 0.8
_HALVINGS = (0.001, 0.005, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8)  # shares of the budget


@dataclass(frozen=True)
class Square:
    place: tuple[slice, slice]
    raised: wb.Array
    """For each channel, whether it goes to its highest value or to its lowest."""


@dataclass(frozen=True)
class Squares:
    """Draws and paints squares where the model looks, between the changes `low` and `high`."""

    low: wb.Array
    high: wb.Array
    view: wb.View
    rng: wb.Rng

    def stripes(self) -> wb.Array:
        """Return a change of upright stripes, which are wide enough to survive the resize."""
        width = self.view.frame[1]
        raised = self.rng.integers(2, size=(width, 3))
        stripe_of_column = np.arange(width) // math.ceil(1 / self.view.scale[0])
        return np.where(raised[stripe_of_column], self.high, self.low)

    def draw(self, spent: float, first_area: float = FIRST_AREA) -> Square:
        """Return a random square. They shrink as the share of the budget that is `spent` grows."""
        (height, width), (top, left) = self.view.window, self.view.corner
        area = first_area / 2 ** bisect_left(_HALVINGS, spent)
        side = min(max(round(math.sqrt(area * height * width)), 1), height, width)
        down, across, *raised = self.rng.integers([height - side + 1, width - side + 1, 2, 2, 2])
        top, left = top + down, left + across
        return Square(np.s_[top : top + side, left : left + side], np.array(raised, bool))

    def paint(self, change: wb.Array, square: Square) -> None:
        place = square.place
        change[place] = np.where(square.raised, self.high[place], self.low[place])
