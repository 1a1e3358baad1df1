"""Runs a network on LiteRT or ONNX Runtime, with no torch: a picture in, float arrays out."""

import ctypes
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Protocol

import cv2
import numpy as np

from models.base.errors import BeltsortError, import_extra
from models.base.files import Bundle
from models.base.helper import Helper, LibraryError, system_python
from models.networks.onnx_session import NO_TELEMETRY, OnnxSession
from models.settings import DeepSettings

PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
}
RUN_S, PREPARE_S = 5.0, 900.0
"""How long a GPU may take over a picture, and over the first of each size, for which TensorRT may build."""


class Network(Protocol):
    input_shape: tuple[int, ...]
    """As in the file, with 0 where any size will do."""
    output_steps: list[float]
    """The least difference that each output can hold; 0 for floats."""

    def run(self, image: np.ndarray) -> list[np.ndarray]:
        """`image` is uint8, height × width × channels. The network sees 0 to 1."""


def channels_first(input_shape: tuple[int, ...]) -> bool:
    return input_shape[1] in (1, 3)


def _as_input(image: np.ndarray, input_shape: tuple[int, ...]) -> np.ndarray:
    return np.ascontiguousarray(image.transpose(2, 0, 1) if channels_first(input_shape) else image)[None]


def input_levels(dtype: Any, scale: float, zero_point: int) -> np.ndarray:
    """What each of the 256 grey levels becomes in an input tensor."""
    levels = np.arange(256) / 255
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        levels = np.clip(np.rint(levels / (scale or 1 / 255)) + zero_point, limits.min, limits.max)
    return levels.astype(dtype)


@contextmanager
def _without_litert_notice() -> Iterator[None]:
    """LiteRT announces XNNPACK on descriptor 2, with no switch. All else written there is passed on."""
    with TemporaryFile() as held, os.fdopen(os.dup(2), "wb") as stderr:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)
            held.seek(0)
            stderr.writelines(line for line in held if not line.startswith(b"INFO: Created TensorFlow Lite"))


class LiteNetwork:
    def __init__(self, content: bytes, settings: DeepSettings) -> None:
        if settings.provider:
            raise BeltsortError(
                f"classifier.deep.provider is {settings.provider}, but a .tflite file runs on LiteRT.",
                "Remove that key, or export the model to ONNX.",
            )
        self._content, self._settings = content, settings
        with _without_litert_notice():
            first = self._open()
        source, self._outputs = first.get_input_details()[0], first.get_output_details()
        self.input_shape = tuple(int(size) for size in source["shape"])
        self.output_steps = [float(output["quantization"][0]) for output in self._outputs]
        self._input = source["index"]
        self._levels = input_levels(source["dtype"], *source["quantization"])
        # Resizing an interpreter plans its memory anew, so each size keeps its own.
        self._interpreters = {self.input_shape: first}

    def _open(self, shape: tuple[int, ...] | None = None) -> Any:
        litert = import_extra("ai_edge_litert.interpreter", "yolo")
        library, delegates = self._settings.delegate, []
        if library:
            try:
                # LiteRT's own clean-up prints a traceback after a library that is absent or no delegate.
                _ = ctypes.CDLL(library).tflite_plugin_create_delegate
                delegates.append(litert.load_delegate(library, self._settings.delegate_options))
            except (OSError, ValueError, AttributeError) as error:
                raise BeltsortError(
                    f"The LiteRT delegate {library} did not load: {str(error).strip()}",
                    "Install it and plug its device in, or remove classifier.deep.delegate.",
                ) from error
        interpreter = litert.Interpreter(
            model_content=self._content, num_threads=self._settings.threads, experimental_delegates=delegates
        )
        if library and all(step["op_name"] != "DELEGATE" for step in interpreter._get_ops_details()):
            raise BeltsortError(
                f"The LiteRT delegate {library} took none of this network.",
                "Compile the network for that device, or remove classifier.deep.delegate.",
            )
        if shape:
            interpreter.resize_tensor_input(self._input, shape)
        interpreter.allocate_tensors()
        return interpreter

    def run(self, image: np.ndarray) -> list[np.ndarray]:
        batch = _as_input(image, self.input_shape)
        if batch.shape not in self._interpreters:
            self._interpreters[batch.shape] = self._open(batch.shape)
        interpreter = self._interpreters[batch.shape]
        interpreter.set_tensor(self._input, cv2.LUT(batch.reshape(1, -1), self._levels).reshape(batch.shape))
        interpreter.invoke()
        results = []
        for output in self._outputs:
            values = interpreter.get_tensor(output["index"]).astype(np.float32)
            scale, zero_point = output["quantization"]
            if scale:
                values -= zero_point
                values *= scale
            results.append(values)
        return results


