"""ONNX files and saved torch programs: their inputs and their devices."""

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn

import washboard as wb
from washboard_plugins.models.onnx import Onnx
from washboard_plugins.models.torch import TorchExport, TorchScript
from washboard_plugins.tasks.steering.task import Steering

pytestmark = pytest.mark.filterwarnings("ignore")
FRAME = np.full((4, 6, 3), (200, 100, 50), np.uint8)


class Brightness(nn.Module):
    def forward(self, image):
        return image.flatten(1).mean(1) * 255


class WithSpeed(nn.Module):
    def forward(self, speed, image, gear):
        return image.mean((1, 2, 3)) * 0 + speed[:, 0] * gear


class MakesATensor(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 2, 1)

    def forward(self, image):
        mean = torch.tensor([0.5, 0.4, 0.3], device=image.device).view(1, 3, 1, 1)
        return self.conv(image.float() - mean + torch.ones(1, device=image.device))


def saved(kind, module, example, folder, **keys):
    """Save a module in one form, with the inputs that `example` names, and return its loader."""
    arguments = tuple(example.values())
    if kind is Onnx:
        path = folder / "m.onnx"
        torch.onnx.export(module, arguments, path, input_names=list(example), dynamo=False)
    elif kind is TorchExport:
        path = folder / "m.pt2"
        torch.export.save(torch.export.export(module, arguments), path)
    else:
        path = folder / "m.pt"
        torch.jit.trace(module, arguments).save(path)
    return kind(path=path, **keys)


def angles(model, *metadata):
    subject = wb.Subject.load(model, Steering(model={"unit": "degrees"}), "cpu")
    inputs = [subject.prepare(wb.Scene("a", FRAME, metadata=row)) for row in metadata or [{}]]
    with subject.network.running():
        return subject.predict(inputs)


@pytest.mark.parametrize("kind", [Onnx, TorchExport])
def test_further_inputs_take_the_shape_and_type_that_the_file_gives(tmp_path, kind):
    example = {"speed": torch.ones(2, 1), "image": torch.ones(2, 3, 4, 6)}
    example["gear"] = torch.ones(2, dtype=torch.int64)
    model = saved(kind, WithSpeed(), example, tmp_path, inputs={"speed": "kmh", "gear": "gear"})
    rows = [{"kmh": 1.5 * gear, "gear": gear} for gear in (1, 2, 3)]
    assert angles(model, *rows) == pytest.approx([1.5, 6, 13.5])
    with pytest.raises(wb.InputError, match=r"cannot hold 2\.5"):
        angles(model, {"kmh": 1, "gear": 2.5})
    with pytest.raises(wb.InputError, match=r"takes speed, image, gear.*`inputs: \{"):
        angles(kind(path=model.path))
    with pytest.raises(wb.InputError, match="Did you mean 'speed'"):
        angles(kind(path=model.path, inputs={"sped": "kmh"}))


@pytest.mark.parametrize("shape", [(1, 1, 4, 6), (1, 4, 6, 1)])
def test_a_file_with_one_channel_gets_grey_images(tmp_path, shape):
    model = saved(Onnx, Brightness(), {"image": torch.ones(shape)}, tmp_path)
    assert angles(model) == pytest.approx([round(0.299 * 200 + 0.587 * 100 + 0.114 * 50)])
    with pytest.raises(wb.InputError, match="does not fit `color: bgr`"):
        angles(Onnx(path=model.path, color="bgr"))


def test_a_file_that_takes_several_frames_needs_that_history(tmp_path):
    model = saved(Onnx, Brightness(), {"image": torch.ones(1, 2, 3, 4, 6)}, tmp_path, history=2)
    assert angles(model) == pytest.approx([FRAME.mean()])
    for history in (None, 3):
        with pytest.raises(wb.InputError, match="`history: 2`"):
            angles(Onnx(path=model.path, history=history))


@pytest.mark.parametrize("kind", [TorchScript, TorchExport])
def test_a_graph_moves_to_another_device_whole(tmp_path, kind):
    """The meta device stands in for a GPU: it too refuses to be mixed with the CPU."""
    image = torch.ones(1, 3, 4, 6)
    network = saved(kind, MakesATensor(), {"image": image}, tmp_path).load("steering", "meta")
    assert network.function(image.to("meta")).device.type == "meta" and network.self_contained


def test_onnx_does_not_fall_back_from_a_gpu_that_was_asked_for(tmp_path, monkeypatch):
    model = saved(Onnx, Brightness(), {"image": torch.ones(1, 3, 4, 6)}, tmp_path)
    start = onnxruntime.InferenceSession
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    # As onnxruntime-gpu does where CUDA's libraries are missing.
    monkeypatch.setattr(
        onnxruntime,
        "InferenceSession",
        lambda path, options, asked: start(path, options, asked[1:]),
    )
    with pytest.raises(wb.InputError, match="could not start on 'cuda'"):
        model.load("steering", "cuda")
    assert model.load("steering", "auto").device == "cpu"
