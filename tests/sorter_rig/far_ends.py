"""Doubles of a sketch and of a PLC, in simulated time. Like `Board`, they keep the edges of their outputs."""

import math
import struct

from edge.sorter.modbus import rtu_frame
from edge.sorter.settings import SorterSettings
from edge.sorter.sketch import signed
from edge.sorter.text import commands_of

PLC_WATCHDOG_S, PLC_ANSWER_S = 0.35, 0.002


class Outputs:
    def __init__(self, settings: SorterSettings) -> None:
        self.settings = settings
        self.edges: list[tuple[float, int, bool]] = []
        self.ready = False
        self._levels = [False] * len(settings.gates)
        self._ends_t: dict[int, float] = {}
        self._now = 0.0

    def set(self, gate: int, level: bool, t: float) -> None:
        timed = self.settings.is_device_timed(self.settings.gates[gate])
        if self._levels[gate] != level:
            self._levels[gate] = level
            self.edges.append((t, gate, level))
            if level and timed:
                self._ends_t[gate] = t + self.settings.gates[gate].pulse_ms / 1000

    def run(self, now: float) -> bytes:
        self._now = now
        for gate, end_t in list(self._ends_t.items()):
            if end_t <= now:
                del self._ends_t[gate]
                self.set(gate, False, end_t)
        return b""

    def reset(self) -> None:
        self.ready = False
        self._ends_t.clear()
        for gate in range(len(self._levels)):
            self.set(gate, False, self._now)


class Sketch(Outputs):
    """Obeys whole lines, and never answers."""

    def __init__(self, settings: SorterSettings) -> None:
        super().__init__(settings)
        commands = list(enumerate(commands_of(settings).values()))
        self._actions = {c.open: (gate, True) for gate, c in commands} | {
            c.close: (g, False) for g, c in commands
        }
        self._line, self._wire_t = b"", 0.0

    def hear(self, content: bytes, now: float) -> None:
        self._wire_t = max(self._wire_t, now)
        for piece in content.splitlines(keepends=True):
            self._wire_t += len(piece) * 10 / self.settings.baud_rate
            self._line += piece
            if self._line.endswith(b"\n"):
                if self._line in self._actions:
                    self.run(self._wire_t)
                    self.set(*self._actions[self._line], self._wire_t)
                self._line = b""


class GatesSketch(Outputs):
    """As deploy/firmware/gates, but quick enough for a campaign."""

    def __init__(self, settings: SorterSettings) -> None:
        super().__init__(settings)
        self._gates = {output: gate for gate, output in enumerate(settings.outputs.values())}
        self._begun, self._said, self._wire_t, self.speaks_t = b"", b"", 0.0, math.inf

    def hear(self, content: bytes, now: float) -> None:
        self._wire_t = t = max(self._wire_t, now) + len(content) * 10 / self.settings.baud_rate
        *lines, self._begun = (self._begun + content).split(b"\n")
        super().run(t)
        for line in (line for line in lines if signed(line[:-5].decode("latin-1")) == line + b"\n"):
            word, *numbers = line.split()[:-1]
            if word == b"STOP":
                self.reset()
            elif word == b"PULSE":
                self.set(gate := self._gates[int(numbers[0])], True, t)
                self._ends_t[gate] = max(self._ends_t.get(gate, t), t + int(numbers[1]) / 1000)
            self._said, self.speaks_t = self._said + b"OK %s\r\n" % line[-4:], t + 0.001

    def run(self, now: float) -> bytes:
        super().run(now)
        if now < self.speaks_t:
            return b""
        said, self._said, self.speaks_t = self._said, b"", math.inf
        return said


class Plc(Outputs):
    """A Modbus RTU unit whose program drops every output when the heartbeat stops."""

    def __init__(self, settings: SorterSettings) -> None:
        super().__init__(settings)
        self._coils: dict[int | None, bool] = {}
        self._beat_t = -math.inf
        self._reply, self._reply_t = b"", math.inf

    def hear(self, content: bytes, now: float) -> None:
        if len(content) < 10 or rtu_frame(content[0], content[1:-2]) != content:
            return
        byte_s = 10 / self.settings.baud_rate
        t, modbus = now + len(content) * byte_s, self.settings.modbus
        first, count = struct.unpack(">HH", content[2:6])
        bits, before = int.from_bytes(content[7:-2], "little"), dict(self._coils)
        self._coils |= {first + place: bool(bits >> place & 1) for place in range(count)}
        if self._coils.get(modbus.heartbeat_coil) != before.get(modbus.heartbeat_coil, False):
            self._beat_t = t
        alive = t < self._beat_t + PLC_WATCHDOG_S
        self.ready = alive and self._coils.get(modbus.ready_coil, False)
        self.run(t)
        for gate, coil in enumerate(self.settings.outputs.values()):
            level = alive and self._coils.get(coil, False)
            if not self.settings.gates[gate].device_timed or (level and not before.get(coil)):
                self.set(gate, level, t)
        self._reply, self._reply_t = rtu_frame(content[0], content[1:6]), t + PLC_ANSWER_S + 8 * byte_s

    @property
    def speaks_t(self) -> float:
        return self._reply_t

    def run(self, now: float) -> bytes:
        super().run(now)
        if now > self._beat_t + PLC_WATCHDOG_S > -math.inf:
            self._beat_t = -math.inf
            Outputs.reset(self)
        if now < self._reply_t:
            return b""
        self._reply_t = math.inf
        return self._reply

    def reset(self) -> None:
        super().reset()
        self._coils, self._reply_t = {}, math.inf
