"""Tasks: what labels and predictions mean."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from washboard.api.metric import Metric
from washboard.api.options import Options
from washboard.api.plugin import Plugin
from washboard.api.records import Record, Records
from washboard.api.turn import Turn
from washboard.api.view import View
from washboard.api.warp import Warp
from washboard.arrays import Array, Image, Size
from washboard.errors import InputError
from washboard.tools.images import IMAGE_SUFFIXES

if TYPE_CHECKING:
    from torch import Tensor

_SMALLEST_MAP = 16


class Task(Plugin):
    """Turns a model's output and a label into a record. The core never looks inside either.

    `dataset` and `model` hold the keys that this task adds to those sections of a suite; narrow
    their types to declare some, each with a default. Datasets and networks fill in those that the
    suite leaves out. A run stores the completed task, and metrics find it in `records.task`.
    """

    kind = "task"
    default_metrics: ClassVar[tuple[type[Metric], ...]]
    """The first is the headline."""
    default_dataset: ClassVar[str | None] = None
    """The dataset of a suite that names none."""
    section: ClassVar[str | None] = None
    """A command's section of the suite that decides the records too, as `drive` does."""

    dataset: Options = Options()
    model: Options = Options()

    @property
    def frame_task(self) -> str:
        """The name of the task whose datasets, models and attacks this one uses."""
        return self.name

    def check(self, *, labelled: bool) -> None:
        """Raise `InputError` if the keys do not fit together.

        Called once the dataset is read, and again once the model has added its facts.
        """

    def parse(self, raw: Any) -> Any:
        """Check and convert a sample's label, for every sample before the run. Keep it cheap."""
        return raw

    def upright(self, raw: Any, turn: Turn) -> Any:
        """Before `parse`, for an image with an EXIF rotation: the label for the upright picture."""
        raise InputError(
            f"the image has an EXIF rotation, and the {self.name} task cannot turn labels. Give the "
            "dataset `orientation: upright` if they were drawn on the picture that a viewer shows."
        )

    def label(self, parsed: Any, size: Size) -> Any:
        """The label for a decoded image of this size. Load and check anything heavy here."""
        return parsed

    def move(self, label: Any, warp: Warp) -> Any:
        """The label after the pixels have moved. One that holds a map of the image needs this."""
        if holds_a_map(label, warp.size):
            raise InputError(
                f"the pixels were moved, but the {self.name} task's label holds a map that would "
                "stay put. Define `move(self, label, warp)` on the task: `warp.mask` moves a map."
            )
        return label

    @property
    def labels_move(self) -> bool:
        return type(self).move is not Task.move

    def follow(self, label: Any, warps: Iterable[Warp]) -> Any:
        return reduce(self.move, warps, label)

    def decode(self, output: Any, views: Sequence[View]) -> Sequence[Any]:
        """One prediction per image, in the camera's frame. Tensors arrive as NumPy arrays.

        Raise `InputError` for an output of the wrong shape.
        """
        raise NotImplementedError(f"{type(self).__name__} must define decode()")

    def record(self, prediction: Any, label: Any) -> Record:
        """What the metrics need. A true `invalid` field marks a prediction that is not finite."""
        raise NotImplementedError(f"{type(self).__name__} must define record()")

    def as_label(self, prediction: Any) -> Any:
        """A clean prediction as the truth, for data without labels."""
        return prediction

    def loss(self, output: Any, labels: Sequence[Any], views: Sequence[View]) -> "Tensor":
        """Each image's loss, (N,), from the output as tensors. Attacks and training use it."""
        raise NotImplementedError(f"{type(self).__name__} must define loss()")

    def at_stake(self, prediction: Any, label: Any) -> bool:
        """Whether this sample has anything to lose. If not, a zero gradient is no fault."""
        return True

    def draw(self, picture: Image, scale: float, label: Any, prediction: Any) -> Image:
        """Draw on a copy of the frame that is `scale` times its size. Either may be None."""
        return picture

    def caption(self, label: Any, prediction: Any) -> str:
        """A few words to put under that picture. Either may be None."""
        return ""

    def key(self, label: Any, prediction: Any) -> Mapping[str, Sequence[int]]:
        """The red, green and blue of each thing that `draw` shows, by its name."""
        return {}

    def details(
        self, picture: Image, scale: float, label: Any, prediction: Any
    ) -> Mapping[str, Image]:
        """Further pictures of a labelled answer, such as a map of its errors, by caption."""
        return {}

    def prediction_in(self, record: Record) -> Any:
        """As much of a recorded prediction as drawing needs, or None if it holds too little."""
        return None

    def truth(self, records: Records) -> dict[str, Array]:
        """How much of each class every sample is scored against: its objects or pixels, (N,).

        A run is only compared with a baseline that was scored against the same. Without labels,
        these are the model's own clean answers, by which a constant model is known.
        """
        return {}

    def answers_alike(self, clean: Records) -> bool:
        """Whether a model's clean answers differ so little that one answer would be right for all.

        The labels of these records are those answers. Equal records are noticed without this.
        """
        return False

    def label_settings(self) -> dict[str, Any]:
        """The keys by which `label` changes a label unseen by `truth`. A baseline must share them."""
        return {}

    def pack(self, records: Records, metrics: Sequence[Metric]) -> bytes | None:
        """One condition's records in few bytes, for a baseline that would be too large to commit.

        Unpacked, they must give these metrics exactly the same scores on any choice of samples.
        Return None if they cannot.
        """
        return None

    def unpack(self, packed: bytes) -> Records:
        """The records that `pack` kept. Stored baselines rely on its layout."""
        raise NotImplementedError(f"{type(self).__name__} must define unpack()")

    def floor(self, clean: Records) -> tuple[str, Records] | None:
        """The name and records of a model that does not look, to draw under the scores."""
        return None

    def findings(self, clean: Records) -> list[str]:
        """Warnings about a set-up that looks wrong, from the clean, labelled records."""
        return []

    def export(self, folder: Path, labels: Iterable[tuple[str, Size, Any]]) -> dict[str, Any]:
        """Write the label of each (file name, size, label) in `folder/images`.

        Return the suite's `dataset` section that reads them back, with paths relative to `folder`.
        """
        raise NotImplementedError(f"{type(self).__name__} must define export()")

    def episodes(self, suite: Any) -> Any:
        """The `Plan` of a suite whose samples are episodes. None, if they are the dataset's own."""
        return None

    def illustrate(self, scorer: Any, engine: Any) -> None:
        """Save what the reports need in the run's folder. `engine` is None without the model."""


