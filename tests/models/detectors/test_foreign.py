"""Users' exports, as tiny models of our own whose output is a constant in each known layout."""

import json
import zipfile

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from models.base.errors import BeltsortError
from models.detectors.detections import boxes_of
from models.detectors.finders import OnFrame
from models.detectors.foreign import open_foreign
from models.detectors.recognisers import load_own
from models.networks.runtime import LiteNetwork
from models.parts import View
from models.settings import ClassifierSettings, DeepSettings

SIDE = 64
NAMES = {0: "nut", 1: "bolt", 2: "Mütter's"}
NHWC, NCHW = (1, SIDE, SIDE, 3), (1, 3, SIDE, SIDE)
CORNERS = np.array([8, 24, 40, 40])  # a bolt; in a frame of 256 × 128 it is at 32, 32, 160, 96
CENTRED = np.array([24, 32, 32, 16])
TYPES = {np.float32: "FLOAT32", np.int8: "INT8", np.uint8: "UINT8"}


def anchor_free(unit):
    output = np.zeros((1, 7, 84))
    output[0, :, 5] = [*CENTRED / unit, 0, 0.9, 0]
    output[0, :, 6] = [*(CENTRED + 1) / unit, 0, 0.7, 0]
    return output


def end_to_end(unit):
    output = np.zeros((1, 300, 6))
    output[0, 0] = [*CORNERS / unit, 0.9, 0.995]
    return output


def classic_v5(unit):
    output = np.zeros((1, 252, 8))
    output[0, 9] = [*CENTRED / unit, 0.95, 0, 0.95, 0]
    output[0, 10] = [*CENTRED[::-1] / unit, 0.01, 1, 0, 0]
    return output


def tflite(shape, output=None, dtype=np.float32, step=2 / 255):
    """Gives `output` whatever it is shown; without one, it gives back its input tensor."""
    zero = 0 if dtype is np.float32 else np.iinfo(dtype).min

    def tensor(shape, scale, buffer=0):
        levels = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero])
        kind = getattr(schema.TensorType, TYPES[dtype])
        return schema.TensorT(list(shape), kind, buffer, quantization=None if dtype is np.float32 else levels)

    tensors, buffers = [tensor(shape, 1 / 255)], [schema.BufferT()]
    if output is not None:
        stored = output if dtype is np.float32 else np.rint(output / step) + zero
        buffers.append(schema.BufferT(np.frombuffer(stored.astype(dtype).tobytes(), np.uint8)))
        tensors.append(tensor(output.shape, step, buffer=1))
    graph = schema.SubGraphT(tensors, inputs=[0], outputs=[len(tensors) - 1], operators=[])
    builder = flatbuffers.Builder()
    builder.Finish(schema.ModelT(3, [], [graph], buffers=buffers).Pack(builder), b"TFL3")
    return bytes(builder.Output())


def tflite_file(folder, content, text=None, member="metadata.json"):
    path = folder / "best.tflite"
    path.write_bytes(content)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(member, text or json.dumps({"task": "detect", "names": NAMES}))
    return path


def onnx_file(folder, output, shape=NCHW, **metadata):
    onnx = pytest.importorskip("onnx")
    helper, floats = onnx.helper, onnx.TensorProto.FLOAT
    node = helper.make_node("Constant", [], ["out"], value=onnx.numpy_helper.from_array(np.float32(output)))
    source = helper.make_tensor_value_info("images", floats, shape)
    graph = helper.make_graph([node], "g", [source], [helper.make_tensor_value_info("out", floats, None)])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, {"names": str(NAMES), "imgsz": str([SIDE, SIDE])} | metadata)
    onnx.save(model, folder / "best.onnx")
    return folder / "best.onnx"


