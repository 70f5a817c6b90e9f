"""The one evaluation loop: it takes any samples through any conditions and the loaded model."""

import uuid
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from washboard.api.model import Model, Network
from washboard.api.perturbation import Perturbation
from washboard.api.scene import Scene
from washboard.arrays import Array
from washboard.errors import InputError, WashboardError
from washboard.gallery import Gallery
from washboard.inference.repeatability import is_repeatable
from washboard.inference.subject import Subject
from washboard.plan import Plan
from washboard.running.batches import Batches
from washboard.running.clips import along_clips
from washboard.running.outcome import Outcome, Probe, name_case
from washboard.running.settings import Settings
from washboard.running.sweeps import sweeps
from washboard.store import AGAINST_CLEAN, BRIGHTNESS, MEASURE, PROBE, StoredRun
from washboard.suite.conditions import Condition
from washboard.tools.fingerprint import digest, digest_or_none
from washboard.tools.messages import blame, located
from washboard.tools.parallel import in_parallel, one_thread_each

if TYPE_CHECKING:
    from washboard.running.cluster import Cluster

Wanted = Callable[[int, Condition], bool]
"""Whether to evaluate the sample at a position under a condition."""

_LUMA = (0.299, 0.587, 0.114)
_TRIAL_SAMPLES = 4


