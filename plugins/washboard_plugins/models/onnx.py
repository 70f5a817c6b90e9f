"""ONNX models. They need no torch."""

from typing import Any

import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.models._files import UNSTATED, file_of, reading
from washboard_plugins.models._inputs import (
    fixed_lengths,
    image_input,
    own_keys,
    refuse_fractions,
    row_shape,
    stated_input,
)
from washboard_plugins.models._onnx_file import external_weights, metadata
from washboard_plugins.models._yolo import class_names, classifier_keys

_CUDA = "CUDAExecutionProvider"
_NUMPY_NAMES = {"float": "float32", "double": "float64"}


class Onnx(wb.Model):
    """An ONNX file. Its input size, layout and number of channels come from the file."""

    name = "onnx"
    init_questions = UNSTATED

    path: wb.ExistingPath

    @classmethod
    def recognise(cls, source: str) -> dict[str, Any] | None:
        return file_of(source, ".onnx")

    def load(self, task: str, device: str) -> wb.Network:
        network = self.network(self.session(device))
        if metadata(self.path, "task") == "classify":  # as Ultralytics marks its classifiers
            network.facts["classes"] = class_names(metadata(self.path, "names"))
            if not own_keys(self):
                network.preprocessing |= classifier_keys(metadata(self.path, "imgsz") or 224)
        return network

    def session(self, device: str) -> Any:
        runtime = tools.require("onnxruntime")
        runtime.disable_telemetry_events()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # each worker has one core
        options.log_severity_level = 4  # its errors reach the user as exceptions
        providers: list[Any] = ["CPUExecutionProvider"]
        kind, _, index = device.partition(":")
        if kind in {"auto", "cuda"} and _CUDA in runtime.get_available_providers():
            providers.insert(0, (_CUDA, {"device_id": index or 0, "use_tf32": 0}))
        elif kind not in {"auto", "cpu"}:
            raise wb.InputError(
                f"This onnxruntime cannot use '{device}'. Install onnxruntime-gpu, or use --device cpu."
            )
        with reading(self.path, "ONNX"):
            session = runtime.InferenceSession(self.path, options, providers)
        # Left alone, onnxruntime moves to the CPU whenever CUDA fails, at the start or later.
        session.disable_fallback()
        if kind == "cuda" and _CUDA not in session.get_providers():
            raise wb.InputError(
                f"onnxruntime could not start on '{device}'. Install the CUDA and cuDNN that "
                "onnxruntime-gpu needs, or use --device cpu."
            )
        return session

    def network(self, session: Any) -> wb.Network:
        if self.input != "array":
            raise wb.InputError(f"`input: {self.input}` is for a function, not ONNX. Remove it.")
        declared = {item.name: item for item in session.get_inputs()}
        types = {name: _numpy_type(item.type) for name, item in declared.items()}
        with tools.located(self.path):
            image = image_input(self, list(declared))
            known = stated_input(self, declared[image].shape)
            shapes = {name: row_shape(name, declared[name].shape) for name in self.inputs}
        for name in self.inputs:
            batch_size = fixed_lengths(declared[name].shape or [1])[0]
            known["fixed_batch"] = known["fixed_batch"] or batch_size
        if types[image] == np.uint8:
            known["preprocessing"]["scale"] = 1
        output_names = [item.name for item in session.get_outputs()]

        def forward(batch: wb.Array, /, **inputs: wb.Array) -> Any:
            batch = np.rint(batch).clip(0, 255) if types[image] == np.uint8 else batch
            feed = {image: batch.astype(types[image], copy=False)}
            for name, column in inputs.items():
                if types[name].kind != "f":
                    refuse_fractions(name, column)
                feed[name] = column.astype(types[name]).reshape(shapes[name])
            outputs = session.run(None, feed)
            return (
                outputs[0] if len(outputs) == 1 else dict(zip(output_names, outputs, strict=True))
            )

        return wb.Network(
            forward,
            identity=external_weights(self.path),
            self_contained=True,
            cpu_batch=8,  # a call costs little, and a small batch stays in the cache
            thread_safe=True,
            device="cuda" if _CUDA in session.get_providers() else "cpu",
            **known,
        )


def _numpy_type(declared: str) -> np.dtype:
    name = declared.removeprefix("tensor(").removesuffix(")")
    problem = f"the model takes a {declared}"
    with tools.explained(problem, "Export it with inputs of float32.", (TypeError,)):
        return np.dtype(_NUMPY_NAMES.get(name, name))
