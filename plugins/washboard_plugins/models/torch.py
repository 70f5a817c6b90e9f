"""Torch models: a module with weights, or a saved program."""

import warnings
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.models._files import (
    UNSTATED,
    WeightsPrefix,
    archived,
    code_of,
    file_of,
    reading,
    takes_a_batch,
)
from washboard_plugins.models._inputs import image_input, stated_input
from washboard_plugins.models.callable import another_instance

if TYPE_CHECKING:
    from torch.nn import Module

_WEIGHT_FILES = (".safetensors", ".pth", ".ckpt", ".pt", ".bin", ".tar")


class TorchModule(wb.Model):
    """A torch module that a class or function of yours builds, with its weights."""

    name = "torch"
    init_questions = {"weights": False, "height": False, "width": False} | UNSTATED
    describes_itself = False

    factory: wb.Code = Field(description="file.py:name or package.module:name.")
    args: wb.Arguments = Field({}, description="Keyword arguments for the factory.")
    weights: wb.ExistingPath | None = Field(
        None, description="A safetensors file or a checkpoint, unless the factory loads its own."
    )
    weights_prefix: WeightsPrefix = None

    @classmethod
    def recognise(cls, source: str) -> dict[str, Any] | None:
        file = file_of(source, *_WEIGHT_FILES)
        if file:
            return None if TorchScript.recognise(source) else {"weights": file["path"]}
        code = code_of(source)
        return {"factory": code} if code and not takes_a_batch(code) else None

    def load(self, task: str, device: str) -> wb.Network:
        import torch

        from washboard_plugins.models._weights import load_weights

        factory = self.factory.load()
        is_built = isinstance(factory, torch.nn.Module)
        findings = []
        with torch.random.fork_rng(devices=[]):
            module = factory if is_built else factory(**self.args)
            if not isinstance(module, torch.nn.Module):
                raise wb.InputError(
                    f"{self.factory} gave a {type(module).__name__}, not a torch module. "
                    "For any other function of a batch, write `type: callable`."
                )
            if self.weights:
                load_weights(module, self.weights, self.weights_prefix)
            elif self.weights_prefix is not None:
                raise wb.InputError("`weights_prefix` needs `weights`. Give them, or remove it.")
            elif not is_built:
                with suppress(Exception):  # some factories work only once
                    findings = self._untrained(module, factory(**self.args))

        def fresh() -> "Module":
            with torch.random.fork_rng(devices=[]):
                instance = another_instance(factory, self.args, module)
            instance.load_state_dict(module.state_dict())
            return instance

        return wb.TorchNetwork(
            module,
            identity=module.state_dict(),
            device=device,
            findings=findings,
            fresh=None if is_built else fresh,
        )

    def _untrained(self, module: "Module", twin: "Module") -> list[str]:
        """Return a warning if two modules from the factory differ, as trained weights would not."""
        pairs = zip(module.named_parameters(), twin.parameters(), strict=True)
        random = [name for (name, ours), theirs in pairs if not ours.equal(theirs)]
        if not random:
            return []
        return [
            f"The model is untrained: {self.factory.attribute} starts with random values in "
            f"{tools.abridge(random, 3)}, and the suite gives it no `weights`."
        ]


class TorchScript(wb.Model):
    """A TorchScript file, from `torch.jit.save`."""

    name = "torchscript"
    init_questions = {"height": False, "width": False} | UNSTATED
    describes_itself = False

    path: wb.ExistingPath

    @classmethod
    def recognise(cls, source: str) -> dict[str, Any] | None:
        file = file_of(source, ".pt", ".pth", ".ts", ".torchscript")
        return file if file and archived(file["path"], "constants.pkl") is not None else None

    def load(self, task: str, device: str) -> wb.Network:
        from washboard_plugins.models._programs import load_script

        device = wb.TorchNetwork.device_named(device)
        with reading(self.path, "TorchScript"), warnings.catch_warnings(action="ignore"):
            module = load_script(self.path, device)
        return wb.TorchNetwork(module, device=device, self_contained=True)


class TorchExport(wb.Model):
    """A .pt2 file, from `torch.export.save`. Its input size comes from the file."""

    name = "torch_export"
    init_questions = UNSTATED

    path: wb.ExistingPath

    @classmethod
    def recognise(cls, source: str) -> dict[str, Any] | None:
        return file_of(source, ".pt2")

    def load(self, task: str, device: str) -> wb.Network:
        from washboard_plugins.models._programs import ByName, declared_inputs, load_exported

        device = wb.TorchNetwork.device_named(device)
        with reading(self.path, "an exported program"):
            program = load_exported(self.path, device)
        declared = declared_inputs(program)
        with tools.located(self.path):
            image = image_input(self, list(declared))
            known = stated_input(self, declared[image].shape)
            module = ByName(program, image) if self.inputs else program.module()
        return wb.TorchNetwork(module, device=device, self_contained=True, **known)
