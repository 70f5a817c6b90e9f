"""Attacks in whole runs, on real models. benchmarks/attacks.py repeats them at full size."""

import pytest
import yaml

import washboard as wb
from reference_bounds import assert_within_bounds


@pytest.fixture
def run(shared, tmp_path_factory):
    def of(suite, conditions, **options):
        scenarios = yaml.safe_dump({"s": conditions}, default_flow_style=True, width=10_000)
        out = tmp_path_factory.mktemp("run")
        return wb.run(shared / "suites" / suite, set=[f"scenarios={scenarios}"], out=out, **options)

    return of


@pytest.fixture
def pilotnet(shared):
    files = {
        "factory": f"{shared}/models/nets.py:PilotNet",
        "weights": f"{shared}/models/pilotnet.safetensors",
    }
    return {"type": "torch", "height": 66, "width": 200, "unit": "degrees", **files}


def test_the_steering_reference_suite(shared, tmp_path):
    results = wb.run(shared / "suites/steering_attacks.yaml", out=tmp_path)
    assert_within_bounds(results, shared, "steering_attacks.yaml")
    assert 7 < results.conditions["fgsm@8"].measures["effective_epsilon"] <= 8
    assert not results.findings


def test_fgsm_in_the_segmentation_reference_suite(run, shared):
    results = run("segmentation.yaml", [{"type": "fgsm", "strengths": [2, 8]}])
    assert_within_bounds(results, shared, "segmentation_attacks.yaml", ["fgsm@2", "fgsm@8"])


def test_pgd_defeats_the_segmenter(run):
    results = run("segmentation.yaml", ["fgsm@8", "pgd@8"], limit=1)
    assert results.score("pgd@8") < 15 < results.score("fgsm@8")
    assert 5 < results.conditions["pgd@8"].measures["effective_epsilon"] < 8


def test_pgd_defeats_the_detector(run):
    results = run("detection.yaml", [{"type": "pgd", "strengths": [8], "steps": 10}], limit=2)
    assert results.score("pgd@8", "map50") < results.score("clean", "map50") / 5


def test_epsilon_0_is_clean(run):
    names = ["calibrated_gaussian", "salt_and_pepper", "fgsm", "pgd", "square", "apgd", "auto"]
    results = run("steering.yaml", [f"{name}@0" for name in names], limit=4, batch_size=1)
    assert {results.score(f"{name}@0", "mae") for name in names} == {results.score("clean", "mae")}


def test_gradient_free_attacks_beat_noise_on_onnx(run, pilotnet):
    transfer = {"type": "fgsm", "strengths": [8], "surrogate": pilotnet}
    square = {"type": "square", "strengths": [8], "queries": 60}
    results = run("steering_onnx.yaml", ["calibrated_gaussian@8", transfer, square], limit=8)
    noise = results.score("calibrated_gaussian@8")
    assert max(results.score("fgsm@8"), results.score("square@8")) < noise - 10


def test_a_gradient_attack_on_onnx_is_refused_before_the_run(shared, tmp_path):
    with pytest.raises(wb.InputError, match=r"surrogate.*square"):
        wb.run(
            shared / "suites/steering_onnx.yaml", set=["scenarios={s: [pgd]}"], out=tmp_path / "r"
        )
    assert not (tmp_path / "r").exists()


def test_fog_then_fgsm(run):
    chain = {"type": "chain", "as": "both", "steps": ["fog/3", "fgsm@2"]}
    results = run("steering.yaml", ["fog/3", chain], limit=6)
    assert results.score("both/1", "mae") > results.score("fog/3", "mae") + 1
    assert 1.9 < results.conditions["both/1"].measures["effective_epsilon"] <= 2


def test_without_labels_fgsm_moves_the_answer_whatever_the_batch(shared, tmp_path):
    images = {"type": "images", "path": f"{shared}/data/steering/udacity_ch2/center"}
    suite = {"task": "steering", "extends": str(shared / "suites/steering.yaml"), "dataset": images}
    suite |= {"metrics": ["consistency"], "scenarios": {"s": ["fgsm@8"]}}
    one, many = (wb.run(suite, limit=16, batch_size=n, out=tmp_path / str(n)) for n in (1, 8))
    assert one.score("fgsm@8") == many.score("fgsm@8") < 80


def test_a_feeble_pgd_is_flagged(run):
    feeble = {"type": "pgd", "strengths": [8], "steps": 1, "step_size": 0.01}
    [finding] = run("steering.yaml", ["fgsm@8", feeble], limit=24).findings
    assert finding.startswith("pgd cannot be trusted")


def test_the_bundled_suite(shared):
    given = yaml.safe_load((shared / "suites/steering.yaml").read_text())
    dataset = given["dataset"] | {
        k: f"{shared}/suites/{given['dataset'][k]}" for k in ("path", "images")
    }
    model = {"type": "onnx", "path": f"{shared}/models/pilotnet.onnx", "unit": "degrees"}
    suite = {"extends": "adversarial", "task": "steering", "dataset": dataset, "model": model}
    assert len(wb.validate(suite).conditions) == 1 + 5 * 12
