import numpy as np
import pytest

import washboard as wb
from gates_kit import classifier, classify, darkest, dataset, failed, numbers
from washboard.scoring.early_stopping import draws
from washboard.store import StoredRun

COUNT = 1000
ANOTHER = classifier(lambda number, dark: number > COUNT)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return classify(tmp_path_factory.mktemp("base"), COUNT)


def counts(results):
    return [condition.samples for condition in results.conditions.values()]


def test_an_equal_model_passes_early_and_a_full_run_completes_its_folder(base, tmp_path):
    early = classify(tmp_path, COUNT, ANOTHER, baseline=base, early_stop=True)
    assert (early.verdict, early.early_stopped, counts(early)) == ("passed", True, [1000, 400, 400])
    assert early.evaluations.computed == 1800 and not early.complete
    assert all(gate.ruled_out <= gate.tolerance for gate in early.gates if gate.drop)
    assert wb.report(tmp_path).gates == wb.check(tmp_path).gates == early.gates
    with pytest.raises(wb.InputError, match="without --early-stop"):
        wb.check(tmp_path, gates=[{"max_drop": 0.1}], allow_inconclusive=True)
    with pytest.raises(wb.InputError, match="without --early-stop"):
        wb.baseline(tmp_path, tmp_path / "base.parquet")

    full = classify(tmp_path, COUNT, ANOTHER, baseline=base, reuse=True)
    assert (full.verdict, full.early_stopped, full.complete) == ("passed", False, True)
    assert (full.evaluations.computed, full.evaluations.reused) == (1200, 1800)


def test_a_clear_regression_stops_the_run(base, tmp_path):
    model = classifier(lambda number, dark: dark & (number % 5 < 2))
    results = classify(tmp_path, COUNT, model, baseline=base, early_stop=True)
    assert results.verdict == "failed" and failed(results) & {
        ("blue_darker/5", None),
        ("blue", None),
    }
    assert max(counts(results)[1:]) <= 100
    assert not next(gate for gate in results.gates if gate.target == "blue_darker/1").settled


def test_a_close_call_runs_in_full_and_a_settled_condition_is_dropped(base, tmp_path):
    model = classifier(lambda number, dark: dark & (number % 31 == 0))
    keys = {"gates": [{"scenario": "blue", "max_drop": 20}, {"condition": "*/1", "min": 90}]}
    results = classify(tmp_path, COUNT, model, baseline=base, early_stop=True, keys=keys)
    assert counts(results) == [1000, 200, 1000] and failed(results) == {("blue_darker/5", None)}
    assert results.score("blue_darker/5") == pytest.approx(96.7)


def test_without_gates_there_is_nothing_to_stop_on(tmp_path):
    with pytest.raises(wb.InputError, match="--early-stop needs gates"):
        classify(tmp_path, early_stop=True)


def test_the_order_is_seeded_and_keeps_clips_whole(base):
    manifest = StoredRun.open(base.folder).manifest
    looks = draws(manifest)
    assert [len(look) for look in looks] == [25, 50, 100, 200, 400, 1000]
    assert set(looks[0]) < set(looks[1]) and np.array_equal(looks[0], draws(manifest)[0])
    assert set(looks[0]) != set(draws(manifest.model_copy(update={"seed": 1}))[0])
    clips = {"early_stop": "clips", "groups": [str(index // 40) for index in range(COUNT)]}
    for look in draws(manifest.model_copy(update=clips)):
        assert set(np.bincount(look // 40)) <= {0, 40}


def test_a_gate_on_a_summary_waits_for_the_whole_run(tmp_path):
    keys = {"gates": [{"scenario": "blue", "metric": "rpc", "min": 90}]}
    results = classify(tmp_path, 80, early_stop=True, keys=keys)
    assert (results.verdict, results.complete, results.early_stopped) == ("passed", True, False)


@pytest.mark.parametrize("drawn", [0, 2])
def test_a_rare_class_keeps_its_condition_running_until_it_is_seen_alive(tmp_path, drawn):
    """It loses 15 samples, or 1.5 points of the whole. Only those it keeps are drawn early."""
    turns = np.random.default_rng(0).permutation(COUNT)
    lost = turns >= COUNT - 15
    labels = np.where(lost | (turns < drawn), 2, np.arange(COUNT) % 2)
    data = dataset(COUNT, lambda number: int(labels[number]))

    def model(wrong):
        def predict(batch):
            number = numbers(batch)
            return np.eye(3)[np.where(darkest(batch) & wrong[number], 0, labels[number])]

        return predict

    keys = {"scenarios": {"blue": ["blue_darker/5"]}, "gates": [{"scenario": "*", "max_drop": 3}]}
    options = {"data": data, "keys": keys}
    base = classify(tmp_path / "base", model=model(np.zeros_like(lost)), gates=False, **options)
    options |= {"baseline": base, "early_stop": True}
    results = classify(tmp_path / "out", model=model(lost), **options)
    assert counts(results) == [COUNT, COUNT]
    assert failed(results) == {("blue_darker/5", "class 2")}
