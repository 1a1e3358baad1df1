"""Modbus RTU and TCP. Each request writes what the coils should be now, so a retry cannot fire twice."""

import itertools
import math
import statistics
import struct
from dataclasses import dataclass

from edge.parts import Pulse
from edge.sorter.device import Device, Exchange, Feedback
from edge.sorter.port import LinkDown, Port, byte_time_s
from edge.sorter.settings import SorterSettings
from models.base.errors import BeltsortError

WRITE_COIL, WRITE_COILS = 5, 15
NO_SUCH_FUNCTION, BUSY, NO_ANSWER_BEHIND_GATEWAY = 1, 6, 11
BUSY_REST_S, LONGEST_BUSY_S = 0.005, 0.5
EXCHANGE_BYTES, TURNAROUND_S = 18, 0.004
HEARTBEAT_S = 0.1
WATCHDOG_S = 0.35
"""What the PLC is told to allow between two changes of the heartbeat."""
MISSES_FOR_A_FAULT = 4
MIN_SILENCE_S = 0.00175
"""RTU frames are 3.5 bytes apart, and no less than this."""
REFUSALS = {
    1: "it cannot write coils",
    2: "it has no such coil",
    3: "it does not take that many at once; set modbus.single_coils",
    4: "it reports a failure of its own",
    10: "the gateway has no path to that unit",
}


def _crc_step(crc: int) -> int:
    for _ in range(8):
        crc = crc >> 1 ^ (0xA001 if crc & 1 else 0)
    return crc


_CRC_TABLE = [_crc_step(byte) for byte in range(256)]


def rtu_frame(device_id: int, pdu: bytes) -> bytes:
    body, crc = bytes([device_id]) + pdu, 0xFFFF
    for byte in body:
        crc = crc >> 8 ^ _CRC_TABLE[(crc ^ byte) & 0xFF]
    return body + crc.to_bytes(2, "little")


@dataclass(slots=True, eq=False)
class _Opening:
    pulse: Pulse
    coil: int
    sent: bool = False
    confirmed: bool = False


@dataclass(slots=True)
class _Request:
    number: int
    levels: dict[int, bool]
    openings: list[_Opening]
    function: int
    sent_t: float
    acts_t: float
    reply: bytes
    heard: bytes = b""


