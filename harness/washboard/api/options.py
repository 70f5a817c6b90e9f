"""Validated options, and the kinds of value that a suite can give them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict

from washboard.tools.files import read_text


class Options(BaseModel):
    """A frozen group of suite keys. An unknown key is an error."""

    init_questions: ClassVar[dict[str, bool]] = {}
    """The keys that `washboard init` asks for, and whether each needs an answer."""
    known_keys: ClassVar[tuple[str, ...]] = ()
    """The task's keys that a model or a dataset fills in, so that `init` does not ask for them."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        protected_namespaces=(),
        defer_build=True,  # keeps start-up quick however many plugins are installed
    )

    def __eq__(self, other: object) -> bool:
        # pydantic's own also compares cached properties, which fails on arrays.
        if type(other) is not type(self):
            return False
        return all(vars(self)[name] == vars(other)[name] for name in type(self).model_fields)


Keys = TypeVar("Keys", bound=Options)


def completed(keys: Keys, facts: Mapping[str, Any]) -> Keys:
    """`keys`, with `facts` filling in those that the user left out."""
    known = {name: value for name, value in facts.items() if name in type(keys).model_fields}
    return type(keys)(**known | _given(keys))


def replaced(options: Keys, **changes: Any) -> Keys:
    """A changed copy. Unlike `model_copy`, it is validated and drops cached properties."""
    return type(options)(**_given(options) | changes)


def _given(options: Options) -> dict[str, Any]:
    return {name: getattr(options, name) for name in options.model_fields_set}


PATH_RULE = "A path is relative to the file that declares it, or in `--set` to the current folder"


class Located(str):
    """Text from a suite file, which remembers where it stood."""

    file: Path
    line: int


def locate(value: object) -> Path:
    """The absolute form of a path, which is relative to the file that declared it."""
    base = value.file.parent if isinstance(value, Located) else Path()
    path = Path(value.replace("\\", "/") if isinstance(value, str) else str(value))
    return (base / path.expanduser()).resolve()


def _existing(value: object) -> Path:
    path = locate(value)
    if not path.exists():
        raise ValueError(f"{path} does not exist. {PATH_RULE}")
    return path


def _names(value: object) -> object:
    if isinstance(value, str | Path):
        return [line.strip() for line in read_text(_existing(value)).splitlines() if line.strip()]
    return value


def plain(value: Any) -> Any:
    """Suite data as ordinary dicts, lists and strings."""
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, Located) else value


ExistingPath = Annotated[Path, BeforeValidator(_existing)]
"""A file or folder, relative to the suite that names it. A run's fingerprint covers its content."""

Names = Annotated[
    tuple[str, ...], BeforeValidator(_names, json_schema_input_type=list[str | int] | str)
]
"""A list of names, or the path of a file with one on each line."""

Arguments = Annotated[dict[str, Any], BeforeValidator(plain)]
"""Keyword arguments for the user's own code."""
