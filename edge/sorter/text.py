"""Sends the user's own strings, or a relay board's, at the moment when a gate must move."""

import math
import re
from collections import deque
from dataclasses import dataclass

from edge.parts import Pulse
from edge.sorter.device import Device, Feedback
from edge.sorter.port import LinkDown, Port, byte_time_s, not_reading
from edge.sorter.settings import GateSettings, SorterSettings

FIELD = re.compile(rb"\{(label|pulse_ms|length_mm|width_mm)\}")
HANDSHAKE_S = 10.0
DEAF_S = 0.5
REPEAT_SOON_S, REPEAT_EVERY_S = 0.03, 1.0
"""Nothing confirms a `close`, so it is repeated: once soon, and then now and again."""
IDLE_S = 0.1


@dataclass(frozen=True, slots=True)
class Commands:
    open: bytes
    """With its fields not yet filled in."""
    close: bytes
    """Empty if the device times the pulse."""

    def opening(self, pulse: Pulse) -> bytes:
        if b"{" not in self.open:
            return self.open
        fields = {
            b"label": _printable(pulse.label),
            b"pulse_ms": f"{pulse.duration_s * 1000:.0f}",
            b"length_mm": f"{pulse.length_mm:.1f}",
            b"width_mm": f"{pulse.width_mm:.1f}",
        }
        return FIELD.sub(lambda field: fields[field[1]].encode(), self.open)


def commands_of(settings: SorterSettings) -> dict[str, Commands]:
    outputs = settings.outputs
    return {gate.name: _commands(gate, outputs[gate.name], settings.protocol) for gate in settings.gates}


def _commands(gate: GateSettings, output: int, protocol: str) -> Commands:
    if protocol == "lcus":
        return Commands(*(bytes([0xA0, output, on, (0xA0 + output + on) & 0xFF]) for on in (1, 0)))
    if protocol == "numato":
        relay = "0123456789ABCDEFGHIJKLMNOPQRSTUV"[output]
        return Commands(f"relay on {relay}\r".encode(), f"relay off {relay}\r".encode())
    texts = gate.open or "", gate.close or ""
    name, number = _printable(gate.name).encode(), str(output).encode()
    return Commands(
        *(t.encode("latin-1").replace(b"{output}", number).replace(b"{gate}", name) for t in texts)
    )


def _printable(text: str) -> str:
    """A line end inside a label would start a command of its own."""
    return "".join(character if character.isprintable() else " " for character in text)


