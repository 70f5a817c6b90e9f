import csv
import shutil

import numpy as np
import PIL.Image
import pytest

import washboard as wb
from reference_bounds import assert_within_bounds
from washboard_plugins.tasks.classification.alexnet import AlexNet


def test_the_reference_suite(shared, tmp_path):
    results = wb.run(shared / "suites/classification.yaml", out=tmp_path)
    assert_within_bounds(results, shared, "classification.yaml")


def test_the_datasets_resize_and_crop_give_torchvisions_pixels(shared):
    from torchvision import transforms

    plan = wb.SuiteCommand(suite=shared / "suites/classification.yaml", limit=20).plan()
    protocol = transforms.Compose([transforms.Resize(256), transforms.CenterCrop(224)])
    for position, sample in enumerate(plan.samples):
        wanted = protocol(PIL.Image.open(sample.image).convert("RGB"))
        np.testing.assert_array_equal(plan.scene(position).image, wanted)


def test_wordnet_folders_score_as_the_table_does(shared, tmp_path):
    data, suite = shared / "data/classification", shared / "suites/classification.yaml"
    rows = list(csv.DictReader((data / "labels.csv").read_text().splitlines()))[::25]
    for row in rows:
        folder = tmp_path / "images" / row["image"][:9]
        folder.mkdir(parents=True)
        shutil.copy(data / "imagenet-sample-images" / row["image"], folder)
    folders = {"type": "folders", "path": str(tmp_path / "images"), "resize": 256, "crop": 224}
    table = wb.run(suite, set=["scenarios={}"], limit=8, out=tmp_path / "a")
    sorted_away = wb.run(suite, set=["scenarios={}"], dataset=folders, out=tmp_path / "b")
    assert table.score() >= 50
    assert sorted_away.conditions["clean"].per_class == table.conditions["clean"].per_class


def test_mce_against_alexnet(shared, tmp_path):
    suite, scenarios = shared / "suites/classification.yaml", "scenarios={c: [contrast, pixelate]}"
    results = wb.run(suite, set=[scenarios], limit=3, baseline="alexnet", out=tmp_path)
    ratios = [
        sum(100 - results.score(f"{name}/{level}") for level in range(1, 6)) / 5 / error
        for name, error in (("contrast", 85.3204), ("pixelate", 71.784))
    ]
    assert results.score("c", "mce") == pytest.approx(50 * sum(ratios))
    assert AlexNet.caveat in results.findings
