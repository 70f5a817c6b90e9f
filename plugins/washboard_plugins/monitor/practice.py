"""Trains the critic on unlabelled frames. The model's answer on the clean frame is the truth."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

import washboard as wb
from washboard import tools
from washboard_plugins.monitor.critic import Critic, Evidence
from washboard_plugins.monitor.learning import Descent, magnitudes, shuffled
from washboard_plugins.monitor.observer import Observer

Exercise: TypeAlias = tuple[Evidence, Tensor]
"""The evidence of a perturbed frame, and the model's log-probabilities on the clean one."""

# A visit takes one frame through some conditions, and pays for this many steps of training.
_CONDITIONS_A_VISIT = 16
_STEPS_A_VISIT = 16
_BATCH = 4
_MEMORY = 1 << 30  # bytes


@dataclass(frozen=True, eq=False)
class _Visits:
    """Makes exercises from the frames at `positions`, under the engine's conditions in turn."""

    engine: wb.Engine
    observer: Observer
    positions: Sequence[int]

    def one(self, visit: int) -> list[Exercise]:
        clean, *conditions = self.engine.plan.suite.conditions
        turns = math.ceil(len(conditions) / _CONDITIONS_A_VISIT)
        chosen = [clean, *conditions[visit % turns :: turns]]
        seen = {}
        for outcome in self.engine.prepare([self.positions[visit]], chosen):
            with tools.blame(f"The model failed on {outcome}"), tools.located(outcome):
                seen[outcome.condition.id] = self.observer.evidence(outcome.input).compact()
        truth = seen[clean.id].log_probabilities
        return [(evidence, truth) for evidence in seen.values()]

    def several(self, visits: Sequence[int], advance: Callable[[int], None]) -> list[Exercise]:
        """Share the visits among the cores. Their order does not depend on which ends first."""

        def work(visit: int) -> Iterator[tuple[int, list[Exercise]]]:
            yield visit, self.one(visit)

        made = {}
        with closing(tools.in_parallel(work, visits, self.engine.workers)) as done:
            for visit, exercises in done:
                made[visit] = exercises
                advance(1)
        return [exercise for visit in visits for exercise in made[visit]]


def train_critic(engine: wb.Engine, observer: Observer, steps: int) -> Critic:
    """Train it on the frames and conditions of the engine's plan."""
    seed, count = engine.plan.suite.seed, math.ceil(steps / _STEPS_A_VISIT)
    rng = np.random.default_rng(seed)
    visits = _Visits(engine, observer, shuffled(len(engine.plan.samples), count, rng))
    first = [evidence for evidence, _ in visits.one(0)]
    critic = Critic(observer.decoder.channels, first[0].log_probabilities.shape[1], seed)
    critic.scales.copy_(magnitudes([evidence.maps for evidence in first]))
    critic.to(engine.subject.network.device)
    descent = Descent(critic, count * _STEPS_A_VISIT, largest_gradient=1, weight_decay=0.05)

    def loss(batch: Sequence[Exercise]) -> Tensor:
        evidence, truths = zip(*batch, strict=True)
        truth = torch.cat(truths).float().softmax(1)
        return functional.cross_entropy(critic(Evidence.joined(evidence)), truth)

    # It learns from as many exercises as fit in memory, and then makes the next lot.
    visit_bytes = sum(tensor.nbytes for evidence in first for tensor in evidence.tensors)
    lots = np.array_split(range(count), min(math.ceil(count * visit_bytes / _MEMORY), count))
    with tools.progress_bar("critic", 2 * count, show=engine.settings.progress) as advance:
        for lot in lots:
            batches = _batches(visits.several(lot.tolist(), advance), rng)
            for _ in lot:
                for _ in range(_STEPS_A_VISIT):
                    descent.step(loss, next(batches))
                advance(1)
            batches.close()  # This frees the lot before the next is made.
    return critic


def _batches(exercises: Sequence[Exercise], rng: wb.Rng) -> Generator[list[Exercise], None, None]:
    """Yield shuffled batches without end. The frames of a batch have one size."""
    waiting: dict[tuple[torch.Size, ...], list[Exercise]] = {}
    while True:
        for index in rng.permutation(len(exercises)):
            evidence, _ = exercises[index]
            shapes = tuple(tensor.shape for tensor in evidence.tensors)
            waiting.setdefault(shapes, []).append(exercises[index])
            if len(waiting[shapes]) == _BATCH:
                yield waiting.pop(shapes)
