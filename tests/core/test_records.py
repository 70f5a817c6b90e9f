"""A record is reused only when it is right, and a baseline notices a changed condition."""

import json
import os
import threading

import numpy as np
import onnx
import PIL.Image
import pyarrow.parquet as pq
import pytest
import torch

import washboard as wb
from support import BANDING, MODEL, frames, predict, predictions, suite
from washboard.gallery import Gallery
from washboard.parts import note
from washboard.store import StoredRun

CELLS = 21 * 8
# Nothing that can be fingerprinted shows the variable, and clean frames do not either.
GIVES_UP_IN_NOISE = MODEL.replace(
    "    return (",
    """    import os
    rough = abs(batch[..., 1:] - batch[..., :-1]).mean((1, 2, 3)) > 0.3
    return 50 * rough * ("GIVE_UP" in os.environ) + (""",
)


def counts(results):
    stored = json.loads((results.folder / "results.json").read_text())["evaluations"]
    return stored["computed"], stored["reused"]


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def save_onnx(folder, gain):
    """The same function as `predict`, with its weights in a file of their own."""
    sides = np.where(np.arange(32) < 16, -1, 1) * gain * 255 / (3 * 24 * 16)
    weights = np.broadcast_to(sides, (3, 24, 32)).reshape(-1, 1).astype(np.float32)
    make, kind = onnx.helper, onnx.TensorProto.FLOAT
    graph = make.make_graph(
        [
            make.make_node("Flatten", ["image"], ["flat"]),
            make.make_node("MatMul", ["flat", "w"], ["angle"]),
        ],
        "pilot",
        [make.make_tensor_value_info("image", kind, ["n", 3, 24, 32])],
        [make.make_tensor_value_info("angle", kind, ["n", 1])],
        [onnx.numpy_helper.from_array(weights, "w")],
    )
    model = make.make_model(graph, opset_imports=[make.make_opsetid("", 17)], ir_version=9)
    (folder / "pilot.data").unlink(missing_ok=True)
    onnx.save(model, folder / "pilot.onnx", save_as_external_data=True, location="pilot.data")


@pytest.fixture
def closed(project):
    """A project whose model runs none of the user's code."""
    save_onnx(project.folder, 1)
    project.write(model={"type": "onnx", "path": "pilot.onnx", "unit": "degrees"})
    return project


def interrupt(project, monkeypatch, **options):
    rows, made = wb.Engine.rows, []

    def stopping(self, batch):
        made.extend(batch)
        if len(made) > 60:
            raise KeyboardInterrupt
        return rows(self, batch)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(wb.Engine, "rows", stopping)
        project.run(workers=1, **options)


def test_only_new_frames_conditions_and_changed_samples_are_computed(closed, monkeypatch):
    monkeypatch.chdir(closed.folder)
    table = closed.folder / "labels.csv"
    header, *rows = table.read_text().splitlines()
    table.write_text("\n".join([header, *rows[5:]]))
    first = wb.run(closed.suite)
    assert counts(first) == (16 * 8, 0)
    table.write_text("\n".join([header, *rows]))
    assert counts(wb.run(closed.suite)) == (5 * 8, 16 * 8)
    edit(closed.suite, "- fog/2", "- fog/2\n  - snow/1")
    assert counts(wb.run(closed.suite)) == (21, CELLS)
    PIL.Image.new("RGB", (32, 24)).save(closed.folder / "images/003.png")
    edit(table, "\n008.png", "e1\n008.png")
    last = wb.run(closed.suite)
    assert counts(last) == (2 * 9, 19 * 9) and last.folder == first.folder
    assert last.conditions == closed.run("fresh").conditions
    assert f"{19 * 9} " in (last.folder / "summary.md").read_text()


def test_other_metrics_need_no_new_records_but_get_new_pictures(closed):
    closed.run()
    results = closed.run(set=["metrics=[rmse]"])
    assert (results.headline, counts(results)) == ("rmse", (0, CELLS))
    assert Gallery.of(results.folder).conditions["clean"].example.score < 0.01


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("banding.py", "1 - strength", "1 - strength / 2"),
        ("suite.yaml", "period: 3", "period: 2"),
        ("suite.yaml", "seed: 0", "seed: 1"),
    ],
)
def test_a_changed_condition_is_computed_again(closed, file, old, new):
    (closed.folder / "banding.py").write_text(BANDING)
    scenarios = {"a": [{"type": "banding", "period": 3}, "noise/1"]}
    model = {"type": "onnx", "path": "pilot.onnx", "unit": "degrees"}
    closed.write(model=model, plugins=["banding.py"], seed=0, scenarios=scenarios)
    before = closed.run()
    edit(closed.folder / file, old, new)
    assert before.conditions != closed.run().conditions == closed.run("fresh").conditions


