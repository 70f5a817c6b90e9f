"""Replay against geometry worked out on paper, and as a run like any other."""

import math

import numpy as np
import pytest

import washboard as wb
from washboard.api.camera import Camera
from washboard_plugins.drive._warp import seen_from


def records(results, condition="clean"):
    return wb.FinishedRun.open(results).scorer.records(condition)


@pytest.mark.parametrize(("right", "down", "ahead"), [(1, 1.5, 9), (-2, 1.5, 12), (3e5, -1e5, 2e6)])
def test_the_warp_puts_a_point_where_a_pinhole_camera_sees_it(right, down, ahead):
    def spot(offset, heading):
        across = (right - offset) * math.cos(heading) - ahead * math.sin(heading)
        depth = (right - offset) * math.sin(heading) + ahead * math.cos(heading)
        return 40 + 200 * down / depth, 119.5 + 200 * across / depth

    grid = np.indices((120, 240))
    blob = np.exp(-sum((axis - at) ** 2 for axis, at in zip(grid, spot(0, 0), strict=True)) / 8)
    image = np.dstack([255 * blob] * 3).astype(np.uint8)
    camera = Camera(focal=200, height=1.5, horizon=40)
    scene = seen_from(wb.Scene("", image, camera=camera, depth=lambda: blob), 0.8, -0.1)
    for seen in (scene.image[..., 0], scene.depth()):
        assert (grid * seen).sum((1, 2)) / seen.sum() == pytest.approx(spot(0.8, -0.1), abs=0.3)


def test_the_recorded_angles_need_no_intervention(road):
    model = {"type": "callable", "function": "recorded", "inputs": {"angle": "wheel"}}
    results = wb.drive(road.suite(model, angle=20, metrics=["ma", "mae"]))
    assert results.headline == "interventions_per_km"
    assert [results.score(metric=name) for name in results.metrics] == [0, 0, 100, 100]


@pytest.mark.parametrize(("angle", "positive", "side"), [(7, "right", -1), (20, "left", 1)])
def test_steering_straight_leaves_a_circle_where_its_tangent_does(road, angle, positive, side):
    keys = {"speed": "kmh", "speed_unit": "km/h"}
    suite = road.suite("straight", np.arange(200) / 10, angle, {"positive": positive}, keys)
    found = records(wb.drive(suite))
    radius = 2.5 / math.tan(math.radians(angle / 4))
    frames_to_leave = math.ceil(math.sqrt((radius + 1) ** 2 - radius**2))  # a frame is one metre
    assert found["metres"] == pytest.approx([200])
    assert found["interventions"] == [200 // frames_to_leave]
    assert (side * found["path_offset"] >= 0).all()


def test_a_model_that_sees_its_drift_steers_back_unless_the_sign_is_wrong(road):
    assert wb.drive(road.suite("straight")).score() > 20
    assert wb.drive(road.suite("follow")).score() == 0
    assert wb.drive(road.suite("follow", dataset={"positive": "left"})).score() > 20


def test_an_answer_that_is_no_number_is_an_intervention(road):
    found = records(wb.drive(road.suite("no_answer", angle=0)))
    assert list(found["interventions"]) == [20, 21, 22, 23]


def test_a_gap_starts_an_episode_but_one_lost_frame_does_not(road):
    frames = np.array([*range(10), *range(11, 20), 50, 51, *range(100, 140)])
    suite = road.suite("straight", frames * 200, drive={"time_unit": "ms", "episode_seconds": 4})
    assert records(wb.drive(suite))["metres"] == pytest.approx([40, 40, 40])


def test_each_clip_is_an_episode_though_the_clock_is_only_a_rate(road):
    suite = road.suite("straight", range(30), dataset={"sequence": True}, drive={"time": None})
    log = road.folder / "log.csv"
    header, *rows = log.read_text().splitlines()
    clips = [f"{row},{'a' if number < 12 else 'b'}" for number, row in enumerate(rows)]
    log.write_text("\n".join([f"{header},clip", *clips]))
    assert records(wb.drive(suite))["metres"] == pytest.approx([24, 36])


def test_memory_starts_afresh_in_each_episode_and_frozen_frames_mislead(road):
    scenarios = {"link": ["frozen_frames@2"]}
    plain = wb.drive(road.suite("follow", scenarios=scenarios))
    assert plain.score() == 0 < plain.score("frozen_frames@2")
    history = wb.drive(road.suite({"type": "callable", "function": "follow_last", "history": 3}))
    assert records(history)["strayed"] == pytest.approx(records(plain)["strayed"])
    state = wb.drive(road.suite({"type": "callable", "factory": "Tiring", "stateful": True}))
    paths = [records(run).ragged("path_offset") for run in (plain, state)]
    for episode in range(4):
        steady, tired = (path.values[path.owners == episode] for path in paths)
        assert tired[:11] == pytest.approx(steady[:11]) and abs(tired[14] - steady[14]) > 0.05


def test_fgsm_attacks_each_frame(road):
    model = {"type": "torch", "factory": "module"}
    results = wb.drive(road.suite(model, np.arange(15) / 5, scenarios={"attack": ["fgsm@96"]}))
    assert results.score("fgsm@96", "lateral_error") > 1.2 * results.score("clean", "lateral_error")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"dataset": {"positive": None}}, "which way a positive angle turns"),
        ({"dataset": {"camera": {"focal": 60}}}, "height: ..., horizon"),
        ({"dataset": {"unit": None}}, "no `unit`"),
        ({"drive": {"speed": None}}, "needs the key 'speed'"),
        ({"drive": {"speed": "kph"}}, "column 'kph'"),
        ({"drive": {"time_unit": "ms"}}, "Check `time_unit`"),
        ({"drive": {"time": None}, "dataset": {"sequence": False}}, "time of each frame"),
        ({"times": [0, 0.1, 0.2, 5, 5.1, 5.2]}, "under 2 s"),
        ({"gates": [{"min": 70}]}, "less of interventions_per_km is better"),
        ({"scenarios": {"codec": ["video_compression/1"]}}, "reads ahead"),
        (
            {"scenarios": {"stored": [{"type": "prerendered", "path": "."}]}},
            "cannot follow the car",
        ),
    ],
)
def test_what_would_give_a_wrong_number_is_refused(road, keys, message):
    with pytest.raises(wb.InputError, match=message):
        wb.drive(road.suite("straight", **keys))


