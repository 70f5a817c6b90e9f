"""The model drives a recording, and sees each frame from where it has taken the car."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from pydantic import Field, PositiveFloat

import washboard as wb
from washboard import tools
from washboard_plugins.drive.recording import column_of, stretches
from washboard_plugins.drive.simulator import Car, Episode, Simulator

_SECONDS = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_METRES_PER_SECOND = {"m/s": 1, "km/h": 1 / 3.6, "mph": 0.44704}
_SHORTEST_EPISODE = 2  # seconds; a car can hardly leave its lane in less
_FULL_LOCK = math.radians(60)
_RETURN_SECONDS, _SHORTEST_RETURN = 2, 5  # how far ahead a good driver aims; at least, in metres


class Replay(Simulator):
    """Drive the dataset's recording, with each frame warped to where the car is."""

    name = "replay"
    caveats = (
        "The lane here is the path that the recorded driver took, lane changes included. An "
        "intervention puts the car back on it, and so does the start of each episode.",
        "The warp takes all below the horizon for flat road, and all above it for infinitely "
        "far. So vehicles, walls and the bonnet lean, and hills are wrong. It cannot show what "
        "the camera never saw: at the sides it repeats the edge, which a model may notice.",
        "The car follows its wheels at once and without slip, at the speed given. Other traffic "
        f"does not react. Stretches of under {_SHORTEST_EPISODE} s between gaps are not driven.",
    )

    speed: PositiveFloat | str = Field(description="A number, or a column's name.")
    speed_unit: Literal["m/s", "km/h", "mph"] = "m/s"
    time: str | None = Field(None, description="The column of times. Or else give `fps`.")
    time_unit: Literal["s", "ms", "us", "ns"] = "s"
    fps: PositiveFloat | None = Field(None, description="For a recording without gaps or times.")
    wheelbase: PositiveFloat = Field(description="Metres between the axles.")
    steering_ratio: PositiveFloat = Field(
        description="Degrees of the labels for each degree of the road wheels."
    )
    max_offset: PositiveFloat = Field(1, description="Metres off the path at which a person acts.")
    episode_seconds: float | None = Field(
        None,
        ge=2 * _SHORTEST_EPISODE,
        description="Also cut the recording into episodes this long.",
    )

    def view(self, recorded: wb.Scene, offset: float, heading: float) -> wb.Scene:
        """The frame from `offset` metres further right, turned `heading` radians to the right."""
        from washboard_plugins.drive._warp import seen_from

        return seen_from(recorded, offset, heading)

    def steer_back(self, offset: float, heading: float, speed: float) -> float:
        """The degrees to the right that return a car to the path, by pure pursuit of a point ahead."""
        ahead = max(_RETURN_SECONDS * speed, _SHORTEST_RETURN)
        curvature = -2 * (offset + ahead * math.sin(heading)) / ahead**2
        return math.degrees(math.atan(curvature * self.wheelbase)) * self.steering_ratio

    def list_episodes(self, suite: "wb.Suite") -> list[Episode]:
        from washboard_plugins.drive._warp import check_camera

        recording = wb.Plan.of_frames(suite)
        with tools.located(suite.dataset.place):
            if not recording.labelled:
                raise wb.InputError(
                    "replay needs the recorded angles. Give the dataset its labels."
                )
            sign = _sign_of(suite.dataset.keys)
            check_camera(recording.scene(0))
            speeds, episodes = self.speeds(recording), list[Episode]()
            for positions, durations in self._parts(recording):
                frames = recording.take(positions.tolist())
                angles = sign * np.array([sample.label for sample in frames.samples])
                episodes.append(Stretch(self, frames, angles, speeds[positions], durations))
        return episodes

    def _parts(self, recording: "wb.Plan") -> list[tuple[wb.Array, wb.Array]]:
        """Each episode's positions, and the seconds that each of its frames lasts."""
        groups = [recording.clip_of(sample) or sample.group for sample in recording.samples]
        parts: list[tuple[wb.Array, wb.Array]] = []
        for positions, durations in stretches(self._times(recording), groups):
            seconds = round(durations.sum(), 3)
            if seconds >= _SHORTEST_EPISODE:
                count = max(1, round(seconds / (self.episode_seconds or seconds)))
                pieces = np.array_split(positions, count), np.array_split(durations, count)
                parts += zip(*pieces, strict=True)
        if sum(len(positions) for positions, _ in parts) < len(groups) / 2:
            raise wb.InputError(
                f"most frames are in stretches of under {_SHORTEST_EPISODE} s, in which no car "
                "leaves its lane. Give a recording of consecutive frames, in order."
            )
        return parts

    def _times(self, recording: "wb.Plan") -> wb.Array:
        dataset = recording.suite.dataset.dataset
        if self.time and self.fps:
            raise wb.InputError("`time` and `fps` of `drive` both set the clock. Remove one.")
        if self.time:
            times = column_of(recording, self.time, "time")
            return (times - times[0]) * _SECONDS[self.time_unit]
        fps = self.fps or dataset.camera.fps
        if fps is None or dataset.sequence is False:
            raise wb.InputError(
                "replay needs the time of each frame. Give `drive` a `time` column or, if the "
                "frames are a sequence without gaps, `fps`."
            )
        return np.arange(len(recording.samples)) * dataset.every / fps

    def speeds(self, recording: "wb.Plan") -> wb.Array:
        """Each frame's speed, in metres a second."""
        if isinstance(self.speed, str):
            speeds = column_of(recording, self.speed, "speed")
        else:
            speeds = np.full(len(recording.samples), self.speed)
        if speeds.min() < 0:
            sample = recording.samples[int(speeds.argmin())]
            raise wb.InputError(
                f"{sample.place or sample.id}: the car reverses. Remove those rows."
            )
        return speeds * _METRES_PER_SECOND[self.speed_unit]


