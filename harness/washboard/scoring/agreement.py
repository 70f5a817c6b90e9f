"""The default gate for data without labels, on which a constant model is perfectly consistent."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from washboard.api.audit import CLEAN
from washboard.api.records import Ragged, Records
from washboard.arrays import Array
from washboard.results import GateResult
from washboard.scoring.checks import ROUNDING, Check, Subject
from washboard.scoring.class_drops import ENOUGH_SUPPORT
from washboard.scoring.scorer import Scorer
from washboard.suite.gates import Gate
from washboard.tools.messages import abridge

_NAME = "agreement with the baseline"


def judge_agreement(scorer: Scorer) -> list[GateResult]:
    """Compare the answers on the clean images, which are the truth for the headline."""
    if scorer.headline.needs_labels or not scorer.paired:
        return []
    ours, theirs = (side.records(CLEAN, labelled=False) for side in (scorer.shared, scorer.paired))
    faults = list(_faults(ours, theirs))
    message = " ".join(faults) or (
        "The clean predictions are no constant's, and no class has vanished from them."
    )
    subject = Subject(scorer.headline.name, CLEAN, (CLEAN,))
    check = Check(Gate(max_drop=0), subject, default=True)
    score = scorer.shared.resampled(scorer.headline, [CLEAN]).estimate()
    result = check.result("failed" if faults else "passed", message, score, len(ours))
    return [result.model_copy(update={"gate": _NAME})]


def _faults(ours: Records, theirs: Records) -> Iterator[str]:
    new, old = ours.task.truth(ours), theirs.task.truth(theirs)
    # Where the baseline's own answers hardly vary, a constant is a fair answer.
    enough = min(ENOUGH_SUPPORT, len(ours) / 2)
    if not _departures(ours) and _departures(theirs) >= enough:
        yield "The model gives one and the same answer for every clean image."
    elif _no_better_than_a_constant(new, old, len(ours), enough):
        yield "The clean predictions agree with the baseline's no better than a constant would."
    vanished = [
        name
        for name, amounts in old.items()
        if name not in new and np.count_nonzero(amounts) >= ENOUGH_SUPPORT
    ]
    if vanished:
        yield f"The clean predictions no longer hold {abridge(vanished)}, as the baseline's did."


def _departures(records: Records) -> int:
    """How many samples have another record than the commonest."""
    columns = [
        np.split(column.values, np.cumsum(column.lengths)[:-1])
        if isinstance(column, Ragged)
        else column
        for column in records.columns.values()
    ]
    rows = Counter(b"|".join(cell.tobytes() for cell in row) for row in zip(*columns, strict=True))
    return len(records) - max(rows.values())


def _no_better_than_a_constant(
    new: Mapping[str, Array], old: Mapping[str, Array], count: int, enough: float
) -> bool:
    """Whether one answer of either model, given for every image, is as near to the old answers."""
    nothing = np.zeros(count)
    pairs = [(new.get(name, nothing), old.get(name, nothing)) for name in {**new, **old}]
    distance, constants = 0.0, np.zeros(2 * count)
    for ours, theirs in pairs:
        answers = np.nan_to_num(np.concatenate([theirs, ours]).astype(float), posinf=0, neginf=0)
        distance += np.abs(answers[:count] - answers[count:]).sum()
        constants += _summed_distances(answers, answers[:count])
    best, departing = int(constants.argmin()), np.zeros(count, bool)
    for ours, theirs in pairs:
        departing |= theirs != np.concatenate([theirs, ours])[best]
    return bool(departing.sum() >= enough and distance >= constants[best] * (1 - ROUNDING))


def _summed_distances(candidates: Array, values: Array) -> Array:
    """For each candidate, the sum of its distances from the values."""
    values = np.sort(values)
    totals, below = np.append(0, values.cumsum()), np.searchsorted(values, candidates)
    return candidates * (2 * below - len(values)) + totals[-1] - 2 * totals[below]
