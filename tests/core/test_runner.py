import copy
import json
import random
import time
import weakref

import numpy as np
import PIL.Image
import pytest
import torch

import washboard as wb
from support import frames, predict, predictions, suite
from washboard.inference.replicas import QuickElu, tuned_replica


def seen_by_the_model(tmp_path, keys, items, **options):
    batches = []

    def model(batch):
        batches.append(batch.copy())
        return np.zeros(len(batch))

    wb.run(keys, model=model, dataset=items, out=tmp_path, workers=1, **options)
    return batches


def test_pixels_depend_on_seed_sample_perturbation_and_strength_alone(project):
    reference = predictions(project.run("a", workers=1))
    # After the first run, whose import of rich draws one number.
    state = random.getstate(), repr(np.random.get_state()), torch.get_rng_state().tolist()
    assert predictions(project.run("b", workers=3, batch_size=2)) == reference
    assert state == (random.getstate(), repr(np.random.get_state()), torch.get_rng_state().tolist())
    assert predictions(project.run("c", set=["seed=1"]))["noise/3"] != reference["noise/3"]

    header, *rows = (project.folder / "labels.csv").read_text().splitlines()
    (project.folder / "labels.csv").write_text("\n".join([header, *reversed(rows)]))
    project.write(scenarios={"other": ["fog/2", "noise/3"]})
    project.folder = project.folder.rename(project.folder.with_name("moved"))
    for condition, samples in predictions(project.run("d", limit=4)).items():
        assert len(samples) == 4 and samples.items() <= reference[condition].items()


def test_two_samples_and_two_steps_get_different_noise(tmp_path):
    grey = np.full((64, 64, 3), 128, np.uint8)
    scenarios = {"a": ["noise@10", {"type": "chain", "steps": ["noise@10", "noise@10"]}]}
    results = wb.run(
        suite(scenarios=scenarios),
        model=lambda batch: batch.std((1, 2, 3)) * 255,
        dataset=[(grey, 0), (grey, 0)],
        out=tmp_path,
    )
    once, twice = (list(predictions(results)[name].values()) for name in ("noise@10", "chain/1"))
    assert once[0] != once[1]
    assert twice == pytest.approx([10 * 2**0.5] * 2, rel=0.03)


def test_an_identity_perturbation_gives_the_clean_predictions(project):
    project.write(scenarios={"none": ["blur@0", "distortion@0", "fog@0", "calibrated_gaussian@0"]})
    made = predictions(project.run(set=["model.height=10", "model.width=14", "dataset.resize=20"]))
    assert len(made) == 5 and all(answers == made["clean"] for answers in made.values())


def test_red_is_red_for_a_bgr_model(tmp_path):
    keys = suite(model={"unit": "degrees", "color": "bgr"}, scenarios={"a": ["red_darker/5"]})
    grey = np.full((8, 8, 3), 255, np.uint8)
    darkened = seen_by_the_model(tmp_path, keys, [(grey, 0)])[-1][-1]
    assert darkened.mean((1, 2)) == pytest.approx([1, 1, 0])


def test_the_datasets_resize_and_crop_equal_torchvisions(tmp_path):
    from torchvision.transforms import CenterCrop, Resize

    for index, size in enumerate([(75, 100), (101, 67), (20, 33)]):
        ((image, _),) = frames(1, size)
        keys = suite(dataset={"unit": "degrees", "resize": 40, "crop": 35})
        got = seen_by_the_model(tmp_path / str(index), keys, [(image, 0)])[0][0]
        expected = CenterCrop(35)(Resize(40)(PIL.Image.fromarray(image)))
        assert np.array_equal(np.rint(got.transpose(1, 2, 0) * 255), expected)


def test_limit_spreads_and_every_strides(project):
    limited = project.run("a", limit=3)
    assert list(predictions(limited)["clean"]) == ["000.png", "007.png", "014.png"]
    strided = project.run("b", set=["dataset.every=10"])
    assert list(predictions(strided)["clean"]) == ["000.png", "010.png", "020.png"]
    assert (strided.samples, project.run("c", limit=99).samples) == (3, 21)


def test_mixed_sizes_run_together(tmp_path):
    items = [pair for size in [(24, 32), (40, 16), (24, 32)] * 8 for pair in frames(2, size)]
    assert wb.run(suite(), model=predict, dataset=items, out=tmp_path).score(metric="mae") < 1e-3


def test_a_folder_of_the_users_is_not_overwritten(project):
    (project.folder / "results.json").write_text("mine")
    with pytest.raises(wb.InputError, match="has its own results"):
        project.run(".")
    assert (project.folder / "results.json").read_text() == "mine"


class Stateful(torch.nn.Module):
    """Keeps its input while it runs, overwrites it, and would learn from it in training mode."""

    def __init__(self):
        super().__init__()
        self.norm, self.drop = torch.nn.BatchNorm2d(3), torch.nn.Dropout()

    def forward(self, batch):
        assert batch.is_contiguous()
        self.kept = self.drop(self.norm(batch))
        batch.zero_()
        time.sleep(0.002)
        return predict(self.kept)