def _sign_of(keys: Any) -> int:
    if keys.positive is None:
        raise wb.InputError(
            "replay must know which way a positive angle turns. Give the dataset `positive: left` "
            "or `positive: right`. It is never guessed, because the wrong one mirrors every drift."
        )
    return -1 if keys.positive == "left" else 1


@dataclass(eq=False)
class Stretch(Episode):
    """Consecutive frames of a recording."""

    replay: Replay
    frames: "wb.Plan"
    angles: wb.Array
    speeds: wb.Array
    durations: wb.Array

    def __post_init__(self) -> None:
        first = self.frames.samples[0]
        self.opening = replace(first, id=f"from {first.id}")

    def cars(self, count: int) -> list[Car]:
        decode_once = lru_cache(maxsize=1)(self.frames.scene)
        return [Bicycle(self, decode_once) for _ in range(count)]

    def __fingerprint__(self) -> Any:
        car = self.replay.wheelbase, self.replay.steering_ratio, self.replay.max_offset
        motion = self.angles, self.speeds.round(6), self.durations.round(6)
        return self.replay.name, car, motion, self.frames.record_keys


class Bicycle(Car):
    """A kinematic bicycle, whose offset and heading are measured from the recorded path."""

    def __init__(self, stretch: Stretch, recorded: Callable[[int], wb.Scene]):
        self._stretch, self._replay, self._recorded = stretch, stretch.replay, recorded
        self._frame, self._heading = 0, 0.0
        self.half_width = stretch.replay.max_offset
        self._aim()

    def look(self) -> wb.Scene:
        return self._replay.view(self._recorded(self._frame), self.offset, self._heading)

    def steer(self, angle: float) -> None:
        stretch, frame = self._stretch, self._frame
        step = float(stretch.speeds[frame] * stretch.durations[frame])
        turn = step * (self._curvature(angle) - self._curvature(stretch.angles[frame]))
        # Past a right angle the car would circle back, though it has left the road.
        midway = min(max(self._heading + turn / 2, -math.pi / 2), math.pi / 2)
        self.offset += step * math.sin(midway)
        self._heading += turn
        self.distance += step
        self.seconds += float(stretch.durations[frame])
        self.finished = frame + 1 == len(stretch.angles)
        if not self.finished:
            self._frame += 1
            self._aim()

    def intervene(self) -> None:
        self.offset = self._heading = 0
        self._aim()

    def _curvature(self, angle: float) -> float:
        wheels = math.radians(angle / self._replay.steering_ratio)
        return math.tan(min(max(wheels, -_FULL_LOCK), _FULL_LOCK)) / self._replay.wheelbase

    def _aim(self) -> None:
        """The ideal is the recorded angle, plus what it takes to steer back."""
        stretch, frame = self._stretch, self._frame
        back = self._replay.steer_back(self.offset, self._heading, float(stretch.speeds[frame]))
        self.ideal = float(stretch.angles[frame]) + back
