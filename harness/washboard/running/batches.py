"""Calls the model on batches of a size that suits the device, and that fits its memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from washboard.api.scene import Scene
from washboard.errors import InputError, WashboardError
from washboard.inference.subject import Subject
from washboard.running.outcome import Outcome, Probe
from washboard.tools.messages import blame, located

# Input pixels in a batch. A CPU core is fastest while the activations fit its cache.
_CPU_PIXELS, _GPU_PIXELS = 420_000, 4_000_000
_GPU_BATCH = 128
_SIGNS_OF_NO_MEMORY = ("MemoryError", "out of memory", "allocate memory")


@dataclass
class Batches:
    """The size of a run's batches, and of the frames that they are made from."""

    size: int
    """It shrinks for good when memory runs out."""
    frame_pixels: int

    @classmethod
    def fitting(cls, subject: Subject, example: Scene, size: int | None) -> Self:
        """Choose a size for inputs like the example, unless the user has given one."""
        with blame(f"Preparing sample {example.id} failed"), located(f"sample {example.id}"):
            view = subject.prepare(example).view
        network = subject.network
        if network.device == "cpu":
            pixels, most = _CPU_PIXELS, network.cpu_batch
        else:
            pixels, most = _GPU_PIXELS, _GPU_BATCH
        fitting = int(np.clip(pixels // np.prod(view.size), 1, most))
        return cls(size or network.fixed_batch or fitting, int(np.prod(view.frame)))

    def answer(self, subject: Subject, batch: Sequence[Outcome], probe: Probe) -> None:
        """Fill in each prediction. Halving a batch that fails finds the one input at fault."""
        try:
            with blame(f"The model failed on {batch[0]}"), located(batch[0]):
                predictions = probe.predict(subject, batch)
        except WashboardError as error:
            if len(batch) == 1:
                if isinstance(error, InputError):
                    raise
                given = subject.described(batch[0].input)
                raise type(error)(f"{error} ({given})") from error.__cause__
            # Only its words are kept, since its traceback holds the failed batch's memory.
            kind, message = type(error), str(error)
        else:
            for outcome, prediction in zip(batch, predictions, strict=True):
                outcome.prediction, outcome.answered = prediction, True
            return
        half = len(batch) // 2
        self.answer(subject, batch[:half], probe)
        self.answer(subject, batch[half:], probe)
        if kind is InputError or not any(sign in message for sign in _SIGNS_OF_NO_MEMORY):
            raise kind(
                f"{message} Each half of this batch of {len(batch)} ran: try --batch-size 1 "
                "(batch_size=1)."
            )
        self.size = min(self.size, half)
