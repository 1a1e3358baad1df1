"""Asks a running line something, through the Unix socket in its `data_dir`.

A request is one line of JSON, `{"command": "status", ...arguments}`. The answer is one line too: the result,
or `{"error": cause, "remedy": remedy}`. If it has `payload_bytes`, that many raw bytes follow it.
"""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from models.base.errors import BeltsortError

SOCKET_NAME = "line.sock"
MAX_ADDRESS_BYTES = 100
PATIENCE_S = 120.0  # a reload may have a large model to load


class NotRunning(BeltsortError):
    def __init__(self, data_dir: Path) -> None:
        super().__init__(
            f"No line is running on {data_dir}.",
            "Start one with `beltsort run`, or name the running line's config with -c.",
        )


@contextmanager
def socket_address(data_dir: Path) -> Iterator[str]:
    """An address for the line's socket that the kernel takes, however long the path of `data_dir` is."""
    path = data_dir / SOCKET_NAME
    if len(bytes(path)) <= MAX_ADDRESS_BYTES:
        yield str(path)
        return
    folder = os.open(data_dir, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET_NAME}"
    finally:
        os.close(folder)


def ask(data_dir: Path, command: str, /, **arguments: Any) -> dict[str, Any]:
    try:
        with socket.socket(socket.AF_UNIX) as connection, socket_address(data_dir) as address:
            connection.settimeout(PATIENCE_S)
            connection.connect(address)
            connection.sendall(json.dumps({**arguments, "command": command}).encode() + b"\n")
            with connection.makefile("rb") as stream:
                answer = json.loads(stream.readline())
                if "payload_bytes" in answer:
                    answer["payload"] = stream.read(answer.pop("payload_bytes"))
    except (FileNotFoundError, ConnectionRefusedError) as error:
        raise NotRunning(data_dir) from error
    except PermissionError as error:
        raise BeltsortError(
            f"You may not talk to the line on {data_dir}.",
            "Use sudo, or join the group that owns that folder.",
        ) from error
    except (ConnectionError, TimeoutError, BlockingIOError, json.JSONDecodeError) as error:
        raise BeltsortError(
            f"The line on {data_dir} gave no answer.", "It may be stopping or stuck: look at its log."
        ) from error
    if "error" in answer:
        raise BeltsortError(answer["error"], answer["remedy"])
    return answer
