import json
import xml.etree.ElementTree as ET

import numpy as np
import pytest

import washboard as wb
from support import BANDING, MODEL, Project, predict
from washboard import tools
from washboard.cli import execute

# Only value_darker/5 leaves a frame this dark.
DAMAGED = (
    MODEL
    + "\n\ndef damaged(batch):\n    return predict(batch) + 99 * (batch.max((1, 2, 3)) < 0.05)\n"
)


@pytest.fixture
def gated(tmp_path, monkeypatch):
    project = Project.create(tmp_path / "gated", count=40)
    (project.folder / "model.py").write_text(DAMAGED)
    project.write(scenarios={"light": ["value_darker"], "camera": ["noise"]})
    project.run("base")
    monkeypatch.chdir(project.folder)
    return project


def command(*words):
    return execute(words)


def test_a_model_passes_against_itself_and_has_an_mce_of_100(gated):
    results = gated.run(baseline=gated.folder / "base")
    assert (results.verdict, len(results.gates), results.baseline.name) == (
        "passed",
        1 + 2 + 10,
        "base",
    )
    assert [results.score("light", name) for name in ("amai", "mmai", "mce")] == [0, 0, 100]


def test_a_regression_fails_and_is_named_and_an_improvement_passes(gated, capsys):
    damage = ["--set", "model.function=model.py:damaged"]
    assert command("baseline", "base", "--out", "base.parquet") == 0
    assert command("run", "suite.yaml", "--out", "out", "--baseline", "base.parquet", *damage) == 1
    assert "value_darker/5" in capsys.readouterr().out
    results = wb.report(gated.folder / "out")
    failed = {gate.target: gate for gate in results.gates if gate.status == "failed"}
    assert set(failed) == {"value_darker/5", "light"}
    gate = failed["value_darker/5"]
    assert all(
        f"{x:.2f}" in gate.message for x in (gate.baseline.value, gate.score.value, gate.drop.low)
    )
    assert len(ET.parse(results.folder / "junit.xml").findall(".//failure")) == 2
    assert command("check", "base", "--baseline", "out") == 0

    capsys.readouterr()
    assert command("compare", "base", "out", "--json") == 0
    printed = json.loads(capsys.readouterr().out)
    assert (
        printed["scenarios"]["light"]["scores"]["amai"]["value"]
        == results.score("light", "amai")
        < 0
    )
    rankings = wb.compare(gated.folder / "out", gated.folder / "base").rankings
    assert [(rank.run, rank.better_than) for rank in rankings["light"]] == [
        ("base", ["out"]),
        ("out", []),
    ]
    assert not any(rank.better_than for rank in rankings["camera"])


def test_a_drop_that_may_be_chance_is_inconclusive(gated):
    unlucky = tools.read_image(gated.folder / "images/007.png").mean() / 255
    gated.run(model=lambda b: predict(b) + 99 * (np.abs(b.mean((1, 2, 3)) - unlucky) < 1e-6))
    assert command("check", "out", "--baseline", "base") == 4
    (gate,) = (gate for gate in wb.report(gated.folder / "out").gates if gate.status != "passed")
    assert gate.target == "clean" and 200 < gate.samples_needed < 1000
    assert command("check", "out", "--baseline", "base", "--allow-inconclusive") == 0


def test_min_and_max_compare_the_score_itself(gated):
    run = gated.folder / "base"
    mean = wb.report(run).score("light")
    for gate, verdict in [
        ({"scenario": "light", "min": mean}, "passed"),
        ({"scenario": "light", "min": mean + 0.01}, "failed"),
        ({"scenario": "light", "metric": "rpc", "min": 99}, "failed"),
        ({"condition": "clean", "metric": "mae", "max": 0.01}, "passed"),
        ({"metric": "mae", "max": 0.01}, "failed"),
    ]:
        assert wb.check(run, gates=[gate]).verdict == verdict


def test_for_an_error_a_drop_is_a_rise_and_the_user_gives_the_tolerance(gated):
    worse = gated.run(model=lambda batch: predict(batch) + 2)
    base, gates = gated.folder / "base", [{"metric": "mae", "condition": "clean", "max_drop": 1}]
    assert wb.check(worse, baseline=base, gates=gates).gates[0].status == "failed"
    assert wb.check(base, baseline=worse, gates=gates).gates[0].status == "passed"
    with pytest.raises(wb.InputError, match="no default tolerance"):
        gated.run("mae", baseline=base, set=["metrics=[mae]"])


