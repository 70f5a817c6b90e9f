"""Classifiers, segmenters and detectors from Hugging Face's transformers."""

from inspect import signature
from typing import Any

from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.models._inputs import own_keys
from washboard_plugins.models._processor import Processor
from washboard_plugins.models._published import (
    described,
    fetching,
    is_instance,
    saved_folder,
    sized_by_user,
)
from washboard_plugins.tasks._classes import is_placeholder

_HEADS = {
    "classification": "ForImageClassification",
    "segmentation": "ForSemanticSegmentation",
    "detection": "ForObjectDetection",
}


class Transformers(wb.Model):
    """A model from transformers, with its own preprocessing and classes. Runs no remote code."""

    name = "transformers"
    known_keys = ("classes",)
    tasks = tuple(_HEADS)

    id: str | None = Field(None, description="Its name on the hub, such as microsoft/resnet-50.")
    path: wb.ExistingPath | None = Field(None, description="Or a folder from save_pretrained.")
    revision: str = Field("main", description="A branch, tag or commit on the hub.")

    @classmethod
    def recognise(cls, source: str) -> dict[str, Any] | None:
        return super().recognise(source) or saved_folder(source, "model_type")

    @classmethod
    def takes(cls, model: Any) -> bool:
        if is_instance(model, "transformers", "PreTrainedModel"):
            # A subclass with a `forward` of the user's own is a torch module like any other.
            return type(model).forward.__module__.startswith("transformers")
        return is_instance(model, "transformers", "Pipeline")

    def load(self, task: str, device: str) -> wb.Network:
        transformers = tools.require("transformers")
        from washboard_plugins.models._transformers import quietly

        if (self.id is None) == (self.path is None):
            raise wb.InputError(
                "a transformers model needs either `id` or `path`. Give one of them."
            )
        source = self.id or self.path
        processor = self._saved_processor(source)
        with fetching(source), quietly():
            model, report = getattr(transformers, f"AutoModel{_HEADS[task]}").from_pretrained(
                source,
                revision=self.revision,
                trust_remote_code=False,
                weights_only=True,
                output_loading_info=True,
            )
        missing = report["missing_keys"]
        if missing:
            raise wb.InputError(
                f"'{source}' has no weights for {tools.abridge(sorted(missing), 3)}, which would be "
                f"random. Use a model that was trained for {task}."
            )
        return self._network(model.float(), processor, task, device)

    def adopt(self, model: Any, task: str, device: str) -> wb.Network:
        processor = None
        if is_instance(model, "transformers", "Pipeline"):
            model, processor = model.model, model.image_processor
        if not any(_HEADS[task] in base.__name__ for base in type(model).__mro__):
            raise wb.InputError(
                f"for {task}, a transformers model is of a class named ...{_HEADS[task]}, and this "
                f"is a {type(model).__name__}. Change the task, or call the model in a function of "
                "yours, with `input: pil`."
            )
        if processor is None:
            source = self.id or self.path or model.name_or_path
            if not source:
                raise wb.InputError(
                    f"this {type(model).__name__} does not say where its image processor is. Give "
                    "a pipeline that holds both, or `type: transformers` and the processor's `path`."
                )
            processor = self._saved_processor(source)
        return self._network(model, processor, task, device)

    def _saved_processor(self, source: Any) -> Any:
        from transformers import AutoImageProcessor

        from washboard_plugins.models._transformers import quietly

        with fetching(source), quietly():
            return AutoImageProcessor.from_pretrained(
                source, revision=self.revision, trust_remote_code=False
            )

    def _network(self, model: Any, library_processor: Any, task: str, device: str) -> wb.Network:
        from washboard_plugins.models._transformers import Detector, DetectorNetwork, Logits

        processor = Processor(
            library_processor,
            grey=getattr(model.config, "num_channels", 3) == 1,
            masked="pixel_mask" in signature(model.forward).parameters,
        )
        keys = processor.keys()
        names = [name for _, name in sorted(model.config.id2label.items())]
        classes = () if all(map(is_placeholder, names)) else names
        module = Detector(model, library_processor) if task == "detection" else Logits(model)
        config = model.config.to_json_string(), library_processor.to_json_string()
        kind = DetectorNetwork if task == "detection" else None
        network = described(self, module, device, keys, classes, config, kind)
        if own_keys(self):
            self._check_keys(processor, keys, type(library_processor).__name__)
        else:
            network.processor = processor
        return network

    def _check_keys(self, processor: Processor, keys: dict[str, Any], name: str) -> None:
        """Refuse to drop a step of the processor, which the suite's own keys replace."""
        if not sized_by_user(self) and not processor.fits_size_keys():
            lacking = "resizes in a way that no key does. Give `height` and `width` too"
        elif not {"mean", "std"} <= self.model_fields_set and not processor.fits_colour_keys(keys):
            lacking = "changes colours in a way that no key does. Give `mean` and `std` too"
        else:
            return
        given = tools.abridge(sorted(own_keys(self)))
        raise wb.InputError(
            f"the suite's keys ({given}) replace the model's {name}, which {lacking}, or remove them."
        )
