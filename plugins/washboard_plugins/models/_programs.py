"""Saved torch programs, moved whole to a device. This module imports torch.

Their graphs name the device that they were saved on, and `Module.to` does not change a graph.
"""

from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.export import ExportedProgram
from torch.export.passes import move_to_device_pass

from washboard_plugins.models._inputs import refuse_fractions, row_shape


def load_script(path: Path, device: str) -> nn.Module:
    module = torch.jit.load(path, map_location=device)
    for part in module.modules():
        for name in part._c._method_names():
            for node in part._c._get_method(name).graph.findAllNodes("prim::Constant"):
                if node.output().type().kind() == "DeviceObjType" and node.hasAttribute("value"):
                    node.s_("value", device)
    return module


def load_exported(path: Path, device: str) -> ExportedProgram:
    return move_to_device_pass(torch.export.load(path), device)


def declared_inputs(program: ExportedProgram) -> dict[str, Tensor]:
    """Return an example of each input, which has a shape and a type but no values."""
    names = program.graph_signature.user_inputs
    return {node.name: node.meta["val"] for node in program.graph.nodes if node.name in names}


class ByName(nn.Module):
    """Takes the image and then named inputs, and passes them on as the program was exported."""

    def __init__(self, program: ExportedProgram, image: str):
        super().__init__()
        self.program, self.image = program.module(), image
        declared = declared_inputs(program)
        self.types = {name: example.dtype for name, example in declared.items()}
        self.shapes = {
            name: row_shape(name, example.shape)
            for name, example in declared.items()
            if name != image
        }
        self.signature: Any = program.call_spec.in_spec

    def train(self, mode: bool = True) -> Self:
        return self  # a program's mode is fixed

    def forward(self, images: Tensor, /, **inputs: Tensor) -> Any:
        values = {self.image: images}
        for name, column in inputs.items():
            if not self.types[name].is_floating_point:
                refuse_fractions(name, column)
            values[name] = column.reshape(self.shapes[name])
        ordered = [values[name].to(dtype) for name, dtype in self.types.items()]
        arguments, keywords = self.signature.unflatten(ordered)
        return self.program(*arguments, **keywords)
