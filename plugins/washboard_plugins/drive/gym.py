"""Any Gymnasium environment with a camera, through an adapter."""

import math
import threading
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import Field, NonNegativeInt, PositiveInt

import washboard as wb
from washboard import tools
from washboard_plugins.drive.simulator import ONE_CAR, Car, Episode, Simulator

# Environments take turns, because pygame, which draws many of them, is not safe on two threads.
_ONE_STEP = threading.Lock()


class Gymnasium(Simulator):
    """Drive in a Gymnasium environment. An episode ends where the car leaves its lane."""

    name = "gymnasium"
    caveats = (
        "An episode ends at its first intervention, at the end of the road, or when its steps "
        "run out. The rate counts the distance driven until then.",
    )

    id: str = Field(description="The environment, such as CarRacing-v3.")
    args: wb.Arguments = Field({}, description="For `gymnasium.make`.")
    adapter: wb.Code | None = Field(None, description="A class. CarRacing's is built in.")
    adapter_args: wb.Arguments = Field({}, description="For the adapter, such as `speed`.")
    episodes: PositiveInt = Field(20, description="Each has its own seed.")
    first_seed: NonNegativeInt = Field(0, description="The first one's, added to the suite's seed.")
    steps: PositiveInt = Field(3000, description="The most frames in an episode.")
    exclusive: bool = Field(False, description="Open one environment at a time, as for one server.")

    def list_episodes(self, suite: "wb.Suite") -> list[Episode]:
        adapter, first = self._adapter_class(), suite.seed + self.first_seed
        return [Course(self, adapter, seed, suite) for seed in range(first, first + self.episodes)]

    def _adapter_class(self) -> Any:
        if self.adapter:
            return self.adapter.load()
        if not self.id.startswith("CarRacing-"):
            raise wb.InputError(
                f"Washboard has no adapter for {self.id}. Name yours under `drive`, as "
                "`adapter: file.py:Class`."
            )
        from washboard_plugins.drive._car_racing import CarRacing

        return CarRacing


@dataclass(eq=False)
class Course(Episode):
    """The environment as one seed makes it."""

    simulator: Gymnasium
    adapter: Any
    seed: int
    suite: "wb.Suite"

    def __post_init__(self) -> None:
        self.opening = wb.Sample(f"seed {self.seed}", lambda: self._first_frame, 0.0)
        self.exclusive = self.simulator.exclusive

    def cars(self, count: int) -> list[Car]:
        return [EnvironmentCar(self) for _ in range(count)]

    def __fingerprint__(self) -> Any:
        keys = self.simulator
        world = keys.id, keys.args, keys.adapter, keys.adapter_args, keys.steps
        return world, self.seed, getattr(self.suite.dataset.keys, "positive", None)

    @cached_property
    def _first_frame(self) -> wb.Image:
        with ONE_CAR, closing(EnvironmentCar(self)) as car:
            return car.look().image


class EnvironmentCar(Car):
    """A car in an environment of its own."""

    def __init__(self, course: Course):
        gymnasium, keys = tools.require("gymnasium", "washboard[gymnasium]"), course.simulator
        try:
            self._env = gymnasium.make(keys.id, max_episode_steps=keys.steps, **keys.args)
        except gymnasium.error.Error as error:
            raise wb.InputError(f"Gymnasium cannot make {keys.id}: {error}") from error
        self._course, self._frame = course, 0
        with ExitStack() as on_failure, _ONE_STEP:
            on_failure.callback(self.close)
            observation, info = self._env.reset(seed=course.seed)
            self._adapter = course.adapter(self._env, **keys.adapter_args)
            self.half_width = self._adapter.half_width
            self._observe(observation, info)
            on_failure.pop_all()

    def look(self) -> wb.Scene:
        name, camera = self._course.opening.id, self._course.suite.dataset.dataset.camera
        return wb.Scene(f"{name}, frame {self._frame}", self._image, camera=camera)

    def steer(self, angle: float) -> None:
        action = self._adapter.action(angle)
        with _ONE_STEP:
            observation, _, terminated, truncated, info = self._env.step(action)
        self._frame += 1
        self.seconds = self._frame / self._adapter.fps
        self._observe(observation, info)
        self.finished = terminated or truncated or getattr(self._adapter, "arrived", False)
        # An environment that ends an episode itself has seen a crash, unless the road has ended.
        self.crashed = terminated and not getattr(self._adapter, "arrived", False)

    def close(self) -> None:
        self._env.close()

    def _observe(self, observation: Any, info: dict[str, Any]) -> None:
        self._image = tools.read_image(self._adapter.observe(observation, info))
        self.offset, self.distance = float(self._adapter.offset), float(self._adapter.distance)
        self.ideal = float(getattr(self._adapter, "ideal", math.nan))
