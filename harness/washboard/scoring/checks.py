"""Spells a run's gates out as checks, each on one score."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from washboard.api.audit import CLEAN
from washboard.api.metric import Metric, Summary
from washboard.errors import InputError
from washboard.manifest import Manifest
from washboard.results import Estimate, GateResult, Status
from washboard.scoring.scorer import Scorer
from washboard.suite.gates import Gate, matching

ROUNDING = 1e-9
_DEFAULT_MEAN_DROP, _DEFAULT_CONDITION_DROP = 1.0, 3.0


@dataclass(frozen=True)
class GatedScore:
    """The score that a check is on."""

    metric: str
    target: str
    conditions: tuple[str, ...]
    """The target itself or, for a scenario, its members."""
    is_scenario: bool = False
    class_name: str | None = None
    slice: str | None = None

    def __str__(self) -> str:
        words = [self.metric, self.class_name and f"of {self.class_name}"]
        words += [self.slice and f"in {self.slice}", "over" if self.is_scenario else "under"]
        return " ".join([*filter(None, words), self.target])

    def within(self, scorer: Scorer) -> Scorer:
        """The scorer of its slice, if it has one."""
        return scorer.sliced(self.slice) if self.slice else scorer


@dataclass(frozen=True)
class Check:
    """One gate on one score."""

    gate: Gate
    subject: GatedScore
    default: bool = False

    def result(self, status: Status, message: str, score: Estimate, samples: int) -> GateResult:
        gate, subject = self.gate, self.subject
        return GateResult(
            gate=str(gate),
            id=gate.id,
            description=gate.description,
            default=self.default,
            target=subject.target,
            is_scenario=subject.is_scenario,
            metric=subject.metric,
            class_name=subject.class_name,
            slice=subject.slice,
            status=status,
            message=message,
            samples=samples,
            score=score,
        )


def require_judgeable(gates: Sequence[Gate], headline: Metric, *, has_baseline: bool) -> None:
    """Refuse a `max_drop` without a baseline, and a baseline that no gate would look at."""
    on_baseline = [gate for gate in gates if gate.max_drop is not None]
    if on_baseline and not has_baseline:
        raise InputError(
            f"The gate {on_baseline[0]} needs a baseline run. Give one with --baseline; to make "
            "the first, run with --no-gates."
        )
    if has_baseline and not on_baseline and headline.unit != "%":
        raise InputError(
            f"There is no default tolerance for {headline.name}, which is in {headline.unit}. Add "
            f"a gate such as {{metric: {headline.name}, max_drop: 0.5}}, or pass --no-gates."
        )


def checks_of(scorer: Scorer, gates: Sequence[Gate]) -> list[Check]:
    """The checks of these gates, then those of the default gates that no `max_drop` replaces."""
    checks = [Check(gate, subject) for gate in gates for subject in subjects_of(scorer, gate)]
    if not scorer.baseline or scorer.headline.unit != "%":
        return checks
    defaults = [Gate(condition=CLEAN, max_drop=_DEFAULT_MEAN_DROP)]
    if scorer.run.manifest.scenarios:
        defaults.append(Gate(scenario="*", max_drop=_DEFAULT_MEAN_DROP))
    defaults.append(Gate(max_drop=_DEFAULT_CONDITION_DROP))
    taken = {check.subject for check in checks if check.gate.max_drop is not None}
    for gate in defaults:
        subjects = [
            subject
            for subject in subjects_of(scorer, gate)
            if subject not in taken and not _is_a_part(subject, scorer.baseline.run.manifest)
        ]
        checks += [Check(gate, subject, default=True) for subject in subjects]
        taken.update(subjects)
    return checks


def _is_a_part(subject: GatedScore, baseline: Manifest) -> bool:
    """Whether it is what `--condition` left of a scenario, to which a mean's tolerance is unfair."""
    return (
        subject.is_scenario
        and subject.target not in baseline.scenarios
        and any(set(subject.conditions) < set(whole) for whole in baseline.scenarios.values())
    )


def subjects_of(scorer: Scorer, gate: Gate) -> Iterator[GatedScore]:
    """Each score that a gate is on."""
    scenarios, asker = scorer.run.manifest.scenarios, f"the gate {gate}"
    summaries = [summary.name for summary in scorer.registry.all(Summary)]
    gate.check_metric([metric.name for metric in scorer.metrics], summaries)
    metric = gate.metric or scorer.headline.name
    class_names: Sequence[str | None] = [None]
    if gate.class_name:
        by_class = scorer.metric(gate.metric) if gate.metric else scorer.class_metric
        known = scorer.class_counts(by_class) if by_class else {}
        class_names = matching(gate.class_name, known, f"the `class` of {asker}")
        metric = by_class.name if by_class else metric
    slices: Sequence[str | None] = [None]
    if gate.slice:
        slices = matching(gate.slice, scorer.slices, f"the `slice` of {asker}")
    for target in gate.targets([condition.id for condition in scorer.conditions], scenarios):
        members = tuple(scenarios[target]) if gate.scenario else (target,)
        whole = GatedScore(metric, target, members, bool(gate.scenario))
        for class_name, slice_name in product(class_names, slices):
            yield replace(whole, class_name=class_name, slice=slice_name)


def shown(estimate: Estimate) -> str:
    """A figure as a gate's message gives it."""
    if estimate.value is None:
        return f"no value ({estimate.reason})"
    if estimate.low is None or estimate.high is None:
        return f"{estimate.value:.2f}"
    return f"{estimate.value:.2f} (95% interval {estimate.low:.2f} to {estimate.high:.2f})"
