"""From a trained torch network to the files that the line runs."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from models.base.errors import BeltsortError
from models.detectors.fitting import to_onnx
from models.detectors.graph import Graph, to_int8
from models.detectors.runtime import LiteNetwork, Network, OnnxNetwork
from models.detectors.settings import DeepSettings

MOST_INT8_LOSS = 0.03


def convert(network: nn.Module, examples: np.ndarray, *, any_size: bool) -> dict[str, np.ndarray]:
    """A fully int8 `tflite` and a float `onnx`. `examples` are uint8 pictures like those that it will see."""
    graph = Graph((1, *examples.shape[1:]))
    network.lay_out(graph)
    example = torch.from_numpy(examples[:1]).permute(0, 3, 1, 2).float().contiguous() / 255
    return {"tflite": to_int8(graph, examples), "onnx": to_onnx(network, example, any_size=any_size)}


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
