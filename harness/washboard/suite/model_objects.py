"""Models that a Python program hands over as objects."""

import sys
from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field

from washboard.api.model import Model, Network, Processor
from washboard.api.task import Task
from washboard.errors import InputError
from washboard.inference.subject import ModelSection
from washboard.suite.sections import Sections, keys_for
from washboard.suite.validation import build, refuse_unknown


class ModelObject(Model):
    """A torch module, a function, or an object of a library that some loader knows."""

    name = "object"
    function: Any = Field(exclude=True)
    replaces: Model | None = Field(None, exclude=True)
    """The suite's own model, whose preprocessing and classes the object inherits."""
    adopter: Model | None = Field(None, exclude=True)
    """The loader that knows the object's library, and reads all that from the object."""

    def suited_to(self, task: Task) -> Self:
        return self.model_copy(update={"adopter": self.adopter and self.adopter.suited_to(task)})

    def load(self, task: str, device: str) -> Network:
        if self.adopter:
            network = self.adopter.adopt(self.function, task, device)
            network.self_contained = False  # a program can change an object in any way
            return network
        known: dict[str, Any] = {}
        if self.replaces:
            original = self.replaces.load(task, "cpu")
            known = {"preprocessing": original.preprocessing, "facts": original.facts}
            known["processor"] = original.processor and _image_alone(original.processor)
        torch = sys.modules.get("torch")
        if torch and isinstance(self.function, torch.nn.Module):
            from washboard.inference.torch_network import TorchNetwork

            return TorchNetwork(self.function, device=device, **known)
        # A function's behaviour cannot be read from its fields, so its runs are never resumed.
        return Network(self.function, identity=object(), **known)


def model_object(sections: Sections, model: Any, section: Mapping[Any, Any]) -> ModelSection:
    """Put `model` in place of the suite's own, with that one's preprocessing and task keys."""
    task_keys = type(sections.task.model)
    keys = build(task_keys, keys_for(task_keys, section), "the model")
    if isinstance(model, Model):
        return ModelSection(model, keys)
    if not callable(model):
        raise InputError("`model` must be a torch module, a function, or a suite's model section.")
    adopter = _adopter(sections, model, section)
    loader = (
        sections.registry.get(Model, section["type"]) if "type" in section else adopter or Model
    )
    refuse_unknown(section, ["type", *loader.model_fields, *task_keys.model_fields], "the model")
    options = keys_for(Model, section) | {"function": model}
    if adopter:
        # Another loader's files are not this one's, but options such as `confidence` carry over.
        own = keys_for(adopter, section)
        if loader is not adopter:
            own = {key: value for key, value in own.items() if key not in ("id", "path")}
        options["adopter"] = sections.model({"type": adopter.name, **own}).model
    elif "type" in section and loader.describes_itself:
        options["replaces"] = sections.model(section).model
    return ModelSection(build(ModelObject, options, "the model"), keys)


def _adopter(sections: Sections, model: Any, section: Mapping[Any, Any]) -> type[Model] | None:
    """Return the loader that knows this object, unless the suite says how to read its output."""
    if section.keys() & {"output", "postprocess"}:
        return None
    return next((loader for loader in sections.registry.all(Model) if loader.takes(model)), None)


def _image_alone(processor: Processor) -> Processor:
    """Drop a processor's further arguments, which only its own library's models take."""
    return lambda frame: (*processor(frame)[:2], {})
