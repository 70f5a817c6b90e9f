"""Reading a Darknet cfg, and checking that its layers fit together."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

import washboard as wb
from washboard import tools
from washboard_plugins.models.darknet._sections import LAYERS, Net, Section, Shape, Yolo

Kind = TypeVar("Kind", bound=Section)


@dataclass(frozen=True)
class Layer:
    section: Section
    sources: list[int]
    channels_in: int
    shape: Shape


@dataclass(frozen=True)
class Cfg:
    size: wb.Size
    letterbox: bool
    classes: int
    layers: list[Layer]


@dataclass(frozen=True)
class _Block:
    """A section as it is written."""

    path: Path
    line: int
    name: str
    settings: list[tuple[int, str, str]] = field(default_factory=list)

    def place(self, line: int | None = None) -> str:
        return f"{self.path}, line {line or self.line}: [{self.name}]"


def read_cfg(path: Path, size: wb.Size | None = None) -> Cfg:
    """The network that a cfg describes, for input of `size` or else its own."""
    blocks = _blocks(path)
    if not blocks or blocks[0].name not in {"net", "network"}:
        raise wb.InputError(f"{path}: a Darknet cfg starts with [net]. Check the path.")
    net = _section(Net, blocks[0])
    size = size or (net.height, net.width)
    shapes = {-1: Shape(net.channels, *size)}
    layers: list[Layer] = []
    for index, block in enumerate(blocks[1:]):
        if block.name not in LAYERS:
            hint = tools.suggest(block.name, LAYERS)
            raise wb.InputError(f"{block.place()} is not a layer that Washboard can run. {hint}")
        section = _section(LAYERS[block.name], block)
        with tools.located(block.place()):
            sources = section.sources(index)
            shapes[index] = section.shape(*(shapes[source] for source in sources))
            if min(shapes[index]) < 1:
                raise wb.InputError("nothing is left of the image. Raise the width and height.")
            if any(isinstance(layers[source].section, Yolo) for source in sources if source >= 0):
                raise wb.InputError("it reads a [yolo] layer. Put a [route] before it.")
        layers.append(Layer(section, sources, shapes[sources[0]].channels, shapes[index]))
    classes = {layer.section.classes for layer in layers if isinstance(layer.section, Yolo)}
    if len(classes) != 1:
        raise wb.InputError(f"{path}: a detector needs [yolo] layers that agree on `classes`.")
    return Cfg(size, net.letter_box, classes.pop(), layers)


def _blocks(path: Path) -> list[_Block]:
    blocks: list[_Block] = []
    for number, written in enumerate(tools.read_text(path).split("\n"), 1):
        line = re.sub(r"[#;].*|\s", "", written)  # Darknet too drops every space
        key, equals, value = line.partition("=")
        heading = re.fullmatch(r"\[(\w+)\]", line)
        if heading:
            blocks.append(_Block(path, number, heading[1]))
        elif equals and blocks:
            blocks[-1].settings.append((number, key, value))
        elif line:
            raise wb.InputError(
                f"{path}, line {number}: '{written.strip()[:40]}' is neither a [section] nor a "
                "key=value inside one. Correct it, or check that this is the cfg."
            )
    return blocks


def _section(kind: type[Kind], block: _Block) -> Kind:
    known = {info.alias or name for name, info in kind.model_fields.items()}
    values: dict[str, str] = {}
    lines: dict[object, int] = {}
    for line, key, value in block.settings:
        if key in known:
            if values.setdefault(key, value) != value:
                raise wb.InputError(f"{block.place(line)} sets `{key}` twice. Keep one.")
            lines[key] = line
        elif kind is not Net and key not in kind.unused:  # the rest of [net] is about training
            raise wb.InputError(
                f"{block.place(line)} has `{key}`, which Washboard does not implement and which "
                f"may change the output. {tools.suggest(key, known)}"
            )
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        key = str(fault["loc"][0])
        if key not in values:
            raise wb.InputError(f"{block.place()} lacks `{key}`. Add it.") from error
        raise wb.InputError(
            f"{block.place(lines[key])}: {key}={values[key]} is not supported. {fault['msg']}."
        ) from error
