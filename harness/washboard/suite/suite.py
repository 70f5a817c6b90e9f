"""A whole suite."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import Field

from washboard.api.audit import CLEAN
from washboard.api.metric import Metric, PublishedBaseline, Summary
from washboard.api.options import ExistingPath, Options, locate
from washboard.api.plugin import Plugin
from washboard.api.task import Task
from washboard.errors import InputError
from washboard.inference.subject import ModelSection
from washboard.registry import Registry
from washboard.suite.command_sections import commands_with_sections, read_sections
from washboard.suite.conditions import Condition, expand_scenarios
from washboard.suite.dataset_objects import dataset_object
from washboard.suite.document import assign, find_suite, inherit
from washboard.suite.gates import Gate, matching, read_gates
from washboard.suite.model_objects import model_object
from washboard.suite.sections import DatasetSection, Kind, Sections, keys_for, plugin_from
from washboard.suite.slices import Slice, read_slices
from washboard.suite.validation import build, refuse_unknown
from washboard.suite.yaml_reading import key_of, parse, read_yaml, where
from washboard.tools.messages import located

SuiteSource: TypeAlias = str | Path | Mapping[str, Any]
"""A path, a bundled name, or the keys themselves."""


class SuiteKeys(Options):
    """A suite's top-level keys."""

    extends: str | None = Field(None, description="A path or a bundled name to take keys from.")
    description: str | None = Field("", description="A sentence for the top of the report.")
    plugins: tuple[ExistingPath, ...] = Field((), description="Python files that offer plugins.")
    task: Any = Field(None, description="A task's name, or a mapping with `type` and options.")
    dataset: Any = Field(None, description="The samples: a mapping with `type` and options.")
    model: Any = Field(None, description="The model: a mapping with `type` and options.")
    scenarios: Any = Field({}, description="Named lists of perturbations. `clean` always runs.")
    metrics: list[Any] = Field([], description="The first is the headline. By default the task's.")
    seed: int = Field(0, ge=0, description="Seeds the perturbations and the intervals.")
    baseline: Any = Field(None, description="A run, a baseline file, or a published baseline.")
    slices: Any = Field([], description="Parts of the samples to score on their own.")
    gates: Any = Field([], description="Requirements that decide the exit code.")


@dataclass(frozen=True, eq=False)
class Suite:
    name: str
    file: Path | None
    description: str
    registry: Registry
    task: Task
    dataset: DatasetSection
    model: ModelSection | None
    scenarios: Mapping[str, tuple[Condition, ...]]
    metrics: tuple[Metric, ...]
    """Empty if the suite leaves them to the task."""
    slices: tuple[Slice, ...]
    seed: int
    baseline: str | Path | None
    gates: tuple[Gate, ...]
    sections: Mapping[str, Any]
    """The validated `suite_keys` of each command that has a section here, by its name."""
    untested: tuple[Gate, ...] = ()
    """The gates on conditions that were left out."""

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        """Each condition once, `clean` first."""
        members = {member.id: member for scenario in self.scenarios.values() for member in scenario}
        return Condition(), *members.values()

    @property
    def place(self) -> str:
        """Its file, for messages."""
        return str(self.file or "suite")

    @property
    def episode_sections(self) -> dict[str, Any]:
        """The section that sets up the task's episodes, by its name, if it has any."""
        return {key: keys for key, keys in self.sections.items() if key == self.task.section}

    def plugin(self, kind: type[Kind], section: Any) -> Kind:
        """The plugin of that kind which a name, or a mapping with `type`, describes."""
        if isinstance(section, str) and section.lstrip().startswith("{"):  # as typed after a flag
            section = parse(section, Path.cwd() / f"--{kind.kind}")
        return plugin_from(self.registry, kind, section)

    def plugins(self, kind: type[Kind]) -> list[type[Kind]]:
        """The classes of that kind which fit the suite's task."""
        return [cls for cls in self.registry.all(kind) if cls.serves(self.task.name)]

    def expand(self, scenarios: Mapping[str, Sequence[Any]]) -> dict[str, tuple[Condition, ...]]:
        """The conditions of scenarios that are written as a suite's are."""
        return expand_scenarios(Sections(self.registry, self.task), scenarios)

    def matching(self, patterns: Sequence[str]) -> list[Condition]:
        """The conditions that `--condition` names by id, by pattern or by perturbation."""
        ids, chosen = [condition.id for condition in self.conditions], set()
        for pattern in patterns:
            named = [condition.id for condition in self.conditions if condition.name == pattern]
            chosen.update(named or matching(pattern, ids, f"--condition {pattern}"))
        return [condition for condition in self.conditions if condition.id in chosen]

    def only(self, conditions: Sequence[Condition]) -> "Suite":
        """The suite with just these conditions and `clean`, and the gates that they can answer."""
        ids, scenarios = {CLEAN, *(condition.id for condition in conditions)}, {}
        for name, members in self.scenarios.items():
            kept = tuple(condition for condition in members if condition.id in ids)
            if kept:
                # The mean over a part of a scenario must not pass for that of the whole.
                scenarios[name if len(kept) == len(members) else f"{name} (part)"] = kept
        gates, untested = [], []
        for gate in self.gates:
            try:
                gate.targets(ids, scenarios)
            except InputError:
                untested.append(gate)
            else:
                gates.append(gate)
        return replace(self, scenarios=scenarios, gates=tuple(gates), untested=tuple(untested))

    def require_model(self) -> ModelSection:
        if self.model is None:
            raise InputError(f"{self.place} has no `model`. Add one.")
        return self.model

    def check_gates(self, metrics: Sequence[Metric], gates: Iterable[Gate]) -> None:
        summaries = self.registry.all(Summary)
        for gate in gates:
            gate.targets([condition.id for condition in self.conditions], self.scenarios)
            gate.check_metric([metric.name for metric in metrics], [cls.name for cls in summaries])
            gate.check_scale(metrics, summaries)

    def as_written(self) -> dict[str, Any]:
        """One document, with absolute paths and no `extends`, that gives this suite."""
        document = {
            "description": self.description,
            "plugins": [str(file) for file in self.registry.files],
            "task": self.task.as_written(),
            "dataset": self.dataset.as_written(),
            "model": self.model and self.model.as_written(),
            "scenarios": {
                name: [condition.as_written() for condition in conditions]
                for name, conditions in self.scenarios.items()
            },
            "metrics": [metric.as_written() for metric in self.metrics],
            "slices": [part.as_written() for part in self.slices],
            "seed": self.seed,
            "baseline": self.baseline and str(self.baseline),
            "gates": [gate.model_dump(exclude_none=True) for gate in self.gates],
            **{name: keys.as_written() for name, keys in self.episode_sections.items()},
        }
        return {key: value for key, value in document.items() if value or key == "seed"}


