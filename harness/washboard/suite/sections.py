"""Turns a suite's sections into plugins."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import PlainSerializer, PlainValidator, ValidationInfo, WithJsonSchema

from washboard.api.dataset import Dataset
from washboard.api.metric import Metric, Summary
from washboard.api.model import Model
from washboard.api.options import Options
from washboard.api.plugin import Plugin
from washboard.api.task import Task
from washboard.errors import InputError
from washboard.inference.subject import ModelSection
from washboard.registry import Registry
from washboard.suite.validation import build, refuse_unknown, typed
from washboard.suite.yaml_reading import where
from washboard.tools.messages import abridge, located

Kind = TypeVar("Kind", bound=Plugin)


@dataclass(frozen=True)
class DatasetSection:
    """A suite's description of a dataset: the format, and the keys that the task adds."""

    dataset: Dataset
    keys: Options
    place: str = "suite"

    def __fingerprint__(self) -> tuple[Dataset, Options]:
        return self.dataset, self.keys

    def as_written(self) -> dict[str, Any]:
        return self.dataset.as_written() | self.keys.model_dump(mode="json", exclude_unset=True)


def _dataset_section(value: Any, info: ValidationInfo) -> DatasetSection:
    return value if isinstance(value, DatasetSection) else (info.context or {})["dataset"](value)


DatasetSpec = Annotated[
    DatasetSection,
    PlainValidator(_dataset_section),
    PlainSerializer(DatasetSection.as_written),
    WithJsonSchema({"type": "object"}),
]
"""An option that describes a second dataset, as a suite's `dataset` does."""


def look_up(registry: Registry, kind: type[Kind], section: Any) -> tuple[type[Kind], Any]:
    """The class that a section names, and its other keys."""
    name, keys = typed(section, f"the {kind.kind}")
    with located(where(name)):
        return registry.get(kind, name), keys


def plugin_from(registry: Registry, kind: type[Kind], section: Any) -> Kind:
    if isinstance(section, kind):
        return section
    cls, keys = look_up(registry, kind, section)
    return build(cls, keys, f"the {cls.name} {kind.kind}", near=section)


@dataclass(frozen=True)
class Sections:
    """Builds the sections whose meaning depends on the task."""

    registry: Registry
    task: Task

    @property
    def context(self) -> dict[str, Any]:
        """What an option's validator finds in pydantic's `info.context`."""
        return {
            "registry": self.registry,
            "task": self.task,
            "model": self.model,
            "dataset": self.dataset,
        }

    def model(self, section: Any) -> ModelSection:
        return ModelSection(*self._split(Model, section, type(self.task.model)))

    def dataset(self, section: Any) -> DatasetSection:
        return DatasetSection(
            *self._split(Dataset, section, type(self.task.dataset)), where(section)
        )

    def metric(self, section: Any) -> Metric:
        metric = plugin_from(self.registry, Metric, section)
        self._check_fits(type(metric), section)
        if metric.renamed and self.registry.find(Summary, metric.renamed):
            raise InputError(
                f"{where(section)}: {metric.renamed} is a summary's name. Give `as` another."
            )
        return metric

    def _split(
        self, kind: type[Kind], section: Any, task_keys: type[Options]
    ) -> tuple[Kind, Options]:
        """Build the plugin from its own keys in a section, and `task_keys` from the others."""
        cls, keys = look_up(self.registry, kind, section)
        self._check_fits(cls, section)
        title = f"the {cls.name} {kind.kind}"
        refuse_unknown(keys, [*cls.model_fields, *task_keys.model_fields], title)
        return (
            build(cls, keys_for(cls, keys), title, near=section),
            build(task_keys, keys_for(task_keys, keys), title, near=section),
        )

    def _check_fits(self, cls: type[Any], section: Any) -> None:
        task = self.task.name if issubclass(cls, Metric) else self.task.frame_task
        if not cls.serves(task):
            raise InputError(
                f"{where(section)}: the {cls.name} {cls.kind} is for {abridge(cls.tasks)}, not "
                f"{self.task.name}. Choose another, or change the task."
            )


def keys_for(cls: type[Options], keys: Mapping[Any, Any]) -> dict[Any, Any]:
    return {key: value for key, value in keys.items() if key in cls.model_fields}
