"""What a release stored must keep opening. Add a folder for each new format; never rewrite one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import washboard as wb
from support import predict, suite

STORED = sorted((Path(__file__).parent / "stored").iterdir())


def run(out, **options):
    ramp = np.arange(8 * 8 * 3).reshape(8, 8, 3)
    frames = [((ramp * step % 256).astype(np.uint8), step / 2) for step in range(1, 7)]
    scenarios = {"light": ["value_darker/3", {"type": "distortion", "focal": 9, "levels": [1]}]}
    return wb.run(suite(scenarios=scenarios), model=predict, dataset=frames, out=out, **options)


@pytest.mark.parametrize("stored", STORED, ids=lambda folder: folder.name)
def test_a_stored_run_gives_its_scores_again(stored, tmp_path):
    folder = shutil.copytree(stored / "run", tmp_path / "run")
    then = json.loads((folder / "results.json").read_text())["conditions"]
    now = wb.report(folder)
    for name, condition in then.items():
        assert now.score(name, "mae") == pytest.approx(condition["scores"]["mae"]["value"])
    assert "data:image/jpeg" in (folder / "report.html").read_text()


@pytest.mark.parametrize("stored", STORED, ids=lambda folder: folder.name)
def test_a_stored_baseline_still_pairs_with_a_new_run(stored, tmp_path):
    assert run(tmp_path, baseline=stored / "baseline.parquet").verdict == "passed"


def segmenter():
    """Its weights are whole sixteenths, and so the same on every machine."""
    import torch

    module = torch.nn.Sequential(torch.nn.Conv2d(3, 2, 4, 4))
    weight = (torch.arange(96).reshape(2, 3, 4, 4) * 7 % 11 - 5) / 16
    module.load_state_dict({"0.weight": weight, "0.bias": torch.zeros(2)})
    return module


def frame(step):
    return (np.arange(16 * 16 * 3).reshape(16, 16, 3) * step % 256).astype(np.uint8)


@pytest.mark.parametrize("stored", STORED, ids=lambda folder: folder.name)
def test_a_stored_monitor_gives_its_readings_again(stored):
    for predictor, then in json.loads((stored / "monitor/readings.json").read_text()).items():
        with wb.open_monitor(stored / "monitor", model=segmenter(), predictor=predictor) as watch:
            now = watch(frame(9))
        assert [now.score, now.low, now.high] == pytest.approx(then, abs=0.01)


def test_a_later_format_and_a_damaged_record_are_refused(tmp_path):
    folder = shutil.copytree(STORED[0] / "run", tmp_path / "run")
    next(folder.glob("records/*.parquet")).write_bytes(b"PAR1")
    with pytest.raises(wb.InputError, match=r"\.parquet is damaged"):
        wb.report(folder)
    (folder / "run.json").write_text('{"format": 99}')
    with pytest.raises(wb.InputError, match="Upgrade"):
        wb.report(folder)
