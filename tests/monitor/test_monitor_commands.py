import csv
import json
import shutil
from collections import Counter
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest
import torch
from scipy import stats

import washboard as wb
from washboard import tools
from washboard.cli import execute
from washboard.suite.suite import load_suite
from washboard_plugins.monitor.fitting import Recipe, calibration_conditions, choose_predictors
from washboard_plugins.monitor.observer import Observer
from washboard_plugins.perturbations.attacks.gradient import Pgd

QUIET = {"workers": 1, "progress": False}


def table(file):
    return list(csv.DictReader(file.read_text().splitlines()))


def command(*arguments):
    return execute(["monitor", *map(str, arguments), "--workers", "1"])


def test_the_figures_are_those_of_the_frames_under_the_benchmark_alone(evaluated):
    figures = json.loads((evaluated.folder / "monitor.json").read_text())
    benchmark = ("calibrated_gaussian@", "pgd@")
    rows = [
        r for r in table(evaluated.folder / "frames.csv") if r["condition"].startswith(benchmark)
    ]
    assert len(rows) == figures["frames"] == 4 * 8
    for name, stated in (("quick", figures), ("curve", figures["curve"])):
        keys = ("true", name, f"{name}.low", f"{name}.high")
        true, score, low, high = np.array([[row[key] for key in keys] for row in rows], float).T
        assert stated["pearson"] == pytest.approx(stats.pearsonr(true, score).statistic, abs=1e-3)
        assert stated["mae"] == pytest.approx(np.abs(score - true).mean(), abs=1e-3)
        assert stated["rmse"] == pytest.approx(np.sqrt(np.square(score - true).mean()), abs=1e-3)
        assert stated["bias"] == pytest.approx((score - true).mean(), abs=1e-3)
        assert stated["coverage"] == pytest.approx(100 * np.mean((low <= true) & (true <= high)))
    assert figures["mae"] < figures["guessing_mae"] / 2


def test_thinning_shares_the_slow_conditions_out_and_counts_each_alike(
    project, saved, evaluated, tmp_path, monkeypatch
):
    attacked, changes = [], Pgd.changes

    def counting(attack, headrooms, epsilons, subject):
        attacked.append(len(epsilons))
        return changes(attack, headrooms, epsilons, subject)

    monkeypatch.setattr(Pgd, "changes", counting)
    found = wb.monitor_evaluate(saved, project / "test.yaml", out=tmp_path, thin=2, **QUIET)
    assert max(attacked) == 2  # of the 4 levels
    errors = {condition.id: [] for condition in found.benchmark}
    for row in table(tmp_path / "frames.csv"):
        if row["condition"] in errors:
            errors[row["condition"]].append(abs(float(row["quick"]) - float(row["true"])))
    assert [len(each) for each in errors.values()] == [4] * 4 + [2] * 4
    expected = np.mean([np.mean(each) for each in errors.values()])
    assert found.default.mae == pytest.approx(expected, abs=1e-3)
    assert found.default.conditions == evaluated.default.conditions
    with pytest.raises(wb.InputError, match="would meet none"):
        wb.monitor_evaluate(saved, project / "test.yaml", out=tmp_path, thin=5, **QUIET)


def test_a_true_score_is_the_one_that_a_run_gives(project, saved, tmp_path):
    options = {"limit": 1, **QUIET}
    found = wb.monitor_evaluate(saved, project / "test.yaml", out=tmp_path / "one", **options)
    run = wb.run(project / "test.yaml", out=tmp_path / "run", **options)
    # The suite's pgd@4 has other options than the benchmark's, so it has another name here.
    assert "suite_pgd@4" in found.default.conditions
    for name, row in found.default.conditions.items():
        assert row.true_mean == pytest.approx(
            run.conditions[name.removeprefix("suite_")].scores["miou"].value
        )


