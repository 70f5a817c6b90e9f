"""Turns training images into shuffled batches, ahead of the loop.

The batches depend on the seed and the round alone: not on the workers, nor on a restart.
"""

from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import chain, count, islice

import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins._memory import Memory
from washboard_plugins.train.method import Example, Lesson

_FRAME_MEGABYTES = 1536
_SHUFFLED_BATCHES = 12


class Feed:
    def __init__(
        self, plan: wb.Plan, further: wb.Plan | None, batch_size: int, workers: int
    ) -> None:
        """However many `further` frames there are, the plan's own fill a third of an epoch."""
        self.plan, self.batch_size, self.workers = plan, batch_size, workers
        self._decoded = Memory(_FRAME_MEGABYTES)
        self._epoch = [(plan, position) for position in range(len(plan.samples))]
        if further:
            self._epoch *= max(1, len(further.samples) // len(plan.samples))
            self._epoch += [(further, position) for position in range(len(further.samples))]

    def batches(self, lesson: Lesson, step: int) -> Generator[list[Example], None, None]:
        """The batches of a round that starts at `step`."""
        rng = np.random.default_rng([self.plan.suite.seed, step])
        wanted = lesson.steps * self.batch_size
        with closing(self._visits(lesson, step)) as visits:
            examples = islice(chain.from_iterable(visits), wanted)
            pool = list(islice(examples, _SHUFFLED_BATCHES * self.batch_size))
            while pool:
                yield [pool.pop(rng.integers(len(pool))) for _ in range(self.batch_size)]
                pool += islice(examples, self.batch_size)

    def _visits(self, lesson: Lesson, step: int) -> Generator[Sequence[Example], None, None]:
        """Each image's examples, epoch after epoch."""
        size, seed = len(self._epoch), self.plan.suite.seed
        epochs = (
            np.random.default_rng([seed, step, epoch]).permutation(size) for epoch in count(1)
        )
        frames = (self._epoch[at] for order in epochs for at in order)
        draws = enumerate(frames, 1 + step * self.batch_size)
        pool = ThreadPoolExecutor(self.workers)
        jobs = (pool.submit(self._visit, lesson, plan, at, draw) for draw, (plan, at) in draws)
        try:
            ahead = deque(islice(jobs, self.batch_size + self.workers))
            for job in jobs:
                ahead.append(job)
                yield ahead.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _visit(self, lesson: Lesson, plan: wb.Plan, position: int, draw: int) -> list[Example]:
        decoded = self._decoded.get(
            (plan, position), lambda: plan.scene(position), lambda scene: (scene.image, scene.label)
        )
        scene = replace(decoded, draw=draw)
        with (
            tools.blame(f"Making examples of {scene.id} failed"),
            tools.located(f"sample {scene.id}"),
        ):
            examples = lesson.examples(scene, scene.rng("training method"))
            if not examples:
                raise ValueError("the method gave none")
            return [_with_small_mask(example, self.plan.task) for example in examples]


def _with_small_mask(example: Example, task: wb.Task) -> Example:
    """Shrink a mask to the model's input, which is quicker than to enlarge every class's scores."""
    view = example.input.view
    is_mask = task.name == "segmentation"
    if not is_mask or np.prod(view.size) >= np.prod(view.frame):
        return example
    unchanged = wb.View(view.size, (0, 0), view.size, view.size, (0, 0), view.size)
    label = task.move(example.label, view.warp)
    return replace(example, input=replace(example.input, view=unchanged), label=label)
