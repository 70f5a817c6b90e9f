"""Builds options from suite data, and turns pydantic's complaints into one plain message."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from washboard.errors import InputError
from washboard.suite.yaml_reading import key_of, where
from washboard.tools.messages import suggest

Built = TypeVar("Built", bound=BaseModel)


def build(
    cls: type[Built], keys: Any, title: str, *, near: Any = None, context: Any = None
) -> Built:
    """Validate `keys` as `cls`. An error names the line of `near` if the keys have none."""
    try:
        return cls.model_validate(keys, context=context)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one; the misspelling is the cause.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        place, dotted_key = _follow(problem["loc"], keys, near)
        raise InputError(f"{place}: {_in_words(problem, cls, title, dotted_key)}") from error


def _follow(path: Iterable[int | str], keys: Any, near: Any) -> tuple[str, str]:
    """Return the line and the dotted key that pydantic's path leads to."""
    node, steps = keys, []
    own_keys: list[Any] = []  # those on the way, the innermost first; each knows its line
    mappings: list[Any] = []
    for step in path:
        if isinstance(node, Mapping) and step in node:
            own_keys.insert(0, key_of(node, step))
            mappings.append(node)
        elif not (isinstance(node, list) and isinstance(step, int)):
            continue  # pydantic also names the members of a union
        node = node[step]
        steps.append(str(step))
    nearest = [*own_keys, near, *mappings]
    place = where(nearest[0], node, *nearest) if steps else where(node, near)
    return place, ".".join(steps)


def _in_words(problem: ErrorDetails, cls: type[BaseModel], title: str, dotted_key: str) -> str:
    path = problem["loc"]
    if problem["type"] == "extra_forbidden":
        hint = suggest(str(path[-1]), _keys_at(cls, path[:-1]))
        return f"{title} has no key '{dotted_key}'. {hint}"
    if problem["type"] == "missing" and isinstance(path[-1], str):
        return f"{title} needs the key '{path[-1]}'. Add it."
    cause = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] != "value_error":
        cause += f", not {problem['input']!r:.60}"
    subject = f"'{dotted_key}' of {title}" if dotted_key else title
    return f"{subject}: {cause}{'' if cause.endswith('?') else '.'}"


def refuse_unknown(keys: Mapping[Any, Any], known: Iterable[str], title: str) -> None:
    names = set(known)
    for key in keys:
        if key not in names:
            raise InputError(
                f"{where(key, dict(keys))}: {title} has no key '{key}'. {suggest(str(key), names)}"
            )


def typed(section: Any, title: str) -> tuple[Any, dict[Any, Any]]:
    """Split `name` or `{type: name, ...}` into the name and the other keys."""
    if isinstance(section, str):
        return section, {}
    if not isinstance(section, Mapping) or not isinstance(section.get("type"), str):
        raise InputError(
            f"{where(section)}: {title} needs a `type`. `washboard list` shows the choices."
        )
    return section["type"], {key: value for key, value in section.items() if key != "type"}


def _keys_at(cls: type[BaseModel], path: Iterable[int | str]) -> list[str]:
    for step in path:
        field = cls.model_fields.get(str(step))
        if field:
            cls = _model_in(field.annotation) or cls
    return [field.alias or name for name, field in cls.model_fields.items()]


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and not get_args(annotation):
        return annotation if issubclass(annotation, BaseModel) else None
    return next(filter(None, map(_model_in, get_args(annotation))), None)