def test_it_says_what_each_predictor_was_calibrated_on(evaluated):
    quick, curve = (
        {k: v.calibration for k, v in one.conditions.items()}
        for one in evaluated.assessments.values()
    )
    assert quick == {
        "clean": "seen",
        "calibrated_gaussian@8": "seen",
        "value_darker/3": "similar",
        "suite_pgd@4": "similar",
        "blur/2": "unseen",
    }
    assert curve == quick | {"value_darker/3": "unseen"}
    assert evaluated.as_json()["unseen"] == ["blur/2"]
    assert "Calibration never saw blur/2." in (evaluated.folder / "report.html").read_text()


def test_a_scenario_of_the_suite_can_join_the_calibration(project, fit, tmp_path):
    saved = fit(tmp_path / "monitor", scenarios=["own"], limit=4, steps=5)
    found = wb.monitor_evaluate(
        saved, project / "test.yaml", out=tmp_path / "out", limit=1, **QUIET
    )
    assert {row.calibration for row in found.default.conditions.values()} == {"seen"}
    assert "blur/2" in found.assessments["curve"].unseen


def test_evaluation_does_only_the_frames_that_it_lacks(
    project, saved, evaluated, tmp_path, monkeypatch
):
    wb.monitor_evaluate(saved, project / "test.yaml", out=tmp_path, limit=2, **QUIET)
    calls, observe = [], Observer.observe
    monkeypatch.setattr(Observer, "observe", lambda *given: calls.append(1) or observe(*given))
    again = wb.monitor_evaluate(
        saved, project / "test.yaml", out=tmp_path, workers=2, progress=False, reuse=True
    )
    assert len(calls) == len(again.trials) // 2 + 2  # and the replay of two clean frames
    assert again.as_json() == evaluated.as_json()
    wb.monitor_evaluate(saved, project / "test.yaml", out=tmp_path, set=["seed=1"], **QUIET)
    assert len(calls) == len(again.trials) * 3 // 2 + 2


def test_fitting_leaves_the_model_and_the_global_generator_alone(
    project, fit, saved, new_net, tmp_path
):
    model = new_net().train()
    weights, state = {k: v.clone() for k, v in model.state_dict().items()}, torch.get_rng_state()
    again = fit(tmp_path, model=model, workers=2)
    assert torch.equal(torch.get_rng_state(), state)
    torch.testing.assert_close(dict(model.state_dict()), weights, rtol=0, atol=0)
    assert all(part.training and not part._forward_hooks for part in model.modules())
    assert all(one.requires_grad and one.grad is None for one in model.parameters())
    assert again.calibration.tensors == saved.calibration.tensors
    with pytest.raises(wb.InputError, match="fitted on a model object"), wb.open_monitor(tmp_path):
        pass
    frame = project / "test/images/0.png"
    with wb.open_monitor(tmp_path, model=model) as one, wb.open_monitor(saved) as other:
        assert one(frame).score == other(frame).score


@pytest.mark.parametrize(("predictor", "passes"), [("curve", 1), ("quick", 2)])
def test_the_object_gives_the_models_own_mask_from_a_shared_pass(
    project, saved, evaluated, new_net, monkeypatch, predictor, passes
):
    image, model, calls = tools.read_image(project / "test/images/1.png"), new_net().eval(), []
    expected = model(torch.tensor(image).permute(2, 0, 1)[None] / 255)[0].argmax(0)
    forward = new_net.forward
    monkeypatch.setattr(new_net, "forward", lambda *given: calls.append(1) or forward(*given))
    with wb.open_monitor(saved.folder, model=model, predictor=predictor) as monitor:
        reading = monitor(image)
        assert len(calls) == passes
        assert "input_size" in monitor(image[:16]).outside
    np.testing.assert_array_equal(reading.prediction, expected)
    rows = table(evaluated.folder / "frames.csv")
    [row] = [r for r in rows if r["sample"].startswith("1") and r["condition"] == "clean"]
    assert reading.score == pytest.approx(float(row[predictor]), abs=1e-3)
    assert reading.low <= reading.score <= reading.high