def read_document(source: SuiteSource) -> tuple[Path | None, dict[Any, Any]]:
    """A suite's file, if it has one, and its keys with those that it inherits."""
    if isinstance(source, Mapping):
        return None, inherit(source)
    file = find_suite(source)
    return file, inherit(read_yaml(file), (file,))


def load_suite(
    source: SuiteSource,
    *,
    overrides: Iterable[str] = (),
    plugins: Iterable[str | Path | type[Plugin]] = (),
    model: Any = None,
    dataset: Any = None,
) -> Suite:
    """Read and validate a suite. `model` and `dataset` are sections or objects that replace its own."""
    file, document = read_document(source)
    for name, given in (("model", model), ("dataset", dataset)):
        if _is_section(given):
            document[name] = given
    for assignment in overrides:
        document = assign(document, assignment)
    keys = build(SuiteKeys, keys_for(SuiteKeys, document), "a suite")
    registry = Registry([*keys.plugins, *plugins])
    commands = commands_with_sections(registry)
    refuse_unknown(document, [*SuiteKeys.model_fields, *commands], "a suite")
    if keys.task is None:
        raise _lacking(file, "task")
    sections = Sections(registry, plugin_from(registry, Task, keys.task))
    if keys.dataset is None and dataset is None:
        if sections.task.default_dataset is None:
            raise _lacking(file, "dataset")
        keys = keys.model_copy(update={"dataset": sections.task.default_dataset})
    suite = Suite(
        name=file.stem if file else "suite",
        file=file,
        description=keys.description or "",
        registry=registry,
        task=sections.task,
        dataset=_dataset(sections, keys.dataset, dataset),
        model=_model(sections, keys.model, model),
        scenarios=expand_scenarios(sections, keys.scenarios or {}),
        metrics=tuple(sections.metric(entry) for entry in keys.metrics),
        slices=read_slices(keys.slices or []),
        seed=keys.seed,
        baseline=keys.baseline and baseline_source(registry, keys.baseline),
        gates=read_gates(keys.gates or []),
        sections=read_sections(sections, commands, document),
    )
    _check_metrics(suite.metrics, document)
    for gate, entry in zip(suite.gates, keys.gates or [], strict=True):
        with located(where(entry)):
            gate.targets([condition.id for condition in suite.conditions], suite.scenarios)
    for name in suite.sections:
        commands[name].check_suite(suite)
    return suite


def _dataset(sections: Sections, section: Any, given: Any) -> DatasetSection:
    if given is None or _is_section(given):
        return sections.dataset(section)
    return dataset_object(sections, given, section or {})


def _model(sections: Sections, section: Any, given: Any) -> ModelSection | None:
    if given is None or _is_section(given):
        return sections.model(section) if section else None
    return model_object(sections, given, section or {})


def _check_metrics(metrics: Sequence[Metric], document: Mapping[Any, Any]) -> None:
    if len({metric.name for metric in metrics}) < len(metrics):
        raise InputError(
            f"{where(key_of(document, 'metrics'))}: a metric is repeated. Keep one, or name each "
            "with `as`."
        )
    if metrics and metrics[0].signed:
        raise InputError(
            f"{where(document['metrics'][0])}: {metrics[0].name} is best at 0, so it cannot be the "
            "headline. Put another metric first."
        )


def _lacking(file: Path | None, key: str) -> InputError:
    return InputError(
        f"{file or 'suite'} has no `{key}`. Add one, or write a suite that extends this one: "
        "`washboard init` does that."
    )


def _is_section(given: Any) -> bool:
    """Whether this is a suite's section, and not a Hugging Face dataset's mapping of splits."""
    return isinstance(given, Mapping) and not hasattr(given, "num_rows")


def baseline_source(registry: Registry, value: str | Path) -> str | Path:
    """A published baseline's name, or else a path."""
    return str(value) if registry.find(PublishedBaseline, value) else locate(value)
