"""Expands a suite's scenarios into conditions."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from pydantic import Field, PositiveInt, model_validator

from washboard.api.audit import CLEAN, ConditionInfo
from washboard.api.options import Options
from washboard.api.perturbation import Bundle, Perturbation, PerturbationAt
from washboard.errors import InputError
from washboard.suite.sections import Sections, look_up
from washboard.suite.validation import build, refuse_unknown, typed
from washboard.suite.yaml_reading import where

MAX_CONDITIONS = 10_000
_MAX_WITH_REPEATS = 50_000
_ID = re.compile(r"(?P<name>[^/@]+)(/(?P<level>\d+)|@(?P<strength>[-+.\deE]+))")
_SELECTORS = ("as", "levels", "strengths")


@dataclass(frozen=True)
class Condition:
    """One perturbation at one strength, or none."""

    name: str = CLEAN
    perturbation: Perturbation | None = None
    strength: float = 0
    level: int | None = None

    @property
    def id(self) -> str:
        if self.perturbation is None:
            return CLEAN
        return f"{self.name}/{self.level}" if self.level else f"{self.name}@{self.strength:.10g}"

    def info(self) -> ConditionInfo:
        plugin = self.perturbation
        if plugin is None:
            return ConditionInfo(id=CLEAN, name=CLEAN)
        shared = plugin.factor if self.name == plugin.default_name() else None
        return ConditionInfo(
            id=self.id,
            name=self.name,
            perturbation=plugin.name,
            description=plugin.describe(self.strength),
            options=plugin.model_dump(mode="json", exclude_unset=True),
            strength=self.strength,
            unit="" if plugin.levels_only else plugin.unit,
            level=self.level,
            factor=self.id if plugin.factor_per_level else shared or self.name,
        )

    def as_written(self) -> dict[str, Any]:
        """The scenario entry that gives this condition."""
        assert self.perturbation is not None
        choice = {"levels": [self.level]} if self.level else {"strengths": [self.strength]}
        return {**self.perturbation.as_written(), "as": self.name, **choice}


class Selection(Options):
    """The keys of a scenario's entry that are not the perturbation's own."""

    name: str | None = Field(
        None, alias="as", min_length=1, description="The name to use in the conditions' ids."
    )
    levels: tuple[PositiveInt, ...] | None = Field(
        None, min_length=1, description="Standard levels, from 1. By default, all."
    )
    strengths: tuple[float, ...] | None = Field(
        None, min_length=1, description="Any strengths in the perturbation's range."
    )

    @model_validator(mode="before")
    @classmethod
    def _one_or_many(cls, keys: dict[str, Any]) -> dict[str, Any]:
        lone = [key for key in ("levels", "strengths") if isinstance(keys.get(key), int | float)]
        return keys | {key: [keys[key]] for key in lone}

    @model_validator(mode="after")
    def _plain_name(self) -> Self:
        if self.name == CLEAN or "@" in (self.name or ""):
            raise ValueError("`as` cannot be 'clean' or hold an @. Choose another name")
        return self


def expand(sections: Sections, entry: Any) -> Iterator[Condition]:
    """The conditions of one entry: a name, a condition's id, or a mapping."""
    place = where(entry)
    match = _ID.fullmatch(entry) if isinstance(entry, str) else None
    if match:
        choice = "levels" if match["level"] else "strengths"
        entry = {"type": match["name"], choice: [match["level"] or match["strength"]]}
    try:
        name, keys = typed(entry, "a scenario's entry")
        bundle = sections.registry.find(Bundle, name)
        if bundle:
            refuse_unknown(keys, ("levels", "strengths"), f"the bundle {name}")
            for member in bundle.members:
                member_name, own = typed(member, f"a member of {name}")
                yield from expand(
                    sections, {"type": member_name, **own, **keys} if keys else member
                )
        else:
            yield from _select(sections, entry)
    except InputError as error:
        # Ids and bundles' members have no line of their own.
        raise InputError(re.sub("^suite:", lambda _: f"{place}:", str(error))) from error


def _select(sections: Sections, entry: Any) -> Iterator[Condition]:
    cls, keys = look_up(sections.registry, Perturbation, entry)
    refuse_unknown(keys, [*cls.model_fields, *_SELECTORS], cls.name)
    selectors = {key: keys.pop(key) for key in list(keys) if key in _SELECTORS}
    selection = build(Selection, selectors, cls.name, near=entry)
    context = sections.context | {"step": lambda step: _step(sections, step)}
    plugin = build(cls, keys, cls.name, near=entry, context=context)
    name, place = selection.name or plugin.default_name(), where(entry)
    standard = plugin.standard_levels()
    if not standard:
        raise InputError(f"{place}: {cls.name} has no levels. Give its class `levels = (...)`.")
    default_levels = () if selection.strengths else range(1, len(standard) + 1)
    for level in selection.levels or default_levels:
        if level > len(standard):
            raise InputError(f"{place}: {name} has levels 1 to {len(standard)}, not {level}.")
        yield Condition(name, plugin, standard[level - 1], level)
    low, high = plugin.limits()
    for strength in selection.strengths or ():
        if plugin.levels_only:
            raise InputError(f"{place}: {name} has levels only. Write `levels`, not `strengths`.")
        if not low <= strength <= high:
            raise InputError(
                f"{place}: {name} takes strengths {low:g} to {high:g}, not {strength:g}."
            )
        yield Condition(name, plugin, strength)


def _step(sections: Sections, entry: Any) -> PerturbationAt:
    first, *more = expand(sections, entry)
    if more or first.perturbation is None:
        raise InputError(f"{where(entry)}: a step is one condition. Write it as {first.id}.")
    return PerturbationAt(first.perturbation, first.strength)


def expand_scenarios(sections: Sections, scenarios: Any) -> dict[str, tuple[Condition, ...]]:
    if not isinstance(scenarios, Mapping):
        raise InputError(
            f"{where(scenarios)}: `scenarios` maps names to lists, as in `weather: [fog, snow]`."
        )
    known: dict[str, Condition] = {}
    plugins: dict[str, Perturbation | None] = {}
    expanded, listed = {}, 0
    for scenario, entries in scenarios.items():
        if not entries or scenario == CLEAN:
            raise InputError(
                f"{where(scenario)}: remove the scenario '{scenario}'. A scenario lists at least "
                "one perturbation, and `clean` always runs."
            )
        members = {}
        for entry in entries if isinstance(entries, list | tuple) else [entries]:
            for condition in expand(sections, entry):
                # Equal entries get one instance, so that their strengths share work.
                first = plugins.setdefault(condition.name, condition.perturbation)
                if first == condition.perturbation:
                    condition = replace(condition, perturbation=first)
                if known.setdefault(condition.id, condition) != condition:
                    raise InputError(
                        f"{where(entry)}: two different conditions have the id {condition.id}. "
                        "Give one another name with `as`."
                    )
                listed += 1
                if len(known) > MAX_CONDITIONS or listed > _MAX_WITH_REPEATS:
                    raise InputError(
                        f"{where(entry)}: the limit is {MAX_CONDITIONS:,} conditions, and "
                        f"{_MAX_WITH_REPEATS:,} with repeats. Split the suite."
                    )
                members[condition.id] = known[condition.id]
        expanded[str(scenario)] = tuple(members.values())
    return expanded
