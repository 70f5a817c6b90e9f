"""Takes samples through conditions and the model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product
from typing import Any, Protocol

import numpy as np

from washboard.api.model import Model, Network
from washboard.api.records import Record
from washboard.api.scene import Scene
from washboard.errors import InputError, WashboardError
from washboard.inference.subject import Input, Subject
from washboard.plan import Plan
from washboard.running.parallel import one_thread_each
from washboard.running.settings import Settings
from washboard.running.sweeps import sweeps
from washboard.store import AGAINST_CLEAN, MEASURE, PROBE
from washboard.suite.conditions import Condition
from washboard.tools.messages import blame, located

# Input pixels in a batch. A CPU core is fastest while the activations fit its cache.
_CPU_BATCH_PIXELS, _GPU_BATCH_PIXELS = 420_000, 4_000_000
_CPU_BATCH, _GPU_BATCH = 32, 128
_UNIT_FRAME_PIXELS = 10_000_000
_FEWEST_UNITS = 8


class Probe(Protocol):
    """Measures each scene on its way to the model, for extra columns in the records."""

    @property
    def identity(self) -> Any:
        """What to fingerprint."""

    def look(self, scene: Scene, clean: Scene) -> Any:
        """What to keep of a scene until its batch is full."""

    def measure(self, looks: Sequence[Any]) -> Sequence[Record]: ...


@dataclass
class Outcome:
    """One sample under one condition. `prediction` is filled in once its batch has run."""

    position: int
    sample: str
    condition: Condition
    input: Input
    label: Any
    clean_label: Any
    """The clean prediction as a label, where a metric needs it."""
    measures: Mapping[str, float]
    scene: Scene | None = None
    prediction: Any = None
    look: Any = None

    def __str__(self) -> str:
        return f"sample {self.sample} under {self.condition.id}"


@dataclass(frozen=True, eq=False)
class Runner:
    """A plan and its loaded model. Its methods may be called from several threads."""

    plan: Plan
    subject: Subject
    settings: Settings
    probe: Probe | None = None

    @staticmethod
    @contextmanager
    def open(
        plan: Plan, settings: Settings, *, model_optional: bool = False, tuned: bool = True
    ) -> Iterator["Runner"]:
        """Load the model and check that the suite's perturbations can serve it.

        It is `tuned` on the first sample.
        """
        suite = plan.suite
        if model_optional and suite.model is None:
            subject = Subject(Model(), Network(lambda batch: suite.require_model()), plan.task)
        else:
            with blame("Loading the model failed"):
                subject = suite.require_model().load(plan.task, settings.device)
            with located(suite.file or "suite"):
                subject.task.check(labelled=plan.labelled)
        bare = Runner(plan, subject, settings)
        with one_thread_each(), subject.network.running(), bare.under(suite.scenarios) as runner:
            if tuned:
                subject.tune(runner._first)
            yield runner

    @contextmanager
    def under(self, scenarios: Mapping[str, Sequence[Condition]]) -> Iterator["Runner"]:
        """The same samples and model with other scenarios."""
        listed = {name: tuple(conditions) for name, conditions in scenarios.items()}
        plan = self.plan.with_suite(replace(self.plan.suite, scenarios=listed))
        with ExitStack() as stack:
            for sweep in sweeps(plan.suite.conditions):
                name = sweep.conditions[0].name
                if perturbation := sweep.perturbation:
                    with blame(f"Preparing {name} failed"), located(name):
                        perturbation.check(self.subject, plan.ids)
                        stack.enter_context(perturbation.running(self.subject, plan))
            yield replace(self, plan=plan)

    @cached_property
    def _first(self) -> Input:
        return self.subject.prepare(self.plan.scene(0))

    @cached_property
    def batch_size(self) -> int:
        network = self.subject.network
        on_cpu = network.device == "cpu"
        pixels, most = (
            (_CPU_BATCH_PIXELS, _CPU_BATCH) if on_cpu else (_GPU_BATCH_PIXELS, _GPU_BATCH)
        )
        fitting = int(np.clip(pixels // np.prod(self._first.view.size), 1, most))
        return self.settings.batch_size or network.fixed_batch or fitting

    def units(self, positions: range | None = None) -> list[range]:
        """The pieces of work. They do not depend on the workers, so neither do the batches."""
        count = len(self.plan.samples)
        positions = range(count) if positions is None else positions
        to_fill_a_batch = self.batch_size // max(len(self.plan.suite.conditions) - 1, 1)
        in_memory = _UNIT_FRAME_PIXELS // int(np.prod(self._first.view.frame))
        size = max(1, min(to_fill_a_batch, in_memory, count // _FEWEST_UNITS))
        return [positions[start : start + size] for start in range(0, len(positions), size)]

    def outcomes(
        self,
        positions: Sequence[int],
        conditions: Sequence[Condition],
        *,
        wanted: Callable[[int, Condition], bool] = lambda position, condition: True,
        keep_scenes: bool = False,
    ) -> Iterator[list[Outcome]]:
        """Decode each sample once, and yield its outcomes a batch at a time."""
        scenes, answers = self._decoded(positions, self.plan.against_clean)
        queue = (
            self._looked_at(
                self._queued(position, condition, scene, answers.get(position), keep_scenes),
                scene,
                scenes[position],
            )
            for sweep in sweeps(conditions)
            if any(wanted(*cell) for cell in product(positions, sweep.conditions))
            for position, condition, scene in sweep.over(scenes, self.subject)
            if wanted(position, condition)
        )
        while batch := list(islice(queue, self.batch_size)):
            yield self._predicted(batch)

    def scenes(
        self, position: int, conditions: Sequence[Condition]
    ) -> Iterator[tuple[Condition, Scene, Any]]:
        """One sample under each condition, with its moved label, but no prediction."""
        needs_answer = not self.plan.labelled and self.plan.suite.model is not None
        clean, _ = self._decoded([position], needs_answer)
        for sweep in sweeps(conditions):
            for _, condition, scene in sweep.over(clean, self.subject):
                yield condition, scene, self._label(scene)

    def rows(self, batch: Sequence[Outcome]) -> list[dict[str, Any]]:
        """A batch as it is stored, with the probe's columns."""
        rows = [self.row(outcome) for outcome in batch]
        if self.probe:
            with blame(f"Measuring the batch of {batch[0]} failed"):
                records = self.probe.measure([outcome.look for outcome in batch])
            for row, record in zip(rows, records, strict=True):
                row |= {PROBE + name: value for name, value in record.items()}
        return rows

    def answer(self, batch: Sequence[Outcome]) -> None:
        """Fill in each outcome's prediction."""
        predictions = self.subject.predict([outcome.input for outcome in batch])
        for outcome, prediction in zip(batch, predictions, strict=True):
            outcome.prediction = prediction

    def row(self, outcome: Outcome) -> dict[str, Any]:
        """An outcome as it is stored."""
        task, prediction = self.subject.task, outcome.prediction
        row = {"sample": outcome.sample, "position": outcome.position}
        row["condition"] = outcome.condition.id
        with blame(f"Scoring {outcome} failed"), located(outcome):
            if self.plan.labelled:
                row |= task.record(prediction, outcome.label)
            if outcome.clean_label is not None:
                record = task.record(prediction, outcome.clean_label)
                row |= {AGAINST_CLEAN + name: value for name, value in record.items()}
        return row | {MEASURE + name: float(value) for name, value in outcome.measures.items()}

    def _decoded(
        self, positions: Sequence[int], answered: bool
    ) -> tuple[dict[int, Scene], dict[int, Any]]:
        """The clean scenes and, if asked, the model's answers on them as labels."""
        scenes = {position: self.plan.scene(position) for position in positions}
        if not answered:
            return scenes, {}
        clean = self._predicted([self._queued(p, Condition(), s, None) for p, s in scenes.items()])
        answers = {one.position: self.subject.task.as_label(one.prediction) for one in clean}
        if not self.plan.labelled:
            scenes = {p: replace(scene, label=answers[p]) for p, scene in scenes.items()}
        return scenes, answers

    def _label(self, scene: Scene) -> Any:
        return self.subject.task.follow(scene.label, scene.warps) if self.plan.labelled else None

    def _queued(
        self, position: int, condition: Condition, scene: Scene, answer: Any, keep: bool = False
    ) -> Outcome:
        task, culprit = self.subject.task, f"sample {scene.id} under {condition.id}"
        with blame(f"Preparing {culprit} failed"), located(culprit):
            return Outcome(
                position,
                scene.id,
                condition,
                self.subject.prepare(scene),
                label=self._label(scene),
                clean_label=None if answer is None else task.follow(answer, scene.warps),
                measures=scene.measures,
                scene=scene if keep else None,
            )

    def _looked_at(self, outcome: Outcome, scene: Scene, clean: Scene) -> Outcome:
        if self.probe:
            with blame(f"Measuring {outcome} failed"), located(outcome):
                outcome.look = self.probe.look(scene, clean)
        return outcome

    def _predicted(self, batch: list[Outcome]) -> list[Outcome]:
        try:
            with blame(f"The model failed on {batch[0]}"), located(batch[0]):
                self.answer(batch)
        except WashboardError as error:
            if len(batch) == 1:
                given = "" if isinstance(error, InputError) else f" ({self._given(batch[0].input)})"
                raise type(error)(f"{error}{given}") from error.__cause__
            # Halving finds the one input at fault, and also fits a batch into memory.
            self._predicted(batch[: len(batch) // 2])
            self._predicted(batch[len(batch) // 2 :])
            if isinstance(error, InputError) or not _out_of_memory(error):
                alone = f"Each half of this batch of {len(batch)} ran: try --batch-size 1 (batch_size=1)."
                raise type(error)(f"{error} {alone}") from error.__cause__
            vars(self)["batch_size"] = min(self.batch_size, len(batch) // 2)
        return batch

    def _given(self, one: Input) -> str:
        """What the model was called with, since a wrong size or type is the usual cause."""
        keys, (height, width) = self.subject.preprocessing, one.view.size
        shape = f"1x3x{height}x{width}" if keys.layout == "nchw" else f"1x{height}x{width}x3"
        kind = "tensor" if self.subject.network.differentiable else "NumPy array"
        resize = "" if keys.height else "; the model's `height` and `width` would resize it"
        return f"its input was a {shape} {kind}{resize}"


def _out_of_memory(error: WashboardError) -> bool:
    return any(sign in str(error) for sign in ("MemoryError", "out of memory", "allocate memory"))
