"""Judges a run by its gates."""

from collections.abc import Callable, Sequence

from washboard.arrays import Array
from washboard.results import GateResult, Results, Status
from washboard.scoring.agreement import judge_agreement, judge_variety
from washboard.scoring.checks import checks_of
from washboard.scoring.class_drops import judge_classes
from washboard.scoring.drops import judge_drops
from washboard.scoring.early_stopping import Looks, next_cells
from washboard.scoring.limits import judge_limits
from washboard.scoring.scorer import Scorer
from washboard.store import StoredRun


def judge(scorer: Scorer) -> list[GateResult]:
    """The verdicts of the gates that the run's manifest puts in force."""
    gates = scorer.run.manifest.gates
    if gates is None:
        return []
    checks, looks = checks_of(scorer, gates), Looks(scorer)
    judged = [*judge_limits(looks, checks), *judge_drops(looks, checks)]
    passed = {result.target for result in judged if result.status == "passed"}
    judged += judge_classes(looks, checks, passed)
    return [*judged, *judge_variety(scorer, checks), *judge_agreement(scorer)]


def gated(scorer: Scorer, results: Results) -> Results:
    """The results with their verdict. A partial run gets one only if it stopped early by design."""
    run = scorer.run
    if not run.complete and (not run.manifest.early_stop or next_cells(run).any()):
        return results
    judged = judge(scorer)
    if not run.complete and next_cells(run, judged).any():
        return results
    verdict = overall(judged, allow_inconclusive=run.manifest.allow_inconclusive)
    update = {"gates": judged, "verdict": verdict, "early_stopped": not run.complete}
    return results.model_copy(update=update)


def record_until_settled(run: StoredRun, record: Callable[[Array], Scorer]) -> Scorer:
    """Stop early. `record` adds a (conditions, samples) mask of records, and scores all so far."""
    scorer = record(next_cells(run))
    while (wanted := next_cells(scorer.run, judge(scorer))).any():
        scorer = record(wanted)
    return scorer


def overall(judged: Sequence[GateResult], *, allow_inconclusive: bool) -> Status | None:
    statuses = {result.status for result in judged}
    if "failed" in statuses:
        return "failed"
    if "inconclusive" in statuses and not allow_inconclusive:
        return "inconclusive"
    return "passed" if statuses else None
