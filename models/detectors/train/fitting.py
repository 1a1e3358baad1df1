"""What every network shares in torch: the training loop, a layer, and the ways out to LiteRT and ONNX."""

import logging
import warnings
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from models.base.errors import BeltsortError
from models.base.progress import progress
from models.networks.graph import Graph, to_int8, with_norm_folded
from models.networks.runtime import LiteNetwork, Network, OnnxNetwork
from models.settings import DeepSettings

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
# Where the processor has no bfloat16 instructions, torch emulates them, more slowly than float32.
HALF_PRECISION = DEVICE.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))

MOST_INT8_LOSS = 0.03


def as_batch(images: np.ndarray, device: torch.device = DEVICE) -> torch.Tensor:
    """From uint8 count × height × width × channels to what a network takes: 0 to 1, channels second."""
    return torch.from_numpy(images).to(device).permute(0, 3, 1, 2).float().div_(255)


def fit(network: nn.Module, next_loss: Callable[[], torch.Tensor], steps: int, rate: float) -> None:
    """Trains in place with one cycle of AdamW, and leaves the network on the CPU, ready to export."""
    network.to(DEVICE, memory_format=torch.channels_last).train()
    learnt = [weight for weight in network.parameters() if weight.requires_grad]
    groups = [
        {"params": [weight for weight in learnt if weight.ndim > 1], "weight_decay": 0.05},
        {"params": [weight for weight in learnt if weight.ndim <= 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, rate, total_steps=steps, pct_start=0.15, anneal_strategy="linear"
    )
    for _ in progress(range(steps), f"Training on the {'GPU' if DEVICE.type == 'cuda' else 'CPU'}"):
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=HALF_PRECISION):
            loss = next_loss()
        if not loss.isfinite():
            raise BeltsortError("Training diverged.", "Look through the samples for pictures of no part.")
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(learnt, 10.0)
        optimiser.step()
        schedule.step()
    network.to("cpu", memory_format=torch.contiguous_format).eval()


def convolution(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    """3×3 with batch norm. ReLU6 keeps every activation within what eight bits can hold."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU6(inplace=True),
    )


def weights_of(layer: nn.Module, norm: nn.Module | None = None) -> tuple[np.ndarray, np.ndarray]:
    """A trained layer's weights and bias, with its batch norm folded in."""
    if norm is None:
        return layer.weight.numpy(force=True), layer.bias.numpy(force=True)
    tensors = layer.weight, norm.running_mean, norm.running_var, norm.weight, norm.bias
    return with_norm_folded(*(tensor.numpy(force=True) for tensor in tensors))


def lay_out_convolution(graph: Graph, source: int, block: nn.Sequential) -> int:
    """Adds a trained `convolution` to the graph."""
    layer, norm, _ = block
    return graph.convolve(source, *weights_of(layer, norm), layer.stride[0], layer.dilation[0], "RELU6")


def to_onnx(network: nn.Module, example: torch.Tensor, *, any_size: bool) -> np.ndarray:
    """The bytes of a file that takes 1 × channels × height × width."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    sides = dict.fromkeys((2, 3), torch.export.Dim.DYNAMIC) if any_size else None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "`create_unbacked_symint`")  # torchvision's own call, within `nms`
        program = torch.onnx.export(
            network.eval(), (example,), input_names=["image"], dynamic_shapes=(sides,), verbose=False
        )
    return np.frombuffer(program.model_proto.SerializeToString(), np.uint8)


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
