"""Which account of this machine is at the other end of a connection, and whether it is the line's own."""

import ipaddress
import os
import pwd
import sys
from contextlib import suppress
from pathlib import Path

from beltsort.service.client import SOCKET_NAME

Address = tuple[str, int]


def is_own_user(client: Address, server: Address, data_dir: Path) -> bool:
    """Whoever may use the line's socket too: root, the line's user, and the members of its group."""
    uid = uid_of(client, server)
    if uid is None or uid in (0, os.getuid()):
        return uid is not None
    try:
        account = pwd.getpwuid(uid)
        return (data_dir / SOCKET_NAME).stat().st_gid in os.getgrouplist(account.pw_name, account.pw_gid)
    except KeyError, OSError:
        return False


def uid_of(client: Address, server: Address) -> int | None:
    ends = [(ipaddress.ip_address(host), port) for host, port in (client, server)]
    for table in ("tcp", "tcp6"):
        with suppress(FileNotFoundError):  # a kernel without IPv6
            for row in Path("/proc/self/net", table).read_text().splitlines()[1:]:
                _, local, remote, _, _, _, _, uid, _, inode, *_ = row.split()
                # A socket that its program has closed has no inode, and is listed as root's.
                if inode != "0" and int(local[-4:], 16) == client[1] and [_end(local), _end(remote)] == ends:
                    return int(uid)
    return None


def _end(text: str) -> tuple[ipaddress.IPv4Address | ipaddress.IPv6Address, int]:
    """The kernel prints an address as 32-bit words, in its own byte order."""
    words, _, port = text.partition(":")
    packed = b"".join(
        int(words[at : at + 8], 16).to_bytes(4, sys.byteorder) for at in range(0, len(words), 8)
    )
    address = ipaddress.ip_address(packed)
    return getattr(address, "ipv4_mapped", None) or address, int(port, 16)
