"""Reaching the line that runs on a config file."""

import re
import socket
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from beltsort.config import DEFAULT_FILE, load_config
from beltsort.recipes import DEFAULT_RECIPE, choose_recipe
from beltsort.service.client import SOCKET_NAME, NotRunning, ask
from edge.ownership import claim
from models.base.errors import BeltsortError

if TYPE_CHECKING:
    from edge.faults import FaultBoard

FAULTS_FILE = "faults.json"
DATA_DIR_LINE = re.compile(r"""^data_dir:\s+["']?(.+?)["']?(?:\s+#.*|\s*)$""", re.MULTILINE)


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
        if not (data_dir / FAULTS_FILE).exists():
            raise
    from edge.faults import FaultBoard  # it imports numpy, which `status` can do without

    with claim_line(data_dir):
        return reset_faults(FaultBoard(data_dir / FAULTS_FILE))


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