def test_an_output_that_is_not_finite_is_flagged(project, saved, new_net, monkeypatch):
    forward = new_net.forward
    monkeypatch.setattr(new_net, "forward", lambda *given: forward(*given) * torch.nan)
    with wb.open_monitor(saved, model=new_net()) as monitor:
        reading = monitor(project / "test/images/0.png")
    assert np.isnan(reading.score)
    assert reading.below_threshold
    assert reading.outside


def test_predict_flags_poor_and_strange_frames_of_a_folder_or_a_video(
    project, saved, tmp_path, monkeypatch, capsys
):
    clean = tools.read_image(project / "val/images/0.png")
    noisy = (clean + np.random.default_rng(0).normal(0, 25, clean.shape)).clip(0, 255)
    frames = {
        "=a<b>.png": clean,
        "b.png": noisy.astype(np.uint8),
        "c.png": np.full_like(clean, 255),
    }
    (tmp_path / "frames").mkdir()
    video = cv2.VideoWriter(
        str(tmp_path / "drive.avi"), cv2.VideoWriter.fourcc(*"FFV1"), 10, (48, 32)
    )
    for name, frame in frames.items():
        PIL.Image.fromarray(frame).save(tmp_path / "frames" / name)
        video.write(frame[..., ::-1])
    video.release()
    for source in ("frames", "drive.avi"):
        assert not command(
            "predict",
            saved.folder,
            tmp_path / source,
            "--out",
            tmp_path / f"{source}.out",
        )
    rows, filmed = (
        table(tmp_path / f"{name}.out/predictions.csv") for name in ("frames", "drive.avi")
    )
    assert [row["frame"] for row in rows] == ["'=a<b>.png", "b.png", "c.png"]
    assert [row["below_threshold"] for row in rows[:2]] == ["false", "true"]
    assert [row["outside_calibration"] for row in rows[::2]] == ["false", "true"]
    assert [row["predicted_miou"] for row in filmed] == [row["predicted_miou"] for row in rows]
    assert "Outside what was calibrated" in capsys.readouterr().out


def test_the_commands_fit_and_evaluate(project, tmp_path, monkeypatch, capsys):
    choices = ["--predictor", "curve", "--layer", "fine", "--steps", 5, "--limit", 4]
    assert not command("fit", project / "fit.yaml", "--out", tmp_path / "m", *choices)
    assert "The monitor reads fine," in capsys.readouterr().out
    assert {file.suffix for file in (tmp_path / "m").glob("*.*")} <= {
        ".json",
        ".safetensors",
        ".html",
        ".lock",
        "",
    }
    assert not command(
        "evaluate",
        tmp_path / "m",
        project / "test.yaml",
        "--out",
        tmp_path / "e",
        "--limit",
        2,
    )
    assert json.loads((tmp_path / "e/monitor.json").read_text())["predictor"] == "curve"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("model.weights={}/other.safetensors", "other weights"),
        ("model.color=bgr", "`color` at rgb, not bgr"),
    ],
)
def test_another_model_is_refused(project, saved, tmp_path, monkeypatch, capsys, change, cause):
    for verb, source in (("predict", "test/images"), ("evaluate", "test.yaml")):
        changed = ["--set", change.format(project), "--out", tmp_path]
        assert command(verb, saved.folder, project / source, *changed) == 2
        assert cause in capsys.readouterr().err