class EpisodeTask(Task):
    """A task whose samples are episodes, in which each answer decides what the model sees next.

    A sample's image and label are those of the episode's first frame. A run uses that frame for
    its pictures and to recognise the model, and takes its records from `play`.
    """

    def episodes(self, suite: Any) -> Any:
        """The `Plan` of a suite, with a sample for each episode."""
        raise NotImplementedError(f"{type(self).__name__} must define episodes()")

    def play(self, engine: Any, cells: Sequence[tuple[int, Any]]) -> Iterator[list[Any]]:
        """Yield lists of `Outcome`, with one in all for each (position, condition) cell."""
        raise NotImplementedError(f"{type(self).__name__} must define play()")


def holds_a_map(label: Any, size: Size) -> bool:
    """Whether a label holds a picture, a picture's path, or an array as large as an image."""
    if dataclasses.is_dataclass(label):
        label = [getattr(label, field.name) for field in dataclasses.fields(label)]
    if isinstance(label, Mapping):
        label = list(label.values())
    if isinstance(label, list | tuple):
        return any(holds_a_map(member, size) for member in label)
    if isinstance(label, Path | str):
        return str(label).lower().endswith(IMAGE_SUFFIXES)
    return any(sides == size or min(sides) >= _SMALLEST_MAP for sides in pairwise(np.shape(label)))