def test_a_score_that_is_not_finite_never_passes(gated):
    broken = gated.run(model=lambda batch: predict(batch) * np.nan)
    for gate in ({"metric": "mae", "max": 9}, {"metric": "mae", "max_drop": 9}, {"min": 1}):
        assert wb.check(broken, baseline=gated.folder / "base", gates=[gate]).verdict == "failed"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"set": ["seed=1"]}, "seed"),
        ({"set": ["scenarios.camera=[blur, fog]"]}, "blur/1"),
        ({"set": ["scenarios.camera=[{type: blur, as: noise}]"]}, "has another"),
        ({"set": ["dataset.unit=radians"]}, "labels"),
        ({"set": ["task.thresholds=[1]"]}, "task"),
        ({"set": ["gates=[{condition: fog/*, max_drop: 1}]"]}, "matches nothing"),
        ({"set": ["gates=[{min: 90, max: 80}]"]}, "above its `max`"),
        ({"set": ["gates=[{metric: rmse, max_drop: 1}]"]}, "does not have"),
    ],
)
def test_what_cannot_be_compared_is_refused_before_the_run(gated, options, words):
    with pytest.raises(wb.InputError, match=words):
        gated.run(baseline=gated.folder / "base", **options)
    assert not (gated.folder / "out").exists()


def test_max_drop_needs_a_whole_baseline(gated):
    with pytest.raises(wb.InputError, match="needs a baseline"):
        gated.run(set=["gates=[{max_drop: 1}]"])
    with pytest.raises(wb.InputError, match="partial"):
        gated.run(baseline=gated.run("half", shard="1/2"))


def test_one_command_makes_and_updates_the_suites_baseline(gated, capsys):
    gated.write(baseline="base.parquet")
    assert command("run", "suite.yaml") == 2 and "washboard baseline" in capsys.readouterr().err
    assert command("baseline", "suite.yaml") == 0
    first = (gated.folder / "base.parquet").read_bytes()
    assert gated.folder.name.encode() not in first
    assert gated.run().verdict == "passed"
    first = wb.baseline(
        gated.run("ungated", gates=False), gated.folder / "base.parquet"
    ).read_bytes()
    assert wb.baseline(gated.folder / "out", gated.folder / "base.parquet").read_bytes() == first
    with pytest.raises(wb.InputError, match="not a baseline"):
        wb.baseline(gated.folder / "out", gated.folder / "labels.csv")


def test_a_suites_gates_become_pytest_tests(gated, pytester, monkeypatch):
    gates = [{"condition": "clean", "min": 99}, {"scenario": "light", "max_drop": 1}]
    gated.write(
        scenarios={"light": ["value_darker"], "camera": ["noise"]}, gates=gates, baseline="base"
    )
    pytester.makeini(f'[pytest]\nwashboard_suites = "{gated.suite}"')
    pytester.makepyfile(
        f"""
        import pytest

        @pytest.mark.parametrize("gain", [1, 0])
        def test_object(washboard_run, gain):
            def model(batch):
                return (batch[..., 16:].mean((1, 2, 3)) - batch[..., :16].mean((1, 2, 3))) * 255 * gain
            assert washboard_run({str(gated.suite)!r}, model=model).samples == 40
        """
    )
    pytester.runpytest_subprocess("-n", "2").assert_outcomes(passed=4, failed=1)
    gated.suite.write_text(gated.suite.read_text().replace(":predict", ":damaged"))
    options = ["--washboard", gated.suite, "--washboard-early-stop", "-k", "not test_object"]
    done = pytester.runpytest_subprocess(*options)
    done.assert_outcomes(passed=1, failed=2)
    done.stdout.fnmatch_lines(["*failed: ma over light went*", "*ma under value_darker/5 went*"])


def test_the_pytest_plugin_imports_nothing_heavy(pytester):
    pytester.makepyfile(
        """
        import sys

        def test_light():
            assert "washboard.pytest_plugin" in sys.modules
            assert not {"numpy", "cv2", "pydantic"} & set(sys.modules)
        """
    )
    others = ["-p", "washboard", "--disable-plugin-autoload"]
    pytester.runpytest_subprocess(*others).assert_outcomes(passed=1)


def test_a_plugin_file_that_changed_since_the_baseline_is_flagged(project):
    (plugin := project.folder / "banding.py").write_text(BANDING)
    project.write(plugins=["banding.py"], scenarios={"a": ["banding/3"]})
    base = project.run("base")
    assert not project.run("same", baseline=base).findings
    plugin.write_text(BANDING.replace("Dim one", "Darken one"))
    assert "plugin files differ" in project.run(baseline=base).findings[0]


def test_a_minimum_written_as_a_fraction_is_refused(project):
    for metric in ("ma", "mpc"):
        project.write(gates=[{"metric": metric, "scenario": "weather", "min": 0.9}])
        with pytest.raises(wb.InputError, match="Write `min: 90`"):
            wb.validate(project.suite)
    in_degrees = {"metric": "mae", "min": 0.5, "max": 9}
    project.write(gates=[in_degrees, {"metric": "amai", "scenario": "*", "min": 0.5}])
    assert wb.validate(project.suite).samples == 21
    with pytest.raises(wb.InputError, match="Write `min: 90`"):
        wb.check(project.run(gates=False, limit=2), gates=[{"min": 0.9}])
