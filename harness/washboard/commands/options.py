"""The options that every command on a suite shares."""

import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypedDict

from washboard.api.plugin import Plugin
from washboard.plan import Plan
from washboard.running.settings import Settings
from washboard.suite.suite import SuiteSource, load_suite


class SuiteOptions(TypedDict, total=False):
    model: Any
    """In place of the suite's: a torch module, a function of a NumPy batch, or a model section."""
    dataset: Any
    """In place of the suite's: a sequence of images or (image, label) pairs, or a section."""
    set: Iterable[str]
    """Assignments such as `model.width=200`."""
    plugins: Iterable[str | Path | type[Plugin]]
    limit: int | None
    workers: int | None
    batch_size: int | None
    device: str
    progress: bool


def prepare(source: SuiteSource, options: SuiteOptions) -> tuple[Plan, Settings]:
    """Read the suite and its dataset."""
    if unknown := options.keys() - SuiteOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument '{min(unknown)}'")
    settings = Settings(
        options.get("workers"),
        options.get("batch_size"),
        options.get("device", "auto"),
        options.get("progress", True),
    )
    suite = load_suite(
        source,
        overrides=options.get("set", ()),
        plugins=options.get("plugins", ()),
        model=options.get("model"),
        dataset=options.get("dataset"),
    )
    return Plan.read(suite).limited(options.get("limit")), settings


def output_folder(out: str | Path | None, name: str, fingerprint: str | None) -> Path:
    """What cannot be fingerprinted gets a new folder each time."""
    if out is not None:
        return Path(out).expanduser()
    return Path("reports") / f"{name}-{(fingerprint or uuid.uuid4().hex)[:10]}"