@pytest.mark.parametrize("hooked", [False, True])
def test_a_module_is_safe_on_many_workers_and_comes_back_unchanged(project, hooked, request):
    model, calls = Stateful().train(), []
    model.drop.eval()
    if hooked:
        model.norm.register_forward_hook(lambda *_: calls.append(1))
    before, usual = copy.deepcopy(model.state_dict()), torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(usual))
    torch.set_num_threads(2)
    assert project.run(model=model, workers=4, batch_size=2).score(metric="mae") < 1e-3
    assert (model.training, model.norm.training, model.drop.training) == (True, True, False)
    assert all(torch.equal(before[key], value) for key, value in model.state_dict().items())
    assert torch.get_num_threads() == 2 and bool(calls) == hooked


def test_a_batch_shrinks_when_memory_runs_out(project):
    def model(batch):
        if len(batch) > 3:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return predict(batch)

    assert predictions(project.run("a", model=model)) == predictions(project.run("b"))


def test_halving_lets_go_of_the_batch_that_failed(project):
    held = weakref.WeakSet()

    class Activations:
        def __init__(self, count):
            if sum(block.count for block in held) + count > 8:
                raise torch.OutOfMemoryError("CUDA out of memory")
            self.count = count
            held.add(self)

    def model(batch):
        first = Activations(len(batch))
        second = Activations(len(batch))
        return predict(batch) * first.count / second.count

    assert project.run(model=model, workers=1, batch_size=8).score() == 100


def test_conditions_can_be_chosen_and_the_gates_that_they_leave_out_are_named(project):
    gates = [{"scenario": "camera", "min": 99}, {"condition": "blur/*", "min": 5}]
    project.write(gates=gates)
    results = project.run(conditions=["noise/1", "blur"])
    assert list(results.conditions) == ["clean", "noise/1", "blur/3"]
    assert list(results.scenarios) == ["camera (part)"]
    assert [gate.target for gate in results.gates] == ["blur/3"]
    assert any("scenario: camera" in finding for finding in results.findings)
    with pytest.raises(wb.InputError, match="Did you mean 'fog/2'"):
        project.run(conditions=["fog/3"])


def test_a_model_that_varies_is_flagged(project):
    rng = np.random.default_rng(0)
    results = project.run(model=lambda batch: predict(batch) + rng.random(len(batch)))
    assert any("two different answers" in finding for finding in results.findings)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_shards_give_the_scores_of_one_run(project, count):
    project.write(gates=[{"condition": "clean", "min": 99}])
    whole = project.run()
    shards = [project.run(f"s{i}", shard=f"{i + 1}/{count}") for i in range(count)]
    assert sum(shard.samples for shard in shards) == 21
    merged = wb.merge(*reversed(shards), out=project.folder / "merged")
    assert (merged.conditions, merged.scenarios) == (whole.conditions, whole.scenarios)
    assert merged.verdict == "passed"


def test_a_shard_does_not_look_whole_and_merge_refuses_wrong_ones(project):
    first, second, _ = (project.run(f"s{i}", shard=f"{i}/3") for i in (1, 2, 3))
    stored = json.loads((first.folder / "results.json").read_text())
    assert stored["complete"] is False
    assert stored["scenarios"]["camera"]["scores"]["mpc"]["value"] is None
    other = project.run("other", shard="3/3", set=["seed=1"])
    for shards, words in [
        ((first, second), "Add shard 3/3"),
        ((first, second, second), "repeats"),
        ((first, second, other), "seed"),
    ]:
        with pytest.raises(wb.InputError, match=words):
            wb.merge(*shards, out=project.folder / "merged")


def test_a_report_needs_neither_the_model_nor_the_data(project):
    first = project.run(baseline=project.run("base"))
    names = ("results.json", "report.html", "scores.csv", "summary.md", "junit.xml")
    before = [(first.folder / name).read_bytes() for name in names]
    assert str(project.folder).encode() not in before[1]
    moved = first.folder.rename(project.folder.parent / "moved")
    project.folder.rename(project.folder.parent / "gone")
    wb.report(moved)
    assert [(moved / name).read_bytes() for name in names] == before


def test_unlabelled_images_are_scored_by_consistency(project):
    labelled = project.run("a", set=["metrics=[ma, consistency]"])
    project.write(dataset={"type": "images", "path": "images"})
    results = project.run()
    assert (results.headline, results.score()) == ("consistency", 100)
    assert results.score("noise/5") == labelled.score("noise/5", "consistency") < 95
    with pytest.raises(wb.InputError, match="no labels"):
        project.run("b", set=["metrics=[ma]"])


def test_an_export_scores_as_the_run_does(project):
    results = project.run()
    suites = wb.export(
        project.suite, out=project.folder / "files", conditions=["noise/[45]", "fog/2"]
    )
    assert list(suites) == ["noise/4", "noise/5", "fog/2"]
    for name, file in suites.items():
        again = wb.run(file, out=file.parent / "run")
        assert again.conditions["clean"].scores == results.conditions[name].scores


def test_an_export_resumes_and_never_mixes_with_other_files(project):
    out = project.folder / "files"
    first = wb.export(project.suite, out=out, conditions=["fog/2"])["fog/2"]
    written = first.stat().st_mtime_ns
    assert len(wb.export(project.suite, out=out)) == 8
    assert first.stat().st_mtime_ns == written
    with pytest.raises(wb.InputError, match="exists"):
        wb.export(project.suite, out=out, set=["seed=1"])


def test_an_export_takes_the_samples_that_a_table_lists(project):
    table = project.folder / "failures.csv"
    table.write_text("sample,loss\n007.png,9\n002.png,8\n")
    suites = wb.export(project.suite, out=project.folder / "files", samples=table, conditions="fog")
    images = suites["fog/2"].parent / "images"
    assert sorted(file.name for file in images.iterdir()) == ["002.png", "007.png"]


def test_a_preview_needs_no_model(project):
    project.write(model=None, task="classification", dataset={"type": "images", "path": "images"})
    page = wb.preview(project.suite, out=project.folder / "sheet", limit=2).read_text()
    assert page.count("data:image/jpeg") == 2 * 8 and "fog/2" in page


class Flattening(torch.nn.Module):
    """Notes the layout that it ran in. On frames brighter than `view_above` it needs the usual one."""

    layouts = []

    def __init__(self, view_above, strided=False):
        super().__init__()
        self.conv, self.view_above, self.strided = torch.nn.Conv2d(3, 4, 3), view_above, strided

    def forward(self, x):
        assert x.is_contiguous()
        bright, maps = x.max() > self.view_above, self.conv(x.mul_(2))
        flat = maps.view(len(x), -1) if bright else maps.flatten(1)
        if self.strided:  # reads memory as a native extension might: wrongly, and without an error
            flat = maps.as_strided(flat.shape, (flat.shape[1], 1))
        self.layouts.append("usual" if maps.is_contiguous() else "last")
        return flat[:, :99].sum(1)


@pytest.mark.parametrize(
    ("keys", "layouts"),
    [
        ({"view_above": 2}, {"last"}),
        ({"view_above": 0}, {"usual"}),
        ({"view_above": 0.7}, {"last", "usual"}),
        ({"view_above": 2, "strided": True}, {"usual"}),
    ],
)
def test_a_module_runs_channels_last_only_where_that_changes_nothing(tmp_path, keys, layouts):
    images = [image // 2 if index < 3 else image for index, (image, _) in enumerate(frames(6))]
    module = Flattening(**keys)
    batches = (torch.tensor(image).permute(2, 0, 1)[None].contiguous() / 255 for image in images)
    wanted = [module(batch).item() for batch in batches]
    results = wb.run(suite(), model=module, dataset=[(image, 0) for image in images], out=tmp_path)
    assert list(predictions(results)["clean"].values()) == pytest.approx(wanted, abs=1e-4)
    assert set(Flattening.layouts[-8:]) == layouts
    assert module.conv.weight.is_contiguous()


@pytest.mark.parametrize("inplace", [False, True])
def test_a_tuned_elu_gives_torchs_values_and_gradients(inplace):
    module = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 1), torch.nn.ELU(inplace=inplace))
    tuned = tuned_replica(module, torch.rand(1, 3, 4, 4))[1]
    assert (type(module[1]), type(tuned)) == (torch.nn.ELU, QuickElu)
    extremes = torch.tensor([-torch.inf, -200, -1e-9, 0, 200, torch.inf, torch.nan])
    values = torch.cat([extremes, torch.linspace(-20, 20, 999)])[None, None, None]
    ours, theirs = values.clone(), values.clone()
    torch.testing.assert_close(tuned(ours), module[1](theirs), rtol=0, atol=3e-7, equal_nan=True)
    torch.testing.assert_close(ours, theirs, equal_nan=True)
    leaf = torch.tensor([-1.0, 2.0]).reshape(1, 1, 1, 2).requires_grad_()
    tuned(leaf.clone()).sum().backward()
    assert leaf.grad.flatten().tolist() == pytest.approx([np.exp(-1), 1])


def test_a_postprocess_gets_the_layout_that_the_model_gives(tmp_path):
    file = tmp_path / "post.py"
    file.write_text("def first(maps): return maps.view(len(maps), -1)[:, 0]")
    keys = suite(model={"unit": "degrees", "postprocess": f"{file}:first"})
    results = wb.run(keys, model=torch.nn.Conv2d(3, 4, 3), dataset=frames(2), out=tmp_path / "out")
    assert results.complete
