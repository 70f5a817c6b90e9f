"""Results and pictures with known contents, for the reports to draw."""

import base64
import io

import numpy as np
import PIL.Image

from washboard.api.audit import ConditionInfo
from washboard.gallery import Closeup, ConditionPictures, Focus, Gallery, Picture
from washboard.results import (
    BaselineInfo,
    ClassResult,
    ConditionResult,
    Estimate,
    Evaluations,
    Floor,
    GateResult,
    MetricInfo,
    Results,
    ScenarioResult,
    Scored,
    SliceInfo,
    WeakSlice,
)
from washboard_plugins.reports.compare._ranking import Comparison, Rank

ACCURACY = MetricInfo(title="MA", unit="%", higher_is_better=True, description="Mean accuracy.")
ERROR = MetricInfo(title="MAE", unit="degrees", higher_is_better=False)
NASTY = [
    "<script>window.hacked=1</script>",
    "</script><img src=x onerror='window.hacked=1'>",
    '<a href="x">link</a><b>bold</b>&amp;%{x}',
    "=1+1",
    "[red]x[/blue] :smile:",
    "a|b `c` *d* _e_ [f](g) \\",
    "__proto__",
    '"\x1b[31m\x00\x07\r\n\u202e',
]


def around(value, margin=2.0):
    return Estimate(value=value, low=value - margin, high=value + margin)


def condition(info, accuracy, change=None, classes=("car", "bus"), measures=None):
    """The first class is common and surely loses. The second is rare, and may lose more."""
    loss = 95 - accuracy
    common, rare = classes
    by_class = {common: (123, loss / 2, 0.1), rare: (1, loss, 200)}
    result = ConditionResult(
        condition=info,
        scores={"ma": around(accuracy), "mae": around(3 + loss / 2, 0.5)},
        samples=200,
        compared=0 if change is None else 200,
        per_class={"ma": {name: 90 - lost for name, (_, lost, _) in by_class.items()}},
        classes={
            name: ClassResult(
                scores={"ma": around(90 - lost)},
                count=count,
                samples=count,
                loss=around(lost, doubt),
            )
            for name, (count, lost, doubt) in reversed(by_class.items())
        },
        slices={
            f"{common} dark": Scored(
                scores={"ma": around(accuracy - 9), "mae": around(7)}, samples=41
            )
        },
        measures=measures or {},
    )
    if change is not None:
        result.baseline = {
            "ma": around(accuracy - change),
            "mae": around(3 + loss / 2 + change / 2),
        }
        result.change = {"ma": around(change, 1), "mae": around(-change / 2, 0.5)}
    return result


def gate(target, status, drop=0.0):
    return GateResult(
        gate="{max_drop: 3}",
        target=target,
        is_scenario=False,
        metric="ma",
        status=status,
        message=f"{target}: MA fell by {drop} points against the baseline.",
        score=around(50),
        samples=200,
        ruled_out=1.5 if status == "passed" else None,
        drop=around(drop),
    )