def test_new_external_weights_are_another_model(closed, monkeypatch):
    monkeypatch.chdir(closed.folder)
    baseline = wb.baseline(closed.suite, "baseline.parquet")
    before = (closed.run().folder / "results.json").read_bytes()
    save_onnx(closed.folder, -1)
    assert wb.run(closed.suite, baseline=baseline).exit_code == 1
    with pytest.raises(wb.InputError, match="the model or its options changed"):
        closed.run()
    assert (closed.folder / "out/results.json").read_bytes() == before


def test_a_finished_run_of_the_users_code_is_computed_again_unless_reused(project, monkeypatch):
    (project.folder / "model.py").write_text(GIVES_UP_IN_NOISE)
    baseline = wb.baseline(project.run(), project.folder / "baseline.parquet")
    assert counts(project.run(reuse=True)) == (0, CELLS)
    monkeypatch.setenv("GIVE_UP", "1")
    again = project.run(baseline=baseline)
    assert (counts(again), again.exit_code, again.score()) == ((CELLS, 0), 1, 100)
    assert again.score("noise/5") < 20


def test_a_postprocess_is_the_users_code_too(closed):
    (closed.folder / "post.py").write_text("def same(output): return output")
    options = {"set": [f"model.postprocess={closed.folder}/post.py:same"]}
    closed.run(**options)
    assert counts(closed.run(**options)) == (CELLS, 0)


def test_reuse_does_not_cover_a_plainly_different_model(project, monkeypatch):
    scaled = f"import os\n{MODEL.rstrip()} * int(os.environ.get('GAIN', 1))"
    (project.folder / "model.py").write_text(scaled)
    project.run()
    monkeypatch.setenv("GAIN", "2")
    with pytest.raises(wb.InputError, match=r"no longer gives the same answers.* under clean"):
        project.run(reuse=True)


def test_an_interrupted_run_resumes_only_if_a_replay_under_every_condition_agrees(
    project, monkeypatch
):
    (project.folder / "model.py").write_text(GIVES_UP_IN_NOISE)
    interrupt(project, monkeypatch)
    with monkeypatch.context() as patch, pytest.raises(wb.InputError, match="under noise/"):
        patch.setenv("GIVE_UP", "1")
        project.run()
    resumed = project.run()
    assert 0 < counts(resumed)[1] < CELLS
    assert predictions(resumed) == predictions(project.run("unbroken"))


def test_records_without_a_replay_are_not_trusted(project, monkeypatch):
    interrupt(project, monkeypatch)
    for part in project.folder.glob("out/replay/*"):
        part.unlink()
    with pytest.raises(wb.InputError, match="--reuse"):
        project.run()
    assert project.run(reuse=True).complete


def test_a_model_that_answers_at_random_resumes_only_with_reuse(project, monkeypatch):
    noisy = f"import numpy\n{MODEL.rstrip()} + numpy.random.default_rng().random(len(batch))"
    (project.folder / "model.py").write_text(noisy)
    interrupt(project, monkeypatch)
    with pytest.raises(wb.InputError, match=r"at random.*--reuse"):
        project.run()
    assert counts(project.run(reuse=True))[1] > 0


def test_merge_refuses_shards_of_models_that_differ_under_one_condition(project, monkeypatch):
    (project.folder / "model.py").write_text(GIVES_UP_IN_NOISE)
    first = project.run("s1", shard="1/2")
    monkeypatch.setenv("GIVE_UP", "1")
    second = project.run("s2", shard="2/2")
    with pytest.raises(wb.InputError, match=r"answer differently.* under noise/"):
        wb.merge(first, second, out=project.folder / "merged")