class OnnxNetwork:
    def __init__(self, content: bytes, settings: DeepSettings) -> None:
        if settings.delegate:
            raise BeltsortError(
                "classifier.deep.delegate is for LiteRT, but this network runs on ONNX Runtime.",
                "Remove that key; classifier.deep.provider names an accelerator for ONNX.",
            )
        provider = PROVIDERS[settings.provider or "cpu"]
        self._session = _session_with(provider)
        engines = _engine_folder(content) if settings.provider == "tensorrt" else None
        file = np.frombuffer(content, np.uint8)
        opened = self._ask("open", file, provider, settings.threads, engines, within_s=PREPARE_S)
        # A provider whose libraries or device are missing is dropped with no error.
        _require(provider, opened["providers"])
        self._levels = input_levels(np.float16 if "float16" in opened["input_type"] else np.float32, 0, 0)
        self._prepared: set[tuple[int, ...]] = set()
        self.input_shape = tuple(opened["input_shape"])
        self.output_steps = [0.0] * opened["outputs"]
        self.metadata: dict[str, str] = opened["metadata"]

    def run(self, image: np.ndarray) -> list[np.ndarray]:
        batch = self._levels.take(_as_input(image, self.input_shape))
        outputs = self._ask("run", batch, within_s=RUN_S if batch.shape in self._prepared else PREPARE_S)
        self._prepared.add(batch.shape)
        return [values.astype(np.float32) for values in outputs]

    def _ask(self, method: str, *arguments: Any, within_s: float) -> Any:
        if isinstance(self._session, OnnxSession):
            return getattr(self._session, method)(*arguments)
        try:
            return self._session.call(method, *arguments, within_s=within_s)
        except LibraryError as error:
            raise BeltsortError(
                f"ONNX Runtime in {system_python()} could not {method} the network: {error}.",
                "Check the GPU and the model, or remove classifier.deep.provider.",
            ) from error


def _session_with(provider: str) -> OnnxSession | Helper:
    """Our own ONNX Runtime, or else the system's: a Jetson's GPU build exists for no other Python."""
    os.environ.update(NO_TELEMETRY)
    if provider == PROVIDERS["cpu"]:
        import_extra("onnxruntime", "onnx")
    with suppress(ImportError):
        if provider in (own := OnnxSession()).providers():
            return own
    try:
        helper = Helper(OnnxSession, system_python(), "onnxruntime", _gpu_remedy())
    except BeltsortError as error:
        raise BeltsortError(f"There is no working {provider} here. {error.cause}", error.remedy) from error
    _require(provider, helper.call("providers", within_s=RUN_S))
    return helper


def _require(provider: str, working: list[str]) -> None:
    if provider not in working:
        cause = f"ONNX Runtime has no working {provider} here, only {', '.join(working)}."
        raise BeltsortError(cause, _gpu_remedy())


def _gpu_remedy() -> str:
    return f"Install onnxruntime-gpu for {system_python()}, or remove classifier.deep.provider."


def _engine_folder(content: bytes) -> str:
    """One for each model: ONNX Runtime would reuse the engine of a network with other weights."""
    cache = os.environ.get("CACHE_DIRECTORY") or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return str(Path(cache, "beltsort-tensorrt", hashlib.sha256(content).hexdigest()[:16]))


def open_network(bundle: Bundle, settings: DeepSettings) -> Network:
    """The int8 network of a trained model; or the float one, if a provider is named or it has no other."""
    if settings.provider or "tflite" not in bundle.arrays:
        return OnnxNetwork(bundle.arrays["onnx"].tobytes(), settings)
    return LiteNetwork(bundle.arrays["tflite"].tobytes(), settings)
