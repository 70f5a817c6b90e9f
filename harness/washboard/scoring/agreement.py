"""The default gates for data without labels, on which a constant model is perfectly consistent."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from washboard.api.audit import CLEAN
from washboard.api.metric import Metric
from washboard.api.records import Ragged, Records
from washboard.arrays import Array
from washboard.results import GateResult, Status
from washboard.scoring.checks import ROUNDING, Check, GatedScore
from washboard.scoring.class_drops import ENOUGH_SUPPORT
from washboard.scoring.scorer import Scorer
from washboard.suite.gates import Gate
from washboard.tools.messages import abridge

_DECIMALS = 3  # a constant model's answers can still differ by their rounding errors


def judge_variety(scorer: Scorer, checks: Sequence[Check]) -> list[GateResult]:
    """Fail a constant model, which would meet any `min` on its consistency."""
    metrics = {metric.name: metric for metric in scorer.metrics}
    limited = (
        metrics.get(check.subject.metric, scorer.headline)  # a summary is of the headline
        for check in checks
        if check.gate.min is not None or check.gate.max is not None
    )
    metric = next((metric for metric in limited if not metric.needs_labels), None)
    if metric is None or _looks_at_images(scorer, metric):
        return []
    message = (
        "The model gives much the same answer for every image, so its consistency shows nothing. "
        "Check its keys. If that answer is right, add images that have another, or give labels."
    )
    return [_result(scorer, "no constant answer", "failed", message)]


def _looks_at_images(scorer: Scorer, metric: Metric) -> bool:
    """Whether its answers vary. One image alone cannot show that they do not."""
    clean = scorer.records(CLEAN, labelled=False)
    if len(clean) < 2 or (_departures(clean) and not scorer.task.answers_alike(clean)):
        return True
    if scorer.task.labels_move:  # a warp would lower even a constant's score
        return False
    # Images of one class rightly get one answer, but some condition then sways it.
    scores = np.array([scorer.resampled(metric, [name]).value for name in scorer.cells.present])
    return bool((np.abs(scores - scores[0]) > ROUNDING).any())


def judge_agreement(scorer: Scorer) -> list[GateResult]:
    """Compare the clean answers with the baseline's, where no label says which are right."""
    if not scorer.paired or scorer.headline.needs_labels:
        return []
    ours, theirs = (side.records(CLEAN, labelled=False) for side in (scorer.shared, scorer.paired))
    faults = " ".join(_faults(ours, theirs))
    agrees = "The clean predictions are no constant's, and no class has vanished from them."
    status: Status = "failed" if faults else "passed"
    return [_result(scorer, "agreement with the baseline", status, faults or agrees)]


def _result(scorer: Scorer, gate: str, status: Status, message: str) -> GateResult:
    check = Check(Gate(max_drop=0), GatedScore(scorer.headline.name, CLEAN, (CLEAN,)), default=True)
    score = scorer.shared.resampled(scorer.headline, [CLEAN]).estimate()
    result = check.result(status, message, score, len(scorer.shared.cells.samples(CLEAN)))
    return result.model_copy(update={"gate": gate})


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
    return len(records) - max(Counter(_rows(records)).values(), default=0)


def _rows(records: Records) -> Iterator[bytes]:
    """Each sample's record, in a form that is the same for like records."""
    columns = []
    for column in records.columns.values():
        values = column.values if isinstance(column, Ragged) else column
        if values.dtype.kind == "f":
            values = values.round(_DECIMALS) + 0.0  # the sum turns -0.0 into 0.0
        ends = column.lengths.cumsum()[:-1] if isinstance(column, Ragged) else None
        columns.append(values if ends is None else np.split(values, ends))
    return (b"|".join(cell.tobytes() for cell in row) for row in zip(*columns, strict=True))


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