@pytest.mark.parametrize("source", ["train", "val"])
def test_a_renamed_copy_of_a_frame_that_it_was_fitted_on_is_refused(
    project, saved, tmp_path, source
):
    frames = shutil.copytree(project / "test", tmp_path / "frames")
    PIL.Image.open(project / source / "images/3.png").save(frames / "images/new.bmp")
    shutil.copy(project / source / "masks/3.png", frames / "masks/new.png")
    changes = [f"dataset.{part}={frames / part}" for part in ("images", "masks")]
    with pytest.raises(wb.InputError, match=r"fitted on 1 of these frames \(new"):
        wb.monitor_evaluate(
            saved, project / "test.yaml", out=tmp_path / "out", set=changes, **QUIET
        )


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("calibration.json", lambda old: old.replace(b'"format": 2', b'"format": 9'), "format 9"),
        ("calibration.json", lambda old: old[:200], "calibration.json is damaged"),
        ("weights.safetensors", lambda old: old[:-4] + b"1234", "weights.safetensors is damaged"),
        ("calibration.json", lambda old: old.replace(b"net.safe", b"gone.safe"), "--suite"),
    ],
)
def test_a_monitor_that_cannot_be_used_says_why(copy, file, change, cause):
    (copy / file).write_bytes(change((copy / file).read_bytes()))
    with pytest.raises(wb.InputError, match=cause), wb.open_monitor(copy):
        pass


def test_a_model_that_has_moved_comes_from_a_suite(project, copy):
    file = copy / "calibration.json"
    file.write_text(file.read_text().replace(project.name, "elsewhere"))
    with wb.open_monitor(copy, suite=project / "fit.yaml") as monitor:
        assert monitor(project / "test/images/0.png").score > 80


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"set": ["train=null"]}, "has no `train`"),
        ({"dataset": [np.zeros((32, 48, 3), np.uint8)] * 4}, "has no labels"),
        ({"limit": 2}, "at least 3 frames"),
        ({"predictors": ["papr"]}, "Did you mean 'paper'"),
        ({"scenarios": ["owm"]}, "Did you mean 'own'"),
        ({"set": ["metrics=[consistency]"]}, "consistency is not one"),
        ({"thin": 0}, "--thin 0"),
    ],
)
def test_a_fit_that_cannot_work_says_why(fit, tmp_path, options, cause):
    with pytest.raises(wb.InputError, match=cause):
        fit(tmp_path, **options)


def test_a_fit_does_not_replace_the_monitor_of_another_model(project, fit, copy):
    with pytest.raises(wb.InputError, match="the model or its options changed"):
        fit(copy, set=[f"model.weights={project}/other.safetensors"])


def test_a_threshold_that_looks_like_a_fraction_is_refused(saved):
    with pytest.raises(wb.InputError, match="in percent"), wb.open_monitor(saved, threshold=0.4):
        pass


def test_the_predictor_in_the_docs_works(project, fit, tmp_path):
    docs = (Path(__file__).parents[2] / "docs/monitor.md").read_text()
    scope = {"wb": wb, "np": np, "__name__": __name__}
    exec(docs.rpartition("```python")[2].partition("```")[0], scope)
    plugins = [scope["Sharpness"]]
    saved = fit(tmp_path, predictors=["sharpness"], plugins=plugins, steps=1)
    image = tools.read_image(project / "test/images/0.png")
    with wb.open_monitor(saved, plugins=plugins) as monitor:
        assert monitor(image).score > monitor(cv2.GaussianBlur(image, (0, 0), 8)).score + 10


def test_the_built_in_predictors_are_judged_on_the_four_perturbations_at_every_level(project):
    suite = load_suite(project / "fit.yaml")
    default, *others = choose_predictors(suite, [])
    assert default.name == "critic"
    [paper] = [one for one in others if one.name == "paper"]
    conditions = calibration_conditions(suite, [default, paper], [])
    epsilons = (0, 0.25, 0.5, 1, 2, 4, 8, 12, 16, 20, 24, 28, 32)
    names = ("calibrated_gaussian", "salt_and_pepper", "fgsm", "pgd")
    assert {(c.name, c.strength) for c in conditions["paper"]} == set(product(names, epsilons))
    assert default.benchmark == paper.benchmark
    recipe = Recipe([default, paper], conditions, layers=(), steps=1, thin=4)
    met = Counter(one.id for position in range(4) for one in recipe.conditions_of(position))
    assert met.keys() == {"clean", *(one.id for one in conditions["critic"])}
    assert (met["fgsm/3"], met["pgd/3"]) == (4, 1)
