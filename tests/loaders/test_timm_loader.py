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
    [
        {},
        {"crop_mode": "squash", "crop_pct": 0.8},
        {"interpolation": "bilinear", "crop_pct": 1},
        {"interpolation": "nearest"},
    ],
)
def test_a_saved_folder_equals_timm(tmp_path, photos, predict, changes):
    module = timm.create_model("test_resnet", num_classes=3, pretrained_cfg_overlay=changes).eval()
    timm.models._hub.save_for_hf(module, tmp_path, {"label_names": ["a", "b", "c"]})
    subject, scores = predict(Timm(**Timm.recognise(str(tmp_path))), Classification(), photos)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(module))
    wanted = module(torch.stack([transform(PIL.Image.fromarray(photo)) for photo in photos]))
    np.testing.assert_allclose(scores, wanted.detach(), atol=1e-6)
    assert subject.task.model.classes == ("a", "b", "c")


def test_own_weights_and_size(tmp_path, photo, predict):
    identities = []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        path = tmp_path / "w.safetensors"
        save_file(timm.create_model("test_resnet").state_dict(), path)
        model = Timm(id="test_resnet", weights=path, height=64, width=96)
        state = torch.get_rng_state()
        subject, _ = predict(model, Classification(), [photo])
        assert state.equal(torch.get_rng_state())
        identities.append(subject.network.identity)
    assert identities[0] == identities[1] != identities[2]
    assert subject.preprocessing.view((97, 131)).resized == (64, 96)
    assert subject.task.title(217) == "English springer"


def test_a_model_with_one_channel_gets_grey_images(tmp_path, photo, predict):
    module = timm.create_model("test_resnet", in_chans=1).eval()
    path = tmp_path / "w.safetensors"
    save_file(module.state_dict(), path)
    model = Timm(id="test_resnet", weights=path, args={"in_chans": 1}, height=97, width=131)
    grey = torch.tensor(np.array(PIL.Image.fromarray(photo).convert("L"))) / 255
    _, scores = predict(model, Classification(), [photo])
    np.testing.assert_allclose(scores, module((grey[None, None] - 0.5) / 0.5).detach(), atol=1e-4)


def test_an_unknown_model_is_an_input_error():
    with pytest.raises(wb.InputError, match="cannot load the model 'resnet81'"):
        Timm(id="resnet81").load("classification", "cpu")
