"""The program that a `Helper` starts in another Python, and the messages between the two.

It must run on Python 3.10 with NumPy 1, and imports nothing of beltsort. Pickles of arrays differ between
NumPy's versions, so a message is JSON, followed by the bare bytes of each array in it.
"""

import json
import runpy
import socket
import struct
import sys
from pathlib import Path
from typing import Any

LENGTH = struct.Struct("I")


def send(link: socket.socket, message: Any) -> None:
    arrays = []

    def set_aside(array: Any) -> dict[str, Any]:
        arrays.append(array.ravel().data)
        return {"dtype": array.dtype.str, "array_shape": array.shape}

    text = json.dumps(message, default=set_aside).encode()
    for piece in LENGTH.pack(len(text)) + text, *arrays:
        link.sendall(piece, socket.MSG_NOSIGNAL)


def receive(link: socket.socket) -> Any:
    def fill(buffer: Any) -> Any:
        missing = memoryview(buffer)
        while missing:
            # One call takes a whole frame. Piece by piece, each would wait its turn with the line's thread.
            count = link.recv_into(missing, 0, socket.MSG_WAITALL)
            if not count:
                raise EOFError
            missing = missing[count:]
        return buffer

    def take_up(entry: dict[str, Any]) -> Any:
        if entry.keys() != {"dtype", "array_shape"}:
            return entry
        import numpy as np  # late, so that a Python with nothing installed can still say what it lacks

        array = np.empty(entry["array_shape"], entry["dtype"])
        fill(array.reshape(-1).view(np.uint8))
        return array

    (length,) = LENGTH.unpack(fill(bytearray(LENGTH.size)))
    return json.loads(fill(bytearray(length)), object_hook=take_up)


def serve(link: socket.socket, script: str, class_name: str) -> None:
    """The first request makes the object. Each later one calls a method of it."""
    served = None
    while True:
        method, arguments = receive(link)
        try:
            if served is None:
                served, result = runpy.run_path(script)[class_name](), None
            else:
                result = getattr(served, method)(*arguments)
        except Exception as error:  # drivers raise what they like
            send(link, {"error": [type(error).__name__, str(error).strip(" .\n")]})
        else:
            send(link, {"result": result})


if __name__ == "__main__":
    # This file's neighbours must not hide the system's modules of the same names.
    sys.path[:] = [folder for folder in sys.path if Path(folder) != Path(__file__).resolve().parent]
    try:
        serve(socket.socket(fileno=int(sys.argv[1])), *sys.argv[2:])
    except (EOFError, ConnectionError):
        sys.exit()
