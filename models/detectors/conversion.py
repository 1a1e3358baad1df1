"""From a trained torch network to the files that the line runs."""

import contextlib
import io
import logging
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from models.base.errors import BeltsortError, import_extra
from models.detectors.fitting import to_onnx
from models.detectors.runtime import LiteNetwork, Network, OnnxNetwork
from models.detectors.settings import DeepSettings

MOST_INT8_LOSS = 0.03

# The converter chatters as it loads, about nothing that concerns our users.
os.environ.update(TF_ENABLE_ONEDNN_OPTS="0", TF_CPP_MIN_LOG_LEVEL="3")
logging.getLogger("torch.utils._pytree").setLevel(logging.ERROR)
litert_torch = import_extra("litert_torch", "train")
quantizer, recipe = (import_extra(f"ai_edge_quantizer.{name}", "train") for name in ("quantizer", "recipe"))


def _to_int8(network: nn.Module, examples: np.ndarray) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "float.tflite")
        litert_torch.convert(network, (torch.from_numpy(examples[:1]),)).export(str(file))
        converter = quantizer.Quantizer(bytearray(file.read_bytes()), recipe.static_wi8_ai8())
    # The quantizer's own calibration is a moving average, which clips: take the extremes.
    ranges: dict[str, Any] = {}
    for example in examples:
        found = converter.calibrate({"serving_default": [{"args_0": example[None]}]}, num_threads=1)
        for name, limits in found.items():
            known = ranges.setdefault(name, limits)
            if limits:
                known["min"] = np.minimum(known["min"], limits["min"])
                known["max"] = np.maximum(known["max"], limits["max"])
    return np.frombuffer(converter.quantize(ranges).quantized_model, np.uint8)


def convert(network: nn.Module, examples: np.ndarray, *, any_size: bool) -> dict[str, np.ndarray]:
    """A fully int8 `tflite` and a float `onnx`, both taking 1 × height × width × channels.

    `examples` are uint8 pictures that show the range of every activation.
    """
    pictures = examples.astype(np.float32) / 255
    pictures[0, 0, 0], pictures[0, -1, -1] = 0, 1  # the input must reach from black to white
    network = litert_torch.to_channel_last_io(network, args=[0]).eval()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        tflite = _to_int8(network, pictures)
    onnx = to_onnx(network, torch.from_numpy(pictures[:1]), (1, 2) if any_size else ())
    return {"tflite": tflite, "onnx": onnx}


def check_int8(files: dict[str, np.ndarray], right: Callable[[Network], np.ndarray], of_what: str) -> str:
    """Refuses an int8 network that is worse than its float one. `right` marks the answers of either."""
    exact = right(OnnxNetwork(files["onnx"].tobytes(), DeepSettings()))
    int8 = right(LiteNetwork(files["tflite"].tobytes(), DeepSettings()))
    finding = f"Of {len(exact)} {of_what}, the float network gets {exact.sum()} right and int8 {int8.sum()}."
    if exact.mean() - int8.mean() > MOST_INT8_LOSS:
        raise BeltsortError(
            f"The network does not survive quantization. {finding}",
            "Train for longer with classifier.deep.steps, or teach more parts.",
        )
    return finding
