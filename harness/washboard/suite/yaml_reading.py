"""Reads YAML so that every string knows its file and line."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import yaml

from washboard.api.options import Located
from washboard.errors import InputError
from washboard.tools.files import read_text

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_VALUES = 200_000
MAX_CHARACTERS = 10_000_000
_TAG = "tag:yaml.org,2002:"
_PASTED_SPACE = re.compile(r"[- ]*(\w+:)?\xa0")  # a no-break space where YAML needs a plain one


class _Extent(NamedTuple):
    """What a node holds, with its aliases expanded."""

    values: int
    characters: int
    depth: int


class _Loader(yaml.SafeLoader):
    """YAML 1.2's scalars, in which `no` and `007` are text and `1e-3` is a number."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def __init__(self, text: str, file: Path) -> None:
        super().__init__(text)
        self.file = file
        self._values = self._characters = self._depth = self._deepest = 0
        self._anchored: dict[str, _Extent] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        if isinstance(event, yaml.AliasEvent):
            node = super().compose_node(parent, index)
            # An alias counts as all that it stands for; one inside its own anchor never ends.
            self._count(self._anchored.get(str(event.anchor), _Extent(MAX_VALUES, 0, 0)), event)
            return node
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = 0
        self._count(_Extent(1, len(getattr(event, "value", "")), 1), event)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if event.anchor:
            self._anchored[event.anchor] = _Extent(
                self._values - values, self._characters - characters, self._deepest - self._depth
            )
        self._deepest = max(self._deepest, deepest)
        return node

    def _count(self, extent: _Extent, event: yaml.Event) -> None:
        self._values += extent.values
        self._characters += extent.characters
        self._deepest = max(self._deepest, self._depth + extent.depth)
        for count, limit, what in (
            (self._values, MAX_VALUES, "values"),
            (self._characters, MAX_CHARACTERS, "characters"),
            (self._deepest, MAX_DEPTH, "nested levels"),
        ):
            if count > limit:
                place = _line(self.file, event.start_mark)
                raise InputError(
                    f"{place}: the limit is {limit:,} {what}, with aliases expanded. Use fewer."
                )

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, KeyError, AttributeError) as error:  # as for `!!int many`
            place, tag = _line(self.file, node.start_mark), node.tag.removeprefix(_TAG)
            raise InputError(f"{place}: this is no !!{tag}. Remove the tag.") from error

    def compose_mapping_node(self, anchor: Any) -> Any:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            text = str(key.value)
            if text in seen:
                place = _line(self.file, key.start_mark)
                raise InputError(f"{place}: the key '{text}' is repeated. Keep one.")
            seen.add(text)
        return node

    def located(self, node: yaml.ScalarNode) -> Located:
        return text_at(node.value, self.file, node.start_mark.line + 1)


_Loader.add_constructor(f"{_TAG}str", _Loader.located)
for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9]\d{0,17})",
    "float": r"[-+]?((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+)",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(_TAG + _tag, re.compile(f"({_pattern})$"), None)


def text_at(text: str, file: Path, line: int) -> Located:
    """Return text that remembers where it stood."""
    located = Located(text)
    located.file, located.line = file, line
    return located


def _line(file: Path, mark: Any) -> str:
    return where(text_at("", file, mark.line + 1))


def where(*values: Any) -> str:
    """The file and line of the first of `values` that came from a file."""
    for value in values:
        if isinstance(value, Located):
            is_flag = value.file.name.startswith("--")
            return value.file.name if is_flag else f"{value.file}, line {value.line}"
        inner = where(*value) if isinstance(value, dict | list) else "suite"
        if inner != "suite":
            return inner
    return "suite"


def key_of(mapping: Mapping[Any, Any], name: object) -> Any:
    """The mapping's own copy of a key, which knows its line."""
    return next((key for key in mapping if key == name), None)


def parse(text: str, file: Path) -> Any:
    try:
        return _Loader(text, file).get_single_data()
    except yaml.MarkedYAMLError as error:
        raise InputError(_explained(error, text, file)) from error
    except yaml.reader.ReaderError as error:
        place = where(text_at("", file, text.count("\n", 0, error.position) + 1))
        raise InputError(
            f"{place}: YAML does not allow the character U+{error.character:04X}. Remove it, or "
            "check that this is the right file."
        ) from error


def _explained(error: Any, text: str, file: Path) -> str:
    """A syntax error in the words of whoever typed it."""
    place, start = _line(file, error.problem_mark), error.context_mark or error.problem_mark
    if "'\\t'" in error.problem:
        return f"{place}: YAML does not allow this tab. Use spaces."
    for number, line in enumerate(text.splitlines()[: error.problem_mark.line + 1], 1):
        if _PASTED_SPACE.match(line):
            return f"{where(text_at('', file, number))}: this has a no-break space. Retype it."
    if "escape" in error.problem:
        return f"{place}: in double quotes, a backslash starts an escape. Use single quotes."
    if start.line < error.problem_mark.line:
        return f"{place}: {error.problem}, {error.context} from line {start.line + 1}. Correct it."
    return f"{place}: {error.problem}. Correct the YAML."


def read_yaml(file: Path) -> Any:
    if file.is_file() and file.stat().st_size > MAX_BYTES:
        raise InputError(f"{file}: the limit is {MAX_BYTES:,} bytes. Is this the right file?")
    return parse(read_text(file), file)
