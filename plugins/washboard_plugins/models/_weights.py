"""Finds a module's weights in a checkpoint, and loads all of them.

A place is what stands before a module's own keys in a checkpoint, such as `state_dict.net.`.
"""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

import washboard as wb
from washboard import tools
from washboard_plugins.models._checkpoint import Stored, read_checkpoint

_AVERAGED = re.compile(r"(^|[._])(ema|swa|shadow|averaged)([._]|$)|EMA")


def load_weights(
    module: torch.nn.Module,
    path: Path,
    prefix: str | None = None,
    advice: str = "Check that the weights and the model belong together.",
    unused: tuple[str, ...] = (),
) -> set[str]:
    """Load the one copy of the weights that `prefix` allows, and return its keys.

    `unused` holds the prefixes of keys that serve in training alone, and may be left over.
    """
    stored = read_checkpoint(path)
    with tools.located(path):
        copy = _only_copy(stored, module.state_dict(), prefix)
    state = copy.state(stored)
    wb.restore_frequency_branch(module, state)
    expected = module.state_dict()

    spare = [key for key in state if key not in expected and not key.startswith(unused)]
    if prefix is not None:
        spare = [key for key in spare if not _AVERAGED.search(key)]
    problems = _problems(state, expected, spare)
    if problems:
        raise wb.InputError(
            f"{path} does not fit {type(module).__name__}: it {'; it '.join(problems)}. {advice}"
        )
    beside = [name for name, item in stored.items() if item.entry == copy.entry]
    beside = [name for name in beside if not name.startswith(copy.place)]
    if beside and prefix is None:
        raise wb.InputError(
            f"{path} holds {tools.abridge(beside, 3)} beside the weights of "
            f"{type(module).__name__}. If its answers need none of those, give "
            f"`weights_prefix: {copy.place.removeprefix(copy.entry)}`."
        )
    module.load_state_dict(state, strict=False)
    return set(state)


@dataclass(frozen=True)
class _Copy:
    """One copy of a module's weights: its place, and the entry of the checkpoint that holds it."""

    place: str
    entry: str

    def state(self, stored: Mapping[str, Stored]) -> dict[str, Tensor]:
        return {
            name.removeprefix(self.place): item.tensor
            for name, item in stored.items()
            if item.entry == self.entry and name.startswith(self.place)
        }


def _only_copy(
    stored: Mapping[str, Stored], expected: Mapping[str, Tensor], prefix: str | None
) -> _Copy:
    fits = _fits(stored, expected)
    if not stored or (not fits and any("_modules." in name for name in stored)):
        raise wb.InputError(
            "it holds pickled objects, which are never run, and no state dict. Save "
            "model.state_dict() instead; for a file from Ultralytics, write `type: ultralytics`."
        )
    if not fits:  # the caller then reports what the first entry lacks
        entry = next(iter(stored.values())).entry
        return _Copy(entry, entry)
    if stored.keys() == expected.keys() and _Copy("", "") in fits:
        # Bare weights leave no choice. `train` writes them for a suite that keeps its prefix.
        return _Copy("", "")
    if prefix:
        prefix = prefix.removesuffix(".") + "."
    allowed = list(fits) if prefix is None else _with_prefix(list(fits), prefix)
    best = max(fits[copy] for copy in allowed)
    first, *others = (copy for copy in allowed if fits[copy] == best)
    rivals = [other for other in others if not _alike(first.state(stored), other.state(stored))]
    if rivals:
        places = " or ".join(f"`weights_prefix: {copy.place!r}`" for copy in (first, *rivals))
        raise wb.InputError(
            "it holds several copies of the weights, such as the trained ones and their moving "
            f"average (EMA), and they score differently. Choose the one that you ship: {places}."
        )
    if prefix is None or not first.place.startswith(prefix):
        _refuse_unreadable_average(stored, first, {copy.entry for copy in (first, *others)})
    return first


def _fits(stored: Mapping[str, Stored], expected: Mapping[str, Tensor]) -> Counter[_Copy]:
    """Score how well each place fits: a point for each of the module's keys, and one for its shape."""
    fits: Counter[_Copy] = Counter()
    for name, (tensor, entry) in stored.items():
        key = name.removeprefix(entry)
        while key:
            if key in expected:
                points = 2 if tensor.shape == expected[key].shape else 1
                fits[_Copy(name.removesuffix(key), entry)] += points
            key = key.partition(".")[2]
    return fits


def _with_prefix(copies: list[_Copy], prefix: str) -> list[_Copy]:
    """The copies that a prefix names: in full, within their entry, or else in part."""
    named = (
        [copy for copy in copies if copy.place == prefix]
        or [copy for copy in copies if copy.place == copy.entry + prefix]
        or [copy for copy in copies if f".{prefix}" in f".{copy.place}"]
    )
    if not named:
        hint = tools.suggest(prefix, {copy.place for copy in copies})
        raise wb.InputError(f"none of the model's weights has the prefix '{prefix}'. {hint}")
    return named


def _refuse_unreadable_average(stored: Mapping[str, Stored], copy: _Copy, read: set[str]) -> None:
    """Some trainers keep their average as a bare list, or under names of their own."""
    for name, (tensor, entry) in stored.items():
        if entry not in read and tensor.numel() > 1 and _AVERAGED.search(name):
            raise wb.InputError(
                f"it also holds a moving average (EMA) of the weights, at {name}, but not as a "
                "whole state dict. To score the average, save it as one. To score the trained "
                f"weights, give `weights_prefix: {copy.place!r}`."
            )


def _problems(
    state: Mapping[str, Tensor], expected: Mapping[str, Tensor], spare: list[str]
) -> list[str]:
    # A safetensors file holds a tensor that two layers share only once.
    present = {tensor.data_ptr() for key, tensor in expected.items() if key in state}
    problems = {
        "lacks": [
            key
            for key, tensor in expected.items()
            if tensor.data_ptr() not in present and not key.endswith("num_batches_tracked")
        ],
        "has no place for": spare,
        "has another shape for": [
            f"{key} ({list(tensor.shape)}, not {list(expected[key].shape)})"
            for key, tensor in state.items()
            if key in expected and tensor.shape != expected[key].shape
        ],
    }
    return [f"{verb} {tools.abridge(keys, 4)}" for verb, keys in problems.items() if keys]


def _alike(state: Mapping[str, Tensor], other: Mapping[str, Tensor]) -> bool:
    return all(torch.equal(state[key], other[key]) for key in state.keys() & other.keys())
