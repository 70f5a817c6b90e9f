"""Keeps the paths and a short clip in a drive's folder, for its page."""

import base64
import io
from collections import deque
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageOps
from pydantic import BaseModel, ValidationError

import washboard as wb
from washboard import tools
from washboard_plugins.drive._loop import Driver, answers, start
from washboard_plugins.drive.metrics import Interventions, LateralError
from washboard_plugins.drive.simulator import Simulator
from washboard_plugins.drive.trip import Trip

_FILE = "paths.json"
_CLIP_SECONDS, _CLIP_FPS, _CLIP_SIDE = 5, 10, 360


class DrivenPath(BaseModel):
    """The path in one episode."""

    episode: str
    interventions: int
    half_width: float
    distances: list[float]
    offsets: list[float]


class Clip(BaseModel):
    condition: str
    path: DrivenPath
    """The recorded path that it belongs to."""
    image: str
    """An animation, as a data URI."""
    ends_in_intervention: bool


class Pictures(BaseModel):
    format: int = 1
    paths: dict[str, DrivenPath] = {}
    """Each condition's worst episode."""
    clip: Clip | None = None
    caveats: list[str] = []

    @classmethod
    def of(cls, folder: Path) -> Self:
        """What is missing or damaged is drawn again by the next run."""
        with suppress(OSError, ValidationError):
            return cls.model_validate_json((folder / _FILE).read_bytes())
        return cls()


def keep_pictures(scorer: wb.Scorer, engine: wb.Engine | None) -> None:
    """The paths come from the records. The clip needs the model, or else an earlier one that fits."""
    paths, badness = {}, {}
    for condition in scorer.conditions:
        if scorer.cells.present[condition.id].any():
            badness[condition.id], paths[condition.id] = _worst_episode(scorer, condition.id)
    worst = max(badness, key=badness.__getitem__)
    clip = Pictures.of(scorer.run.path).clip
    if not clip or (clip.condition, clip.path) != (worst, paths[worst]):
        clip = _film(engine, worst, paths[worst]) if engine else None
    pictures = Pictures(paths=paths, clip=clip, caveats=_caveats(scorer))
    tools.write_file(scorer.run.path / _FILE, pictures.model_dump_json())


def _caveats(scorer: wb.Scorer) -> list[str]:
    simulator = scorer.registry.find(Simulator, scorer.run.manifest.suite["drive"]["type"])
    return list(simulator.caveats) if simulator else []


def _worst_episode(scorer: wb.Scorer, condition: str) -> tuple[tuple[float, float], DrivenPath]:
    """The episode with the highest rate of interventions, and then the largest lateral error."""
    records = scorer.records(condition)
    scores = [
        np.nan_to_num(metric().per_sample(records)) for metric in (Interventions, LateralError)
    ]
    index = int(np.lexsort(scores[::-1])[-1])
    distances, offsets = records.ragged("path_distance"), records.ragged("path_offset")
    own = distances.owners == index
    path = DrivenPath(
        episode=scorer.cells.ids[scorer.cells.samples(condition)[index]],
        interventions=int(records["interventions"][index]),
        half_width=float(records["half_width"][index]),
        distances=distances.values[own].astype(float).round(1).tolist(),
        offsets=offsets.values[own].astype(float).round(3).tolist(),
    )
    return (scores[0][index], scores[1][index]), path


def _film(engine: wb.Engine, name: str, path: DrivenPath) -> Clip:
    """Drive the episode again, up to its first intervention or else its widest point."""
    condition = next(known for known in engine.plan.suite.conditions if known.id == name)
    position = engine.plan.positions[path.episode]
    end = np.inf if path.interventions else path.distances[np.abs(path.offsets).argmax()]
    stills: deque[PIL.Image.Image] = deque(maxlen=_CLIP_SECONDS * _CLIP_FPS)
    times: deque[float] = deque(maxlen=stills.maxlen)
    with ExitStack() as stack:
        [car] = start(engine, position, 1, stack)
        driver, frame = Driver(engine, (position, condition), car, Trip(car.half_width)), 0
        while not (car.finished or driver.trip.interventions or car.distance > end):
            [outcome] = answers(engine, [driver], frame, keep_scenes=True)
            if not times or car.seconds - times[-1] > 0.99 / _CLIP_FPS:
                stills.append(_still(outcome, car.offset / car.half_width))
                times.append(car.seconds)
            driver.steer(outcome)
            frame += 1
    file = io.BytesIO()
    milliseconds = [*np.rint(np.diff(times) * 1000).astype(int).tolist(), 1000]
    first, *rest = stills
    first.save(file, "WEBP", save_all=True, append_images=rest, duration=milliseconds, method=0)
    image = f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"
    intervened = bool(driver.trip.interventions)
    return Clip(condition=name, path=path, image=image, ends_in_intervention=intervened)


def _still(outcome: wb.Outcome, share: float) -> PIL.Image.Image:
    """What the model saw, under a bar that shows the car's place between the lane's limits."""
    assert outcome.scene is not None
    picture = PIL.ImageOps.contain(PIL.Image.fromarray(outcome.scene.pixels()), (_CLIP_SIDE,) * 2)
    place, pen = (1 + share) / 2 * picture.width, PIL.ImageDraw.Draw(picture)
    pen.rectangle((0, 0, picture.width, 9), "black")
    pen.line((picture.width / 2, 0, picture.width / 2, 9), "white")
    pen.rectangle((place - 5, 1, place + 5, 8), "orange")
    return picture
