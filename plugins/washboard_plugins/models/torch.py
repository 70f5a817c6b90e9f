"""Torch models: a module with weights, or a saved program."""

import warnings

from pydantic import Field

import washboard as wb
from washboard_plugins.models._files import reading, stated_input


class TorchModule(wb.Model):
    """A torch module that a class or function of yours builds, with its weights."""

    name = "torch"
    describes_itself = False

    factory: wb.Code = Field(description="file.py:name or package.module:name.")
    args: wb.Arguments = Field({}, description="Keyword arguments for the factory.")
    weights: wb.ExistingPath | None = Field(
        None, description="A safetensors file or a state dict, unless the factory loads its own."
    )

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
        if self.weights:
            load_weights(module, self.weights)
        return wb.TorchNetwork(module, identity=module.state_dict(), device=device)


class TorchScript(wb.Model):
    """A TorchScript file, from `torch.jit.save`."""

    name = "torchscript"
    describes_itself = False

    path: wb.ExistingPath

    def load(self, task: str, device: str) -> wb.Network:
        import torch

        with reading(self.path, "TorchScript"), warnings.catch_warnings(action="ignore"):
            module = torch.jit.load(self.path, map_location="cpu")
        return wb.TorchNetwork(module, device=device)


class TorchExport(wb.Model):
    """A .pt2 file, from `torch.export.save`. Its input size comes from the file."""

    name = "torch_export"

    path: wb.ExistingPath

    def load(self, task: str, device: str) -> wb.Network:
        import torch

        with reading(self.path, "an exported program"):
            program = torch.export.load(self.path)
        first = program.graph_signature.user_inputs[0]
        node = next(node for node in program.graph.nodes if node.name == first)
        known = stated_input(self, node.meta["val"].shape)
        return wb.TorchNetwork(program.module(), device=device, **known)
