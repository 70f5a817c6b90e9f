"""Models that a Python program hands over as objects."""

import sys
from collections.abc import Mapping
from typing import Any

from pydantic import Field

from washboard.api.model import Model, Network
from washboard.errors import InputError
from washboard.inference.subject import ModelSection
from washboard.suite.sections import Sections, keys_for
from washboard.suite.validation import build, refuse_unknown


class ModelObject(Model):
    """A torch module, or any function of a NumPy batch."""

    name = "object"
    function: Any = Field(exclude=True)
    replaces: Model | None = Field(None, exclude=True)

    def load(self, task: str, device: str) -> Network:
        known: dict[str, Any] = {}
        if self.replaces:
            original = self.replaces.load(task, "cpu")
            known = {"preprocessing": original.preprocessing, "facts": original.facts}
        if (torch := sys.modules.get("torch")) and isinstance(self.function, torch.nn.Module):
            from washboard.inference.torch_network import TorchNetwork

            return TorchNetwork(self.function, device=device, **known)
        # A function's behaviour cannot be read from its fields, so its runs are never resumed.
        return Network(self.function, identity=object(), **known)


def model_object(sections: Sections, model: Any, section: Mapping[Any, Any]) -> ModelSection:
    """`model` in place of the suite's own, with that one's preprocessing, output and task keys."""
    added = type(sections.task.model)
    keys = build(added, keys_for(added, section), "the model")
    if isinstance(model, Model):
        return ModelSection(model, keys)
    if not callable(model):
        raise InputError("`model` must be a torch module, a function, or a suite's model section.")
    loader = sections.registry.get(Model, section["type"]) if "type" in section else Model
    refuse_unknown(section, ["type", *loader.model_fields, *added.model_fields], "the model")
    replaces = (
        sections.model(section).model if "type" in section and loader.describes_itself else None
    )
    shared = keys_for(Model, section) | {"function": model, "replaces": replaces}
    return ModelSection(build(ModelObject, shared, "the model"), keys)
