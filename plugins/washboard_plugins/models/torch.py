"""Torch models: a module with weights, or a saved program."""

import warnings
import zipfile
from pathlib import Path
from typing import Any

from pydantic import Field

import washboard as wb
from washboard_plugins.models._files import (
    UNSTATED,
    code_of,
    file_of,
    reading,
    stated_input,
    takes_a_batch,
)


class TorchModule(wb.Model):
    """A torch module that a class or function of yours builds, with its weights."""

    name = "torch"
    asks = {"weights": False, "height": False, "width": False} | UNSTATED
    describes_itself = False

    factory: wb.Code = Field(description="file.py:name or package.module:name.")
    args: wb.Arguments = Field({}, description="Keyword arguments for the factory.")
    weights: wb.ExistingPath | None = Field(
        None, description="A safetensors file or a state dict, unless the factory loads its own."
    )

    @classmethod
    def recognise(cls, source: str) -> dict[str, Any] | None:
        if file := file_of(source, ".safetensors", ".pth", ".ckpt", ".pt"):
            return None if _is_torchscript(file["path"]) else {"weights": file["path"]}
        code = code_of(source)
        return {"factory": code} if code and not takes_a_batch(code) else None

    def load(self, task: str, device: str) -> wb.Network:
        import torch

        from washboard_plugins.models._weights import load_weights

        factory = self.factory.load()
        module = factory if isinstance(factory, torch.nn.Module) else factory(**self.args)
        if not isinstance(module, torch.nn.Module):
            raise wb.InputError(
                f"{self.factory} gave a {type(module).__name__}, not a torch module. "
                "For any other function of a batch, write `type: callable`."
            )
        findings = []
        if self.weights:
            load_weights(module, self.weights)
        elif isinstance(factory, type):
            with torch.random.fork_rng(devices=[]):
                twin = factory(**self.args)
            if not all(map(torch.equal, module.parameters(), twin.parameters())):
                findings.append(
                    f"The model is untrained: {self.factory.attribute} starts with random values, "
                    "and the suite gives it no `weights`."
                )
        return wb.TorchNetwork(
            module, identity=module.state_dict(), device=device, findings=findings
        )


class TorchScript(wb.Model):
    """A TorchScript file, from `torch.jit.save`."""

    name = "torchscript"
    asks = {"height": False, "width": False} | UNSTATED
    describes_itself = False

    path: wb.ExistingPath

    @classmethod
    def recognise(cls, source: str) -> dict[str, Any] | None:
        file = file_of(source, ".pt", ".ts", ".torchscript")
        return file if file and _is_torchscript(file["path"]) else None

    def load(self, task: str, device: str) -> wb.Network:
        import torch

        with reading(self.path, "TorchScript"), warnings.catch_warnings(action="ignore"):
            module = torch.jit.load(self.path, map_location="cpu")
        return wb.TorchNetwork(module, device=device, self_contained=True)


class TorchExport(wb.Model):
    """A .pt2 file, from `torch.export.save`. Its input size comes from the file."""

    name = "torch_export"
    asks = UNSTATED

    path: wb.ExistingPath

    @classmethod
    def recognise(cls, source: str) -> dict[str, Any] | None:
        return file_of(source, ".pt2")

    def load(self, task: str, device: str) -> wb.Network:
        import torch

        with reading(self.path, "an exported program"):
            program = torch.export.load(self.path)
        first = program.graph_signature.user_inputs[0]
        node = next(node for node in program.graph.nodes if node.name == first)
        known = stated_input(self, node.meta["val"].shape)
        return wb.TorchNetwork(program.module(), device=device, self_contained=True, **known)


def _is_torchscript(file: Path) -> bool:
    if not zipfile.is_zipfile(file):
        return False
    with zipfile.ZipFile(file) as archive:
        return any(name.endswith("/constants.pkl") for name in archive.namelist())
