"""What a release stored must keep opening. Add a folder for each new format; never rewrite one."""

import json
import shutil
from pathlib import Path

import pytest

import pinned
import washboard as wb

STORED = Path(__file__).parent / "stored"


def for_each_stored(name):
    """Format 3 is only that of a packed baseline, so it has no run."""
    folders = sorted(path.parent for path in STORED.glob(f"*/*/{name}"))
    return pytest.mark.parametrize(
        "stored", folders, ids=lambda path: f"{path.parent.name}-{path.name}"
    )


@for_each_stored("run")
def test_a_stored_run_gives_its_scores_again_and_can_be_gated(stored, tmp_path):
    folder = shutil.copytree(stored / "run", tmp_path / "run")
    then = json.loads((folder / "results.json").read_text())["conditions"]
    assert wb.check(folder, baseline=stored / "baseline.parquet").verdict == "passed"
    now = wb.report(folder)
    for name, condition in then.items():
        for metric, score in condition["scores"].items():
            assert now.score(name, metric) == pytest.approx(score["value"])
    assert "data:image/jpeg" in (folder / "report.html").read_text()


@for_each_stored("baseline.parquet")
def test_a_stored_baseline_passes_its_own_model_and_not_another(stored, tmp_path):
    baseline = stored / "baseline.parquet"
    same = pinned.run(stored.name, tmp_path / "same", baseline=baseline)
    assert same.verdict == "passed"
    assert {result.change[same.headline].value for result in same.conditions.values()} == {0}
    other = pinned.run(
        stored.name,
        tmp_path / "other",
        baseline=baseline,
        set=["model.mean=0.4", "model.color=bgr", "model.std=[9, 0.1, 1]"],
    )
    assert other.verdict != "passed"


def test_a_folder_of_format_1_is_not_written_to(tmp_path):
    folder = shutil.copytree(STORED / "format-1/steering/run", tmp_path / "run")
    with pytest.raises(wb.InputError, match="earlier Washboard"):
        pinned.run("steering", folder, reuse=True)
    assert wb.report(folder).complete


def segmenter():
    """Its weights are whole sixteenths, and so the same on every machine."""
    import torch

    module = torch.nn.Sequential(torch.nn.Conv2d(3, 2, 4, 4))
    weight = (torch.arange(96).reshape(2, 3, 4, 4) * 7 % 11 - 5) / 16
    module.load_state_dict({"0.weight": weight, "0.bias": torch.zeros(2)})
    return module


@pytest.mark.parametrize("version", ["format-1", "format-2"])
def test_a_stored_monitor_gives_its_readings_again(version):
    stored = STORED / version
    for predictor, then in json.loads((stored / "monitor/readings.json").read_text()).items():
        with wb.open_monitor(stored / "monitor", model=segmenter(), predictor=predictor) as watch:
            now = watch(pinned.ramp(9, 16))
        assert [now.score, now.low, now.high] == pytest.approx(then, abs=0.01)


def test_a_later_format_and_a_damaged_record_are_refused(tmp_path):
    folder = shutil.copytree(STORED / "format-1/steering/run", tmp_path / "run")
    next(folder.glob("records/*.parquet")).write_bytes(b"PAR1")
    with pytest.raises(wb.InputError, match=r"\.parquet is damaged"):
        wb.report(folder)
    (folder / "run.json").write_text('{"format": 99}')
    with pytest.raises(wb.InputError, match="Upgrade"):
        wb.report(folder)
