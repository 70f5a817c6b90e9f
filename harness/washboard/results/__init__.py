"""What `results.json` holds. Every report is drawn from this alone."""

from washboard.results.gates import (
    BaselineInfo as BaselineInfo,
    GateResult as GateResult,
    Pairing as Pairing,
    Status as Status,
)
from washboard.results.run import (
    Evaluations as Evaluations,
    Floor as Floor,
    MetricInfo as MetricInfo,
    Results as Results,
)
from washboard.results.scores import (
    ClassResult as ClassResult,
    ConditionResult as ConditionResult,
    Estimate as Estimate,
    ScenarioResult as ScenarioResult,
    Scored as Scored,
    SliceInfo as SliceInfo,
    WeakSlice as WeakSlice,
)