EXPORTS = {
    "channels first": lambda f: tflite_file(f, tflite(NCHW, anchor_free(SIDE))),
    "channels first, end to end": lambda f: tflite_file(f, tflite(NCHW, end_to_end(1))),
    "channels last": lambda f: tflite_file(f, tflite(NHWC, anchor_free(SIDE))),
    "channels last, int8": lambda f: tflite_file(f, tflite(NHWC, anchor_free(SIDE), np.int8)),
    "channels last, end to end": lambda f: tflite_file(f, tflite(NHWC, end_to_end(SIDE), np.int8)),
    "classic v5": lambda f: tflite_file(
        f, tflite(NHWC, classic_v5(SIDE), np.uint8), str({"stride": 32, "names": NAMES}), "meta.txt"
    ),
    "onnx": lambda f: onnx_file(f, anchor_free(1)),
    "onnx, any size": lambda f: onnx_file(f, anchor_free(1), ("batch", 3, "height", "width")),
    "onnx, end to end": lambda f: onnx_file(f, end_to_end(1)),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_every_layout_gives_the_same_bolt(tmp_path, export):
    finder = open_foreign(EXPORTS[export](tmp_path), DeepSettings())
    [bolt] = OnFrame(finder, finder.size).find(np.zeros((128, 256), np.uint8))
    assert finder.labels == list(NAMES.values())
    assert bolt.probabilities.argmax() == 1
    assert bolt.score == pytest.approx(0.9, abs=0.01)
    assert boxes_of(bolt.shape) == pytest.approx([32, 32, 160, 96], abs=2)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_white_is_quantized_to_the_top_of_the_range(dtype):
    network = LiteNetwork(tflite(NHWC, dtype=dtype), DeepSettings())
    for level in (0, 100, 255):
        assert network.run(np.full(NHWC[1:], level, np.uint8))[0] == pytest.approx(level / 255, abs=1e-6)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda f: tflite_file(f, tflite(NHWC, anchor_free(1), np.int8, step=2.0)), "too coarse for a score"),
        (lambda f: tflite_file(f, tflite(NHWC, np.zeros((1, 1000)))), "1 × 1000 is no known layout"),
        (lambda f: tflite_file(f, tflite(NHWC, np.zeros((1, 84, 84)))), "no known layout for 3 classes"),
        (lambda f: tflite_file(f, tflite((1, 16000), anchor_free(1))), "is not one picture"),
        (lambda f: tflite_file(f, tflite(NHWC, anchor_free(1))[:900]), "cannot be used"),
        (lambda f: tflite_file(f, tflite(NHWC, anchor_free(1)), "{}"), "no class names"),
        (lambda f: tflite_file(f, b"weights"), "neither a LiteRT nor an ONNX file"),
        (lambda f: onnx_file(f, anchor_free(1) * 9), "scores do not lie between 0 and 1"),
        (lambda f: onnx_file(f, anchor_free(1), task="segment"), "its task is segment"),
        (lambda f: onnx_file(f, end_to_end(1), names="['nut']"), "more classes than the 1"),
        (lambda f: tflite_file(f, b"weights").rename(f / "best.onnx"), "cannot be used"),
        (lambda f: f / "absent.onnx", "There is no model file"),
    ],
)
def test_a_broken_model_is_refused_with_the_cause(tmp_path, make, cause):
    with pytest.raises(BeltsortError, match=cause):
        open_foreign(make(tmp_path), DeepSettings())


@pytest.mark.parametrize(
    ("export", "asked", "cause"),
    [
        ("onnx", {"provider": "tensorrt"}, "no working TensorrtExecutionProvider"),
        ("onnx", {"delegate": "libabsent.so"}, "delegate is for LiteRT"),
        ("channels last", {"delegate": "libabsent.so"}, "libabsent.so did not load"),
        ("channels last", {"delegate": "libm.so.6"}, "libm.so.6 did not load"),
        ("channels last", {"provider": "cuda"}, "runs on LiteRT"),
    ],
)
def test_an_absent_accelerator_is_an_error(tmp_path, export, asked, cause):
    with pytest.raises(BeltsortError, match=cause):
        open_foreign(EXPORTS[export](tmp_path), DeepSettings(**asked))


def test_a_frame_is_searched_once_and_what_the_model_misses_has_no_label(tmp_path, monkeypatch):
    settings = DeepSettings(model=EXPORTS["channels first"](tmp_path), labels=["a", "m6", "c"])
    recogniser = load_own(ClassifierSettings(deep=settings))
    runs, run = [], LiteNetwork.run
    monkeypatch.setattr(LiteNetwork, "run", lambda *arguments: runs.append(1) or run(*arguments))
    frame = np.zeros((128, 256, 3), np.uint8)

    def label_at(x, y, width, height):
        mask = np.pad(np.full((height, width), 255, np.uint8), 4)
        view = View(np.zeros_like(mask), mask, origin=(x - 4, y - 4), frame=frame)
        return [answer.label for answer in recogniser.recognise([view])]

    assert label_at(32, 32, 128, 64) == ["m6"]
    assert label_at(150, 80, 40, 40) == [None]
    assert label_at(32, 32, 200, 64) == ["m6", None]
    assert len(runs) == 1
    frame = frame.copy()
    label_at(32, 32, 128, 64)
    assert len(runs) == 2
