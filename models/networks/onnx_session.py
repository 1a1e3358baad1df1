"""Our calls to ONNX Runtime. A `Helper` may run them: keep to Python 3.10, and import none of beltsort."""

import os
from pathlib import Path
from typing import Any

NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1"}
"""Read once, at the first import."""


class OnnxSession:
    def __init__(self) -> None:
        os.environ.update(NO_TELEMETRY)
        import onnxruntime

        self._runtime = onnxruntime

    def providers(self) -> list[str]:
        return list(self._runtime.get_available_providers())

    def open(self, content: Any, provider: str, threads: int, engines: str | None) -> dict[str, Any]:
        """`content` is the file, as an array of bytes. TensorRT keeps what it builds in `engines`."""
        options = self._runtime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        cache = {}
        if engines:
            folder = Path(engines, self._runtime.__version__)  # an engine suits only the build that made it
            folder.mkdir(parents=True, exist_ok=True)
            cache = {"trt_engine_cache_enable": "True", "trt_engine_cache_path": str(folder)}
        session = self._runtime.InferenceSession(content.tobytes(), options, providers=[(provider, cache)])
        session.disable_fallback()
        source = session.get_inputs()[0]
        self._session, self._input = session, source.name
        return {
            "providers": session.get_providers(),
            "input_type": source.type,
            "input_shape": [size if isinstance(size, int) else 0 for size in source.shape],
            "outputs": len(session.get_outputs()),
            "metadata": session.get_modelmeta().custom_metadata_map,
        }

    def run(self, batch: Any) -> list[Any]:
        return list(self._session.run(None, {self._input: batch}))
