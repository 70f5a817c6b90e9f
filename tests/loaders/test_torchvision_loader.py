from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import torch
from torchvision import models

import washboard as wb
from washboard_plugins.models.torchvision import Torchvision
from washboard_plugins.tasks.classification.task import Classification
from washboard_plugins.tasks.detection.task import Detection
from washboard_plugins.tasks.segmentation.task import Segmentation


def lively(name, path, **args):
    """Random weights, with statistics that keep the outputs from fading to nothing."""
    torch.manual_seed(0)
    module = models.get_model(name, **args)
    for part in module.modules():
        if isinstance(part, torch.nn.BatchNorm2d):
            part.momentum = 1
    with torch.no_grad():
        getattr(module, "backbone", module)(torch.randn(4, 3, 64, 64))
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(module.state_dict(), path)
    return module.eval()


def test_a_published_classifier_equals_torchvision(tmp_path, monkeypatch, photo, through):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    published = models.ShuffleNet_V2_X0_5_Weights.DEFAULT
    cached = tmp_path / "hub/checkpoints" / Path(published.url).name
    module = lively("shufflenet_v2_x0_5", cached)
    subject, batch, scores = through(Torchvision(id="shufflenet_v2_x0_5"), Classification(), photo)
    wanted = published.transforms()(PIL.Image.fromarray(photo))[None]
    np.testing.assert_allclose(batch, wanted, atol=1e-5)
    np.testing.assert_allclose(scores, module(wanted)[0].detach(), atol=1e-3)
    assert subject.task.title(0) == "tench"

    torch.save({"weight": Path("an object")}, cached)
    with pytest.raises(wb.InputError, match="cannot load"):
        Torchvision(id="shufflenet_v2_x0_5").load("classification", "cpu")


def test_a_segmenter_equals_torchvision(tmp_path, photo, through):
    name, path = "lraspp_mobilenet_v3_large", tmp_path / "w.pth"
    module = lively(name, path, weights_backbone=None)
    subject, batch, mask = through(Torchvision(id=name, weights=path), Segmentation(), photo)
    wanted = models.get_model_weights(name).DEFAULT.transforms()(PIL.Image.fromarray(photo))[None]
    np.testing.assert_allclose(batch, wanted, atol=1e-5)
    scores = torch.nn.functional.interpolate(module(wanted)["out"], (97, 131), mode="bilinear")
    assert (mask == scores.argmax(1)[0].numpy()).mean() > 0.999
    assert len(np.unique(mask)) > 1
    assert subject.task.title(15) == "person"


def test_a_detector_equals_torchvision_and_has_a_gradient(tmp_path, photo, through, gradient):
    name, path = "ssdlite320_mobilenet_v3_large", tmp_path / "w.pth"
    module = lively(name, path, weights_backbone=None)
    subject, _, found = through(Torchvision(id=name, weights=path), Detection(), photo)
    [wanted] = module([torch.tensor(photo).permute(2, 0, 1) / 255])
    np.testing.assert_allclose(found.boxes[:5], wanted["boxes"][:5].detach(), atol=0.01)
    assert found.classes[:5].tolist() == wanted["labels"][:5].tolist()
    label = subject.task.label(
        subject.task.parse({"boxes": [[9, 9, 60, 70]], "labels": [1]}), (97, 131)
    )
    assert gradient(subject, photo, label).any()


@pytest.mark.parametrize(
    ("keys", "task", "message"),
    [
        ({"id": "resnet81"}, "classification", "Did you mean 'resnet18'"),
        ({"id": "resnet18"}, "detection", "no detection model"),
        ({"id": "resnet18", "version": "IMAGENET1K_V9"}, "classification", "IMAGENET1K_V1"),
        ({"id": "googlenet", "weights": __file__}, "classification", "transform_input"),
    ],
)
def test_mistakes(keys, task, message):
    with pytest.raises(wb.InputError, match=message):
        Torchvision(**keys).load(task, "cpu")


def test_a_fine_tuned_segmenter_loads_without_its_auxiliary_head(tmp_path):
    name, path = "deeplabv3_mobilenet_v3_large", tmp_path / "w.pth"
    module = models.get_model(name, weights_backbone=None, aux_loss=True)
    module.classifier[4] = torch.nn.Conv2d(256, 3, 1)
    torch.save(module.state_dict(), path)
    with pytest.raises(wb.InputError, match=r"\[3\], not \[21\].*`num_classes`"):
        Torchvision(id=name, weights=path).load("segmentation", "cpu")
    loaded = Torchvision(id=name, weights=path, args={"num_classes": 3}).load("segmentation", "cpu")
    assert torch.equal(loaded.function.classifier[4].weight, module.classifier[4].weight)
