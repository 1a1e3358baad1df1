"""Our own controller: pulses go ahead, and it fires them on its clock or its encoder count."""

import secrets
from dataclasses import dataclass

from edge.faults import Fault
from edge.parts import Failure, Pulse
from edge.sorter import native_frames as frames
from edge.sorter.device import Device, Feedback
from edge.sorter.native_frames import ControllerClock, Slot, Status
from edge.sorter.port import LinkDown, Port, byte_time_s
from edge.sorter.settings import SorterSettings

PULSE_BYTES, POLL_BYTES_PER_S = 17, 1000
POLL_S = 0.01
WATCHDOG_MS = 200
SILENT_POLLS, BOOT_POLLS = 20, 400
"""So many unanswered polls are a fault; opening the port resets an Uno, which then takes a while."""
SEND_AHEAD_S = 0.2
INPUT_FAULTS = {
    "bin_full": Fault(
        "bin_full", "A bin is full.", "Empty it and put it back, then: beltsort reset", latches=True
    ),
    "low_air": Fault(
        "low_air", "The air pressure is low.", "Check the supply. Sorting resumes with the pressure."
    ),
}
INPUT_BITS = {"bin_full": 1, "low_air": 2}
ACTIVE_LOW_BIT = 4
FAILURE_OF: dict[int, Failure] = {Slot.LATE: "too_late", Slot.CANCELLED: "fault", Slot.EMPTY: "fault"}


@dataclass(slots=True)
class _Sent:
    pulse: Pulse
    bit: int
    frame: bytes
    after_poll: int
    """The answer to any later poll shows whether it has arrived."""


@dataclass(slots=True)
class _Unconfirmed:
    pulse: Pulse
    fired_t: float
    deadline_t: float


