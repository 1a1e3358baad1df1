"""Stored files: written whole or not at all, versioned, and never pickled."""

import io
import json
import os
import uuid
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from models.base.errors import BeltsortError


def write_atomic(path: Path, content: bytes) -> None:
    """After a power cut, `path` holds either the old content or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def check_version(path: Path, found: object, supported: int) -> None:
    if found not in range(1, supported + 1):
        raise BeltsortError(
            f"{path} has format version {found}, and this beltsort reads up to version {supported}.",
            "Upgrade beltsort to the release that wrote the file.",
        )


@dataclass
class Bundle:
    """JSON values and named arrays, with further bundles inside it by name."""

    meta: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    children: dict[str, Bundle] = field(default_factory=dict)


def save_bundle(path: Path, bundle: Bundle, kind: str, version: int) -> None:
    arrays: dict[str, Any] = {}

    def index(node: Bundle) -> dict[str, Any]:
        keys = {name: f"a{len(arrays) + place}" for place, name in enumerate(node.arrays)}
        arrays.update({keys[name]: array for name, array in node.arrays.items()})
        children = {name: index(child) for name, child in node.children.items()}
        return {"meta": node.meta, "arrays": keys, "children": children}

    header = json.dumps({"kind": kind, "version": version, **index(bundle)})
    content = io.BytesIO()
    np.savez(content, header=np.frombuffer(header.encode(), np.uint8), **arrays)
    write_atomic(path, content.getvalue())


def load_bundle(path: Path, kind: str, version: int) -> Bundle:
    def build(node: dict[str, Any]) -> Bundle:
        arrays = {name: stored[key] for name, key in node["arrays"].items()}
        return Bundle(node["meta"], arrays, {name: build(child) for name, child in node["children"].items()})

    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            header = json.loads(stored["header"].tobytes())
            if header["kind"] != kind:
                raise ValueError(f"it holds a {header['kind']}")
            check_version(path, header["version"], version)
            return build(header)
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise BeltsortError(
            f"{path} is not a whole beltsort {kind}: {error}.", "Copy it again, or make it anew."
        ) from error