@dataclass(frozen=True, eq=False)
class Engine:
    """A plan and its loaded model. Several threads may call it at once."""

    plan: Plan
    subject: Subject
    settings: Settings
    batches: Batches
    probe: Probe | None = None
    repeatable: bool = True
    """Whether the model answered alike each time that `tried` asked it."""
    cluster: "Cluster | None" = None

    @staticmethod
    @contextmanager
    def open(plan: Plan, settings: Settings, *, model_optional: bool = False) -> Iterator["Engine"]:
        """Load the model, and make the conditions of the plan's suite ready."""
        suite = plan.suite
        if model_optional and suite.model is None:
            subject = Subject(Model(), Network(lambda batch: suite.require_model()), plan.task)
        else:
            subject = Engine.load(plan, settings)
        with Engine.around(subject, plan, settings) as engine:
            if model_optional:
                yield engine
            else:
                engine.subject.tune(engine.subject.prepare(plan.scene(0)))
                yield engine.tried()

    @staticmethod
    def load(plan: Plan, settings: Settings) -> Subject:
        """Load the model of a plan's suite, and check that it fits the dataset."""
        with blame("Loading the model failed"):
            subject = plan.suite.require_model().load(plan.task, settings.device)
        with located(plan.suite.place):
            subject.task.check(labelled=plan.labelled)
        return subject

    @staticmethod
    @contextmanager
    def around(subject: Subject, plan: Plan, settings: Settings) -> Iterator["Engine"]:
        """An engine for a model that is loaded already, such as one in training."""
        if subject.memory and not plan.sequence:
            raise InputError(
                f"{plan.suite.dataset.place}: a model with `history` or `stateful` needs its frames "
                "in order. If these are consecutive frames, add `sequence: true` to the dataset."
            )
        subject = replace(subject, batch_size=settings.batch_size)
        batches = Batches.fitting(subject, plan.scene(0), settings.batch_size)
        bare = Engine(plan, subject, settings, batches)
        with one_thread_each, subject.network.running(), bare.under(plan.suite.scenarios) as engine:
            yield engine

    @contextmanager
    def under(self, scenarios: Mapping[str, Sequence[Condition]]) -> Iterator["Engine"]:
        """The same samples and model under other scenarios."""
        listed = {name: tuple(conditions) for name, conditions in scenarios.items() if conditions}
        plan = self.plan.with_suite(scenarios=listed)
        plan.check_conditions()
        with ExitStack() as stack:
            for sweep in sweeps(plan.suite.conditions):
                if sweep.perturbation is None:
                    continue
                name = sweep.conditions[0].name
                with blame(f"Preparing {name} failed"), located(name):
                    sweep.perturbation.check(self.subject, plan.ids)
                    stack.enter_context(sweep.perturbation.running(self.subject, plan))
            yield replace(self, plan=plan)

    def on(self, positions: Sequence[int]) -> "Engine":
        """The same model and conditions on some of the samples."""
        return replace(self, plan=self.plan.take(positions))

    @property
    def workers(self) -> int:
        threads = self.settings.threads
        return min(threads, self.subject.network.most_workers or threads)

    def spread(
        self, work: Callable[[Any, "Engine"], Iterable[Any]], parts: Iterable[Any]
    ) -> Generator[Any, None, None]:
        """Yield what `work(part, engine)` yields for each part, from the threads or the cluster.

        Each part has the `positions` of its samples. Results come in any order.
        """
        if self.cluster is not None:
            return self.cluster.spread(self, work, parts)
        return in_parallel(lambda part: work(part, self), parts, self.workers)

    def tried(self) -> "Engine":
        """The engine once the model has seen a few samples. Undeclared state is refused."""
        plan = self.plan.limited(_TRIAL_SAMPLES)
        trial = [
            self._outcome(position, Condition(), plan.scene(position), self.subject)
            for position in range(len(plan.samples))
        ]
        # The check comes first, since an earlier call could hide a state or give it another shape.
        try:
            with blame("The model failed when it was asked again"):
                repeatable = is_repeatable(self.subject, [outcome.input for outcome in trial])
        except WashboardError:
            for outcome in trial:  # to name a sample that fails
                self.batches.answer(self.subject, [outcome], Probe())
            raise
        return replace(self, repeatable=repeatable)

    @cached_property
    def model_fingerprint(self) -> str | None:
        """A hash of the model's files, code and options, or None if they cannot be hashed."""
        subject = self.subject
        return digest_or_none(
            self.plan.suite.model, subject.preprocessing, subject.network.identity
        )

    @property
    def self_contained(self) -> bool:
        """Whether that fingerprint covers all that can change the model's answers."""
        return self.subject.network.self_contained and not self.subject.model.postprocess

    def fingerprints(self) -> dict[str, str]:
        """For each condition, a hash of all that decides its outcomes on these samples."""
        from washboard.running.describing import condition_keys

        shared = self.plan.record_keys, self.model_fingerprint or uuid.uuid4().hex
        pairs = zip(self.plan.suite.conditions, condition_keys(self), strict=True)
        return {condition.id: digest(shared, key) for condition, key in pairs}

    def has_run(self, baseline: Any) -> bool:
        """Whether a baseline is a run of this model. One that cannot be compared is an error."""
        from washboard.running.describing import condition_prints, describe
        from washboard.scoring.baseline import open_baseline

        manifest = describe(self).model_copy(update={"condition_prints": condition_prints(self)})
        run = open_baseline(baseline, manifest, self.plan.suite.registry)
        return (
            isinstance(run, StoredRun) and run.manifest.fingerprints.model == self.model_fingerprint
        )

    def gallery(self, per_sample: Mapping[str, Array]) -> Gallery:
        """Draw an example and the worst samples of each condition, from each sample's score."""
        from washboard.running.pictures import draw_gallery

        return draw_gallery(self, per_sample)

    def in_order(self, perturbation: Perturbation | None) -> bool:
        """Whether a frame's outcome under it depends on other frames of the clip."""
        return bool(self.subject.memory or (perturbation and perturbation.needs_clip))

    def outcomes(
        self,
        positions: Sequence[int],
        conditions: Sequence[Condition],
        *,
        wanted: Wanted | None = None,
        keep_scenes: bool = False,
    ) -> Iterator[list[Outcome]]:
        """Evaluate these samples under these conditions, a batch at a time, on this thread."""
        prepared = self.prepare(positions, conditions, wanted=wanted, keep_scenes=keep_scenes)
        return self.predict(prepared)

    def prepare(
        self,
        positions: Sequence[int],
        conditions: Sequence[Condition],
        *,
        wanted: Wanted | None = None,
        keep_scenes: bool = False,
    ) -> Iterator[Outcome]:
        """The first half of `outcomes`: decode each sample once, perturb it and resize it."""
        wanted = wanted or (lambda position, condition: True)
        decoded: dict[int, tuple[Scene, Any]] = {}

        def is_needed(condition: Condition) -> bool:
            linked = condition.perturbation and condition.perturbation.linked_strengths
            return linked or any(wanted(position, condition) for position in positions)

        for sweep in sweeps(filter(is_needed, conditions)):
            cells = [cell for cell in product(positions, sweep.conditions) if wanted(*cell)]
            asked = list(dict.fromkeys(position for position, _ in cells))
            if self.in_order(sweep.perturbation):
                frames = along_clips(self.plan, self.subject, sweep, asked, self._compares)
            else:
                decoded |= self._decode([position for position in asked if position not in decoded])
                chosen = {position: decoded[position] for position in asked}
                frames = sweep.frames(chosen, self.subject)
            for frame in frames:
                if not wanted(frame.position, frame.condition):
                    continue
                outcome = self._outcome(
                    frame.position, frame.condition, frame.scene, frame.subject, frame.clean_answer
                )
                outcome.scene = frame.scene if keep_scenes else None
                if self.subject.memory:
                    outcome.prediction, outcome.answered = frame.prediction, True
                if self.probe:
                    with blame(f"Measuring {outcome} failed"), located(outcome):
                        outcome.probed = self.probe.look(frame.scene, frame.clean)
                yield outcome

    def predict(self, outcomes: Iterable[Outcome]) -> Iterator[list[Outcome]]:
        """The second half of `outcomes`: take them through the model, a batch at a time."""
        queue = iter(outcomes)
        while batch := list(islice(queue, self.batches.size)):
            unanswered = [outcome for outcome in batch if not outcome.answered]
            if unanswered:
                self.batches.answer(self.subject, unanswered, self.probe or Probe())
            yield batch

    def rows(self, batch: Sequence[Outcome]) -> list[dict[str, Any]]:
        """A batch's records, with the probe's columns."""
        rows = [self._row(outcome) for outcome in batch]
        if self.probe:
            with blame(f"Measuring the batch of {batch[0]} failed"):
                records = self.probe.measure(batch)
            for row, record in zip(rows, records, strict=True):
                row |= {PROBE + name: value for name, value in record.items()}
        return rows

    @property
    def _compares(self) -> bool:
        """Whether each prediction is also compared with the one on the clean image."""
        return self.plan.against_clean and self.plan.suite.model is not None

    def _decode(self, positions: Sequence[int]) -> dict[int, tuple[Scene, Any]]:
        """Each clean scene and, where a metric needs it, the model's answer on it as a label."""
        scenes = {position: self.plan.scene(position) for position in positions}
        if not self._compares:
            return {position: (scene, None) for position, scene in scenes.items()}
        clean = [
            self._outcome(position, Condition(), scene, self.subject)
            for position, scene in scenes.items()
        ]
        decoded = {}
        for batch in replace(self, probe=None).predict(clean):
            for outcome in batch:
                scene = scenes[outcome.position]
                answer = self.subject.task.as_label(outcome.prediction)
                labelled = scene if self.plan.labelled else replace(scene, label=answer)
                decoded[outcome.position] = labelled, answer
        return decoded

    def _outcome(
        self,
        position: int,
        condition: Condition,
        scene: Scene,
        subject: Subject,
        answer: Any = None,
    ) -> Outcome:
        task, culprit = subject.task, name_case(scene.id, condition)
        with blame(f"Preparing {culprit} failed"), located(culprit):
            outcome = Outcome(
                position,
                scene.id,
                condition,
                subject.prepare(scene),
                label=task.follow(scene.label, scene.warps) if self.plan.labelled else None,
                clean_label=None if answer is None else task.follow(answer, scene.warps),
                measures=scene.measures,
            )
        if condition.perturbation is None:
            outcome.brightness = float(np.dot(cv2.mean(scene.image)[:3], _LUMA))
        return outcome

    def _row(self, outcome: Outcome) -> dict[str, Any]:
        task, prediction = self.subject.task, outcome.prediction
        row: dict[str, Any] = {}
        with blame(f"Scoring {outcome} failed"), located(outcome):
            if self.plan.labelled:
                row |= task.record(prediction, outcome.label)
            if outcome.clean_label is not None:
                record = task.record(prediction, outcome.clean_label)
                row |= {AGAINST_CLEAN + name: value for name, value in record.items()}
        row |= {MEASURE + name: float(value) for name, value in outcome.measures.items()}
        if outcome.brightness is not None:
            row[BRIGHTNESS] = outcome.brightness
        return row | {"sample": outcome.sample, "condition": outcome.condition.id}
