"""A baseline in daily work: samples and conditions come and go, and it gets replaced."""

from dataclasses import replace

import pytest

import washboard as wb
from gates_kit import classifier, classify, dataset, digit, failed, image
from washboard.cli import execute
from washboard.store import StoredRun

WORSE = classifier(lambda number, dark: dark & (number % 3 == 0))


def scenario(*levels):
    return {"scenarios": {"blue": [{"type": "blue_darker", "levels": list(levels)}]}}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    folder = tmp_path_factory.mktemp("base")
    return wb.baseline(classify(folder / "run", 100), folder / "base.parquet")


def test_only_what_is_shared_is_compared_and_the_rest_is_named(base, tmp_path):
    data = dataset(110, digit, first=10)[::-1]
    data[-1] = replace(data[-1], label=(digit(10) + 1) % 10)
    data[-2] = replace(data[-2], image=image(500))
    model = classifier(lambda number, dark: number >= 100)
    results = classify(tmp_path, model=model, data=data, baseline=base, keys=scenario(5, 2))
    shared = results.pairing
    assert set(shared.added_samples) == {f"s{number}" for number in range(100, 120)}
    assert shared.removed_samples == [f"s{number}" for number in range(10)]
    assert (shared.samples, shared.changed_samples) == (88, ["s11", "s10"])
    assert (shared.added_conditions, shared.removed_conditions) == (
        ["blue_darker/2"],
        ["blue_darker/1"],
    )
    assert results.score() == pytest.approx(100 * 88 / 110) and results.verdict == "passed"
    assert {(gate.samples, gate.drop.value) for gate in results.gates if gate.drop} == {(88, 0)}
    summary = (tmp_path / "summary.md").read_text().replace("\\", "")
    assert all(name in summary for name in ("s119", "s0", "s11", "darker/2", "darker/1"))
    assert wb.report(tmp_path).pairing == shared
    with pytest.raises(wb.InputError, match="only on conditions that the baseline lacks"):
        wb.check(results, gates=[{"condition": "blue_darker/2", "max_drop": 1}])


def test_a_regression_is_found_in_a_reordered_part_of_the_baseline(base, tmp_path):
    options = {"data": dataset(100, digit)[::-1], "baseline": base, "limit": 50}
    part = classify(tmp_path / "part", model=WORSE, conditions=["*/5"], **options)
    assert failed(part) == {("blue_darker/5", None)} and part.samples == 50
    other = classify(tmp_path / "other", model=WORSE, conditions=["*/1"], **options)
    assert other.verdict == "passed" and other.pairing.removed_conditions == ["blue_darker/5"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"data": dataset(100, digit, first=51)}, "only 49 of the run's 100 samples"),
        ({"data": dataset(100, lambda number: 0)}, "other images or labels for s1"),
        ({"keys": scenario(1, 2, 3, 4)}, "only 2 of the run's 5 conditions"),
        ({"keys": scenario(2)}, "only 1 of the run's 2 conditions"),
    ],
)
def test_a_run_that_shares_under_half_is_refused(base, tmp_path, options, words):
    with pytest.raises(wb.InputError, match=words):
        classify(tmp_path, baseline=base, **options)


def test_a_worse_model_replaces_the_baseline_only_by_force(base, tmp_path, capsys):
    file = tmp_path / "base.parquet"
    file.write_bytes(base.read_bytes())
    worse = classify(tmp_path / "worse", 100, WORSE)
    arguments = ["baseline", str(worse.folder), "--out", str(file)]
    assert execute(arguments) == 1
    assert "top1 under blue_darker/5 went from 100.00 to 66.00" in capsys.readouterr().err
    for name, options, words in [
        ("seed", {"count": 100, "keys": {"seed": 1}}, "its seed is 0"),
        ("few", {"count": 10}, "under half"),
    ]:
        with pytest.raises(wb.InputError, match=f"{words}.*--force"):
            wb.baseline(classify(tmp_path / name, **options), file)
    assert file.read_bytes() == base.read_bytes()

    wb.baseline(worse, file, force=True)
    assert wb.check(worse, baseline=file).verdict == "passed"
    keys = scenario(1, 3, 5) | {"gates": [{"condition": "*/3", "max_drop": 1}]}
    wb.baseline(classify(tmp_path / "better", 120, keys=keys, gates=False), file)
    assert wb.check(worse, baseline=file).verdict == "failed"


def test_runs_are_ranked_on_what_they_all_share(base, tmp_path):
    """The added samples are ones that the model gets wrong, and must not count against it."""
    model = classifier(lambda number, dark: number >= 100)
    grown = classify(tmp_path, 130, model, keys=scenario(1, 2, 5))
    comparison = wb.compare(base, grown)
    _, results = comparison.runs.values()
    assert (results.samples, results.score("blue")) == (100, 100)
    assert results.pairing.added_conditions == ["blue_darker/2"]
    assert not any(rank.better_than for ranks in comparison.rankings.values() for rank in ranks)


def test_a_finished_run_is_sliced_again_and_gated_on_the_slice(tmp_path):
    classify(tmp_path, 60, WORSE)
    results = wb.report(tmp_path, slices=["label", "name: all, column: brightness, min: 0"])
    assert results.conditions["blue_darker/5"].slices["all"].samples == 60
    gate = {"slice": "all", "condition": "*/5", "min": 70}
    assert wb.check(tmp_path, gates=[gate]).gates[0].score.value == pytest.approx(200 / 3)


def test_a_misspelt_class_is_refused_once_clean_has_run(tmp_path):
    with pytest.raises(wb.InputError, match="Did you mean 'class 3'"):
        classify(tmp_path, keys={"gates": [{"class": "clas 3", "min": 50}]})
    assert (StoredRun.open(tmp_path).rows[1:] < 0).all()
