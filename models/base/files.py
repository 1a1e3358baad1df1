"""Stored files: written whole or not at all, versioned, and never pickled."""

import fcntl
import io
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from models.base.errors import BeltsortError


def write_atomic(path: Path, content: bytes) -> None:
    """After a power cut, `path` holds either the old content or the new."""
    write_together({path: content})


def write_together(contents: dict[Path, bytes]) -> None:
    """All are on the disk before the first replaces its file, so a disk that fills changes none of them."""
    drafts = {path: path.with_name(f".{uuid.uuid4().hex}.draft") for path in contents}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with naming(path), draft.open("wb") as file:
                file.write(contents[path])
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            with naming(path):
                draft.replace(path)
    finally:
        for draft in drafts.values():
            with suppress(OSError):  # the first failure is the one to tell
                draft.unlink()


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A failed write names no file, or only a draft. This names the one that the user knows."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Waits until no other process or thread holds this folder."""
    folder.mkdir(parents=True, exist_ok=True)
    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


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
    write_atomic(path, bundle_bytes(bundle, kind, version))


def bundle_bytes(bundle: Bundle, kind: str, version: int) -> bytes:
    arrays: dict[str, Any] = {}

    def index(node: Bundle) -> dict[str, Any]:
        keys = {name: f"a{len(arrays) + place}" for place, name in enumerate(node.arrays)}
        arrays.update({keys[name]: array for name, array in node.arrays.items()})
        children = {name: index(child) for name, child in node.children.items()}
        return {"meta": node.meta, "arrays": keys, "children": children}

    header = json.dumps({"kind": kind, "version": version, **index(bundle)})
    content = io.BytesIO()
    np.savez(content, header=np.frombuffer(header.encode(), np.uint8), **arrays)
    return content.getvalue()


def load_bundle(path: Path, kind: str, version: int) -> Bundle:
    def build(node: dict[str, Any]) -> Bundle:
        arrays = {name: stored[key] for name, key in node["arrays"].items()}
        return Bundle(node["meta"], arrays, {name: build(child) for name, child in node["children"].items()})

    content = io.BytesIO(path.read_bytes())
    try:
        with np.lib.npyio.NpzFile(content) as stored:
            if damaged := stored.zip and stored.zip.testzip():  # numpy checks only what it reads to the end
                raise ValueError(f"the checksum of {damaged} is wrong")
            header = json.loads(stored["header"].tobytes())
            if header["kind"] != kind:
                raise ValueError(f"it holds a {header['kind']}")
            check_version(path, header["version"], version)
            return build(header)
    except BeltsortError:
        raise
    except Exception as error:  # a damaged zip raises what it likes
        raise BeltsortError(
            f"{path} is not a whole beltsort {kind}: {error}.", "Copy it again, or make it anew."
        ) from error