class TextDevice(Device):
    def __init__(self, settings: SorterSettings, port: Port, news: Feedback, now: float) -> None:
        super().__init__(settings, port, news, now)
        self._commands = commands_of(settings)
        self._open: list[Pulse] = []
        self._repeat_t = {each.close: now for each in self._commands.values() if each.close}
        self._heard = b""
        self._wire_free_t = self._taken_t = now
        self._pause_s, self._rested_t = settings.pause_s, now
        self._waiting: deque[bytes] = deque()
        """Commands that wait for the device's pause to end. No pulse begins while there are any."""
        self._written = self._taken = 0
        self._closed = self._greeted = False

    @staticmethod
    def pulses_per_s(settings: SorterSettings) -> float:
        lengths = [len(each.open) + len(each.close) for each in commands_of(settings).values()]
        return 1 / (byte_time_s(settings) * max(lengths, default=1) + 2 * settings.pause_s)

    def shortest_pulse_s(self) -> float:
        closes_s = (self._wire_s(each.close) for each in self._commands.values())
        return self._pause_s + max(closes_s, default=0.0)

    def poll(self, now: float) -> float:
        heard = self.port.read()
        self._check_that_it_reads(now)
        if self._waiting and now >= self._rested_t:
            self._write(self._waiting.popleft(), now)
        if self.stopping:
            if not self._closed:
                self._waiting.clear()
                self.close_all(now)
                self.news.reports += [pulse.report("fault") for pulse in self._open]
                self._open, self._closed = [], True
            return now + 0.002
        if not self.connected:
            if not self._greeted:
                if not self._listens(heard, now):
                    return now + IDLE_S / 5
                self.close_all(now)
            self._greeted, self.connected = True, not self._waiting
        while (due_t := min(self._next_open_t(), self._next_close_t())) <= now and self._is_rested(now):
            if due_t == self._next_open_t():
                self._open_gate(self.pop(), now)
            else:
                self._close_gate(min(self._open, key=self._close_t), now)
        if not self._is_rested(now):
            return self._rested_t
        return min(due_t, self._repeat_closes(now, due_t), now + IDLE_S)

    def close_all(self, now: float) -> None:
        for close in self._repeat_t:
            self._send(close, now)
            self._repeat_t[close] = now + REPEAT_EVERY_S

    def abandon(self) -> None:
        for pulse in self._open:
            self.report_open(pulse, timed_by_device=not self._commands[pulse.gate].close)

    @property
    def safe(self) -> bool:
        return self._closed and not self._waiting and not self.port.unsent()

    def _is_rested(self, now: float) -> bool:
        return not self._waiting and now >= self._rested_t

    def _listens(self, heard: bytes, now: float) -> bool:
        if self.settings.handshake is None:
            return now >= self.opened_t + self.settings.settle_time_s
        handshake = self.settings.handshake.encode("latin-1")
        self._heard = self._heard[-len(handshake) :] + heard
        if handshake not in self._heard and now > self.opened_t + HANDSHAKE_S:
            cause = f"The device on {self.settings.port} did not send {self.settings.handshake!r}."
            raise LinkDown("sorter_silent", cause, "Check sorter.handshake and sorter.baud.")
        return handshake in self._heard

    # A command acts at its last byte, so it starts that much earlier.
    def _next_open_t(self) -> float:
        pulse = self.upcoming
        return pulse.t - self._wire_s(self._commands[pulse.gate].opening(pulse)) if pulse else math.inf

    def _close_t(self, pulse: Pulse) -> float:
        return pulse.end_t - self._wire_s(self._commands[pulse.gate].close)

    def _next_close_t(self) -> float:
        return min(map(self._close_t, self._open), default=math.inf)

    def _wire_s(self, command: bytes) -> float:
        return len(command) * self.port.byte_s

    def _open_gate(self, pulse: Pulse, now: float) -> None:
        command = self._commands[pulse.gate].opening(pulse)
        held = any(other.gate == pulse.gate for other in self._open) and self._commands[pulse.gate].close
        arrives_t = max(now, self._wire_free_t) + self._wire_s(command)
        if not held and arrives_t > min(pulse.latest_t, pulse.end_t):
            self.news.reports.append(pulse.report("too_late"))
        else:
            self._open.append(pulse)
            self._send(command, now)

    def _close_gate(self, pulse: Pulse, now: float) -> None:
        close, overrun_s = self._commands[pulse.gate].close, 0.0
        others = [other for other in self._open if other is not pulse]
        if close and all(other.gate != pulse.gate for other in others):
            self._send(close, now)
            overrun_s = max(self._wire_free_t - pulse.end_t, 0.0)
            self._repeat_t[close] = now + REPEAT_SOON_S
            for other in others:  # gates that share one `close` have all just been closed
                if self._commands[other.gate].close == close and self._close_t(other) > now:
                    self._send(self._commands[other.gate].opening(other), now)
        self._open = others
        self.news.reports.append(pulse.report(overrun_s=overrun_s))

    def _repeat_closes(self, now: float, busy_t: float) -> float:
        """Only in gaps where they delay nothing. Returns when the next is due."""
        in_use = {self._commands[pulse.gate].close for pulse in self._open}
        next_t = math.inf
        for close, repeat_t in self._repeat_t.items():
            if close in in_use:
                continue
            if repeat_t > now:
                next_t = min(next_t, repeat_t)
            elif (free_t := max(self._wire_free_t, self._rested_t)) > now:
                next_t = min(next_t, free_t)
            elif now + self._wire_s(close) + self._pause_s < busy_t:
                self._send(close, now)
                self._repeat_t[close] = now + REPEAT_EVERY_S
        return next_t

    def _send(self, command: bytes, now: float) -> None:
        if self._is_rested(now):
            self._write(command, now)
        elif command not in self._waiting:
            self._waiting.append(command)

    def _write(self, command: bytes, now: float) -> None:
        self.port.write(command)
        self._written += len(command)
        self._wire_free_t = max(now, self._wire_free_t) + self._wire_s(command)
        if self._pause_s:
            self._rested_t = self._wire_free_t + self._pause_s

    def _check_that_it_reads(self, now: float) -> None:
        taken = self._written - self.port.unsent()
        if taken == self._written or taken > self._taken:
            self._taken, self._taken_t = taken, now
        elif now > self._taken_t + DEAF_S:
            raise not_reading(self.settings.port)
