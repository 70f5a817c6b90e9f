"""The closed loop. All the cars of a unit move in step, so that their frames share batches."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import cast

import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.drive.simulator import ONE_CAR, Car
from washboard_plugins.drive.task import Driving, episode_of
from washboard_plugins.drive.trip import Trip

Cell = tuple[int, wb.Condition]
_OFFLINE_EVERY = 10


class Driver:
    """The model in one car under one condition, with all that it remembers of the episode."""

    def __init__(self, engine: wb.Engine, cell: Cell, car: Car, trip: Trip):
        self.position, self.condition = cell
        self.car, self.trip = car, trip
        self._episode, self._seed = engine.plan.ids[self.position], engine.plan.suite.seed
        self._sign = cast(Driving, engine.subject.task).sign
        self._subject = engine.subject.for_clip() if engine.subject.memory else engine.subject
        self._waiting: deque[wb.Scene] = deque()
        self._scenes = self._perturbed()

    def see(self, frame: int, keep_scene: bool = False) -> wb.Outcome:
        """The car's view under the condition. A model with memory answers at once."""
        culprit = f"frame {frame} of the episode {self._episode} under {self.condition.id}"
        with tools.blame(f"Driving failed on {culprit}"), tools.located(culprit):
            label, plugin = self._sign * self.car.ideal, self.condition.perturbation
            if plugin and plugin.adversarial and math.isnan(label):
                raise wb.InputError(
                    "an attack needs the ideal angle to push the model away from. Have the "
                    "simulator or its adapter set `ideal`."
                )
            place = {"seed": self._seed, "clip": self._episode, "frame": frame}
            self._waiting.append(replace(self.car.look(), label=label, **place))  # type: ignore[arg-type]
            scene = next(self._scenes)
            prepared = self._subject.prepare(scene)
            outcome = wb.Outcome(
                self.position, scene.id, self.condition, prepared, label, None, scene.measures
            )
            outcome.scene = scene if keep_scene else None
            if self._subject.memory:
                outcome.prediction, outcome.answered = self._subject.advance(prepared), True
        return outcome

    def steer(self, outcome: wb.Outcome) -> None:
        for name, value in outcome.measures.items():
            self.trip.measures[name].append(value)
        with tools.blame(f"The simulator failed in the episode {self._episode}"):
            self.trip.drive(self.car, self._sign * outcome.prediction)

    def _perturbed(self) -> Iterator[wb.Scene]:
        plugin, strength = self.condition.perturbation, self.condition.strength
        if plugin is None:
            yield from self._arriving()
        elif plugin.needs_clip:
            yield from plugin.perturb_clip(self._arriving(), strength)
        else:
            for scene in self._arriving():
                yield from plugin.perturb([scene], [strength], self._subject)

    def _arriving(self) -> Iterator[wb.Scene]:
        while self._waiting:
            yield self._waiting.pop()
        raise wb.InputError(
            f"{self.condition.name} reads ahead in the clip, but in driving the next frame depends "
            "on the answer to this one. Leave it out of the suite that you drive."
        )


def play(engine: wb.Engine, cells: Sequence[Cell]) -> Iterator[list[wb.Outcome]]:
    """After each frame, yield the cells that have just ended. Their predictions are their trips."""
    if not episode_of(engine.plan.samples[cells[0][0]]).exclusive:
        yield from _in_step(engine, cells, guided=True)
        return
    for cell in cells:
        with ONE_CAR:
            ended = [each for part in _in_step(engine, [cell], guided=False) for each in part]
        yield ended


def _in_step(engine: wb.Engine, cells: Sequence[Cell], guided: bool) -> Iterator[list[wb.Outcome]]:
    """With `guided`, each episode has one more car, which the ideal angles steer."""
    with ExitStack() as stack:
        drivers, passengers = [], []
        for position in dict.fromkeys(position for position, _ in cells):
            own = [cell for cell in cells if cell[0] == position]
            cars = start(engine, position, len(own) + guided, stack)
            guide = cars.pop() if guided else None
            for cell, car in zip(own, cars, strict=True):
                drivers.append(Driver(engine, cell, car, Trip(car.half_width)))
                if guide and not math.isnan(guide.ideal):
                    passengers.append(Driver(engine, cell, guide, drivers[-1].trip))
        last, frame = {}, 0
        while drivers:
            _ride_along(engine, [rider for rider in passengers if not rider.car.finished], frame)
            moving = [driver for driver in drivers if not driver.car.finished]
            for driver, outcome in zip(moving, answers(engine, moving, frame), strict=True):
                driver.steer(outcome)
                last[driver] = outcome
            frame += 1
            riding = {rider.position for rider in passengers if not rider.car.finished}
            ended = [each for each in drivers if each.car.finished and each.position not in riding]
            drivers = [driver for driver in drivers if driver not in ended]
            yield [_whole(last[driver], engine, driver.trip) for driver in ended]


def start(engine: wb.Engine, position: int, count: int, stack: ExitStack) -> list[Car]:
    """Fresh cars in an episode, which `stack` closes."""
    sample = engine.plan.samples[position]
    with tools.blame(f"Starting the episode {sample.id} failed"):
        return [stack.enter_context(closing(car)) for car in episode_of(sample).cars(count)]


def answers(
    engine: wb.Engine, drivers: Sequence[Driver], frame: int, keep_scenes: bool = False
) -> list[wb.Outcome]:
    seen = (driver.see(frame, keep_scenes) for driver in drivers)
    return [outcome for batch in engine.predict(seen) for outcome in batch]


def _ride_along(engine: wb.Engine, passengers: Sequence[Driver], frame: int) -> None:
    """For the offline score, the model also answers in a car that the ideal angles steer."""
    scored = frame % _OFFLINE_EVERY == 0
    asked = [each for each in passengers if scored or engine.in_order(each.condition.perturbation)]
    for passenger, outcome in zip(asked, answers(engine, asked, frame), strict=True):
        if scored:
            passenger.trip.offline.append((outcome.prediction, outcome.label))
    for guide in dict.fromkeys(passenger.car for passenger in passengers):
        with tools.blame("The simulator failed to follow its ideal angles"):
            guide.steer(guide.ideal)


def _whole(last: wb.Outcome, engine: wb.Engine, trip: Trip) -> wb.Outcome:
    measures = {name: float(np.mean(values)) for name, values in trip.measures.items()}
    return replace(last, sample=engine.plan.ids[last.position], prediction=trip, measures=measures)