class ModbusDevice(Device):
    def __init__(self, settings: SorterSettings, port: Port, news: Feedback, now: float) -> None:
        super().__init__(settings, port, news, now)
        self._name = f"Modbus unit {settings.modbus.device_id} on {settings.port}"
        self._coils = settings.outputs
        self._device_timed = {gate.name for gate in settings.gates if gate.device_timed}
        coils = sorted([*self._coils.values(), *settings.modbus.coils])
        self._single = settings.modbus.single_coils
        runs = itertools.groupby(enumerate(coils), lambda placed: placed[1] - placed[0] * (not self._single))
        self._blocks = [[coil for _, coil in run] for _, run in runs]
        """Coils between ours may be somebody else's, so each run of neighbours is written by itself."""
        self._known: dict[int, bool | None] = dict.fromkeys(coils)
        self._written_t = dict.fromkeys(coils, now)
        self._openings: list[_Opening] = []
        self._request: _Request | None = None
        self._numbers = itertools.count()
        self._misses = 0
        self._reply_overdue = self._answers_late = False
        self._busy_since_t = math.inf
        self._free_t = now + settings.settle_time_s
        self._silence_s = max(3.5 * port.byte_s, MIN_SILENCE_S * bool(port.byte_s), settings.pause_s)
        longest = max(map(len, self._blocks), default=0)
        self._request_s = (8 if self._single else 9 + math.ceil(longest / 8)) * port.byte_s
        self._exchange_s = self._request_s + 8 * port.byte_s + 2 * self._silence_s + 0.001

    @staticmethod
    def pulses_per_s(settings: SorterSettings) -> float:
        exchanges_per_s = 1 / (EXCHANGE_BYTES * byte_time_s(settings) + TURNAROUND_S + settings.pause_s)
        return max(exchanges_per_s - 1 / HEARTBEAT_S, 0) / 2

    def shortest_pulse_s(self) -> float:
        return statistics.median(each.whole_s for each in self.exchanges)

    def check_timing(self) -> None:
        super().check_timing()
        # Each block may be written before the heartbeat's turn comes, and a gate opened and closed.
        beat_s = HEARTBEAT_S + (len(self._blocks) + 1) * self.shortest_pulse_s()
        if self.settings.modbus.heartbeat_coil is not None and beat_s > WATCHDOG_S:
            raise BeltsortError(
                f"{self._name} is so slow that the heartbeat may pause for {beat_s * 1000:.0f} ms.",
                "Keep the coils next to each other, raise sorter.baud, or use a quicker unit.",
            )

    def poll(self, now: float) -> float:
        heard = self.port.read()
        if self._request and not self._await_reply(self._request, heard, now):
            return self._deadline_t(self._request)
        if now < self._free_t:
            return self._free_t
        acts_t = now + self._request_s
        while self.upcoming and self.upcoming.t <= acts_t:
            pulse = self.pop()
            self._openings.append(_Opening(pulse, self._coils[pulse.gate]))
        wanted = self._wanted_openings(acts_t)
        edge_t = min([self.upcoming.t if self.upcoming else math.inf, *(o.pulse.end_t for o in wanted)])
        levels = self._levels(wanted, now)
        if block := self._most_urgent(levels, now, edge_t - acts_t):
            self._write({coil: levels[coil] for coil in block}, wanted, now)
            return self._deadline_t(self._request) if self._request else now
        refresh_t = min(self._written_t.values(), default=now) + HEARTBEAT_S
        return min(edge_t - self._request_s, max(refresh_t, now + self._exchange_s))

    def abandon(self) -> None:
        for opening in self._openings:
            self.report_open(opening.pulse, not opening.sent or opening.pulse.gate in self._device_timed)

    @property
    def safe(self) -> bool:
        return self._request is None and all(level is False for level in self._known.values())

    def _wanted_openings(self, acts_t: float) -> list[_Opening]:
        """Those whose coil should be on. One that was never sent, and is now too late, is dropped."""
        wanted: list[_Opening] = []
        for opening in list(self._openings):
            pulse, timed = opening.pulse, opening.pulse.gate in self._device_timed
            held = not timed and self._known[opening.coil] and not opening.sent
            in_time = acts_t <= pulse.latest_t or opening.confirmed or held
            if in_time and acts_t < pulse.end_t and not self.stopping:
                needs_edge = timed and not opening.sent and self._known[opening.coil] is not False
                if not needs_edge:
                    wanted.append(opening)
                    if held:
                        opening.sent = opening.confirmed = True
            elif not opening.sent:
                self._finish(opening, pulse.end_t)
        on = {opening.coil for opening in wanted}
        for opening in list(self._openings):
            if opening.sent and opening not in wanted and opening.coil in on:
                self._finish(opening, opening.pulse.end_t)
        return wanted

    def _levels(self, wanted: list[_Opening], now: float) -> dict[int, bool]:
        levels = dict.fromkeys(self._known, False) | {opening.coil: True for opening in wanted}
        modbus = self.settings.modbus
        if modbus.ready_coil is not None:
            levels[modbus.ready_coil] = self.ready is True
        if modbus.fault_coil is not None:
            levels[modbus.fault_coil] = self.ready is False
        # Where the heartbeat is all that the PLC has to go by, it beats only while the line is ready.
        beats = self.ready or (self.ready is False and modbus.ready_coil is not None)
        if modbus.heartbeat_coil is not None and beats:
            levels[modbus.heartbeat_coil] = bool(int(now / HEARTBEAT_S) % 2)
        return levels

    def _most_urgent(self, levels: dict[int, bool], now: float, gap_s: float) -> list[int] | None:
        heartbeat = self.settings.modbus.heartbeat_coil
        blocks = sorted(self._blocks, key=lambda block: self._written_t[block[0]])
        for block in blocks:
            if any(levels[c] != self._known[c] and (c != heartbeat or not self.ready) for c in block):
                return block
        for block in blocks:  # the heartbeat, and proof that the unit is still there, wait for a gap
            age_s = now - self._written_t[block[0]]
            due = age_s >= HEARTBEAT_S or any(levels[coil] != self._known[coil] for coil in block)
            if due and (gap_s > self._exchange_s or age_s > 1.5 * HEARTBEAT_S):
                return block
        return None

    def _write(self, levels: dict[int, bool], wanted: list[_Opening], now: float) -> None:
        bits = sum(level << place for place, level in enumerate(levels.values()))
        if self._single:
            pdu = struct.pack(">BHH", WRITE_COIL, min(levels), 0xFF00 * bits)
        else:
            packed = bits.to_bytes(math.ceil(len(levels) / 8), "little")
            pdu = struct.pack(">BHHB", WRITE_COILS, min(levels), len(levels), len(packed)) + packed
        openings, number = [opening for opening in wanted if opening.coil in levels], next(self._numbers)
        reply = self._frame(number, pdu[:5])
        self._request = _Request(number, levels, openings, pdu[0], now, now + self._request_s, reply)
        for opening in openings:
            opening.sent = True
        self.port.write(self._frame(number, pdu))

    def _frame(self, number: int, pdu: bytes) -> bytes:
        device_id = self.settings.modbus.device_id
        if self.settings.is_modbus_tcp:
            return struct.pack(">HHHB", number & 0xFFFF, 0, len(pdu) + 1, device_id) + pdu
        return rtu_frame(device_id, pdu)

    def _deadline_t(self, request: _Request) -> float:
        return request.acts_t + len(request.reply) * self.port.byte_s + self.settings.modbus.reply_ms / 1000

    def _await_reply(self, request: _Request, heard: bytes, now: float) -> bool:
        """True once the request is over, answered or not."""
        request.heard = request.heard[-256:] + heard
        if request.reply in request.heard and self._reply_overdue:
            self._distrust(request)
        elif request.reply in request.heard:
            self._confirm(request, now)
        elif code := self._exception_in(request):
            self._take_exception(request, code, now)
        elif now >= self._deadline_t(request):
            self._miss(request)
        else:
            return False
        self._request, self._free_t = None, max(self._free_t, now + self._silence_s)
        return True

    def _confirm(self, request: _Request, now: float) -> None:
        self._misses, self._answers_late, self._busy_since_t = 0, False, math.inf
        answer_s = max(now - request.acts_t - len(request.reply) * self.port.byte_s, 0.0)
        self.exchanges.append(Exchange(answer_s, now - request.sent_t + self._silence_s))
        self._known |= request.levels
        self._written_t |= dict.fromkeys(request.levels, now)
        self.connected = self.connected or None not in self._known.values()
        for opening in request.openings:
            opening.confirmed = True
        for opening in list(self._openings):
            if opening.sent and request.levels.get(opening.coil) is False:
                self._finish(opening, request.acts_t)

    def _distrust(self, request: _Request) -> None:
        """RTU numbers no request, so this may be the late reply to the one before. It is written again."""
        self._reply_overdue, self._answers_late = False, True
        self._doubt(request)

    def _doubt(self, request: _Request) -> None:
        self._known |= {coil: None for coil, level in request.levels.items() if level != self._known[coil]}

    def _exception_in(self, request: _Request) -> int | None:
        if 0x80 | request.function not in request.heard:
            return None
        replies = {n: self._frame(request.number, bytes([0x80 | request.function, n])) for n in range(1, 12)}
        return next((code for code, reply in replies.items() if reply in request.heard), None)

    def _take_exception(self, request: _Request, code: int, now: float) -> None:
        if code == NO_SUCH_FUNCTION and not self._single:
            self._single, self._blocks = True, [[coil] for coil in self._known]
            self._request_s = 8 * self.port.byte_s
        elif code == NO_ANSWER_BEHIND_GATEWAY:
            self._miss(request)
        elif code == BUSY and now < self._busy_since_t + LONGEST_BUSY_S:
            self._doubt(request)
            self._busy_since_t, self._free_t = min(self._busy_since_t, now), now + BUSY_REST_S
        elif code == BUSY:
            remedy = "Look at its own state, and at what else talks to it. It may need a sorter.pause_ms."
            raise LinkDown("sorter_refused", f"{self._name} says that it is busy, and stays so.", remedy)
        else:
            why = REFUSALS.get(code, f"exception {code}")
            cause = f"{self._name} refused coils {min(request.levels)} to {max(request.levels)}: {why}."
            raise LinkDown("sorter_refused", cause, "Check the addresses; the first coil is 0.")

    def _miss(self, request: _Request) -> None:
        self._doubt(request)
        self._misses, self._reply_overdue = self._misses + 1, not self.settings.is_modbus_tcp
        if self._misses < MISSES_FOR_A_FAULT:
            return
        if self._answers_late:
            cause = (
                f"{self._name} is too slow: it does not answer within {self.settings.modbus.reply_ms:g} ms."
            )
            raise LinkDown("sorter_silent", cause, "Raise modbus.reply_ms, and pulse_ms to more than that.")
        if self.settings.is_modbus_tcp:
            wire = "If it is an RTU unit behind a transparent converter, set modbus.rtu_over_tcp."
        else:
            wire = "Check sorter.baud, modbus.parity and stop_bits: the standard's default is 19200, even, 1."
        remedy = (
            f"Check its power, modbus.device_id and reply_ms. {wire} Some units need modbus.single_coils."
        )
        raise LinkDown("sorter_silent", f"{self._name} does not answer.", remedy)

    def _finish(self, opening: _Opening, closed_t: float) -> None:
        pulse = opening.pulse
        self._openings.remove(opening)
        overrun_s = 0.0 if pulse.gate in self._device_timed else max(closed_t - pulse.end_t, 0.0)
        if opening.confirmed and not (self.stopping and closed_t < pulse.end_t):
            self.news.reports.append(pulse.report(None, overrun_s))
        else:
            self.news.reports.append(pulse.report("fault" if opening.sent else "too_late", overrun_s))
