"""What a simulator gives: episodes, and cars to drive in them."""

import math
import threading
from typing import Any, ClassVar

import washboard as wb

ONE_CAR = threading.Lock()
"""Held while a car is out in a world that has room for only one."""


class Car:
    """One car in one episode. Angles are in degrees, and right is positive throughout."""

    half_width: float
    """The offset, in metres, beyond which a person has to intervene."""
    offset: float = 0
    """Metres from the middle of the lane."""
    distance: float = 0
    """Metres driven so far."""
    seconds: float = 0
    """The time driven so far."""
    ideal: float = math.nan
    """What a good driver would steer now, if that is known. Attacks and offline MA need it."""
    crashed: bool = False
    """Whether the last step needs an intervention, whatever the offset."""
    finished: bool = False

    def look(self) -> wb.Scene:
        """What the camera sees now. Each frame needs an id of its own, which seeds its noise."""
        raise NotImplementedError(f"{type(self).__name__} must define look()")

    def steer(self, angle: float) -> None:
        """Drive on to the next frame, and update the attributes above."""
        raise NotImplementedError(f"{type(self).__name__} must define steer()")

    def intervene(self) -> None:
        """Put the car back in the middle of the lane. By default, its episode ends instead."""
        self.finished = True

    def close(self) -> None:
        """Release what the car holds."""


class Episode:
    """A stretch of road, which is the same whenever it is driven."""

    opening: wb.Sample
    """The first frame, with an angle or 0 as its label, under an id that names the episode."""
    exclusive: bool = False
    """Whether its world holds one car at a time. There is then no car for the offline score."""

    def cars(self, count: int) -> list[Car]:
        """Fresh cars at the start. They are driven in step on one thread, so they may share work."""
        raise NotImplementedError(f"{type(self).__name__} must define cars()")

    def __fingerprint__(self) -> Any:
        """Plain data that holds all that decides the episode. Records and baselines pair by it."""
        raise NotImplementedError(f"{type(self).__name__} must define __fingerprint__()")


class Simulator(wb.Plugin):
    """A world to drive in. Its fields are the keys of a suite's `drive` section."""

    kind = "simulator"
    caveats: ClassVar[tuple[str, ...]] = ()
    """What the reader of the report must know about this world, in whole sentences."""

    def list_episodes(self, suite: "wb.Suite") -> list[Episode]:
        """List the episodes. `wb.Plan.of_frames(suite)` reads the dataset, if that is needed."""
        raise NotImplementedError(f"{type(self).__name__} must define list_episodes()")


class NoRecording(wb.Dataset):
    """No frames, for a simulator that renders its own."""

    name = "no_recording"
    tasks = ("steering",)

    def read(self) -> wb.Data:
        raise wb.InputError("This needs recorded frames. Give the suite a `dataset`.")