class NativeDevice(Device):
    def __init__(self, settings: SorterSettings, port: Port, news: Feedback, now: float) -> None:
        super().__init__(settings, port, news, now)
        self._outputs = settings.outputs
        self._confirm_s = {gate.name: gate.confirm_ms / 1000 for gate in settings.gates if gate.confirm_ms}
        self._mm_per_count = abs(settings.encoder_mm_per_count or 0)
        self._parser, self._clock = frames.Parser(), ControllerClock()
        self._session = 1 + secrets.randbelow(255)
        self._status: Status | None = None
        self._greeted = False
        self._polls = self._answered = 0
        self._poll_t = now + settings.settle_time_s
        self._sent_t = [now] * 256
        self._slots: dict[int, _Sent] = {}
        self._unconfirmed: list[_Unconfirmed] = []
        self._count = 0
        self._zero_mm = 0.0

    @staticmethod
    def pulses_per_s(settings: SorterSettings) -> float:
        return (1 / byte_time_s(settings) - POLL_BYTES_PER_S) / PULSE_BYTES

    def poll(self, now: float) -> float:
        for payload in self._parser.feed(self.port.read()):
            if status := frames.read_status(payload):
                self._hear(status, now)
        if now >= self._poll_t:
            self._send_poll(now)
        while (pulse := self.upcoming) and (pulse.travel_mm is not None or pulse.t < now + SEND_AHEAD_S):
            if pulse.travel_mm is None and now > pulse.latest_t:
                self.news.reports.append(self.pop().report("too_late"))
            elif self.armed and self._status and len(self._slots) < frames.SLOTS:
                self._send_pulse(self.pop(), self._status)
            else:
                break
        return self._poll_t

    def abandon(self) -> None:
        under_way: list[_Sent | _Unconfirmed] = [*self._slots.values(), *self._unconfirmed]
        for each in under_way:
            self.report_open(each.pulse, timed_by_device=True)

    @property
    def safe(self) -> bool:
        return self._status is None or self._status.session == 0

    def _send_poll(self, now: float) -> None:
        if self._polls - self._answered > (SILENT_POLLS if self._status else BOOT_POLLS):
            remedy = "Check its cable and power, and that it runs the firmware in deploy/firmware."
            raise LinkDown(
                "sorter_silent", f"The controller on {self.settings.port} does not answer.", remedy
            )
        # Stopping first cancels what waits and learns what has fired, and only then ends the session.
        ending = self.stopping and not self._slots
        if ending or (self._status and not self._greeted):
            counts_down = (self.settings.encoder_mm_per_count or 0) < 0
            self.port.write(frames.hello(0 if ending else self._session, WATCHDOG_MS, counts_down))
        self._polls += 1
        poll = frames.poll(self._session, self._polls % 256, bool(self.ready), self.armed)
        self._sent_t[self._polls % 256] = now + len(poll) * self.port.byte_s
        self._poll_t = now + POLL_S
        self.port.write(poll)

    def _send_pulse(self, pulse: Pulse, status: Status) -> None:
        slot = next(slot for slot in range(frames.SLOTS) if slot not in self._slots)
        bit = 1 - status.slot(slot)[0]
        ticks = round(self._clock.seconds(pulse.duration_s) / frames.TICK_S)
        if pulse.travel_mm is None:
            at, late = self._clock.microseconds(pulse.t), min(int(pulse.late_s / frames.TICK_S) + 1, ticks)
        else:
            at = round((pulse.travel_mm - self._zero_mm) / self._mm_per_count)
            late = int(pulse.late_mm / self._mm_per_count)
        output, by_count = self._outputs[pulse.gate] - 1, pulse.travel_mm is not None
        frame = frames.fire(self._session, slot, bit, output, by_count, at, ticks, late)
        self._slots[slot] = _Sent(pulse, bit, frame, self._polls)
        self.port.write(frame)

    def _hear(self, status: Status, now: float) -> None:
        if status.version != frames.VERSION:
            cause = f"The controller speaks version {status.version} of the protocol, not {frames.VERSION}."
            raise LinkDown("sorter_refused", cause, "Load the firmware of this release: deploy/firmware")
        if bool(status.inputs & ACTIVE_LOW_BIT) != self.settings.active_low:
            built = int(not self.settings.active_low)
            raise LinkDown(
                "sorter_refused",
                f"The firmware was built with ACTIVE_LOW={built}, and sorter.active_low says otherwise.",
                "Make both match the relays or drivers: see docs/native-protocol.md.",
            )
        before, self._status = self._status, status
        self._answered = self._polls - (self._polls - status.poll) % 256
        if before is None and status.session == self._session:
            self._session = self._session % 255 + 1  # it is left over from an earlier host
        if status.session != self._session:
            if self._greeted and not self.stopping:
                cause = f"The controller was reset, or heard nothing for {WATCHDOG_MS} ms, and went safe."
                raise LinkDown(
                    "controller_reset", cause, "If it recurs, check its supply and the coils' diodes."
                )
            return
        self._read_encoder(status, self._clock.observe(self._sent_t[status.poll], status.clock_us))
        self._greeted, self.connected = True, self._clock.synchronised
        self.faults = tuple(
            INPUT_FAULTS[name] for name in self.settings.inputs if status.inputs & INPUT_BITS[name]
        )
        for slot in list(self._slots):
            self._follow_slot(slot, status, now)
        if self._unconfirmed and before:
            self._confirm((status.confirmations - before.confirmations) % 256, now)

    def _read_encoder(self, status: Status, t: float) -> None:
        """Readings begin before the link counts as connected, so that vision has settled on them by then."""
        self._count = frames.unwrap(status.encoder, self._count)
        if not self._greeted:
            self._zero_mm = self.travel_mm - self._count * self._mm_per_count
        if self._mm_per_count:
            self.travel_mm = self._zero_mm + self._count * self._mm_per_count
            self.news.travel.append((t, self.travel_mm))

    def _follow_slot(self, slot: int, status: Status, now: float) -> None:
        sent = self._slots[slot]
        pulse, (bit, state) = sent.pulse, status.slot(slot)
        if bit != sent.bit:
            if self._answered <= sent.after_poll:
                return
            if self.armed and (pulse.travel_mm is not None or now < pulse.latest_t):
                sent.after_poll = self._polls
                self.port.write(sent.frame)
                return
            state = Slot.LATE if self.armed else Slot.CANCELLED
        if state == Slot.WAITING:
            return
        del self._slots[slot]
        if state == Slot.FIRED and pulse.gate in self._confirm_s and pulse.part is not None:
            deadline_t = now + pulse.duration_s + self._confirm_s[pulse.gate]
            self._unconfirmed.append(_Unconfirmed(pulse, now, deadline_t))
        else:
            self.news.reports.append(pulse.report(FAILURE_OF.get(state)))

    def _confirm(self, sightings: int, now: float) -> None:
        """Each sighting answers the oldest pulse, and those that overlap it: such parts fall together."""
        waiting = self._unconfirmed
        for _ in range(min(sightings, len(waiting))):
            ends_t = waiting[0].fired_t + waiting[0].pulse.duration_s if waiting else 0.0
            while waiting and waiting[0].fired_t < ends_t:
                self.news.reports.append(waiting.pop(0).pulse.report())
        for each in [each for each in waiting if now > each.deadline_t]:
            waiting.remove(each)
            self.news.reports.append(each.pulse.report("fault"))
            self.news.alarms.append(_part_unconfirmed(each.pulse))


def _part_unconfirmed(pulse: Pulse) -> Fault:
    cause = f"The confirmation sensor saw no part after gate `{pulse.gate}` fired."
    remedy = "Find the part; check the air, the gate and the sensor; then: beltsort reset"
    return Fault("part_unconfirmed", cause, remedy, latches=True)