def results(names=("blur", "fog"), attacks=("fgsm",), *, baseline=True, text=None, **changes):
    """The last name at level 5 is weakest. Against the baseline, the first at level 3 fails.

    With `text`, every name and sentence that a user or plugin controls is that text.
    """
    classes = (text, "bus") if text else ("car", "bus")
    conditions = [
        condition(ConditionInfo(id="clean", name="clean"), 95, 0.2 if baseline else None, classes)
    ]
    for row, name in enumerate(names, 1):
        for level in range(1, 6):
            info = ConditionInfo(
                id=f"{name}/{level}", name=name, level=level, strength=level, unit=text or "sigma"
            )
            info = info.model_copy(update={"description": text or f"More {name}, step {level}."})
            change = {(1, 3): -12.0, (1, 4): -3.5, (2, 5): 6.0}.get((row, level), 0.2)
            accuracy = 95 - level * 12 * row / len(names)
            conditions.append(condition(info, accuracy, change if baseline else None, classes))
    for name in attacks:
        for strength in (0.5, 2, 8):
            info = ConditionInfo(id=f"{name}@{strength}", name=name, strength=strength, unit="eps")
            measures = {(text or "effective_epsilon").replace(".", ""): 0.8 * strength}
            change = 0.2 if baseline else None
            conditions.append(condition(info, 90 - 4 * strength, change, classes, measures))
    ids = [result.condition.id for result in conditions]
    scores = {"ma": around(70), "mae": around(9), "mpc": around(70), "rpc": around(73.7)}
    if baseline:
        scores |= {"amai": around(-1.5), "mce": Estimate(reason=text or "The baseline is perfect.")}
    change = {"ma": around(-1.5)} if baseline else {}
    scenario = ScenarioResult(
        scores=scores, change=change, conditions=ids[1:], slices=conditions[3].slices, samples=200
    )
    statuses = {f"{names[0]}/3": ("failed", 12.0), f"{names[0]}/4": ("inconclusive", 3.5)}
    accuracy = MetricInfo(title=text, unit="%", higher_is_better=True) if text else ACCURACY
    made = Results(
        name=text or "roads",
        description=text or "Made-up scores.",
        task=text or "steering",
        complete=True,
        samples=200,
        planned_samples=200,
        metrics={"ma": accuracy, "mae": ERROR},
        summaries={"mpc": "mPC", "rpc": text or "rPC", "amai": "AMAI", "mce": "mCE"},
        summary_descriptions={"mpc": "Mean performance.", "mce": text or "Mean corruption error."},
        evaluations=Evaluations(computed=1200, reused=1600),
        class_metric="ma",
        classes=dict(reversed(conditions[3].classes.items())),
        slices={
            f"{classes[0]} dark": SliceInfo(
                column="brightness", description=text or "at most 60", samples=41
            )
        },
        weak_slices=[
            WeakSlice(
                slice="camera=B",
                column="camera",
                condition=ids[1],
                samples=30,
                loss=9,
                loss_elsewhere=1,
                p_value=0.01,
                message=text or "It hurts camera=B more.",
            )
        ],
        baseline_summaries=["amai", "mce"] if baseline else [],
        conditions=dict(zip(ids, conditions, strict=True)),
        scenarios={text or "single": scenario},
        floor=Floor(name=text or "always straight", scores={"ma": 72.0, "mae": 11.0}),
        baseline=BaselineInfo(name=text or "before") if baseline else None,
        verdict="failed" if baseline else None,
        gates=[gate(name, *statuses.get(name, ("passed",))) for name in ids if baseline],
        findings=[text or "The slope of prediction on label is 0.3."],
        resampling=text or "95% intervals from blocks of 5 frames.",
        seed=0,
        device=text or "cpu",
        suite={"task": text or "steering"},
        fingerprints={"model": "abc123", "data": None},
        versions={text or "washboard": "0.1.0"},
    )
    return made.model_copy(update=changes)


def comparison(first="old", second="new", **options):
    """The first run is really better over the scenario, and level with the second when clean."""
    runs = {first: results(**options), second: results(**options)}
    (scenario,) = runs[first].scenarios
    rankings = {
        group: [
            Rank(run=first, score=around(71.5), better_than=beaten),
            Rank(run=second, score=around(70), better_than=[]),
        ]
        for group, beaten in (("clean", []), (scenario, [second]))
    }
    return Comparison(runs=runs, rankings=rankings)


def jpeg(seed, side=32):
    pixels = np.random.default_rng(seed).integers(0, 256, (side, 2 * side, 3), np.uint8)
    file = io.BytesIO()
    PIL.Image.fromarray(pixels).save(file, "JPEG")
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def gallery(results, samples=("first.jpg", "worst.jpg"), side=32):
    """Every picture differs. Conditions with a measure have a magnified change."""
    seeds = iter(range(10**6))

    def picture(sample, changed=False):
        change = {"change": jpeg(next(seeds), side), "magnification": 16} if changed else {}
        image = jpeg(next(seeds), side)
        key = {f"label of {sample}": (86, 180, 233)}
        return Picture(
            sample=sample, caption=f"of {sample}", score=50, image=image, key=key, **change
        )

    closeups = []
    for failed in (gate for gate in results.gates if gate.status == "failed"):
        focus = Focus(condition=failed.target, metric="ma", order="baseline")
        worse = picture("worse.jpg").model_copy(update={"baseline": picture("worse.jpg")})
        against = Closeup.baseline_of(results, focus)
        closeups.append(Closeup(focus=focus, against=against, pictures=[worse]))

    return Gallery(
        conditions={
            name: ConditionPictures(
                example=picture(samples[0], bool(result.measures)),
                worst=[picture(sample) for sample in samples[1:]],
            )
            for name, result in results.conditions.items()
        },
        clean={sample: picture(sample) for sample in samples},
        closeups=closeups,
    )