def test_what_cannot_be_fingerprinted_is_never_resumed_unasked(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    lock = threading.Lock()  # which cannot be pickled either

    def model(batch):
        with lock:
            return predict(batch)

    assert wb.run(project.suite, model=model).folder != wb.run(project.suite, model=model).folder
    assert project.run(model=model).score() == 100
    with pytest.raises(wb.InputError, match="never resumed"):
        project.run(model=model)
    assert counts(project.run(model=model, reuse=True)) == (0, CELLS)


class Pilot(torch.nn.Linear):
    def forward(self, batch):
        return predict(batch)


def test_a_module_with_other_weights_is_another_run(project):
    model = Pilot(1, 1)
    project.run(model=model)
    model.bias.data += 1  # which no prediction shows
    with pytest.raises(wb.InputError, match="the model or its options changed"):
        project.run(model=model, reuse=True)


def test_a_run_never_replaces_its_own_baseline(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    first = wb.run(project.suite)
    assert wb.run(project.suite, baseline=first).folder != first.folder
    with pytest.raises(wb.InputError, match="is the baseline"):
        wb.run(project.suite, out=first.folder, baseline=first)


def test_an_image_that_changes_during_the_run_is_refused(project):
    def model(batch):
        if (project.folder / "out/run.json").exists():
            PIL.Image.new("RGB", (32, 24)).save(project.folder / "new.png")
            os.replace(project.folder / "new.png", project.folder / "images/017.png")  # noqa: PTH105
        return predict(batch)

    with pytest.raises(wb.InputError, match=r"row 19.*changed while the run"):
        project.run(model=model, workers=1)


def test_a_dataset_with_random_transforms_is_refused(tmp_path):
    class Augmented:
        def __len__(self):
            return 4

        def __getitem__(self, index):
            return np.random.default_rng().integers(0, 256, (24, 32, 3), np.uint8), 0

    with pytest.raises(wb.InputError, match="random transform"):
        wb.run(suite(), model=predict, dataset=Augmented(), out=tmp_path)


def test_any_flipped_bit_of_a_baseline_or_a_record_is_refused(project):
    run = project.run()
    baseline = wb.baseline(run, project.folder / "baseline.parquet")
    part = max(run.folder.glob("records/*"), key=lambda file: file.stat().st_size)
    rng = np.random.default_rng(0)
    for file, opened in ((baseline, baseline), (part, run.folder)):
        whole = file.read_bytes()
        for place in rng.integers(len(whole), size=100):
            damaged = bytearray(whole)
            damaged[place] ^= 1 << int(rng.integers(8))
            file.write_bytes(damaged)
            with pytest.raises(wb.InputError, match="damaged"):
                assert StoredRun.open(opened).complete
        file.write_bytes(whole)
    assert note(pq.ParquetFile(part), "versions")["numpy"] == np.__version__


def stripes(effect):
    """A plugin whose code can change with no trace in its options."""

    class Stripes(wb.Perturbation):
        name = "stripes"
        levels = (0.5,)

        def apply(self, image, strength, rng):
            out = image.astype(np.float32)
            out[::4] *= strength
            return effect(out).clip(0, 255).astype(np.uint8)

    return Stripes


def run_with(plugin, out, scenario="stripes", **options):
    keys = suite(scenarios={"a": [scenario]})
    return wb.run(keys, model=predict, dataset=frames(12), plugins=[plugin], out=out, **options)


@pytest.mark.parametrize(
    "scenario", ["stripes", {"type": "chain", "as": "stripes", "steps": ["stripes/1"]}]
)
def test_a_baseline_pairs_despite_rounding_but_not_with_other_pixels(tmp_path, scenario):
    baseline = run_with(stripes(np.floor), tmp_path / "base", scenario)
    rounded = stripes(
        lambda out: np.floor(out) + np.random.default_rng(0).integers(-1, 2, out.shape)
    )
    assert run_with(rounded, tmp_path / "rounded", scenario, baseline=baseline).baseline
    for index, effect in enumerate([lambda out: out + 3, lambda out: np.roll(out, 1, axis=0)]):
        with pytest.raises(wb.InputError, match="stripes/1 gives other pixels"):
            run_with(stripes(effect), tmp_path / str(index), scenario, baseline=baseline)


def test_a_baseline_notices_a_new_default_but_not_a_new_option(project):
    plugin = project.folder / "banding.py"
    plugin.write_text(BANDING)
    project.write(plugins=["banding.py"], scenarios={"a": ["banding/1"]})
    baseline = wb.baseline(project.run("base"), project.folder / "baseline.parquet")
    edit(plugin, "period: int = 4", "period: int = 4\n    unused: int = 0")
    assert project.run("gained", baseline=baseline).verdict == "passed"
    edit(plugin, "period: int = 4", "period: int = 400")
    with pytest.raises(wb.InputError, match="banding/1 has another `period`"):
        project.run(baseline=baseline)


def test_an_object_whose_area_was_edited_is_scored_again(tmp_path):
    def run(area):
        label = {"boxes": [[4, 4, 60, 60]], "labels": [0], "area": [area]}
        document = {
            "task": "detection",
            "scenarios": {"blur": ["blur/1"]},
            "metrics": ["map", {"type": "map", "as": "small", "size": "small"}],
            "dataset": {"classes": ["car"]},
            "model": {"type": "callable", "function": f"{tmp_path}/net.py:f", "classes": ["car"]},
        }
        samples = [wb.Sample("a", np.zeros((64, 64, 3), np.uint8), label)]
        results = wb.run(document, dataset=samples, out=tmp_path / "out", reuse=True)
        return results.conditions["clean"].scores["small"].value, counts(results)

    found = {"boxes": [[4, 4, 60, 60]], "scores": [0.9], "labels": [0]}
    (tmp_path / "net.py").write_text(f"def f(batch): return [{found}] * len(batch)")
    assert run(3000) == (None, (2, 0))
    assert run(3000) == (None, (0, 2))
    assert run(500) == (100, (2, 0))
