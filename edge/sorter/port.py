"""A serial device or a TCP connection that never makes its caller wait."""

import fcntl
import os
import socket
import struct
import termios
from contextlib import suppress
from typing import Protocol
from urllib.parse import urlsplit

import serial

from edge.faults import Fault
from edge.ownership import claim
from edge.sorter.settings import SorterSettings
from models.base.errors import BeltsortError

BITS_PER_BYTE = 10
CONNECT_S = 1.0
MODBUS_TCP_PORT = 502


class LinkDown(BeltsortError):
    def __init__(self, name: str, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.fault = Fault(name, cause, remedy)


class Port(Protocol):
    byte_s: float
    """The time that a byte takes on the wire."""

    def read(self) -> bytes: ...

    def write(self, content: bytes) -> None: ...

    def unsent(self) -> int:
        """Bytes that the device has not taken yet."""

    def close(self) -> None:
        """Whatever is unsent is dropped, so that it cannot fire a gate later."""


def claim_port(settings: SorterSettings) -> socket.socket:
    if settings.port is None:
        raise BeltsortError("The config has no sorter.port.", "Set it to a name from /dev/serial/by-id/.")
    return claim(settings.port)


def not_reading(port: str | None) -> LinkDown:
    remedy = "Check that its program runs and reads the port, and that sorter.baud is high enough."
    return LinkDown("sorter_deaf", f"The device on {port} does not read what is sent to it.", remedy)


class OpenPort:
    def __init__(self, settings: SorterSettings) -> None:
        self._name = settings.port or ""
        self._handle: serial.Serial | socket.socket
        try:
            self._handle = _connect(self._name) if settings.is_tcp else _open_serial(settings)
        except (OSError, ValueError, termios.error) as error:
            raise self._lost(error) from error
        self.byte_s = 0.0 if settings.is_tcp and not settings.modbus.rtu_over_tcp else byte_time_s(settings)
        self.fd = self._handle.fileno()
        os.set_blocking(self.fd, False)

    def read(self) -> bytes:
        try:
            content = os.read(self.fd, 4096)
        except BlockingIOError:
            return b""
        except OSError as error:
            raise self._lost(error) from error
        if not content:
            raise self._lost("the other end has gone")
        return content

    def write(self, content: bytes) -> None:
        try:
            written = os.write(self.fd, content)
        except BlockingIOError:
            written = 0
        except OSError as error:
            raise self._lost(error) from error
        if written < len(content):
            raise not_reading(self._name)

    def unsent(self) -> int:
        try:
            return int(struct.unpack("i", fcntl.ioctl(self.fd, termios.TIOCOUTQ, bytes(4)))[0])
        except OSError as error:
            raise self._lost(error) from error

    def close(self) -> None:
        with suppress(LinkDown, OSError, termios.error):
            if self.unsent():
                if isinstance(self._handle, socket.socket):
                    self._handle.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                else:
                    self._handle.reset_output_buffer()
        self._handle.close()

    def _lost(self, error: object) -> LinkDown:
        remedy = "Check its cable and power, and sorter.port; ls /dev/serial/by-id lists serial devices."
        if "Permission denied" in str(error):
            remedy = "Join the group that owns the port, and log in again: sudo usermod -aG dialout $USER"
        elif "exclusively lock" in str(error):
            remedy = "Stop the other program that has the port open."
        elif "No such file" in str(error):
            error = "there is no such device"
        return LinkDown("sorter_lost", f"The sorter on {self._name} cannot be reached: {error}.", remedy)


def byte_time_s(settings: SorterSettings) -> float:
    more_bits = (settings.modbus.parity != "none") + settings.modbus.stop_bits - 1
    return (BITS_PER_BYTE + more_bits) / settings.baud_rate


def _open_serial(settings: SorterSettings) -> serial.Serial:
    parity = settings.modbus.parity[0].upper()
    # An inter-byte timeout sets VMIN to 1, so that an idle port is told from one that has hung up.
    port = serial.Serial(
        settings.port,
        settings.baud_rate,
        parity=parity,
        stopbits=settings.modbus.stop_bits,
        exclusive=True,
        inter_byte_timeout=0,
    )
    with suppress(ValueError):  # an FTDI adapter otherwise holds replies for 16 ms; a pty has no such mode
        port.set_low_latency_mode(True)
    return port


def _connect(url: str) -> socket.socket:
    address = urlsplit(url)
    connection = socket.create_connection((address.hostname, address.port or MODBUS_TCP_PORT), CONNECT_S)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection
