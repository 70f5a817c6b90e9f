"""Every task learns through the one loop."""

import numpy as np
import PIL.Image
import pytest
import torch
from torch import nn

import washboard as wb
from training.tiny_nets import seeded

QUICK = {"evaluate": False, "workers": 1, "batch_size": 4}


def test_classification(road, tmp_path):
    def data(split):
        _, *rows = road.with_name(f"{split}.csv").read_text().splitlines()
        cells = [row.split(",") for row in rows]
        lines = [f"{road.with_name(name)},{int(int(angle) > 0)}" for name, angle in cells]
        (tmp_path / f"{split}.csv").write_text("\n".join(["image,label", *lines]))
        return {"type": "csv", "path": tmp_path / f"{split}.csv", "classes": ["left", "right"]}

    suite = {
        "task": "classification",
        "dataset": data("test"),
        "scenarios": {"single": ["noise/1", "red_darker/3"]},
        "train": {"dataset": data("train"), "validation": data("val")},
    }
    method = {"type": "gauntlet", "rounds": 1, "steps": 80, "learning_rate": 0.005}
    method["imitation"] = 0  # random weights have nothing to teach
    log = wb.train(suite, model=seeded(outputs=2), out=tmp_path / "out", method=method, **QUICK).log
    assert log.last.perturbed >= max(85, log.rounds[0].perturbed + 20)


def test_segmentation_with_masks_that_move_and_frames_of_two_sizes(tmp_path):
    rng = np.random.default_rng(0)
    for split in ("train", "test"):
        for kind in ("images", "masks"):
            (tmp_path / split / kind).mkdir(parents=True)
        for index in range(12):
            mask = rng.integers(0, 2, (3, 3 + index % 2), np.uint8).repeat(8, 0).repeat(8, 1)
            image = 150 * mask[..., None] + rng.integers(40, 80, (*mask.shape, 3), np.uint8)
            PIL.Image.fromarray(image).save(tmp_path / split / f"images/{index}.png")
            PIL.Image.fromarray(mask).save(tmp_path / split / f"masks/{index}.png")

    def data(split):
        folders = {kind: tmp_path / split / kind for kind in ("images", "masks")}
        return {"type": "masks", "classes": ["dark", "light"], **folders}

    warp = {"type": "distortion", "focal": 30, "strengths": [2]}
    suite = {
        "task": "segmentation",
        "dataset": data("test"),
        "scenarios": {"single": [warp]},
        "train": {"dataset": data("train")},
    }
    method = {"type": "minmax", "rounds": 1, "steps": 60, "learning_rate": 0.1, "clean_rounds": 0}
    model = nn.Sequential(nn.Conv2d(3, 2, 1))
    nn.init.zeros_(model[0].weight), nn.init.zeros_(model[0].bias)
    log = wb.train(suite, model=model, out=tmp_path / "out", method=method, **QUICK).log
    assert log.samples == {"training": 9, "unlabelled": 0, "validation": 3}
    assert log.rounds[0].perturbed < 50 < 85 < log.last.perturbed


@pytest.mark.parametrize("scratch", [False, True])
def test_darknet_with_the_frequency_branch(shared, tmp_path, scratch):
    folder = shared / "data/detection"
    coco = {"type": "coco", "path": folder / "coco128/annotations/instances_train2017.json"}
    coco |= {"images": folder / "coco128/images/train2017"}
    stem = folder / "darknet/yolo-fastest-1.1"
    model = {"type": "darknet", "cfg": f"{stem}.cfg", "weights": f"{stem}.weights"}
    model |= {"names": stem.with_name("coco.names"), "height": 96, "width": 96}
    suite = {
        "task": "detection",
        "dataset": {"type": "voc", "path": folder / "voc", "every": 10},
        "model": model,
        "scenarios": {"single": ["distortion/2"]},
        "train": {"dataset": coco | {"every": 12}},
    }
    method = {"type": "minmax", "rounds": 1, "steps": 2}
    options = {"scratch": scratch, "frequency_branch": True, **QUICK}
    trained = wb.train(suite, out=tmp_path, method=method, **options)

    plan = wb.SuiteCommand(suite=tmp_path / "suite.yaml").plan()
    loaded = plan.suite.model.load(plan.task, "cpu").network.function
    torch.testing.assert_close(loaded.state_dict(), trained.module.state_dict(), rtol=0, atol=0)
    assert loaded.layers[0].conv.spectrum.weight.any()
    assert loaded.layers[0].norm.num_batches_tracked == (2 if scratch else 0)
