"""Asks a running line something, through the Unix socket in its `data_dir`.

A request is one line of JSON, `{"command": "status", ...arguments}`. The answer is one line too: the result,
or `{"error": cause, "remedy": remedy}`. If it has `payload_bytes`, that many raw bytes follow it.
"""

import json
import os
import re
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from beltsort.config import DEFAULT_FILE, DEFAULT_RECIPE, choose_recipe, load_config
from edge.faults import FaultBoard
from edge.ownership import claim
from models.base.errors import BeltsortError

SOCKET_NAME = "line.sock"
MAX_ADDRESS_BYTES = 100
PATIENCE_S = 120.0  # a reload may have a large model to load
DATA_DIR_LINE = re.compile(r"""^data_dir:\s+["']?(.+?)["']?(?:\s+#.*|\s*)$""", re.MULTILINE)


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


def ask_line(file: Path | None, command: str, /, **arguments: Any) -> dict[str, Any]:
    return ask(_data_dir(file), command, **arguments)


def reset_faults(faults: FaultBoard) -> dict[str, Any]:
    return {"cleared": [fault.name for fault in faults.reset()], "faults": list(map(asdict, faults.active))}


def reset_command(file: Path | None) -> dict[str, Any]:
    """With no line running, it clears what the next start would find latched."""
    data_dir = _data_dir(file)
    try:
        return ask(data_dir, "reset")
    except NotRunning:
        from beltsort.sinks.fault_file import FILE_NAME, FaultFile  # `status` can do without numpy

        if not (data_dir / FILE_NAME).exists():
            raise
    with claim_line(data_dir), closing(FaultFile(data_dir)) as stored:
        faults = FaultBoard(stored.latched)
        answer = reset_faults(faults)
        stored.store(faults.active)
    return answer


def claim_line(data_dir: Path) -> socket.socket:
    """Refused while a line runs on this folder, or is starting to."""
    return claim(str(data_dir.absolute() / SOCKET_NAME))


def recipe_command(file: Path | None, name: str | None) -> dict[str, Any]:
    """With no line running, the choice is stored for the next command, such as `teach`."""
    try:
        return ask_line(file, "recipe", name=name)
    except NotRunning:
        pass
    config = load_config(file, name)
    answer: dict[str, Any] = {"recipe": config.recipe, "recipes": config.recipe_names}
    if name is not None:
        with claim_line(config.data_dir):
            choose_recipe(config.data_dir, name)
        answer["changed"] = True
    return answer


def _data_dir(file: Path | None) -> Path:
    try:
        return load_config(file, DEFAULT_RECIPE).data_dir
    except BeltsortError:
        # A line runs on with its old config when the file is spoilt, and must stay within reach.
        file = file or DEFAULT_FILE
        if file.is_file():
            line = DATA_DIR_LINE.search(file.read_text("utf-8-sig", "replace"))
            data_dir = file.parent / Path(line[1] if line else "data").expanduser()
            if (data_dir / SOCKET_NAME).exists():
                return data_dir
        raise
