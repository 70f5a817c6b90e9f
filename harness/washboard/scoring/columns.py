"""What is known of each sample besides its scores: its metadata and its label."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from washboard.api.audit import CLEAN
from washboard.api.task import Task
from washboard.arrays import Array
from washboard.errors import InputError
from washboard.scoring.cells import Cells
from washboard.scoring.slicing import LABEL, Column, Part, parts_of
from washboard.suite.slices import Slice, read_slices
from washboard.tools.messages import blame


@dataclass(frozen=True, eq=False)
class Columns:
    """The columns that some samples of a run can be sliced by, and their slices."""

    cells: Cells
    task: Task

    @cached_property
    def declared(self) -> dict[str, Part]:
        """The slices that the run's suite asks for, by name."""
        slices = read_slices(self.cells.run.manifest.suite.get("slices", []))
        return parts_of(slices, self._by_name) if slices else {}

    @cached_property
    def possible(self) -> dict[str, Part]:
        """Those, and a slice for each value or range of every column."""
        slices = [Slice(column=name) for name in self._by_name]
        labels = self._by_name.get(LABEL)
        if isinstance(labels, np.ndarray) and (labels < 0).any():  # a curve may turn either way
            slices.append(Slice(column=LABEL, abs=True))
        parts: dict[str, Part] = {}
        for candidate in slices:
            with suppress(InputError):  # a column of ids has too many values
                parts |= parts_of([candidate], self._by_name)
        return parts | self.declared

    @cached_property
    def classes(self) -> Array | None:
        """A number for each sample's class, if every sample has exactly one."""
        members = list(self._class_members.values())
        samples = np.concatenate([np.arange(0), *members])
        if not np.array_equal(np.sort(samples), np.arange(len(self.cells))):
            return None
        numbers = np.repeat(np.arange(len(members)), [len(indices) for indices in members])
        return numbers[np.argsort(samples)]

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        columns: dict[str, Column] = {
            name: [values[position] for position in self.cells.positions]
            for name, values in self.cells.run.metadata.items()
        }
        labels = self.cells.records(CLEAN, self.task, labelled=True).columns.get(LABEL)
        if self._class_members:
            columns[LABEL] = self._class_members
        elif isinstance(labels, np.ndarray) and labels.dtype.kind in "biuf":
            columns[LABEL] = self.cells.spread(CLEAN, labels)
        return columns

    @cached_property
    def _class_members(self) -> dict[str, Array]:
        """The samples that hold each class, whichever metrics the suite has chosen."""
        clean = self.cells.records(CLEAN, self.task, labelled=True)
        with blame(f"The {self.task.name} task failed"):
            members = self.task.default_metrics[0]().class_members(clean) if clean.columns else {}
        samples = self.cells.samples(CLEAN)
        return {name: samples[indices] for name, indices in members.items()}
