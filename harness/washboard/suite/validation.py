"""Builds options from suite data, and turns pydantic's complaints into one plain message."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from washboard.errors import InputError
from washboard.suite.document import key_of, where
from washboard.tools.messages import suggest

Built = TypeVar("Built", bound=BaseModel)


def build(
    cls: type[Built], keys: Any, title: str, *, near: Any = None, context: Any = None
) -> Built:
    """`near` gives the line when the keys themselves cannot."""
    try:
        return cls.model_validate(keys, context=context)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one; the misspelling is the cause.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        trail, path = [keys, near], problem["loc"]
        steps: list[str] = []
        for step in path:
            node = trail[0]
            if isinstance(node, Mapping) and step in node:
                trail = [node[step], key_of(node, step), *trail[1:], node]
            elif isinstance(node, list) and isinstance(step, int):
                trail = [node[step], *trail[1:]]
            else:
                continue
            steps.append(str(step))
        place = where(*trail[1:2], *trail) if steps else where(*trail)
        if problem["type"] == "extra_forbidden":
            hint = suggest(str(path[-1]), _keys_at(cls, path[:-1]))
            raise InputError(f"{place}: {title} has no key '{'.'.join(steps)}'. {hint}") from error
        if problem["type"] == "missing" and isinstance(path[-1], str):
            raise InputError(f"{place}: {title} needs the key '{path[-1]}'. Add it.") from error
        cause = problem["msg"].removeprefix("Value error, ").rstrip(".")
        if problem["type"] != "value_error":
            cause += f", not {problem['input']!r:.60}"
        subject = f"'{'.'.join(steps)}' of {title}" if steps else title
        raise InputError(
            f"{place}: {subject}: {cause}{'' if cause.endswith('?') else '.'}"
        ) from error


def refuse_unknown(keys: Mapping[Any, Any], known: Iterable[str], title: str) -> None:
    names = set(known)
    for key in keys:
        if key not in names:
            raise InputError(
                f"{where(key, dict(keys))}: {title} has no key '{key}'. {suggest(str(key), names)}"
            )


def typed(section: Any, title: str, near: Any = None) -> tuple[Any, dict[Any, Any]]:
    """Split `name` or `{type: name, ...}` into the name and the other keys."""
    if isinstance(section, str):
        return section, {}
    if not isinstance(section, Mapping) or not isinstance(section.get("type"), str):
        raise InputError(
            f"{where(section, near)}: {title} needs a `type`. `washboard list` shows the choices."
        )
    return section["type"], {key: value for key, value in section.items() if key != "type"}


def _keys_at(cls: type[BaseModel], path: Iterable[int | str]) -> list[str]:
    for step in path:
        if field := cls.model_fields.get(str(step)):
            cls = _model_in(field.annotation) or cls
    return [field.alias or name for name, field in cls.model_fields.items()]


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and not get_args(annotation):
        return annotation if issubclass(annotation, BaseModel) else None
    return next(filter(None, map(_model_in, get_args(annotation))), None)
