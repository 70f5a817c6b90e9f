import subprocess
import sys

import pytest

import washboard as wb
from washboard.suite.document import bundled_names
from washboard.suite.suite import load_suite
from washboard.suite.yaml_reading import parse

HEAD = """task: steering
dataset: {type: csv, path: labels.csv, images: images, unit: degrees}
model: {type: callable, function: model.py:predict, unit: degrees}
"""


def ids(project, text, **options):
    project.suite.write_text(HEAD + text)
    return wb.validate(project.suite, **options).conditions


def test_ids_of_levels_strengths_names_and_chains(project):
    text = """scenarios:
  a: [fog/3, blur@2.5, {type: snow, levels: [1, 3]}, {type: noise, strengths: [0.5, 8]}]
  b:
    - {type: distortion, as: wide_lens, focal: 500, levels: 2}
    - {type: chain, as: wet, steps: [fog/3, noise@2]}
    - fog/3
"""
    assert ids(project, text) == [
        *("clean", "fog/3", "blur@2.5", "snow/1", "snow/3", "noise@0.5", "noise@8"),
        *("wide_lens/2", "wet/1"),
    ]


@pytest.mark.parametrize("name", ["steering", "detection", "segmentation"])
def test_the_bundled_benchmark_has_117_conditions_in_22_factors(project, name):
    project.suite.write_text(f"extends: {name}\n{HEAD}")
    suite = load_suite(project.suite)
    sizes = {name: len(conditions) for name, conditions in suite.scenarios.items()}
    assert sizes == {"single": 75, "combined": 6, "unseen": 35}
    factors = [
        len({condition.info().factor for condition in group}) for group in suite.scenarios.values()
    ]
    assert factors == [9, 6, 7]


@pytest.mark.parametrize("name", bundled_names())
def test_every_bundled_suite_can_be_extended(project, name):
    project.suite.write_text(f"extends: {name}\n{HEAD}")
    lacking = {"camera": "depth", "imagenet-c": "224x224"}.get(name)
    if lacking:
        with pytest.raises(wb.InputError, match=lacking):
            wb.validate(project.suite)
    else:
        assert len(wb.validate(project.suite).conditions) > 10


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("scenario: {a: [fog]}", 4, "Did you mean 'scenarios'"),
        ("scenarios:\n  a:\n    - fog\n    - blurr", 7, "Did you mean 'blur'"),
        ("scenarios:\n  a: [fogg/2]", 5, "Did you mean 'fog'"),
        ("scenarios:\n  a:\n  - type: distortion\n    focall: 3", 7, "Did you mean 'focal'"),
        ("scenarios:\n  a:\n  - type: distortion\n    focal: wide", 7, "number"),
        ("scenarios:\n  a: [fog/6]", 5, "levels 1 to 5, not 6"),
        ("scenarios:\n  a: [fog@9]", 5, "strengths 0 to 5"),
        ("scenarios:\n  a: [combined@1]", 5, "levels only"),
        ("scenarios:\n  a: [{type: chain, steps: [fog]}]", 5, "fog/1"),
        ("scenarios:\n  a: [distortion]\n  b: [{type: distortion, focal: 9}]", 6, "`as`"),
        ("scenarios:\n  a: []", 5, "at least one"),
        ("scenarios:\n\ta: [fog]", 5, "Use spaces"),
        ("seed: 1\nseed: 2", 5, "repeated"),
        ("seed: many", 4, "integer"),
        ("metrics: [mea]", 4, "Did you mean 'ma"),
        ("metrics: [miou]", 4, "not steering"),
        ("plugins: [absent.py]", 4, "does not exist"),
        ("gates:\n- {scenario: x, min: 1}", 5, "matches nothing"),
        ("gates:\n- {metric: ma}", 5, "`max_drop`"),
        ("extends: steerin", 4, "Did you mean 'steering'"),
        ("extends: suite.yaml", 4, "loop"),
        ("seed: " + "[" * 100_000, 4, "nested"),
        ("seed: &a [*a]", 4, "values"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_named_with_its_line(project, text, line, words):
    with pytest.raises(wb.InputError) as error:
        ids(project, text)
    assert f"suite.yaml, line {line}:" in str(error.value)
    assert words in str(error.value)


def test_input_past_a_limit_is_refused(project):
    laughs = "a0: &a0 [x, x]\n" + "".join(
        f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 60)
    )
    strengths = [index / 100 for index in range(10_001)]
    for text, words in [
        (laughs, "200,000 values"),
        ("#" * 1_000_001, "1,000,000 bytes"),
        (f"scenarios: {{a: [{{type: noise, strengths: {strengths}}}]}}", "10,000 conditions"),
    ]:
        with pytest.raises(wb.InputError, match=words):
            ids(project, text)


