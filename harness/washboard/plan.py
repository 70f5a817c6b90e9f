"""A suite's samples, read and checked, and the metrics that fit them."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

from washboard.api.dataset import Sample
from washboard.api.errors import InputError, blame, located
from washboard.api.images import Image, Size, check_image, read_image, size_of, to_image
from washboard.api.metric import Metric
from washboard.api.plugin import serves
from washboard.api.scene import Scene
from washboard.api.subject import completed, replaced
from washboard.api.task import Task
from washboard.api.view import View, centred, shorter_side_to
from washboard.fingerprint import digest, digest_or_none
from washboard.suite.sections import DatasetSection
from washboard.suite.suite import Suite


@dataclass(frozen=True, eq=False)
class Plan:
    """The samples to evaluate, with their labels parsed."""

    suite: Suite
    task: Task
    """With the dataset's facts."""
    samples: Sequence[Sample]
    sequence: bool
    parent: "Plan | None" = None
    _digests: dict[str, str | None] = field(default_factory=dict)

    @classmethod
    def read(cls, suite: Suite, section: DatasetSection | None = None) -> Self:
        """Read the suite's dataset, or another one in its place."""
        suite = replace(suite, dataset=section) if section else suite
        dataset, keys, place = suite.dataset.dataset, suite.dataset.keys, suite.dataset.place
        with blame(f"The {dataset.name} dataset failed"):
            data = dataset.read()
        samples = list(data.samples)[:: dataset.every]
        _check_samples(samples, place)
        task = replaced(suite.task, dataset=completed(keys, data.facts))
        task = replaced(task, model=suite.model.keys) if suite.model else task
        labelled = samples[0].label is not None
        with located(suite.file or "suite"):
            task.check(labelled=labelled)
        return cls(suite, task, [_parsed(task, one) for one in samples], data.sequence)

    def take(self, positions: Sequence[int]) -> "Plan":
        samples = [self.samples[position] for position in positions]
        return replace(self, samples=samples, parent=self.whole())

    def with_suite(self, suite: Suite) -> "Plan":
        """The same samples under other scenarios."""
        return replace(self, suite=suite)

    def limited(self, limit: int | None) -> "Plan":
        """At most `limit` samples, spread evenly."""
        if limit is not None and limit < 1:
            raise InputError(f"--limit {limit}: give 1 or more.")
        count = len(self.samples)
        if limit is None or limit >= count:
            return self
        return self.take([index * count // limit for index in range(limit)])

    def whole(self) -> "Plan":
        return self.parent or self

    @cached_property
    def ids(self) -> list[str]:
        return [sample.id for sample in self.samples]

    @property
    def labelled(self) -> bool:
        return self.samples[0].label is not None

    @cached_property
    def metrics(self) -> tuple[Metric, ...]:
        if self.labelled:
            return self.suite.metrics or tuple(cls() for cls in self.task.default_metrics)
        free = [
            cls
            for cls in self.suite.registry.all(Metric)
            if not cls.needs_labels and serves(cls, self.task.name)
        ]
        for metric in self.suite.metrics:
            if metric.needs_labels:
                raise InputError(
                    f"{self.suite.dataset.place}: this dataset has no labels, which {metric.name} "
                    f"needs. Write `metrics: [{', '.join(cls.name for cls in free)}]`."
                )
        return self.suite.metrics or tuple(cls() for cls in free)

    @property
    def against_clean(self) -> bool:
        """Whether a metric takes the clean predictions as the truth."""
        return not all(metric.needs_labels for metric in self.metrics)

    def scene(self, position: int) -> Scene:
        """Decode a sample, and apply the dataset's own resize and crop."""
        sample, dataset = self.samples[position], self.suite.dataset.dataset
        with blame(f"Loading sample {sample.id} failed"), located(_place(sample)):
            image = _decode(sample.image)
            label = self.task.label(sample.label, size_of(image)) if self.labelled else None
            if dataset.resize or dataset.crop:
                view = _framing(size_of(image), dataset.resize, dataset.crop)
                image = view.image(image)
                if self.labelled and self.task.labels_move:
                    label = self.task.move(label, view.warp)
        return Scene(sample.id, image, self.suite.seed, label)

    def picture_digest(self, position: int) -> str:
        """Of a sample's decoded pixels alone, so that a renamed copy is still known."""
        sample = self.samples[position]
        with blame(f"Loading sample {sample.id} failed"), located(_place(sample)):
            return digest(_decode(sample.image))

    def check_files(self) -> None:
        """Read every file once, to refuse a damaged one now and to fingerprint the rest."""
        unread = [sample for sample in self.samples if sample.id not in self._digests]
        with ThreadPoolExecutor() as pool:
            digests = pool.map(_sample_digest, unread)
            self._digests.update(zip((sample.id for sample in unread), digests, strict=True))

    def check_labels(self) -> None:
        """Refuse now a label that is only read beside its image, such as a mask."""
        if self.labelled and type(self.task).label is not Task.label:
            with ThreadPoolExecutor() as pool:
                list(pool.map(lambda at: self.scene(at).id, range(len(self.samples))))

    @property
    def fingerprint(self) -> str | None:
        """Of ids, images and labels."""
        self.check_files()
        dataset, samples = self.suite.dataset.dataset, [self._digests[name] for name in self.ids]
        return None if None in samples else digest(samples, dataset.resize, dataset.crop)


def _place(sample: Sample) -> str:
    return sample.place or f"sample {sample.id}"


def _check_samples(samples: Sequence[Sample], place: str) -> None:
    if not samples:
        raise InputError(f"{place}: the dataset has no samples. Check its path.")
    repeated, count = Counter(sample.id for sample in samples).most_common(1)[0]
    if count > 1:
        first, second, *_ = (_place(sample) for sample in samples if sample.id == repeated)
        raise InputError(f"{second}: the id {repeated} is repeated from {first}. Keep one.")
    unlabelled = [sample for sample in samples if sample.label is None]
    if 0 < len(unlabelled) < len(samples):
        raise InputError(f"{_place(unlabelled[0])}: the label is missing. Add it, or remove this.")


def _parsed(task: Task, sample: Sample) -> Sample:
    with blame(f"Parsing the label of {sample.id} failed"), located(_place(sample)):
        label = None if sample.label is None else task.parse(sample.label)
    image = Path(sample.image) if isinstance(sample.image, str) else sample.image
    return replace(sample, id=str(sample.id), image=image, label=label)


def _decode(source: Path | Image | Callable[[], Any]) -> Image:
    if isinstance(source, Path):
        return read_image(source)
    return to_image(source() if callable(source) else source)


def _sample_digest(sample: Sample) -> str | None:
    with blame(f"Loading sample {sample.id} failed"), located(_place(sample)):
        if isinstance(sample.image, Path):
            check_image(sample.image)
        picture = digest_or_none(sample.image) or digest(_decode(sample.image))
        return digest_or_none(sample.id, picture, sample.label, sample.group)


@lru_cache(maxsize=8)
def _framing(size: Size, resize: int | None, crop: int | None) -> View:
    resized = shorter_side_to(size, resize) if resize else size
    if crop and crop > min(resized):
        raise InputError(
            f"the image is {resized[1]}x{resized[0]}, less than the dataset's crop of {crop}. "
            "Add a `resize` at least that large."
        )
    final = (crop, crop) if crop else resized
    return View(size, (0, 0), size, resized, centred(resized, final), final, "pillow_linear")
