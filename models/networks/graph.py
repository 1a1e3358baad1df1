"""A network as a list of layers with NumPy weights, written out as a LiteRT file in int8.

It needs only LiteRT's own schema and interpreter, so it works wherever the line does: on Arm too, and
with no torch. Pictures are 1 × height × width × channels, from 0 to 1.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from models.base.errors import import_extra

type Activation = Literal["NONE", "RELU", "RELU6"]
type Levels = tuple[float, int]
"""The scale and zero point of an int8 tensor: a value is scale × (level - zero point)."""

KEEP_LEVELS = ("PAD", "MAX_POOL_2D", "RESHAPE")
"""These layers only move values about, so LiteRT wants their output on the levels of their input."""


@dataclass(frozen=True, eq=False)
class Layer:
    operator: str
    inputs: Sequence[int]
    shape: tuple[int, ...]
    options: tuple[str, dict[str, Any]] | None = None
    """The schema's name for the operator's options, and their values."""
    weights: np.ndarray | None = None
    bias: np.ndarray | None = None
    indices: np.ndarray | None = None
    """A constant second input, such as the amounts of padding."""


@dataclass(eq=False)
class Graph:
    """Each method adds a layer and gives its number. 0 is the picture."""

    input_shape: tuple[int, ...]
    layers: list[Layer] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    """By default, the last layer."""

    def shape(self, source: int) -> tuple[int, ...]:
        return self.layers[source - 1].shape if source else self.input_shape

    def convolve(
        self,
        source: int,
        weights: np.ndarray,
        bias: np.ndarray,
        stride: int = 1,
        dilation: int = 1,
        activation: Activation = "NONE",
    ) -> int:
        """Padded all round. `weights` is outputs × inputs × side × side, with one input if depthwise."""
        _, height, width, channels = self.shape(source)
        reach = dilation * (weights.shape[2] // 2)
        shape = (1, -(-height // stride), -(-width // stride), len(weights))
        lopsided = stride > 1 and reach > 0  # LiteRT's own padding would then shift the picture by a pixel
        if lopsided:
            amounts = np.array([[0, 0], [reach, reach], [reach, reach], [0, 0]])
            padded = (1, height + 2 * reach, width + 2 * reach, channels)
            source = self._add(Layer("PAD", [source], padded, indices=amounts))
        options: dict[str, Any] = {
            "padding": "VALID" if lopsided else "SAME",
            "strideW": stride,
            "strideH": stride,
            "dilationWFactor": dilation,
            "dilationHFactor": dilation,
            "fusedActivationFunction": activation,
        }
        if weights.shape[1] == channels:
            operator, named, order = "CONV_2D", ("Conv2D", options), (0, 2, 3, 1)
        else:
            options["depthMultiplier"] = 1
            operator, named, order = "DEPTHWISE_CONV_2D", ("DepthwiseConv2D", options), (1, 2, 3, 0)
        return self._add(Layer(operator, [source], shape, named, weights.transpose(order), bias))

    def dense(
        self, source: int, weights: np.ndarray, bias: np.ndarray, activation: Activation = "NONE"
    ) -> int:
        """`weights` is outputs × inputs. A picture is read pixel by pixel, not channel by channel."""
        if len(self.shape(source)) > 2:
            flat = (1, weights.shape[1])
            source = self._add(Layer("RESHAPE", [source], flat, indices=np.array(flat)))
        options = ("FullyConnected", {"fusedActivationFunction": activation})
        return self._add(Layer("FULLY_CONNECTED", [source], (1, len(weights)), options, weights, bias))

    def add(self, first: int, second: int) -> int:
        return self._add(Layer("ADD", [first, second], self.shape(first), ("Add", {})))

    def halve(self, source: int) -> int:
        """The greatest of each 2×2 pixels."""
        _, height, width, channels = self.shape(source)
        options = {"padding": "VALID", "strideW": 2, "strideH": 2, "filterWidth": 2, "filterHeight": 2}
        shape = (1, height // 2, width // 2, channels)
        return self._add(Layer("MAX_POOL_2D", [source], shape, ("Pool2D", options)))

    def join(self, *sources: int) -> int:
        """Rows end to end."""
        shape = (1, sum(self.shape(source)[1] for source in sources))
        return self._add(Layer("CONCATENATION", sources, shape, ("Concatenation", {"axis": 1})))

    def _add(self, layer: Layer) -> int:
        self.layers.append(layer)
        return len(self.layers)


def with_norm_folded(
    weights: np.ndarray, mean: np.ndarray, variance: np.ndarray, gain: np.ndarray, shift: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weights and bias that do the work of a layer with no bias, and of the batch norm after it."""
    factor = gain / np.sqrt(variance + 1e-5)
    return weights * factor.reshape(-1, *[1] * (weights.ndim - 1)), shift - mean * factor


