import numpy as np
import PIL.Image
import pytest
import timm
import torch
from safetensors.torch import save_file

import washboard as wb
from washboard_plugins.models.timm import Timm
from washboard_plugins.tasks.classification.task import Classification


@pytest.mark.parametrize(
    "changes",
    [{}, {"crop_mode": "squash", "crop_pct": 0.8}, {"interpolation": "bilinear", "crop_pct": 1}],
)
def test_a_saved_folder_equals_timm(tmp_path, photo, through, changes):
    module = timm.create_model("test_resnet", num_classes=3, pretrained_cfg_overlay=changes).eval()
    timm.models._hub.save_for_hf(module, tmp_path, {"label_names": ["a", "b", "c"]})
    subject, batch, scores = through(Timm(path=tmp_path), Classification(), photo)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(module))
    wanted = transform(PIL.Image.fromarray(photo))[None]
    np.testing.assert_allclose(batch, wanted, atol=1e-5)
    np.testing.assert_allclose(scores, module(wanted)[0].detach(), atol=1e-4)
    assert subject.task.model.classes == ("a", "b", "c")


def test_own_weights_and_size(tmp_path, photo, through):
    identities = []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        save_file(timm.create_model("test_resnet").state_dict(), path := tmp_path / "w.safetensors")
        model = Timm(id="test_resnet", weights=path, height=64, width=96)
        subject, batch, _ = through(model, Classification(), photo)
        identities.append(subject.network.identity)
    assert identities[0] == identities[1] != identities[2]
    assert batch.shape == (1, 3, 64, 96)
    assert subject.preprocessing.view((97, 131)).resized == (64, 96)
    assert subject.task.title(217) == "English springer"


def test_an_unknown_model_is_an_input_error():
    with pytest.raises(wb.InputError, match="cannot load the model 'resnet81'"):
        Timm(id="resnet81").load("classification", "cpu")
