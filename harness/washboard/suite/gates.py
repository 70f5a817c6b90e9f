"""Gates as a suite declares them, and what each one applies to."""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field, NonNegativeFloat, model_validator

from washboard.api.metric import Metric, Summary
from washboard.api.options import Options
from washboard.errors import InputError
from washboard.suite.document import inherit
from washboard.suite.validation import build
from washboard.suite.yaml_reading import parse, read_yaml, where
from washboard.tools.messages import suggest


class Gate(Options):
    """A requirement on a run. With neither `scenario` nor `condition`, it is on every condition."""

    model_config = ConfigDict(serialize_by_alias=True)

    id: str | None = Field(None, description="The requirement's name, which the report lists.")
    description: str | None = Field(None, description="The requirement in words.")
    metric: str | None = Field(None, description="A metric or summary. By default, the headline.")
    scenario: str | None = Field(None, description="Gate this scenario's mean. `*` matches any.")
    condition: str | None = Field(None, description="Gate each matching condition: `fog/*`.")
    class_name: str | None = Field(
        None, alias="class", min_length=1, description="Gate each matching class's own score."
    )
    slice: str | None = Field(
        None, min_length=1, description="Gate each matching slice's own score: `weather=*`."
    )
    min: float | None = Field(None, description="The lowest score that passes.")
    max: float | None = Field(None, description="The highest score that passes.")
    max_drop: NonNegativeFloat | None = Field(
        None, description="How much worse than the baseline the score may be."
    )

    @model_validator(mode="after")
    def _one_target_and_a_limit(self) -> Self:
        if self.min is None and self.max is None and self.max_drop is None:
            raise ValueError("give it `min`, `max` or `max_drop`")
        if self.scenario and self.condition:
            raise ValueError("give `scenario` or `condition`, not both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("its `min` is above its `max`")
        return self

    def __str__(self) -> str:
        keys = self.model_dump(exclude_none=True, exclude={"description"})
        words = (
            f"{key}: {value:g}" if isinstance(value, float) else f"{key}: {value}"
            for key, value in keys.items()
        )
        return "{" + ", ".join(words) + "}"

    def targets(self, conditions: Collection[str], scenarios: Collection[str]) -> list[str]:
        """The scenarios, or else the conditions, that it applies to."""
        if self.scenario:
            return matching(self.scenario, scenarios, f"the gate {self}")
        return matching(self.condition or "*", conditions, f"the gate {self}")

    def check_metric(self, metrics: Collection[str], summaries: Collection[str]) -> None:
        if self.metric is None or self.metric in metrics:
            return
        if self.metric not in summaries:
            hint = suggest(self.metric, [*metrics, *summaries])
            raise InputError(f"the gate {self} is on a metric that this run does not have. {hint}")
        if not self.scenario or self.max_drop is not None or self.class_name or self.slice:
            raise InputError(
                f"the gate {self} is on a summary: give it only `scenario`, and `min` or `max`."
            )

    def check_scale(self, metrics: Sequence[Metric], summaries: Sequence[type[Summary]]) -> None:
        """Refuse a minimum that almost any model meets: one on an error, or 0.9 meant as 90%."""
        name = self.metric or metrics[0].name
        errors = {
            metric.name for metric in metrics if not (metric.higher_is_better or metric.signed)
        }
        if name in errors and self.min is not None and self.max is None:
            raise InputError(
                f"the gate {self} would pass a worse model, because less of {name} is better. "
                "Write `max`, or give both for a range."
            )
        units = {plugin.name: metrics[0].unit for plugin in summaries if not plugin.needs_baseline}
        units |= {metric.name: metric.unit for metric in metrics}
        if self.min and 0 < self.min < 1 and units.get(name) == "%":
            raise InputError(
                f"the gate {self} would pass almost any model, because {name} runs from 0 to 100. "
                f"Write `min: {100 * self.min:g}`."
            )


def matching(pattern: str, known: Collection[str], asker: str) -> list[str]:
    """Return the names that fit a pattern. If none does, the error names `asker` as its source."""
    if pattern in known:
        return [pattern]
    matches = [name for name in known if fnmatchcase(name, pattern)]
    if matches:
        return matches
    hint = suggest(pattern, known) if known else "This run has none of that kind."
    raise InputError(f"{asker} matches nothing. {hint}")


def read_gates(entries: Any) -> tuple[Gate, ...]:
    if not isinstance(entries, Sequence) or isinstance(entries, str):
        raise InputError(f"{where(entries)}: `gates` is a list, such as [{{max_drop: 1}}].")
    return tuple(build(Gate, entry, "a gate") for entry in entries)


def entry_given(text: str, flag: str) -> Any:
    """A suite's entry from the command line, where its braces may be left out."""
    return parse(text if text.lstrip().startswith("{") else f"{{{text}}}", Path(flag))


def gates_given(texts: Sequence[str], file: Path | None) -> list[Any]:
    """Gates from the command line: each written as in a suite, or a file of them."""
    entries = [entry_given(text, "--gate") for text in texts]
    if file is not None:
        listed = read_yaml(file)
        listed = inherit(listed, (file,)).get("gates") if isinstance(listed, dict) else listed
        if not listed or not isinstance(listed, list):
            raise InputError(f"{file} lists no gates. Write them as in a suite's `gates`.")
        entries += listed
    return entries