def test_a_baseline_gates_a_drive_in_the_same_car_only(road):
    good = wb.drive(road.suite("follow"), out="good")
    wb.baseline(good, out="baseline.parquet")
    keys = {"baseline": "baseline.parquet", "gates": [{"max_drop": 1}]}
    assert wb.drive(road.suite("follow", **keys)).verdict == "passed"
    assert wb.drive(road.suite("straight", **keys), out="bad").exit_code != 0
    assert wb.check("bad", gate=["{max: 5}", "{max_drop: 99}"]).verdict == "failed"
    wb.compare("good", "bad", out="comparison")
    with pytest.raises(wb.InputError, match="cannot be compared"):
        wb.drive(road.suite("follow", drive={"speed": 5}, **keys))


def test_shards_and_a_resumed_drive_give_the_whole_and_its_page(road):
    suite = road.suite("follow", scenarios={"<b>": [{"type": "noise", "as": "<i>", "levels": [4]}]})
    short = wb.drive(suite, out="whole", limit=3)
    assert any("too few for an interval: this drive has 3" in text for text in short.findings)
    whole = wb.drive(suite, out="whole", reuse=True)
    assert not any("too few" in text for text in whole.findings)
    assert (whole.evaluations.computed, whole.evaluations.reused) == (2, 6)
    shards = [wb.drive(suite, out=f"part{part}", shard=f"{part}/2") for part in (1, 2)]
    merged = wb.merge([shard.folder for shard in shards], out="merged")
    assert records(merged, "<i>/4")["strayed"] == pytest.approx(records(whole, "<i>/4")["strayed"])
    assert whole.conditions["<i>/4"].scores["lateral_error"].low is not None
    # A cluster's workers get the suite in this form.
    assert wb.validate(whole.suite).samples == 4
    wb.report(whole.folder)
    page = (whole.folder / "drive.html").read_text()
    assert "data:image/webp" in page and "&lt;i&gt;/4" in page and "<i>/4" not in page
    assert 'href="drive.html"' in (whole.folder / "report.html").read_text()


def test_limits_finds_where_the_car_leaves_its_lane(road):
    suite = road.suite("follow", np.arange(20) / 5, 4, scenarios={"link": ["frozen_frames"]})
    suite["task"] = "driving"
    limit = wb.limits(suite, drop=10, budget=0).limits["frozen_frames"]
    assert 0.2 <= limit.last.strength < 2
