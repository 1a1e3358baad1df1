"""`cuda` and `tensorrt`, against a double of onnxruntime-gpu in the system's Python."""

import numpy as np
import pytest

from models.base.errors import BeltsortError
from models.networks.runtime import OnnxNetwork
from models.settings import DeepSettings

ONNXRUNTIME = """
from pathlib import Path
from types import SimpleNamespace

__version__ = "1.20.0"

def get_available_providers():
    return ["TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"]

def SessionOptions():
    return SimpleNamespace(add_session_config_entry=lambda key, value: None)

def InferenceSession(content, options, providers):
    [(provider, keys)] = providers
    if keys.get("trt_engine_cache_enable"):
        Path(keys["trt_engine_cache_path"], "graph.engine").write_bytes(content)

    def run(names, inputs):
        if inputs["images"].size > 1000:
            raise RuntimeError("CUDA failure 2: out of memory")
        return [inputs["images"] * 2]

    return SimpleNamespace(
        run=run,
        disable_fallback=lambda: None,
        get_providers=lambda: ["CPUExecutionProvider" if content == b"no driver" else provider],
        get_inputs=lambda: [SimpleNamespace(name="images", type="tensor(float)", shape=[1, 3, "h", "w"])],
        get_outputs=lambda: [None],
        get_modelmeta=lambda: SimpleNamespace(custom_metadata_map={"task": "detect"}),
    )
"""


@pytest.fixture(autouse=True)
def jetson(system_library, tmp_path, monkeypatch):
    system_library("onnxruntime", ONNXRUNTIME)
    monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path))


@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
def test_a_network_runs_on_the_systems_gpu_build(provider):
    network = OnnxNetwork(b"weights", DeepSettings(provider=provider))
    assert (network.input_shape, network.metadata) == ((1, 3, 0, 0), {"task": "detect"})
    image = np.random.default_rng(0).integers(0, 256, (8, 12, 3), np.uint8)
    assert network.run(image)[0][0] == pytest.approx(image.transpose(2, 0, 1) / 255 * 2)
    with pytest.raises(BeltsortError, match="could not run the network: CUDA failure 2"):
        network.run(np.zeros((64, 64, 3), np.uint8))


def test_each_model_keeps_its_own_engines(tmp_path):
    for content in b"old", b"new", b"new":
        OnnxNetwork(content, DeepSettings(provider="tensorrt"))
    assert sorted(file.read_bytes() for file in tmp_path.rglob("*.engine")) == [b"new", b"old"]


def test_a_silent_fall_to_the_cpu_is_an_error():
    with pytest.raises(BeltsortError, match="no working CUDAExecutionProvider here, only CPU"):
        OnnxNetwork(b"no driver", DeepSettings(provider="cuda"))
