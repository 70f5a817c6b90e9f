"""What runs on a GPU gives the CPU's values. The GPUs are simulated, unless there are real ones."""

import importlib
import time
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import washboard as wb
from fake_gpu import fake_gpus
from support import frames, predictions, suite
from washboard_plugins.sensitivity.features import Extractor, FeatureProbe

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    """benchmarks/gpu.py, and a folder with a small project for it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
        gpu, folder = importlib.import_module("gpu"), tmp_path_factory.mktemp("gpu")
        gpu.write_project(folder, 12)
        yield gpu, folder


@pytest.mark.parametrize(
    "name",
    [
        "monitor/segmentation",
        "train/segmentation",
        "explain/steering",
        "loader/darknet",
        "loader/transformers",
    ],
)
def test_a_case_of_the_script(script, tmp_path, name):
    gpu, folder = script
    case, allowed = gpu.cases(folder)[name]
    if torch.cuda.is_available():
        assert gpu.largest_gap(case, "cuda", tmp_path)[0] <= allowed
        return
    with fake_gpus():
        assert gpu.largest_gap(case, "cuda:1", tmp_path)[0] < 0.01


def test_fids_features_are_fetched_from_the_gpu():
    images = [image for image, _ in frames(3)]
    extractor = Extractor("none", torch.nn.BatchNorm2d(3, eps=1e-9), (24, 32), [0] * 3, [1] * 3)
    outcomes = [SimpleNamespace(probed=(extractor.prepared(image), 0.0)) for image in images]
    with fake_gpus():
        network = wb.TorchNetwork(extractor.module, device="cuda")
        with network.running():
            rows = FeatureProbe(None, "cuda", extractor, network).measure(outcomes)
    for row, image in zip(rows, images, strict=True):
        assert row["features"] == pytest.approx(image.transpose(2, 0, 1).ravel() / 255, abs=1e-6)


def test_the_simulation_is_strict():
    with fake_gpus():
        first, second = torch.ones(2, device="cuda"), torch.ones(2).to("cuda:1")
        assert (first + torch.tensor(1)).cpu().numpy().tolist() == [2, 2]
        for other in (torch.ones(2), second):
            with pytest.raises(RuntimeError, match="expected one device"):
                first[:] * 2 + other
        with pytest.raises(TypeError, match=r"cpu\(\) first"):
            np.asarray(torch.nn.Linear(2, 2).cuda()(first).detach())


class Careless(torch.nn.Module):
    """Keeps its input on itself during a call, and makes a tensor on the current GPU."""

    def __init__(self):
        super().__init__()
        self.gain, self.places = torch.nn.Parameter(torch.tensor([255.0])), set()

    def forward(self, batch):
        self.batch = batch
        self.places.add(str(batch.device))
        time.sleep(0.002)
        return self.gain * self.batch.mean((1, 2, 3)) + torch.zeros(1).cuda()


@pytest.mark.parametrize("device", ["auto", "cuda:1"])
def test_workers_take_turns_on_the_callers_gpu_and_bring_the_module_back(tmp_path, device):
    module, data = Careless(), frames(16)
    options = {"model": module, "dataset": data, "workers": 4, "batch_size": 1, "device": device}
    with fake_gpus(), torch.cuda.device(1) if device == "auto" else nullcontext():
        found = predictions(wb.run(suite(), out=tmp_path, progress=False, **options))["clean"]
        assert module.places == {"cuda:1"} and module.gain.device.type == "cpu"
    assert list(found.values()) == pytest.approx([image.mean() for image, _ in data], rel=1e-5)


def test_a_gpu_that_is_not_there_is_refused():
    with fake_gpus(), pytest.raises(wb.InputError, match="--device cpu"):
        wb.TorchNetwork(torch.nn.ReLU(), device="cuda:2")


def test_mps_gets_one_worker(tmp_path):
    inside, crowds = [], set()

    class Apple(wb.Model):
        name = "apple"

        def load(self, task, device):
            return wb.Network(function, thread_safe=True, device="mps:0")

    def function(batch):
        inside.append(None)
        time.sleep(0.005)
        crowds.add(len(inside))
        inside.pop()
        return batch.mean((1, 2, 3))

    options = {"workers": 4, "batch_size": 1, "progress": False}
    wb.run(suite(), model=Apple(), dataset=frames(16), out=tmp_path, **options)
    assert crowds == {1}
