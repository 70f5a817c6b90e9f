"""Gymnasium's CarRacing, and an environment with an adapter of the user's own."""

import numpy as np
import pytest

import washboard as wb

WORLD = '''
import gymnasium
import numpy as np

class Wind(gymnasium.Env):
    """Each step is a metre, on which the wind moves the car by 0.3 m. It crashes at `wall`."""

    observation_space = gymnasium.spaces.Box(0, 255, (32, 64, 3), np.uint8)
    action_space = gymnasium.spaces.Box(-1, 1)

    open = 0

    def __init__(self, wall, room):
        self.wall = wall
        Wind.open += 1
        assert Wind.open <= room

    def close(self):
        Wind.open -= 1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.zeros((32, 64, 3), np.uint8), {"steps": 0}

    def step(self, action):
        self.steps += 1
        frame = np.zeros((32, 64, 3), np.uint8)
        return frame, 0, self.steps == self.wall, False, {"steps": self.steps}

gymnasium.registry.pop("Wind-v0", None)
gymnasium.register("Wind-v0", Wind)

class Adapter:
    half_width, fps = 1, 10

    def __init__(self, env):
        pass

    def action(self, angle):
        return np.zeros(1, np.float32)

    def observe(self, observation, info):
        self.distance, self.offset = info["steps"], 0.3 * info["steps"]
        return observation
'''


def suite_in(road, **drive):
    model = road.suite("straight", [0])["model"]
    return {"task": "steering", "model": model, "drive": {"type": "gymnasium", **drive}}


@pytest.mark.parametrize(("wall", "metres", "room"), [(9, 4, 9), (2, 2, 1)])
def test_an_episode_ends_where_the_car_leaves_its_lane_or_crashes(road, wall, metres, room):
    (road.folder / "world.py").write_text(WORLD)
    keys = {
        "id": "Wind-v0",
        "args": {"wall": wall, "room": room},
        "adapter": "world.py:Adapter",
        "episodes": 2,
    }
    results = wb.drive(suite_in(road, **keys, exclusive=room == 1), workers=2)
    assert results.score() == pytest.approx(1000 / metres)
    assert results.score(metric="offline_ma") is None


def test_one_seed_gives_the_same_races_for_any_number_of_workers(road):
    pytest.importorskip("Box2D")
    suite = suite_in(road, id="CarRacing-v3", episodes=2, steps=12)
    suite["model"]["function"] = suite["model"]["function"].replace("straight", "follow")
    runs = [wb.drive(suite, out=f"run{workers}", workers=workers) for workers in (1, 2)]
    first, second = (
        wb.FinishedRun.open(run).scorer.records("clean")["path_offset"] for run in runs
    )
    assert np.array_equal(first, second) and not np.array_equal(*first)


def test_a_positive_angle_takes_the_racing_car_to_the_right(road):
    pytest.importorskip("Box2D")
    plan = wb.Run(suite=suite_in(road, id="CarRacing-v3") | {"task": "driving"}).plan()
    [car] = plan.samples[0].image.episode.cars(1)
    for _ in range(40):
        car.steer(10)
    tarmac = np.ptp(car.look().image[50], axis=1) < 10
    assert car.offset > 0.5 and car.ideal < 0 and np.flatnonzero(tarmac).mean() < 46