def to_int8(graph: Graph, examples: Iterable[np.ndarray]) -> np.ndarray:
    """The bytes of a `.tflite` file. `examples` are uint8 pictures that show the range of every layer."""
    lows, highs = _ranges(graph, examples)
    for number, layer in reversed(list(enumerate(graph.layers, 1))):
        if layer.operator == "CONCATENATION":  # all that it joins must share its levels
            lows[[*layer.inputs]], highs[[*layer.inputs]] = lows[number], highs[number]
    levels: list[Levels] = [(1 / 255, -128)]
    for layer, low, high in zip(graph.layers, lows[1:], highs[1:], strict=True):
        scale = max(high - low, 1e-3) / 255
        own = scale, round(-128 - low / scale)
        levels.append(levels[layer.inputs[0]] if layer.operator in KEEP_LEVELS else own)
    return np.frombuffer(_flatbuffer(graph, levels), np.uint8)


def _ranges(graph: Graph, examples: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest value of each tensor in float, with 0 between them."""
    litert = import_extra("ai_edge_litert.interpreter", "yolo")
    interpreter = litert.Interpreter(
        model_content=_flatbuffer(graph, None),
        experimental_op_resolver_type=litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    lows, highs = np.zeros((2, len(graph.layers) + 1))
    for example in examples:
        interpreter.set_tensor(0, example[None].astype(np.float32) / 255)
        interpreter.invoke()
        tensors = [interpreter.get_tensor(number) for number in range(len(lows))]
        lows = np.minimum(lows, [tensor.min() for tensor in tensors])
        highs = np.maximum(highs, [tensor.max() for tensor in tensors])
    return lows, highs


def _flatbuffer(graph: Graph, levels: Sequence[Levels] | None) -> bytes:
    """In float if there are no `levels`. The tensors keep the graph's numbers, and constants follow them."""
    schema = import_extra("ai_edge_litert.schema_py_generated", "yolo")
    types = {"float32": "FLOAT32", "int8": "INT8", "int32": "INT32"}
    tensors, buffers, operators = [], [schema.BufferT()], []

    def tensor(shape: Sequence[int], dtype: str, scales: Any = None, zero: int = 0, axis: int = 0) -> int:
        tensors.append(schema.TensorT(list(shape), getattr(schema.TensorType, types[dtype]), 0))
        if scales is not None:
            scales = np.atleast_1d(scales).astype(np.float32)
            tensors[-1].quantization = schema.QuantizationParametersT(
                scale=scales, zeroPoint=np.full(len(scales), zero, np.int64), quantizedDimension=axis
            )
        return len(tensors) - 1

    def constant(values: np.ndarray, dtype: str, scales: Any = None, axis: int = 0) -> int:
        number = tensor(values.shape, dtype, scales, axis=axis)
        tensors[number].buffer = len(buffers)
        buffers.append(schema.BufferT(np.frombuffer(values.astype(dtype).tobytes(), np.uint8)))
        return number

    for number in range(len(graph.layers) + 1):
        tensor(graph.shape(number), "int8" if levels else "float32", *(levels[number] if levels else ()))
    names = sorted({layer.operator for layer in graph.layers})
    for number, layer in enumerate(graph.layers, 1):
        inputs = list(layer.inputs)
        if layer.indices is not None:
            inputs.append(constant(layer.indices, "int32"))
        if layer.weights is not None and layer.bias is not None:
            if levels:
                axis, input_scale = 3 * (layer.operator == "DEPTHWISE_CONV_2D"), levels[inputs[0]][0]
                weights, bias, scales = _quantized(layer.weights, layer.bias, axis, input_scale)
                inputs += [
                    constant(weights, "int8", scales, axis),
                    constant(bias, "int32", scales * input_scale),
                ]
            else:
                inputs += [constant(layer.weights, "float32"), constant(layer.bias, "float32")]
        operators.append(schema.OperatorT(names.index(layer.operator), inputs, [number]))
        if layer.options:
            name, options = layer.options
            words = vars(schema.Padding) | vars(schema.ActivationFunctionType)
            values = {
                key: words[value] if isinstance(value, str) else value for key, value in options.items()
            }
            operators[-1].builtinOptionsType = getattr(schema.BuiltinOptions, f"{name}Options")
            operators[-1].builtinOptions = getattr(schema, f"{name}OptionsT")(**values)
    codes = [getattr(schema.BuiltinOperator, name) for name in names]
    model = schema.ModelT(
        3,
        [schema.OperatorCodeT(min(code, 127), builtinCode=code) for code in codes],
        [
            schema.SubGraphT(
                tensors, inputs=[0], outputs=graph.outputs or [len(graph.layers)], operators=operators
            )
        ],
        buffers=buffers,
    )
    builder = import_extra("flatbuffers", "yolo").Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _quantized(
    weights: np.ndarray, bias: np.ndarray, axis: int, input_scale: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Whole-numbered weights and bias, and the weights' scale for each output, which lies along `axis`."""
    others = tuple(each for each in range(weights.ndim) if each != axis)
    # A channel that has died has next to no weights, and its bias must still fit in 32 bits.
    scales = np.maximum(np.abs(weights).max(axis=others) / 127, np.abs(bias) / input_scale / 2**30 + 1e-9)
    return np.rint(weights / np.expand_dims(scales, others)), np.rint(bias / (scales * input_scale)), scales
