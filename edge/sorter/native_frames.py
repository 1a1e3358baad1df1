"""The wire of the native protocol: SLIP around a payload and its CRC, and the controller's clock.

See docs/native-protocol.md.
"""

import struct
from binascii import crc_hqx
from collections import deque
from enum import IntEnum
from typing import NamedTuple

VERSION = 1
SLOTS = 32
TICK_S = 1e-4
"""The unit of a pulse's duration and lateness."""
END, ESCAPE = b"\xc0", b"\xdb"
LONGEST_FRAME = 80
_STATUS = struct.Struct("<cBBBIIBB16s")
WINDOW_S = 0.2
WINDOWS = 20


class Slot(IntEnum):
    EMPTY = 0
    WAITING = 1
    FIRED = 2
    LATE = 3
    CANCELLED = 4


class Status(NamedTuple):
    kind: bytes
    version: int
    session: int
    poll: int
    clock_us: int
    encoder: int
    inputs: int
    confirmations: int
    slots: bytes

    def slot(self, index: int) -> tuple[int, int]:
        """Its sequence bit and its state."""
        return divmod(self.slots[index // 2] >> 4 * (index % 2) & 0xF, 8)


def frame(payload: bytes) -> bytes:
    body = payload + crc_hqx(payload, 0xFFFF).to_bytes(2, "big")
    return END + body.replace(ESCAPE, b"\xdb\xdd").replace(END, b"\xdb\xdc") + END


def hello(session: int, watchdog_ms: int, counts_down: bool) -> bytes:
    return frame(struct.pack("<cBH?", b"H", session, watchdog_ms, counts_down))


def poll(session: int, number: int, ready: bool, armed: bool) -> bytes:
    return frame(struct.pack("<cBB??", b"P", session, number, ready, armed))


def fire(
    session: int, slot: int, bit: int, output: int, by_count: bool, at: int, ticks: int, late: int
) -> bytes:
    fields = session, slot | bit << 7, output | by_count << 7, at % 2**32, ticks, min(late, 0xFFFF)
    return frame(struct.pack("<cBBBIHH", b"F", *fields))


class Parser:
    """Takes any bytes, in any pieces, and gives the payloads whose CRC is right."""

    def __init__(self) -> None:
        self._rest = b""

    def feed(self, content: bytes) -> list[bytes]:
        *pieces, rest = (self._rest + content).split(END)
        self._rest = rest[-LONGEST_FRAME:]
        bodies = (piece.replace(b"\xdb\xdc", END).replace(b"\xdb\xdd", ESCAPE) for piece in pieces)
        return [body[:-2] for body in bodies if len(body) > 2 and crc_hqx(body, 0xFFFF) == 0]


def read_status(payload: bytes) -> Status | None:
    return Status(*_STATUS.unpack(payload)) if len(payload) == _STATUS.size and payload[:1] == b"S" else None


def unwrap(reading: int, near: int, bits: int = 32) -> int:
    """The whole number that a wrapping counter's reading stands for."""
    half = 1 << bits - 1
    return near + (reading - near + half) % (2 * half) - half


class ControllerClock:
    """A poll can only be delayed on its way, so the quickest of each window shows the true relation."""

    def __init__(self) -> None:
        self._rate = 1.0
        self._latest_us: int | None = None
        self._quickest: deque[tuple[float, float]] = deque(maxlen=WINDOWS)
        self._window_ends_t = 0.0
        self._offset_s = 0.0

    @property
    def synchronised(self) -> bool:
        return len(self._quickest) > 3

    def observe(self, sent_t: float, clock_us: int) -> float:
        """A poll left at `sent_t`, and arrived at `clock_us`. Returns its arrival on the host's clock."""
        self._latest_us = clock_us if self._latest_us is None else unwrap(clock_us, self._latest_us)
        sample, points = (sent_t, self._latest_us / 1e6), self._quickest
        if not points or sent_t >= self._window_ends_t:
            if len(points) > 2:
                self._rate = (points[-1][1] - points[0][1]) / (points[-1][0] - points[0][0])
            points.append(sample)
            self._window_ends_t = sent_t + WINDOW_S
        elif self._lag_s(sample) < self._lag_s(points[-1]):
            points[-1] = sample
        self._offset_s = min(self._lag_s(points[-back]) for back in range(1, min(len(points), 3) + 1))
        return (sample[1] - self._offset_s) / self._rate

    def microseconds(self, t: float) -> int:
        return round((self._rate * t + self._offset_s) * 1e6)

    def seconds(self, host_s: float) -> float:
        """A duration, as the controller counts it."""
        return host_s * self._rate

    def _lag_s(self, sample: tuple[float, float]) -> float:
        return sample[1] - self._rate * sample[0]
