"""Finds a suite's file, follows its `extends`, and applies `--set`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from washboard.api.options import Located, locate
from washboard.errors import InputError
from washboard.suite.yaml_reading import MAX_DEPTH, key_of, parse, read_yaml, text_at, where
from washboard.tools.messages import suggest

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the bundled suites inside the package; a checkout, at its top.
BUNDLED = (
    _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parents[1] / "suites"
)


def bundled_names() -> list[str]:
    return sorted(file.stem for file in BUNDLED.glob("*.yaml"))


def find_suite(name: str | Path) -> Path:
    """A path or, without an extension, a bundled suite's name."""
    if isinstance(name, Path) or Path(name).suffix or len(Path(name).parts) > 1:
        file = locate(name)
        if not file.exists():
            raise InputError(f"{_at(name)}{file} does not exist. Check the path.")
        return file
    if name not in bundled_names():
        hint = suggest(name, bundled_names())
        raise InputError(f"{_at(name)}there is no bundled suite '{name}'. {hint}")
    return BUNDLED / f"{name}.yaml"


def _at(value: object) -> str:
    return f"{where(value)}: " if isinstance(value, Located) else ""


def inherit(document: Any, chain: tuple[Path, ...] = ()) -> dict[Any, Any]:
    """The document with the top-level keys of the suites that it extends."""
    if not isinstance(document, Mapping):
        origin = chain[-1] if chain else "suite"
        raise InputError(f"{origin}: a suite is a mapping of keys such as task, dataset and model.")
    own = dict(document)
    parent = own.pop("extends", None)
    if parent is None:
        return own
    if not isinstance(parent, str | Path):
        raise InputError(f"{where(key_of(document, 'extends'))}: `extends` takes one name or path.")
    file = find_suite(parent)
    if file in chain or len(chain) > MAX_DEPTH:
        loop = " -> ".join(path.name for path in (*chain, file))
        raise InputError(f"{where(parent)}: `extends` goes in a loop ({loop}). Remove one.")
    inherited = inherit(read_yaml(file), (*chain, file))
    replaced = {*own, "description"}  # the parent's may no longer be true
    return {key: value for key, value in inherited.items() if key not in replaced} | own


def assign(document: dict[Any, Any], assignment: str) -> dict[Any, Any]:
    """A copy with `KEY.PATH=VALUE` applied. A path in the value is relative to the current folder."""
    path, equals, text = assignment.partition("=")
    if not equals or not path:
        raise InputError(
            f"--set {assignment}: write it as KEY.PATH=VALUE, such as model.width=200."
        )
    origin = Path.cwd() / "--set"
    keys = [text_at(key.strip(), origin, 1) for key in path.split(".")]
    return _assigned(document, keys, parse(text, origin))


def _assigned(node: Any, keys: list[Located], value: Any) -> Any:
    if not keys:
        return value
    key, *rest = keys
    if isinstance(node, list):
        if not key.isdecimal() or int(key) >= len(node):
            raise InputError(f"--set: '{key}' is not an index from 0 to {len(node) - 1}.")
        return [_assigned(old, rest, value) if i == int(key) else old for i, old in enumerate(node)]
    mapping = _as_mapping(node)
    new = _assigned(mapping.get(key), rest, value)
    if not rest and key_of(mapping, key) is not None and not isinstance(new, dict | list):
        del mapping[key]  # so that an error points here, not at the file
    return mapping | {key: new}


def _as_mapping(node: Any) -> dict[Any, Any]:
    """A plugin's bare name is short for a mapping with its `type`."""
    if isinstance(node, Mapping):
        return dict(node)
    return {} if node is None else {"type": node}
