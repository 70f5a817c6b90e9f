"""What a model looks at, and what its hidden layer makes of each perturbation."""

from collections.abc import Iterator, Sequence
from itertools import product

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field

import washboard as wb
from washboard import tools
from washboard.results import Estimate
from washboard_plugins.analyses.scale import middle_conditions
from washboard_plugins.analyses.study import Analysis, Point, Study, point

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
    key: dict[str, tuple[int, ...]] = Field(exclude=True, repr=False)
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
    clean: wb.Results
    points: dict[str, Point]
    hidden: Hidden | None
    """None for a model whose layers cannot be watched."""
    maps: list[SaliencyMap] = []


class Explanation(Analysis):
    available: int
    """How many samples the suite has; `clean.samples` of them were used."""
    models: list[ModelView]


def choose_conditions(suite: wb.Suite, patterns: Sequence[str]) -> list[wb.Condition]:
    """Those that match, or else the middle one of each perturbation."""
    if len(suite.conditions) == 1:
        raise wb.InputError(f"{suite.place} has no perturbation. Add one to its `scenarios`.")
    if patterns:
        chosen = [condition for condition in suite.matching(patterns) if condition.perturbation]
    else:
        chosen = middle_conditions(suite)
    if not chosen:
        raise wb.InputError("--condition matches only `clean`. Name a perturbation too.")
    if len(chosen) > _MOST_CONDITIONS:
        raise wb.InputError(
            f"The limit is {_MOST_CONDITIONS} conditions. Pick some with --condition."
        )
    return chosen


def view_model(name: str, study: Study, conditions: Sequence[wb.Condition]) -> ModelView:
    scorer = study.evaluate(conditions, name)
    return ModelView(
        name=name,
        clean=study.clean_results,
        points={
            condition.id: point(scorer, condition) for condition in (wb.Condition(), *conditions)
        },
        hidden=_hidden(study, scorer) if study.probe else None,
    )


def _hidden(study: Study, scorer: wb.Scorer) -> Hidden:
    from washboard_plugins.explain.hidden import embed, separability

    assert study.probe is not None
    names = [condition.id for condition in scorer.conditions]
    features = np.stack([scorer.probed(name)["features"] for name in names])
    overall, each = separability(features, scorer.resampling)
    places = embed(features, scorer.run.manifest.seed).astype(float).round(2)
    return Hidden(
        layer=study.probe.identity,
        width=features.shape[-1],
        separability=overall,
        recognised=dict(zip(names, each.tolist(), strict=True)),
        embedding=dict(zip(names, places.tolist(), strict=True)),
    )


def saliency_maps(
    study: Study, conditions: Sequence[wb.Condition], frames: int
) -> list[SaliencyMap]:
    """For some frames spread over the samples: clean, then under each condition."""
    count, settings = len(study.engine.plan.samples), study.engine.settings
    positions = sorted({(2 * index + 1) * count // (2 * frames) for index in range(frames)})
    cells = list(product(positions, [wb.Condition(), *conditions]))

    def draw(index: int) -> Iterator[tuple[int, SaliencyMap]]:
        yield index, _saliency_map(engine, *cells[index])

    maps = {}
    bar = tools.progress_bar("saliency", len(cells), show=settings.progress)
    with study.engine.under({"shown": conditions}) as engine, bar as advance:
        for index, made in tools.in_parallel(draw, range(len(cells)), engine.workers):
            maps[index] = made
            advance(1)
    return [maps[index] for index in sorted(maps)]


def _saliency_map(engine: wb.Engine, position: int, condition: wb.Condition) -> SaliencyMap:
    from washboard_plugins.explain.saliency import saliency

    [[outcome]] = engine.outcomes([position], [condition], keep_scenes=True)
    assert outcome.scene is not None
    task, label, prediction = engine.subject.task, outcome.label, outcome.prediction
    with tools.blame(f"The saliency of {outcome} failed"):
        heat, method = saliency(engine.subject, outcome.scene, prediction)
        small, scale = tools.thumbnail(outcome.scene.pixels(), _SIDE)
        drawn = task.draw(small.copy(), scale, label, prediction)
        return SaliencyMap(
            sample=outcome.sample,
            condition=condition.id,
            method=method,
            caption=task.caption(label, prediction),
            key={name: tuple(rgb) for name, rgb in task.key(label, prediction).items()},
            heat=heat,
            frame=tools.data_uri(drawn, _PICTURE_BYTES),
            overlay=tools.data_uri(_overlay(small, heat), _PICTURE_BYTES),
        )


def _overlay(picture: wb.Image, heat: wb.Array) -> wb.Image:
    """Warm colours on a dimmed grey copy of the frame."""
    heat = cv2.resize(heat, picture.shape[1::-1], interpolation=cv2.INTER_LINEAR)
    colours = cv2.applyColorMap((64 + 191 * heat).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1]
    grey = 0.6 * cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)[..., None]
    cover = (1.5 * heat).clip(0, 0.85)[..., None]
    return np.asarray(cover * colours + (1 - cover) * grey, np.uint8)
