"""A suite's samples, read and checked, and the metrics that fit them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from washboard.api.dataset import Dataset, Sample
from washboard.api.metric import Metric
from washboard.api.plugin import serves
from washboard.api.scene import Scene
from washboard.api.task import Task
from washboard.errors import InputError
from washboard.samples import check_file, decode, place_of, read_samples, to_scene
from washboard.suite.sections import DatasetSection
from washboard.suite.suite import Suite
from washboard.tools.fingerprint import digest, digest_or_none
from washboard.tools.messages import blame, located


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
        task, data = read_samples(suite)
        return cls(suite, task, data.samples, data.sequence)

    def other(self, dataset: DatasetSection) -> "Plan":
        """The samples of another dataset, for the same suite."""
        return Plan.read(self.suite, dataset)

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
        with blame(f"Loading sample {sample.id} failed"), located(place_of(sample)):
            scene = to_scene(sample, decode(sample, dataset), self.task, dataset)
        return replace(scene, seed=self.suite.seed)

    def picture_digest(self, position: int) -> str:
        """Of a sample's decoded pixels alone, so that a renamed copy is still known."""
        sample = self.samples[position]
        with blame(f"Loading sample {sample.id} failed"), located(place_of(sample)):
            return digest(decode(sample, self.suite.dataset.dataset))

    def check_files(self) -> None:
        """Read every file once, to refuse a damaged one now and to fingerprint the rest."""
        unread = [sample for sample in self.samples if sample.id not in self._digests]
        with ThreadPoolExecutor() as pool:
            digests = pool.map(_sample_digest, unread, [self.suite.dataset.dataset] * len(unread))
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


def _sample_digest(sample: Sample, dataset: Dataset) -> str | None:
    with blame(f"Loading sample {sample.id} failed"), located(place_of(sample)):
        check_file(sample, dataset)
        picture = digest_or_none(sample.image) or digest(decode(sample, dataset))
        return digest_or_none(sample.id, picture, sample.label, sample.group)
