import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

import washboard as wb
from support import frames, predict, suite
from washboard_plugins.metrics import summaries
from washboard_plugins.tasks.steering import metrics as steering
from washboard_plugins.tasks.steering.task import Steering

angles = st.integers(-400, 400).map(lambda halves: halves / 2)  # so that errors hit the thresholds


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(angles, angles, st.integers(1, 3)), min_size=1, max_size=20))
def test_a_weight_repeats_a_sample(rows):
    task = Steering()
    records = wb.Records.from_rows(task, [task.record(p, label) for p, label, _ in rows])
    weights = np.array([[weight for *_, weight in rows]], float)
    predicted, true = np.array([row[:2] for row in rows for _ in range(row[2])]).T
    accuracy = np.mean([abs(predicted - true) < tau for tau in (1.5, 3, 7.5, 15, 30, 75)]) * 100
    for metric, expected in [
        (steering.MeanAccuracy(), accuracy),
        (steering.MeanAbsoluteError(), mean_absolute_error(true, predicted)),
        (steering.RootMeanSquaredError(), root_mean_squared_error(true, predicted)),
    ]:
        assert metric.score(records, weights)[0] == pytest.approx(expected)


def test_ratios_and_their_null_cases():
    def scores(clean, *conditions):
        return wb.Scores(np.array([conditions], float), np.array([clean], float), ("a", "a", "b"))

    ours, theirs = scores(90, 80, 70, 60), scores(80, 70, 50, 40)
    assert summaries.RelativePerformance().summarise(ours, ours) == pytest.approx(100 * 70 / 90)
    relative = summaries.RelativeCorruptionError()
    assert relative.summarise(ours, theirs) == pytest.approx(50 * (15 / 20 + 30 / 40))
    with pytest.raises(wb.Undefined, match="drop is under 1 point for a"):
        relative.summarise(ours, scores(80, 80, 79, 40))


@pytest.mark.parametrize(
    ("model", "keys"),
    [
        (lambda batch: predict(batch)[:, None], {}),
        (lambda batch: predict(batch).tolist(), {}),
        (lambda batch: predict(batch).squeeze(), {}),
        (lambda batch: np.radians(predict(batch)), {"unit": "radians"}),
        (lambda batch: -predict(batch) / 25, {"unit": 25, "flip_sign": True}),
        (lambda batch: {"speed": batch, "angle": predict(batch)}, {"output": "angle"}),
        (lambda batch: (batch, predict(batch)), {"output": 1}),
        (lambda batch: -predict(batch), {"postprocess": "numpy:negative"}),
        (lambda batch: predict(batch.transpose(0, 3, 1, 2)), {"layout": "NHWC"}),
        (lambda batch: predict(batch / 255), {"scale": 1}),
        (lambda batch: predict(batch / 4), {"mean": [0.1, 0.2, 0.3], "std": 0.25}),
    ],
)
def test_outputs_units_and_inputs_that_are_right(tmp_path, model, keys):
    keys = suite(model={"unit": "degrees"} | keys)
    assert wb.run(keys, model=model, dataset=frames(17), out=tmp_path).score(metric="mae") < 1e-3


@pytest.mark.parametrize(
    "model",
    [
        lambda batch: np.zeros((len(batch), 2)),
        lambda batch: np.zeros((1, len(batch))),
        lambda batch: 0.0,
        lambda batch: None,
        lambda batch: (predict(batch), predict(batch)),
        lambda batch: {"angle": predict(batch)},
    ],
)
def test_an_output_of_the_wrong_shape_is_refused(tmp_path, model):
    with pytest.raises(wb.InputError, match="`output`"):
        wb.run(suite(), model=model, dataset=frames(24), out=tmp_path)


def test_a_prediction_that_is_not_finite_counts_as_wrong_and_is_reported(tmp_path):
    def model(batch):
        return np.where(predict(batch) > 0, np.nan, predict(batch))

    bad = sum(angle > 0 for _, angle in frames(20))
    results = wb.run(suite(), model=model, dataset=frames(20), out=tmp_path)
    clean = results.conditions["clean"]
    assert (results.score(), clean.invalid, clean.scores["mae"].value) == (100 - 5 * bad, bad, None)
    assert any(f"{bad} predictions were not finite" in finding for finding in results.findings)


@pytest.mark.parametrize("section", ["model", "dataset"])
def test_a_unit_is_never_guessed(section):
    with pytest.raises(wb.InputError, match=f"the {section} has no `unit`"):
        wb.run(suite(**{section: {}}), model=predict, dataset=frames(2))


def test_labels_that_all_lie_within_the_first_threshold_are_refused():
    [(image, _)] = frames(1)
    objects = {"model": predict, "dataset": [(image, lock) for lock in np.linspace(-1, 1, 21)]}
    with pytest.raises(wb.InputError, match=r"never steers would score 100.*`unit`.*`thresholds`"):
        wb.validate(suite(), limit=2, **objects)
    small = {"type": "steering", "thresholds": [0.1, 0.3]}
    for keys in ({"dataset": {"unit": 25}}, {"task": small}, {"metrics": ["mae"]}):
        assert wb.validate(suite(**keys), **objects).samples == 21
