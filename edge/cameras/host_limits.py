"""What Linux and the network let an industrial camera use."""

import socket
from pathlib import Path

USB_MEMORY_FILE = Path("/sys/module/usbcore/parameters/usbfs_memory_mb")
MORE_USB_MEMORY = f"Run: echo 1000 | sudo tee {USB_MEMORY_FILE}; the installer's udev rule makes that last."
PLAIN_PACKET_BYTES = 1500
"""What any Ethernet link carries. More needs jumbo frames on the port and on every switch."""
IP_MTU = 14


def usb_memory_bytes() -> int | None:
    """What all programs together may have queued on raw USB devices, or None if there is no limit."""
    try:
        return int(USB_MEMORY_FILE.read_text()) * 2**20 or None
    except OSError:
        return None


def largest_packet_bytes(address: str) -> int | None:
    """The MTU of this machine's port towards an IPv4 address. Nothing is sent."""
    with socket.socket(type=socket.SOCK_DGRAM) as route:
        try:
            route.connect((address, 3956))
            return route.getsockopt(socket.IPPROTO_IP, IP_MTU)
        except OSError:
            return None
