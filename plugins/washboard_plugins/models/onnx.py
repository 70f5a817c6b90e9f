"""ONNX models. They need no torch."""

from typing import Any

import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.models._files import UNSTATED, file_of, reading, stated_input
from washboard_plugins.models._onnx_file import external_weights

_TYPES = {"tensor(float16)": np.float16, "tensor(double)": np.float64, "tensor(uint8)": np.uint8}


class Onnx(wb.Model):
    """An ONNX file. Its input size and layout come from the file."""

    name = "onnx"
    asks = UNSTATED

    path: wb.ExistingPath

    @classmethod
    def recognise(cls, source: str) -> dict[str, Any] | None:
        return file_of(source, ".onnx")

    def load(self, task: str, device: str) -> wb.Network:
        return self.network(self.session(device))

    def session(self, device: str) -> Any:
        runtime = tools.require("onnxruntime")
        runtime.disable_telemetry_events()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # each worker has one core
        options.log_severity_level = 4  # its errors reach the user as exceptions
        providers: list[Any] = ["CPUExecutionProvider"]
        kind, _, index = device.partition(":")
        if (
            kind in {"auto", "cuda"}
            and "CUDAExecutionProvider" in runtime.get_available_providers()
        ):
            providers.insert(0, ("CUDAExecutionProvider", {"device_id": index or 0, "use_tf32": 0}))
        elif kind not in {"auto", "cpu"}:
            raise wb.InputError(
                f"This onnxruntime cannot use '{device}'. Install onnxruntime-gpu, or use --device cpu."
            )
        with reading(self.path, "ONNX"):
            session = runtime.InferenceSession(self.path, options, providers)
        # Left alone, onnxruntime moves to the CPU whenever CUDA fails, at the start or later.
        session.disable_fallback()
        if kind == "cuda" and "CUDAExecutionProvider" not in session.get_providers():
            raise wb.InputError(
                f"onnxruntime could not start on '{device}'. Install the CUDA and cuDNN that "
                "onnxruntime-gpu needs, or use --device cpu."
            )
        return session

    def network(self, session: Any) -> wb.Network:
        first, *others = session.get_inputs()
        if others:
            raise wb.InputError(
                f"{self.path} takes {tools.abridge(one.name for one in (first, *others))}, but gets "
                "only images. Wrap it in a function, and write `type: callable`."
            )
        names = [one.name for one in session.get_outputs()]
        dtype = _TYPES.get(first.type, np.float32)

        def forward(batch: wb.Array) -> Any:
            batch = np.rint(batch).clip(0, 255) if dtype is np.uint8 else batch
            outputs = session.run(None, {first.name: batch.astype(dtype, copy=False)})
            return outputs[0] if len(names) == 1 else dict(zip(names, outputs, strict=True))

        known = stated_input(self, first.shape)
        if dtype is np.uint8:
            known["preprocessing"]["scale"] = 1
        return wb.Network(
            forward,
            identity=external_weights(self.path),
            self_contained=True,
            thread_safe=True,
            device="cuda" if "CUDAExecutionProvider" in session.get_providers() else "cpu",
            **known,
        )
