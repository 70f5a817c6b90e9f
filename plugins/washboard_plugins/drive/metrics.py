"""Scores of driving. Each is a ratio of totals, so that a long episode counts for more."""

from typing import ClassVar

import numpy as np

import washboard as wb


class Ratio(wb.Metric):
    tasks = ("driving",)
    undefined: ClassVar[str] = "the car did not move"

    def parts(self, records: wb.Records) -> tuple[wb.Array, wb.Array]:
        """Each episode's numerator and denominator."""
        raise NotImplementedError

    def per_sample(self, records: wb.Records) -> wb.Array:
        above, below = self.parts(records)
        return above / np.where(below > 0, below, np.nan)

    def score(self, records: wb.Records, weights: wb.Array) -> wb.Array:
        above, below = self.parts(records)
        if not below.any():
            raise wb.Undefined(self.undefined)
        return weights @ above / (weights @ below)


class Interventions(Ratio):
    """How often a person had to take over because the car left its lane, in each kilometre."""

    name = "interventions_per_km"
    title = "interventions"
    unit = "per km"
    higher_is_better = False

    def parts(self, records: wb.Records) -> tuple[wb.Array, wb.Array]:
        return records["interventions"], records["metres"] / 1000


class LateralError(Ratio):
    """The car's mean distance from the middle of its lane. Interventions keep it from growing."""

    name = "lateral_error"
    title = "lateral error"
    unit = "metres"
    higher_is_better = False

    def parts(self, records: wb.Records) -> tuple[wb.Array, wb.Array]:
        return records["strayed"], records["metres"]


class OfflineAccuracy(Ratio):
    """MA on every tenth frame of a good driver's path, where the model's answers move nothing."""

    name = "offline_ma"
    title = "offline MA"
    undefined = "no car followed the ideal angles"

    def parts(self, records: wb.Records) -> tuple[wb.Array, wb.Array]:
        return records["offline_sum"], records["offline_frames"]


class Unaided(wb.Metric):
    """The share of episodes that were driven to their end without an intervention."""

    name = "unaided"
    tasks = ("driving",)

    def per_sample(self, records: wb.Records) -> wb.Array:
        return 100.0 * (records["interventions"] == 0)
