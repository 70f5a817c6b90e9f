"""What a model looks at, and what its hidden layer makes of each perturbation."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from washboard.analysis.study import Analysis, Point, Study, point
from washboard.arrays import Array, Image
from washboard.errors import InputError
from washboard.running.parallel import in_parallel, progress_bar
from washboard.running.pictures import data_uri, thumbnail
from washboard.scoring.results import Estimate, Results
from washboard.scoring.scorer import Scorer
from washboard.suite.conditions import Condition
from washboard.suite.gates import matching
from washboard.suite.suite import Suite
from washboard.tools.messages import blame

MOST_POINTS = 2400
"""In a t-SNE: more would take minutes and show no more."""
_MOST_CONDITIONS = 200
_SIDE, _PICTURE_BYTES = 320, 30_000


class SaliencyMap(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    sample: str
    condition: str
    method: str
    caption: str
    heat: np.ndarray = Field(exclude=True, repr=False)
    """Covers the whole frame, at a lower resolution; its peak is 1."""
    frame: str = Field(exclude=True, repr=False)
    overlay: str = Field(exclude=True, repr=False)
    """Like `frame`, a data URI."""


class Hidden(BaseModel):
    layer: str
    width: int
    separability: Estimate
    """How often, in percent, a linear classifier names the condition from the features."""
    recognised: dict[str, float]
    """The same for each condition."""
    embedding: dict[str, list[tuple[float, float]]]
    """The t-SNE: each condition's samples."""


class ModelView(BaseModel):
    name: str
    clean: Results
    points: dict[str, Point]
    hidden: Hidden | None
    """None for a model whose layers cannot be watched."""
    maps: list[SaliencyMap] = []


class Explanation(Analysis):
    available: int
    """How many samples the suite has; `clean.samples` of them were used."""
    models: list[ModelView]


def choose_conditions(suite: Suite, patterns: Sequence[str]) -> list[Condition]:
    """Those that match, or else the middle one of each perturbation."""
    listed = suite.conditions[1:]
    if not listed:
        raise InputError(
            f"{suite.file or 'suite'} has no perturbation. Add one to its `scenarios`."
        )
    chosen: dict[str, Condition] = {}
    by_id = {one.id: one for one in listed}
    for pattern in patterns:
        named = [one.id for one in listed if one.name == pattern]
        chosen |= {
            id: by_id[id] for id in named or matching(pattern, by_id, f"--condition {pattern}")
        }
    if not patterns:
        for name in dict.fromkeys(one.name for one in listed):
            own = [one for one in listed if one.name == name]
            chosen[own[len(own) // 2].id] = own[len(own) // 2]
    if len(chosen) > _MOST_CONDITIONS:
        raise InputError(f"The limit is {_MOST_CONDITIONS} conditions. Pick some with --condition.")
    return list(chosen.values())


def view_model(name: str, study: Study, conditions: Sequence[Condition]) -> ModelView:
    scorer = study.evaluate(conditions, name)
    return ModelView(
        name=name,
        clean=study.clean_results,
        points={one.id: point(scorer, one) for one in (Condition(), *conditions)},
        hidden=_hidden(study, scorer) if study.probe else None,
    )


def _hidden(study: Study, scorer: Scorer) -> Hidden:
    from washboard.analysis.hidden import embed, separability

    assert study.probe is not None
    clean, *others = names = [condition.id for condition in scorer.conditions]
    probed = [study.clean.probed(clean), *map(scorer.probed, others)]
    features = np.stack([one["features"] for one in probed])
    overall, each = separability(features, scorer.resampling)
    places = embed(features, scorer.run.manifest.seed).astype(float).round(2)
    return Hidden(
        layer=study.probe.identity,
        width=features.shape[-1],
        separability=overall,
        recognised=dict(zip(names, each.tolist(), strict=True)),
        embedding=dict(zip(names, places.tolist(), strict=True)),
    )


def saliency_maps(study: Study, conditions: Sequence[Condition], frames: int) -> list[SaliencyMap]:
    """For some frames spread over the samples: clean, then under each condition."""
    from washboard.analysis.saliency import saliency

    count, settings = len(study.runner.plan.samples), study.runner.settings
    positions = sorted({(2 * index + 1) * count // (2 * frames) for index in range(frames)})
    jobs = list(enumerate((at, one) for at in positions for one in (Condition(), *conditions)))

    def draw(job: tuple[int, tuple[int, Condition]]) -> Iterator[tuple[int, SaliencyMap]]:
        index, (position, condition) = job
        ((one,),) = runner.outcomes([position], [condition], keep_scenes=True)
        assert one.scene is not None
        task = runner.subject.task
        with blame(f"The saliency of {one} failed"):
            heat, method = saliency(runner.subject, one.scene, one.prediction)
            small, scale = thumbnail(one.scene.pixels(), _SIDE)
            drawn = task.draw(small.copy(), scale, one.label, one.prediction)
            caption = task.caption(one.label, one.prediction)
        yield (
            index,
            SaliencyMap(
                sample=one.sample,
                condition=condition.id,
                method=method,
                caption=caption,
                heat=heat,
                frame=data_uri(drawn, _PICTURE_BYTES),
                overlay=data_uri(_overlay(small, heat), _PICTURE_BYTES),
            ),
        )

    maps = {}
    bar = progress_bar("saliency", len(jobs), show=settings.progress)
    with study.runner.under({"shown": conditions}) as runner, bar as advance:
        for index, made in in_parallel(draw, jobs, settings.threads):
            maps[index] = made
            advance(1)
    return [maps[index] for index in sorted(maps)]


def _overlay(picture: Image, heat: Array) -> Image:
    """Warm colours on a dimmed grey copy of the frame."""
    heat = cv2.resize(heat, picture.shape[1::-1], interpolation=cv2.INTER_LINEAR)
    colours = cv2.applyColorMap((64 + 191 * heat).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1]
    grey = 0.6 * cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)[..., None]
    cover = (1.5 * heat).clip(0, 0.85)[..., None]
    return np.asarray(cover * colours + (1 - cover) * grey, np.uint8)
