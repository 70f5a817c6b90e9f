"""Whether a model's answers depend on its input alone, on chance, or on earlier calls."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from washboard.arrays import Array
from washboard.errors import InputError
from washboard.inference.inputs import Input
from washboard.inference.subject import Subject

_OPENING = (0, 1, 0, 0, 1)
_ROUND = (1, 1, 1, 0, 1, 0, 0, 0, 0, 1, 1, 0, 0, 1, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0)
_ROUNDS = 3
_SHUFFLES = 20_000  # so each of the three tests refuses a random model once in that many runs
_MOST_VALUES = 50_000


def is_repeatable(subject: Subject, inputs: Sequence[Input]) -> bool:
    """Return whether the model gives one answer to one input, or else answers at random.

    Raise `InputError` if its answers depend on earlier calls. Two of the inputs are shown in turns,
    which takes five calls if the answers repeat. Only if they do not, 72 more calls tell why.
    """
    pair = [inputs[0], _most_unlike(inputs)]
    rounding = 1e-4 if subject.model.precision == "float32" else 2e-2
    order: list[int] = []
    answers: list[Array] = []

    def show(turns: Sequence[int]) -> Array:
        """Return the distances between all the answers so far."""
        for turn in turns:
            order.append(turn)
            answers.append(_thinned(numbers_in(subject.predict([pair[turn]])[0])))
        return _distances(answers, rounding)

    distances = show((0, 0) if pair[0] is pair[1] else _OPENING)
    if not distances.any():
        # One answer to both may be an old answer that the model holds on to.
        pair[1] = _negative(pair[0])
        order[:] = [0] * len(order)
        try:
            distances = show(_OPENING[1:])
            if not distances.any():
                distances = show([1] * 8 + [0])
        except Exception:
            return True  # a model need not take a picture that is not the user's
    if not distances[np.equal.outer(order, order)].any():
        return True
    distances = show(_ROUND * _ROUNDS)
    if _follow_a_pattern(np.array(order), distances):
        raise InputError(_advice(subject))
    return False


def _advice(subject: Subject) -> str:
    if subject.model.stateful:
        return (
            "a fresh instance of the model remembers what other instances saw. Keep its state in "
            "the instance that `factory` builds, and not in a class, a global or `postprocess`."
        )
    return (
        "the model's answers depend on its earlier calls, so one condition would spill into the "
        "next. Give a `factory` that builds it and write `stateful: true`: each clip and condition "
        "then gets a fresh instance, and its frames in order."
    )


def _follow_a_pattern(order: Array, distances: Array) -> bool:
    """Return whether the answers to one input are more alike in some calls than chance allows."""
    calls = np.arange(len(order))
    same_input = np.equal.outer(order, order)
    late = calls >= len(order) - 2 * len(_ROUND)
    if not distances[same_input & np.outer(late, late)].any():
        return True  # a state that has settled
    apart, previous = np.abs(np.subtract.outer(calls, calls)), np.roll(order, 1)
    patterns = (np.equal.outer(previous, previous), apart == len(_ROUND), apart <= 4)
    # Chance is measured by shuffling the answers to each input among its calls.
    rng, shuffled = np.random.default_rng(0), np.tile(calls, (_SHUFFLES, 1))
    for turn in (0, 1):
        shuffled[:, order == turn] = rng.permuted(shuffled[:, order == turn], axis=1)
    for alike in patterns:
        pairs = np.argwhere(np.triu(alike & same_input, 1))
        by_chance = np.zeros(_SHUFFLES)
        for first, second in pairs:
            by_chance += distances[shuffled[:, first], shuffled[:, second]]
        if distances[*pairs.T].sum() < by_chance.min() * (1 - 1e-9):
            return True
    return False


def _most_unlike(inputs: Sequence[Input]) -> Input:
    first = inputs[0].image.astype(np.float32)
    others = [item for item in inputs if item.image.shape == first.shape]
    return max(others, key=lambda item: float(np.abs(item.image - first).mean()))


def _negative(item: Input) -> Input:
    processed = None if item.processed is None else -item.processed
    return dataclasses.replace(item, image=255 - item.image, processed=processed)


def numbers_in(prediction: Any) -> Array:
    """Return all the numbers in a prediction of any task, as one vector. Text counts as its bytes."""
    if dataclasses.is_dataclass(prediction):
        prediction = [getattr(prediction, field.name) for field in dataclasses.fields(prediction)]
    if isinstance(prediction, Mapping):
        prediction = list(prediction.values())
    if isinstance(prediction, list | tuple):
        return np.concatenate([[], *map(numbers_in, prediction)])
    if isinstance(prediction, str):
        return np.frombuffer(prediction.encode(errors="replace"), np.uint8)
    array = np.ravel(prediction)
    return array if array.dtype.kind in "biuf" else np.zeros(0)


def _thinned(numbers: Array) -> Array:
    kept = numbers[:: len(numbers) // _MOST_VALUES + 1]
    return np.nan_to_num(kept.astype(float), posinf=0, neginf=0)


def _distances(answers: Sequence[Array], rounding: float) -> Array:
    """Return how far each two answers lie apart, where a difference in rounding counts as none."""
    length = max(map(len, answers))
    table = np.array([np.pad(answer, (0, length - len(answer))) for answer in answers])
    sizes = np.abs(table).max(axis=0, initial=0)
    tolerance = rounding * (sizes + sizes.max(initial=0) / 10)
    rows = (np.abs(table - answer) for answer in table)
    return np.array([gaps.sum(axis=1, where=gaps > tolerance) for gaps in rows])
