"""One process owns a camera or a port, and another is told which."""

import errno
import hashlib
import os
import socket
import struct
from pathlib import Path

from models.base.errors import BeltsortError


class InUse(BeltsortError):
    """Another beltsort process owns the device."""


def claim(device: str) -> socket.socket:
    """Own a device, by its path or any other name, until the returned handle is closed.

    The lock is a name among Linux's abstract sockets. It needs no folder that every user may write to,
    is seen from inside a service's sandbox, and goes with its process however that ends.
    """
    identity = os.path.realpath(device) if device.startswith("/") else device
    address = f"\0beltsort/{hashlib.sha256(os.fsencode(identity)).hexdigest()}"
    handle = socket.socket(socket.AF_UNIX)
    try:
        handle.bind(address)
    except OSError as error:
        handle.close()
        if error.errno != errno.EADDRINUSE:
            raise
        raise InUse(
            f"{device} is in use by {_owner(address)}.",
            "Stop that first; for a service: sudo systemctl stop beltsort@NAME",
        ) from None
    handle.listen(socket.SOMAXCONN)
    return handle


def _owner(address: str) -> str:
    owner = "another beltsort process"
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(address)
            pid, _, _ = struct.unpack("3i", probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
            owner = f"process {pid}" if pid else owner
            words = Path(f"/proc/{pid}/cmdline").read_text(errors="replace").split("\0")
        except OSError:
            return owner
    return f"{owner} ({' '.join(words).strip()})"
