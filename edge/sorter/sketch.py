"""The default `text` protocol, for deploy/firmware/gates: the device ends pulses, and answers."""

import itertools
import math
from binascii import crc_hqx
from dataclasses import dataclass

from edge.parts import Pulse
from edge.sorter.device import Device, Feedback
from edge.sorter.port import LinkDown, Port, byte_time_s
from edge.sorter.settings import SorterSettings

PING_S = 0.1
SILENCE_S, BOOT_S = 0.5, 3.0
ANSWER_S = 0.03
"""An answer may take this long for reasons of its own, such as a USB adapter's latency."""
PULSE_BYTES = 21
LONGEST_ANSWER = 16


def signed(command: str) -> bytes:
    """A whole line. Its checksum is also what the answer names it by."""
    content = command.encode()
    return b"%s %04X\n" % (content, crc_hqx(content, 0xFFFF))


@dataclass(slots=True)
class _Unanswered:
    checksum: bytes
    arrives_t: float
    pulse: Pulse | None


class SketchDevice(Device):
    def __init__(self, settings: SorterSettings, port: Port, news: Feedback, now: float) -> None:
        super().__init__(settings, port, news, now)
        self._outputs = settings.outputs
        self._numbers = itertools.cycle(range(100))
        self._unanswered: list[_Unanswered] = []
        self._open: list[tuple[Pulse, float]] = []
        """The pulses that it has taken, and by how much each was late."""
        self._heard = b""
        self._wire_free_t = now
        self._ping_t = now + settings.settle_time_s
        self._give_up_t = self._ping_t + BOOT_S
        self._told_to_stop = False
        self._ahead_s = PULSE_BYTES * port.byte_s

    @staticmethod
    def pulses_per_s(settings: SorterSettings) -> float:
        return 1 / byte_time_s(settings) / PULSE_BYTES - 1 / PING_S

    def poll(self, now: float) -> float:
        *answers, rest = (self._heard + self.port.read()).split(b"\n")
        self._heard = rest[-LONGEST_ANSWER:]
        for answer in answers:
            self._hear(answer.strip(), now)
        if now > self._give_up_t:
            raise LinkDown(
                "sorter_silent",
                f"The device on {self.settings.port} does not answer.",
                "Check its cable and power, and that it runs the sketch deploy/firmware/gates. "
                "For a sketch of your own, give each gate its `open`: see docs/sorters.md.",
            )
        if self.stopping:
            return self._stop_all(now)
        for pulse, late_s in [each for each in self._open if each[0].end_t + each[1] <= now]:
            self._open.remove((pulse, late_s))
            self.news.reports.append(pulse.report(overrun_s=late_s))
        # A command acts at its last byte, so it starts that much earlier.
        while self.upcoming and self.upcoming.t - self._ahead_s <= now:
            self._fire(self.pop(), now)
        due_t = self.upcoming.t - self._ahead_s if self.upcoming else math.inf
        if self._ping_t <= now < due_t - self._ahead_s:  # only in a gap, where it delays nothing
            self._send("PING" if self.connected else "STOP", now)
        wake_t = self._ping_t if self._ping_t > now else math.inf
        return min(due_t, wake_t, *(pulse.end_t + late_s for pulse, late_s in self._open), self._give_up_t)

    def abandon(self) -> None:
        under_way = [each.pulse for each in self._unanswered] + [pulse for pulse, _ in self._open]
        for pulse in filter(None, under_way):
            self.report_open(pulse, timed_by_device=True)
        self._unanswered, self._open = [], []

    @property
    def safe(self) -> bool:
        return self._told_to_stop and not (self.connected and self._unanswered)

    def _stop_all(self, now: float) -> float:
        if not self._told_to_stop or now >= self._ping_t:
            self.abandon()
            self._send("STOP", now)
            self._told_to_stop = True
        return self._ping_t

    def _fire(self, pulse: Pulse, now: float) -> None:
        """A pulse that is late is shortened, so that it sweeps no further than was planned."""
        opens_t = max(now, self._wire_free_t) + self._ahead_s
        held = any(other.gate == pulse.gate and other.end_t > opens_t for other, _ in self._open)
        ms = round(1000 * (pulse.end_t - max(opens_t, pulse.t)))
        if ms < 1 or (opens_t > pulse.latest_t and not held):
            self.news.reports.append(pulse.report("too_late"))
        else:
            self._send(f"PULSE {self._outputs[pulse.gate]} {ms}", now, pulse)

    def _send(self, command: str, now: float, pulse: Pulse | None = None) -> None:
        line = signed(f"{command} {next(self._numbers)}")
        self.port.write(line)
        self._wire_free_t = max(now, self._wire_free_t) + len(line) * self.port.byte_s
        self._unanswered.append(_Unanswered(line[-5:-1], self._wire_free_t, pulse))
        self._ping_t = now + PING_S

    def _hear(self, answer: bytes, now: float) -> None:
        word, checksum = answer[-7:-5], answer[-4:]
        place = next((n for n, each in enumerate(self._unanswered) if each.checksum == checksum), None)
        if place is None or word not in (b"OK", b"NO"):
            return
        *lost, answered = self._unanswered[: place + 1]
        del self._unanswered[: place + 1]
        self.news.reports += [each.pulse.report("fault") for each in lost if each.pulse]
        self.connected, self._give_up_t = True, now + SILENCE_S
        if pulse := answered.pulse:
            self._open.append((pulse, max(now - answered.arrives_t - ANSWER_S, 0.0)))
            if word == b"NO":
                cause = f"The sketch has no output {self._outputs[pulse.gate]}, for gate `{pulse.gate}`."
                raise LinkDown(
                    "sorter_refused", cause, "Mend the gate's output, or the sketch's list of pins."
                )
