"""A baseline in daily work: samples and conditions come and go, and it gets replaced."""

from dataclasses import replace

import pytest

import washboard as wb
from gates_kit import classifier, classify, dataset, digit, failed, image
from washboard.cli import execute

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
    wb.baseline(classify(tmp_path / "better", 120), file)
    assert wb.check(worse, baseline=file).verdict == "failed"
