import subprocess
import sys

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

OPEN_AND_COMPLAIN = """
import os, sys
from models.networks.runtime import LiteNetwork, _without_litert_notice
from models.settings import DeepSettings
LiteNetwork(sys.stdin.buffer.read(), DeepSettings())
with _without_litert_notice():
    os.write(2, b"ERROR: kept\\n")
"""


def test_litert_says_nothing_on_stderr_but_its_errors():
    """In a new process, since LiteRT announces XNNPACK only once."""
    tensors = [schema.TensorT([1, 8, 8, 3], schema.TensorType.FLOAT32, 0)] * 2
    graph = schema.SubGraphT(tensors, inputs=[0], outputs=[1], operators=[schema.OperatorT(0, [0], [1])])
    relu = schema.OperatorCodeT(schema.BuiltinOperator.RELU, builtinCode=schema.BuiltinOperator.RELU)
    builder = flatbuffers.Builder()
    builder.Finish(schema.ModelT(3, [relu], [graph], buffers=[schema.BufferT()]).Pack(builder), b"TFL3")
    command = [sys.executable, "-c", OPEN_AND_COMPLAIN]
    done = subprocess.run(command, input=bytes(builder.Output()), capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"ERROR: kept\n")
