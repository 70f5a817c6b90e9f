"""What an ONNX file says of itself, read without the `onnx` package, which users need not have."""

import ast
import mmap
import re
from pathlib import Path
from typing import Any


def external_weights(path: Path) -> dict[str, Path]:
    """The other files that hold its tensors, by the names that it gives them."""
    files = {name: path.parent / name for name in _values(path, "location")}
    return {name: file for name, file in files.items() if file.is_file()}


def metadata(path: Path, key: str) -> Any:
    """One value of its metadata, or None. Ultralytics writes lists and dicts as Python literals."""
    values = _values(path, key)
    if not values:
        return None
    try:
        return ast.literal_eval(values[-1])
    except (ValueError, SyntaxError):
        return values[-1]


def _values(path: Path, key: str) -> list[str]:
    """The value of every key-value entry with this key, however deep in the graph it lies.

    Protobuf writes such an entry as field 1, the key, and then field 2, the value. Each has its
    length in front, in groups of seven bits, lowest first.
    """
    if not path.stat().st_size:
        return []
    start = re.escape(bytes([0x0A, len(key), *key.encode(), 0x12]))
    values = []
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        for match in re.finditer(start + rb"([\x80-\xff]{0,3}[\x00-\x7f])", content):
            length = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(match[1]))
            values.append(content[match.end() : match.end() + length].decode(errors="replace"))
    return values
