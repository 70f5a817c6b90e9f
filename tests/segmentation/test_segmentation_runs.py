import numpy as np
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
