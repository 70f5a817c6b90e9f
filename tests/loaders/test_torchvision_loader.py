from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import torch
from torch.nn.functional import interpolate
from torchvision import models

import washboard as wb
from loaders.loader_kit import assert_same_detections, enliven, label_of
from washboard_plugins.models.torchvision import Torchvision
from washboard_plugins.tasks.classification.task import Classification
from washboard_plugins.tasks.detection.task import Detection
from washboard_plugins.tasks.segmentation.task import Segmentation


def lively(name, path, **args):
    torch.manual_seed(0)
    module = models.get_model(name, **args)
    enliven(module, getattr(module, "backbone", module))
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(module.state_dict(), path)
    return module.requires_grad_(False)


def test_a_published_classifier_equals_torchvision(tmp_path, monkeypatch, photos, predict):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    published = models.ShuffleNet_V2_X0_5_Weights.DEFAULT
    cached = tmp_path / "hub/checkpoints" / Path(published.url).name
    module = lively("shufflenet_v2_x0_5", cached)
    subject, scores = predict(Torchvision(id="shufflenet_v2_x0_5"), Classification(), photos)
    batch = torch.stack([published.transforms()(PIL.Image.fromarray(photo)) for photo in photos])
    np.testing.assert_allclose(scores, module(batch), atol=2e-3)
    assert subject.task.title(0) == "tench" and subject.network.self_contained

    torch.save({"weight": Path("an object")}, cached)
    with pytest.raises(wb.InputError, match="cannot load"):
        Torchvision(id="shufflenet_v2_x0_5").load("classification", "cpu")


def test_a_segmenter_equals_torchvision(tmp_path, photos, predict):
    name, path = "lraspp_mobilenet_v3_large", tmp_path / "w.pth"
    module = lively(name, path, weights_backbone=None)
    subject, masks = predict(Torchvision(id=name, weights=path), Segmentation(), photos)
    for photo, mask in zip(photos, masks, strict=True):
        pixels = models.get_model_weights(name).DEFAULT.transforms()(PIL.Image.fromarray(photo))
        scores = interpolate(module(pixels[None])["out"], photo.shape[:2], mode="bilinear")
        assert (mask == scores.max(1).indices[0].numpy()).mean() > 0.999
        assert len(np.unique(mask)) > 1
    assert subject.task.title(15) == "person"


def test_a_detector_equals_torchvision_and_has_a_gradient(tmp_path, photos, predict, gradient):
    name, path = "ssdlite320_mobilenet_v3_large", tmp_path / "w.pth"
    module = lively(name, path, weights_backbone=None, num_classes=3)
    model = Torchvision(id=name, weights=path, args={"num_classes": 3})
    subject, predictions = predict(model, Detection(), photos)
    for photo, found in zip(photos, predictions, strict=True):
        [wanted] = module([torch.tensor(photo).permute(2, 0, 1) / 255])
        assert_same_detections(found, wanted["boxes"], wanted["scores"], wanted["labels"])
    assert gradient(subject, photos[0], label_of(subject.task, [9, 9, 60, 70], photos[0])).any()


def test_the_epsilon_of_frozen_batch_norms_is_never_guessed(tmp_path, monkeypatch):
    """A network of one norm stands in for the detector, which takes seconds to build."""

    def build(weights, weights_backbone):
        return torch.nn.Sequential(torch.nn.BatchNorm2d(1))

    def gain(state, **keys):
        torch.save(state, tmp_path / "w.pth")
        model = Torchvision(id="retinanet_resnet50_fpn", weights=tmp_path / "w.pth", **keys)
        return model.load("detection", "cpu").function.eval()(torch.ones(1, 1, 1, 1)).item()

    monkeypatch.setattr(models, "get_model_builder", lambda name: build)
    live = build(None, None).state_dict() | {"0.running_var": torch.tensor([1e-6])}
    frozen = {key: value for key, value in live.items() if "num_batches" not in key}
    with pytest.raises(wb.InputError, match=r"`norm_epsilon: 0` .* or `norm_epsilon: 1e-5`"):
        gain(frozen)
    assert gain(frozen, norm_epsilon=0) == gain(live, version="COCO_V1") == pytest.approx(1000)
    assert gain(frozen, norm_epsilon=3e-6, version="COCO_V1") == pytest.approx(500)
    assert gain(live) == pytest.approx((1e-6 + 1e-5) ** -0.5)
    assert gain(frozen, args={"weights_backbone": "DEFAULT"}) == gain(live)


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
