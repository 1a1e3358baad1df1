"""A serial cable in simulated time, with the product's own driver at one end."""

import math
import random
from typing import Protocol

from edge.sim.sorter import Opening
from edge.sorter.driver import Driver
from edge.sorter.port import LinkDown, byte_time_s
from edge.sorter.settings import SorterSettings


class FarEnd(Protocol):
    edges: list[tuple[float, int, bool]]
    ready: bool

    def hear(self, content: bytes, now: float) -> None: ...

    def run(self, now: float) -> bytes: ...

    def reset(self) -> None: ...


class Cable:
    def __init__(self, settings: SorterSettings, far_end: FarEnd, seed: int = 0) -> None:
        self.settings, self.far_end = settings, far_end
        self.byte_s = byte_time_s(settings)
        self.now = 0.0
        self.plugged = True
        self.cut = False
        """The adapter is there, but no byte gets through."""
        self.error_rate = 0.0
        """The share of bytes that are lost or have a bit flipped, each way."""
        self.damaged_bytes = 0
        self._random = random.Random(seed)
        self._inbox = b""
        self.driver: Driver | None = None
        self._wake_t = 0.0

    def start_driver(self) -> Driver:
        self.driver, self._wake_t = Driver(self.settings, self._open), self.now
        return self.driver

    def run(self, until: float) -> None:
        """As the timer's process does: wake when the driver asks, when bytes come, and for a new order."""
        self._wake_t = self.now
        while self.now < until:
            wake_t = min(self._wake_t, getattr(self.far_end, "speaks_t", math.inf), until)
            self.now = max(wake_t, self.now + 2e-5)
            said = self._carry(self.far_end.run(self.now))
            self._inbox += said
            if self.driver is None:
                self._wake_t = math.inf
            elif said or self.now >= self._wake_t:
                self._wake_t = self.driver.poll(self.now)

    def openings(self) -> list[Opening]:
        gates, since, openings = self.settings.gates, {}, []
        for t, gate, level in self.far_end.edges:
            if gate < len(gates) and level:
                since[gate] = t
            elif gate in since:
                openings.append(Opening(gates[gate].name, since.pop(gate), t))
        return openings + [Opening(gates[gate].name, t, math.inf) for gate, t in since.items()]

    def read(self) -> bytes:
        self._check()
        content, self._inbox = self._inbox, b""
        return content

    def write(self, content: bytes) -> None:
        self._check()
        self.far_end.hear(self._carry(content), self.now)

    def unsent(self) -> int:
        return 0

    def close(self) -> None:
        pass

    def _open(self) -> Cable:
        self._check()
        self._inbox = b""
        return self

    def _check(self) -> None:
        if not self.plugged:
            raise LinkDown("sorter_lost", "It is unplugged.", "Plug it in.")

    def _carry(self, content: bytes) -> bytes:
        if self.cut or not self.plugged:
            return b""
        if not self.error_rate:
            return content
        carried = bytearray()
        for byte in content:
            chance = self._random.random() / self.error_rate
            self.damaged_bytes += chance < 1
            if chance >= 0.5:
                carried.append(byte ^ 1 << self._random.randrange(8) if chance < 1 else byte)
        return bytes(carried)
