"""Divides the work into units, which threads or a cluster take one at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from washboard.api.task import EpisodeTask
from washboard.arrays import Array
from washboard.running.engine import Engine
from washboard.running.outcome import Outcome
from washboard.running.sweeps import sweeps

Rows: TypeAlias = list[dict[str, Any]]

_FRAME_PIXELS = 10_000_000  # that one unit holds decoded
_FEWEST_UNITS = 8
_CONDITIONS_IN_A_PART = 16


@dataclass(frozen=True)
class Unit:
    """Some samples under some conditions."""

    positions: list[int]
    conditions: list[int]
    """Indexes into the suite's conditions."""
    wanted: Array
    """(conditions, positions): the cells to evaluate."""

    def outcomes(self, engine: Engine) -> Iterator[list[Outcome]]:
        conditions = [engine.plan.suite.conditions[index] for index in self.conditions]
        rows = {condition.id: row for condition, row in zip(conditions, self.wanted, strict=True)}
        columns = {position: column for column, position in enumerate(self.positions)}
        return engine.outcomes(
            self.positions,
            conditions,
            wanted=lambda position, condition: rows[condition.id][columns[position]],
        )

    def rows(self, engine: Engine) -> Iterator[Rows]:
        """Yield its records, a batch at a time."""
        task, conditions = engine.subject.task, engine.plan.suite.conditions
        if not isinstance(task, EpisodeTask):
            return map(engine.rows, self.outcomes(engine))
        cells = [
            (self.positions[column], conditions[self.conditions[row]])
            for row, column in np.argwhere(self.wanted)
        ]
        return map(engine.rows, task.play(engine, cells))


def divide(engine: Engine, wanted: Array) -> list[Unit]:
    """Units for the cells of a (conditions, samples) mask.

    They do not depend on the number of workers, so neither do the batches or their rounding.
    """
    conditions = engine.plan.suite.conditions
    index = {condition.id: at for at, condition in enumerate(conditions)}
    units, unordered = [], []
    for sweep in sweeps(conditions):
        rows = [index[condition.id] for condition in sweep.conditions]
        if not wanted[rows].any():
            continue
        if engine.in_order(sweep.perturbation):
            units += [_unit(wanted, rows, clip) for clip in engine.plan.clips.values()]
        else:
            unordered.append(rows)
    if unordered:
        together = np.concatenate(unordered).tolist()
        groups = _groups_of_samples(engine, wanted[together])
        parts = _parts(unordered) if len(groups) < _FEWEST_UNITS else [together]
        units += [_unit(wanted, rows, group) for group in groups for rows in parts]
    return [unit for unit in units if unit.wanted.any()]


def _groups_of_samples(engine: Engine, wanted: Array) -> list[list[int]]:
    """Group enough samples to fill a batch, as long as their frames fit in memory."""
    positions = np.flatnonzero(wanted.any(axis=0)).tolist()
    to_fill_a_batch = engine.batches.size * len(positions) // int(wanted.sum())
    in_memory = _FRAME_PIXELS // engine.batches.frame_pixels
    size = max(1, min(to_fill_a_batch, in_memory, len(positions) // _FEWEST_UNITS))
    return [positions[start : start + size] for start in range(0, len(positions), size)]


def _parts(whole_sweeps: list[list[int]]) -> list[list[int]]:
    """With few samples the conditions are divided too, so that every core has work."""
    parts: list[list[int]] = [[]]
    for rows in whole_sweeps:
        if len(parts[-1]) >= _CONDITIONS_IN_A_PART:
            parts.append([])
        parts[-1] += rows
    return parts


def _unit(wanted: Array, rows: list[int], positions: list[int]) -> Unit:
    return Unit(positions, rows, wanted[np.ix_(rows, positions)])
