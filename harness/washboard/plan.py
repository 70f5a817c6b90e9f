"""A suite's samples, read and checked, and the metrics that fit them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from washboard.api.dataset import Dataset, Sample
from washboard.api.metric import Metric
from washboard.api.scene import Scene
from washboard.api.task import Task
from washboard.errors import InputError
from washboard.samples.clips import clip_names
from washboard.samples.decoding import decode, loading, to_scene
from washboard.samples.hashing import Hashes, hash_sample
from washboard.samples.reading import read_samples
from washboard.suite.sections import DatasetSection
from washboard.suite.suite import Suite
from washboard.tools.fingerprint import digest
from washboard.tools.messages import blame, located


@dataclass(frozen=True, eq=False)
class Plan:
    """The samples to evaluate, with their labels parsed. A position is an index into them."""

    suite: Suite
    task: Task
    """The suite's task, completed with the dataset's facts."""
    samples: Sequence[Sample]
    sequence: bool
    parent: "Plan | None" = None
    """The plan of the whole dataset, if this one was made from it."""
    _hashes: dict[str, Hashes] = field(default_factory=dict, repr=False)

    @classmethod
    def read(cls, suite: Suite) -> Self:
        return suite.task.episodes(suite) or cls.of_frames(suite)

    @classmethod
    def of_frames(cls, suite: Suite) -> Self:
        """The dataset's own samples, even if the task joins them into episodes."""
        task, data = read_samples(suite)
        return cls(suite, task, data.samples, data.sequence)

    def other(self, dataset: DatasetSection) -> "Plan":
        """The samples of another dataset, for the same suite."""
        return Plan.of_frames(replace(self.suite, dataset=dataset))

    def take(self, positions: Sequence[int]) -> "Plan":
        samples = [self.samples[position] for position in positions]
        return replace(self, samples=samples, parent=self.whole())

    def with_suite(self, **changes: object) -> "Plan":
        """The same samples for a changed suite, such as one with other scenarios."""
        return replace(self, suite=replace(self.suite, **changes), parent=self.whole())  # type: ignore[arg-type]

    def limited(self, limit: int | None) -> "Plan":
        """At most `limit` samples, spread evenly."""
        count = len(self.samples)
        if limit is None or limit >= count:
            return self
        return self.take([index * count // limit for index in range(limit)])

    def whole(self) -> "Plan":
        """The whole dataset."""
        return self.parent or self

    @cached_property
    def ids(self) -> list[str]:
        return [sample.id for sample in self.samples]

    @cached_property
    def positions(self) -> dict[str, int]:
        """Each sample's position, by its id."""
        return {name: position for position, name in enumerate(self.ids)}

    @property
    def labelled(self) -> bool:
        return self.samples[0].label is not None

    @cached_property
    def metrics(self) -> tuple[Metric, ...]:
        if self.labelled:
            return self.suite.metrics or tuple(cls() for cls in self.task.default_metrics)
        label_free = [
            cls
            for cls in self.suite.registry.all(Metric)
            if not cls.needs_labels and cls.serves(self.task.name)
        ]
        for metric in self.suite.metrics:
            if metric.needs_labels:
                raise InputError(
                    f"{self.suite.dataset.place}: this dataset has no labels, which {metric.name} "
                    f"needs. Write `metrics: [{', '.join(cls.name for cls in label_free)}]`."
                )
        return self.suite.metrics or tuple(cls() for cls in label_free)

    @property
    def against_clean(self) -> bool:
        """Whether a metric takes the clean predictions as the truth."""
        return not all(metric.needs_labels for metric in self.metrics)

    def clip_of(self, sample: Sample) -> str | None:
        """The name of a frame's clip, or None if the samples are no sequence."""
        return self.whole()._clip_names[sample.id] if self.sequence else None

    @cached_property
    def clips(self) -> dict[str | None, list[int]]:
        """The positions of each clip's frames, in order."""
        clips: dict[str | None, list[int]] = {}
        for position, sample in enumerate(self.samples):
            clips.setdefault(self.clip_of(sample), []).append(position)
        return clips

    def scene(self, position: int) -> Scene:
        """Decode a sample, and apply the dataset's own resize and crop."""
        sample = self.samples[position]
        with loading(sample):
            image = decode(sample)
            scene = to_scene(sample, image, self.task, self._dataset)
            if sample.id in self._hashes:
                self._hashes[sample.id].check_unchanged(sample, image)
        frame = self.whole()._frame_numbers[sample.id] if self.sequence else 0
        return replace(scene, seed=self.suite.seed, clip=self._clip_seed(sample), frame=frame)

    def picture_digest(self, position: int) -> str:
        """Hash a sample's decoded pixels alone, so that a renamed copy is still known."""
        sample = self.samples[position]
        with loading(sample):
            return digest(decode(sample))

    def check_files(self) -> None:
        """Read every file once, to refuse a damaged one now and to hash the rest."""
        unread = [sample for sample in self.samples if sample.id not in self._hashes]
        with ThreadPoolExecutor() as pool:
            for sample, hashes in zip(unread, pool.map(self._hash, unread), strict=True):
                self._hashes[sample.id] = hashes

    def check_labels(self) -> None:
        """Refuse now a label that is only read beside its image, such as a mask."""
        if self.labelled and type(self.task).label is not Task.label:
            with ThreadPoolExecutor() as pool:
                list(pool.map(lambda position: self.scene(position).id, range(len(self.samples))))

    def check_conditions(self) -> None:
        """Refuse a condition that needs more than the dataset has, such as a camera."""
        distinct = {id(condition.perturbation): condition for condition in self.suite.conditions}
        for condition in distinct.values():
            if condition.perturbation is None:
                continue
            with blame(f"Preparing {condition.name} failed"), located(condition.name):
                if condition.perturbation.needs_clip and not self.sequence:
                    raise InputError(
                        "it acts on clips. If the samples are consecutive frames, add "
                        "`sequence: true` to the dataset."
                    )
                condition.perturbation.check_samples(self)

    @property
    def fingerprint(self) -> str | None:
        """A hash of all the ids, images and labels, in their order."""
        samples = [hashes.whole for hashes in self._all_hashes()]
        framing = self._dataset.resize, self._dataset.crop
        return None if None in samples else digest(samples, *framing)

    @property
    def sample_keys(self) -> list[str | None]:
        """A hash of each sample's pixels and label. Two runs are compared where these match."""
        return [hashes.content for hashes in self._all_hashes()]

    @property
    def record_keys(self) -> list[str]:
        """A hash of all that each sample brings to a record, such as the id that seeds its noise."""
        return [hashes.record for hashes in self._all_hashes()]

    @property
    def _dataset(self) -> Dataset:
        return self.suite.dataset.dataset

    def _clip_seed(self, sample: Sample) -> str | None:
        """Return what seeds the draws that a clip's frames share. Baselines rely on its form."""
        return str(sample.group or "") if self.sequence else None

    @cached_property
    def _clip_names(self) -> dict[str, str]:
        return dict(zip(self.ids, clip_names(self.samples, self._dataset.every), strict=True))

    @cached_property
    def _frame_numbers(self) -> dict[str, int]:
        return {
            self.ids[position]: number
            for frames in self.clips.values()
            for number, position in enumerate(frames)
        }

    def _all_hashes(self) -> list[Hashes]:
        self.check_files()
        return [self._hashes[name] for name in self.ids]

    def _hash(self, sample: Sample) -> Hashes:
        with loading(sample):
            return hash_sample(sample, self._dataset, self._clip_seed(sample))