def test_scalars_mean_what_they_look_like(tmp_path):
    text = "[1e-3, no, on, 007, 1479425442982805056, 12:30, 2020-01-01, true, ~, 5]"
    as_text = ["no", "on", "007", "1479425442982805056", "12:30", "2020-01-01"]
    expected = [0.001, *as_text, True, None, 5]
    assert parse(text, tmp_path) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_suite_as_windows_saves_it(project, encoding):
    text = HEAD + "scenarios:\n  météo: [fog/1]\n"
    project.suite.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert list(load_suite(project.suite).scenarios) == ["météo"]


def test_a_path_is_relative_to_the_file_that_declares_it(project, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(project.folder / "images")
    child = tmp_path / "child.yaml"
    child.write_text("extends: ~/my project/suite.yaml\nseed: 3")
    suite = load_suite(child, overrides=["dataset.images=.", "task.thresholds=[1, 2]"])
    assert suite.dataset.dataset.path == project.folder / "labels.csv"
    assert suite.dataset.dataset.images == project.folder / "images"
    assert (suite.seed, suite.task.thresholds) == (3, (1, 2))


def test_a_bad_override_is_blamed_on_the_flag(project):
    with pytest.raises(wb.InputError, match=r"^--set: .*Did you mean 'height'"):
        wb.validate(project.suite, set=["model.hieght=3"])


def test_the_resolved_suite_gives_the_same_run(project):
    project.write(scenarios={"a": ["noise@3", {"type": "chain", "steps": ["fog/1", "blur@2"]}]})
    first = project.run()
    again = wb.run(first.suite, out=project.folder / "again")
    assert (again.conditions, again.fingerprints) == (first.conditions, first.fingerprints)


def test_listing_and_validating_import_no_torch(shared):
    suites = [str(file) for file in (shared / "suites").glob("*.yaml")]
    code = f"""
import sys, washboard as wb
assert len(wb.list_plugins()) > 60
for suite in {suites}: wb.validate(suite, limit=1)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_plugin_is_listed_with_a_whole_sentence():
    assert all(entry.summary.endswith(".") for entry in wb.list_plugins("metrics"))


def test_the_schema_takes_real_suites_and_refuses_typos(shared):
    import jsonschema
    import yaml

    validator = jsonschema.Draft202012Validator(wb.schema())
    for file in (shared / "suites").glob("*.yaml"):
        validator.validate(yaml.safe_load(file.read_text()))
    assert not validator.is_valid({"model": {"type": "onnx", "path": "a", "hieght": 3}})
    assert not validator.is_valid({"scenarios": {"a": [{"type": "fog", "level": [1]}]}})


def test_a_step_that_replaces_the_image_must_come_first(project):
    folder = "{type: prerendered, path: images}"
    assert (
        ids(project, f"scenarios: {{a: [{{type: chain, steps: [{folder}, fog/1]}}]}}")[1]
        == "chain/1"
    )
    with pytest.raises(wb.InputError, match="first"):
        ids(project, f"scenarios: {{a: [{{type: chain, steps: [fog/1, {folder}]}}]}}")
