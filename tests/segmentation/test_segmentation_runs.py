import numpy as np
import PIL.Image
import pytest
import torch

import washboard as wb
from reference_bounds import assert_within_bounds


def test_the_reference_suite(shared, tmp_path):
    results = wb.run(shared / "suites/segmentation.yaml", out=tmp_path)
    assert_within_bounds(results, shared, "segmentation.yaml")
    assert len(results.conditions["clean"].per_class["miou"]) == 11
    assert not results.findings


def test_without_labels_or_classes(tmp_path):
    images = list(np.random.default_rng(0).integers(0, 256, (4, 24, 32, 3), np.uint8))
    suite = {"task": "segmentation", "scenarios": {"s": ["blur/1", "fgsm@0", "fgsm@16"]}}
    results = wb.run(suite, model=torch.nn.Identity(), dataset=images, out=tmp_path)
    assert results.score("clean") == results.score("fgsm@0") == 100
    assert max(results.score("blur/1"), results.score("fgsm@16")) < 90


def test_a_class_list_that_does_not_fit_the_masks(shared, tmp_path):
    with pytest.raises(wb.InputError, match=r"valannot.*\.png: the mask holds the ids 11"):
        wb.run(shared / "suites/segmentation.yaml", set=["dataset.ignore=255"], out=tmp_path)


COLOUR_SUITE = """
task: segmentation
dataset:
  type: masks
  images: pictures
  masks: pictures
  colors: {red: "#ff0000", cool: [0, 255, 0]}
  ignore: [[0, 0, 0]]
  mask_suffix: _mask
  resize: 16
model:
  type: torch
  factory: torch.nn:Identity
  classes: [Red, green, blue]
  class_map: {1: cool, blue: cool}
scenarios: {s: [red_darker/5]}
"""


def test_colour_masks_and_a_class_map_from_a_suite_file(tmp_path):
    (tmp_path / "pictures").mkdir()
    for name, colours in (("a", [0, 1, 2, 0]), ("a_mask", [0, 1, 1, 3])):
        stripes = (255 * np.eye(4, 3))[colours].astype(np.uint8)[None].repeat(32, 0).repeat(16, 1)
        PIL.Image.fromarray(stripes).save(tmp_path / f"pictures/{name}.png")
    suite = tmp_path / "suite.yaml"
    suite.write_text(COLOUR_SUITE)
    results = wb.run(suite, out=tmp_path / "run")
    assert results.conditions["clean"].per_class["miou"] == {"red": 100, "cool": 100}
    assert results.score("red_darker/5") < 100
    assert wb.report(tmp_path / "run").conditions == results.conditions
