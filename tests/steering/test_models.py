"""One model in every form gives the same scores."""

import os

import pytest
import safetensors.torch
import torch

import washboard as wb
from support import predictions

pytestmark = pytest.mark.filterwarnings("ignore")
NET = """
import torch

def build(width=4):
    layers = [torch.nn.Conv2d(3, width, 3), torch.nn.BatchNorm2d(width), torch.nn.Flatten()]
    return torch.nn.Sequential(*layers, torch.nn.Linear(width * 8 * 14, 1))
"""
SIZE = {"height": 10, "width": 16}
TORCH = {"type": "torch", "factory": "net.py:build", "weights": "w.pt", **SIZE}


@pytest.fixture
def net(project):
    (project.folder / "net.py").write_text(NET)
    scope = {}
    exec(NET, scope)
    return scope["build"]().eval()


def same_as_the_object(project, net, section):
    project.write(model={"unit": "degrees", **SIZE})
    expected = predictions(project.run("object", model=net))
    project.write(model={"unit": "degrees", **section})
    for condition, samples in predictions(project.run()).items():
        assert samples == pytest.approx(expected[condition], abs=1e-5)


@pytest.mark.parametrize("batch", ["any", 1, 5])
@pytest.mark.parametrize("kind", ["onnx", "torch_export"])
def test_exports_state_their_own_size(project, net, kind, batch):
    example = (torch.zeros(2 if batch == "any" else batch, 3, 10, 16),)
    file = project.folder / {"onnx": "m.onnx", "torch_export": "m.pt2"}[kind]
    if kind == "onnx":
        axes = {"x": {0: "n"}} if batch == "any" else None
        torch.onnx.export(net, example, file, input_names=["x"], dynamic_axes=axes, dynamo=False)
    else:
        shapes = ({0: torch.export.Dim("n")},) if batch == "any" else None
        torch.export.save(torch.export.export(net, example, dynamic_shapes=shapes), file)
    same_as_the_object(project, net, {"type": kind, "path": file.name})
    with pytest.raises(wb.InputError, match="height 10 and width 16"):
        project.run("other", set=["model.height=9", "model.width=9"])


def test_torchscript(project, net):
    torch.jit.save(torch.jit.script(net.train()), project.folder / "m.pt")
    same_as_the_object(project, net, {"type": "torchscript", "path": "m.pt", **SIZE})


def test_safetensors(project, net):
    safetensors.torch.save_file(net.state_dict(), project.folder / "w.safetensors")
    same_as_the_object(project, net, TORCH | {"weights": "w.safetensors", "args": {"width": 4}})


@pytest.mark.parametrize(
    "wrap",
    [
        lambda state: state,
        lambda state: {"epoch": 3, "state_dict": state, "optimizer": {"lr": 0.1}},
        lambda state: {"model": {f"module.{key}": value for key, value in state.items()}},
    ],
)
def test_checkpoints(project, net, wrap):
    torch.save(wrap(net.state_dict()), project.folder / "w.pt")
    same_as_the_object(project, net, TORCH)


class Trap:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return os.mkdir, (str(self.marker),)


@pytest.mark.parametrize(
    ("save", "words"),
    [
        (
            lambda state, file: torch.save({k: v for k, v in state.items() if k != "0.bias"}, file),
            "lacks 0.bias",
        ),
        (
            lambda state, file: torch.save(state | {"9.bias": torch.ones(1)}, file),
            "no place for 9.bias",
        ),
        (
            lambda state, file: torch.save(state | {"0.bias": torch.ones(1)}, file),
            "shape for 0.bias",
        ),
        (lambda state, file: torch.save(Trap(file.with_name("ran")), file), "never run"),
        (
            lambda state, file: file.write_text("version https://git-lfs.github.com/spec/v1\n"),
            "git lfs pull",
        ),
    ],
)
def test_weights_that_do_not_fit_are_refused(project, net, save, words):
    save(net.state_dict(), project.folder / "w.pt")
    project.write(model=TORCH | {"unit": "degrees"})
    with pytest.raises(wb.InputError, match=words):
        project.run()
    assert not (project.folder / "ran").exists()


def test_an_onnx_run_imports_no_torch(shared, project):
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = project.command("run", shared / "suites/steering_onnx.yaml", "--limit", 1, env=env)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "onnxruntime.capi" in imported and "torch" not in imported


def test_lower_precision_is_asked_for_and_recorded(project, net):
    project.write(model={"unit": "degrees", **SIZE})
    full = project.run("full", model=net, device="cpu")
    half = project.run(model=net, device="cpu", set=["model.precision=bfloat16"])
    assert predictions(half)["clean"] != predictions(full)["clean"]
    assert predictions(half)["clean"] == pytest.approx(predictions(full)["clean"], abs=0.02)
    assert half.suite["model"]["precision"] == "bfloat16" and half.fingerprints != full.fingerprints


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_gives_the_cpus_predictions(project, net):
    project.write(model={"unit": "degrees", **SIZE})
    on_cpu = predictions(project.run("cpu", model=net, device="cpu"))
    for condition, samples in predictions(project.run(model=net, workers=4)).items():
        assert samples == pytest.approx(on_cpu[condition], abs=1e-4)
    assert next(net.parameters()).device.type == "cpu"


def test_a_model_without_weights_is_called_untrained(project):
    (project.folder / "net.py").write_text(
        "from torch import nn\n"
        "class Net(nn.Sequential):\n"
        "    def __init__(self, fixed=False):\n"
        "        super().__init__(nn.Flatten(), nn.Linear(3 * 24 * 32, 1))\n"
        "        for weights in self.parameters() if fixed else ():\n"
        "            nn.init.zeros_(weights)\n"
    )
    project.write(model={"type": "torch", "factory": "net.py:Net", "unit": "degrees"}, scenarios={})
    assert "untrained" in project.run("a").findings[0]
    assert "untrained" not in str(project.run("b", set=["model.args.fixed=true"]).findings)
    with pytest.raises(wb.PluginError, match=r"1x3x20x32 tensor; the model's `height`"):
        project.run("c", set=["model.crop.top=4"])


def test_slips_in_python_are_named(project):
    with pytest.raises(wb.InputError, match=r"Give its `\.dataset`"):
        project.run(dataset=torch.utils.data.DataLoader([1, 2]))
    with pytest.raises(KeyError, match="Choose from: ma, mae"):
        project.run(limit=1).score("clean", "accuracy")
