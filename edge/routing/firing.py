"""Gives a part its pulse shortly before its gate, and then checks that the pulse met it."""

import math
from collections.abc import Iterator

from edge.parts import Pulse, Report
from edge.routing import alarms
from edge.routing.forecast import Forecast
from edge.routing.gates import Aim, Gate, Stretch
from edge.routing.traffic import Queue, RoutedPart, SentPulse, rides_along
from edge.sorter.settings import REJECT

MAX_LATE_S = 0.25
ODOMETRY_NOISE_MM = 3.0


class Firing:
    def __init__(self, queue: Queue, pulse_ids: Iterator[int]) -> None:
        self.pulses: list[Pulse] = []
        self.fired: list[RoutedPart] = []
        """Parts that have a pulse, but no outcome yet."""
        self.longest_lead_s = 0.0
        self._queue, self._pulse_ids = queue, pulse_ids
        self._last_sent: dict[str, SentPulse] = {}

    def dispatch(self, belt: Forecast, commit_mm: float) -> None:
        """Serve the parts whose gate is due to open within so much travel."""
        queue, travel_mm = self._queue, belt.travel_mm
        look_mm = travel_mm + commit_mm + belt.pace_mm_s * self.longest_lead_s
        place = 0
        while place < len(queue.waiting) and (routed := queue.waiting[place]).due_mm <= look_mm:
            gate = routed.gate
            if (
                gate
                and (aim := gate.aim(routed.part.footprint, belt.speeds)).open_mm <= travel_mm + commit_mm
            ):
                self._serve(routed, gate, aim, belt)
                place = 0
            elif not gate and (routed.due_mm <= travel_mm or commit_mm == math.inf):
                queue.conclude(routed)
            else:
                place += 1

    def follow_up(self, awaits_reports: bool) -> None:
        """A part is final when the belt's travel and the link both say that its pulse met it."""
        queue, fired, self.fired = self._queue, self.fired, []
        for routed in fired:
            sent, gate = routed.sent, routed.gate
            assert sent and gate
            if sent.report and sent.report.failure:
                if queue.belt:
                    queue.reject(routed, sent.report.failure, missed=gate)
                else:
                    queue.give_up(routed, sent.report.failure)
                continue
            if routed.fire_t is None and queue.belt:
                self._check_aim(routed, gate, sent, queue.belt)
            if routed.fire_t is not None and (sent.report or not awaits_reports):
                queue.conclude(routed)
            elif routed.sent is sent:
                self.fired.append(routed)

    def lose_sight(self) -> None:
        """The belt's travel is measured no more, so pulses on their way are taken to be well aimed."""
        self._last_sent.clear()
        for routed in self.fired:
            if routed.sent and routed.fire_t is None:
                routed.fire_t = routed.sent.pulse.t

    def report(self, report: Report) -> None:
        for routed in self.fired:
            if (sent := routed.sent) and sent.pulse.id == report.id and routed.gate:
                sent.report = report
                if report.overrun_s == math.inf and not routed.gate.rejects:
                    because = "the link was lost while it was open"
                    self._queue.raise_fault(alarms.bin_suspect(report.gate, because))
                elif report.overrun_s > sent.pulse.late_s:
                    swept = routed.place_mm, sent.aim.sweep[1] + sent.pace_mm_s * report.overrun_s
                    self._suspect(routed.gate, swept, f"it closed {report.overrun_s * 1000:.0f} ms late")

    def _serve(self, routed: RoutedPart, gate: Gate, aim: Aim, belt: Forecast) -> None:
        """A last look at its neighbours, at the speed that the belt has now, and then the pulse."""
        queue = self._queue
        queue.traffic.set_sweep(routed, aim.sweep)
        if self._too_blind_for(routed, gate, belt):
            queue.reject(routed, "too_late", missed=gate)
            return
        queue.keep_apart(routed)
        if routed.gate is not gate or not routed.waiting:
            return
        last = None if gate.holds else self._last_sent.get(gate.name)
        open_mm = max(aim.open_mm, last.free_mm) if last else aim.open_mm
        if not gate.rejects and queue.traffic.sweeps_unknown(routed, gate, belt.state):
            queue.reject(routed, "too_close")
        elif last and open_mm > aim.open_mm + gate.late_mm / 2:
            if rides_along(gate, routed.place_mm - last.place_mm, belt.speeds):
                self._await(routed, last, belt)
            else:
                queue.reject(routed, "too_close", missed=gate)
        elif belt.travel_mm > aim.open_mm + gate.late_mm:
            queue.reject(routed, "too_late", missed=gate)
        else:
            self._await(routed, self._send(routed, gate, aim, open_mm, belt), belt)

    def _too_blind_for(self, routed: RoutedPart, gate: Gate, belt: Forecast) -> bool:
        """Stale frames widen a sweep. If it then takes in a stranger, the delay is to blame, not the feed."""
        if gate.rejects or belt.speeds == belt.usual_speeds:
            return False
        traffic = self._queue.traffic
        return traffic.holds_stranger(gate, routed.sweep) or traffic.sweeps_unknown(routed, gate, belt.state)

    def _await(self, routed: RoutedPart, sent: SentPulse, belt: Forecast) -> None:
        self._queue.remove(routed)
        routed.sent, routed.coasted = sent, belt.state.coasting
        self.fired.append(routed)

    def _send(self, routed: RoutedPart, gate: Gate, aim: Aim, open_mm: float, belt: Forecast) -> SentPulse:
        part, latest_mm = routed.part, aim.open_mm + gate.late_mm
        t = belt.time_of(open_mm)
        pulse = Pulse(
            next(self._pulse_ids),
            gate.name,
            t,
            aim.duration_s,
            late_s=min(belt.time_of(latest_mm) - t, MAX_LATE_S),
            travel_mm=open_mm if belt.by_encoder else None,
            late_mm=latest_mm - open_mm,
            part=part.id,
            label=part.label if part.label and not routed.reason else REJECT,
            length_mm=part.length_mm,
            width_mm=part.width_mm,
        )
        self.pulses.append(pulse)
        free_mm = max(open_mm, belt.travel_mm) + belt.pace_mm_s * (aim.duration_s + gate.recovery_s)
        self._last_sent[gate.name] = SentPulse(pulse, aim, routed.place_mm, belt.pace_mm_s, free_mm)
        return self._last_sent[gate.name]

    def _check_aim(self, routed: RoutedPart, gate: Gate, sent: SentPulse, belt: Forecast) -> None:
        pulse, aim = sent.pulse, sent.aim
        if pulse.travel_mm is not None:
            if belt.state.travel_mm >= pulse.travel_mm:
                routed.fire_t = belt.measured_time(pulse.travel_mm)
            return
        arrival_t = pulse.t + aim.before_s
        if belt.state.t < arrival_t:
            return
        at_gate_mm = belt.measured_travel_mm(arrival_t) - gate.distance_mm
        if abs(shift_mm := at_gate_mm - sent.place_mm) > ODOMETRY_NOISE_MM:
            spread_mm = gate.half_reach_mm + belt.speed_mm_s * aim.duration_s / 2
            because = f"the belt was {abs(shift_mm):.0f} mm from where it should have been"
            self._suspect(gate, (at_gate_mm - spread_mm, at_gate_mm + spread_mm), because)
        past_mm, reach_mm = at_gate_mm - routed.place_mm, max(gate.half_reach_mm, ODOMETRY_NOISE_MM)
        if past_mm < -reach_mm - belt.speed_mm_s * max(aim.duration_s - aim.before_s, 0):
            # The belt stopped short, so the part is still to come.
            self._last_sent.pop(gate.name, None)
            routed.sent = None
            self._queue.put(routed)
        elif past_mm > reach_mm + belt.speed_mm_s * max(min(aim.before_s, aim.duration_s / 2), 0):
            self._queue.reject(routed, "too_late", missed=gate)
        else:
            routed.fire_t = pulse.t

    def _suspect(self, gate: Gate, swept: Stretch, because: str) -> None:
        """The gate swept belt that it was not meant to."""
        if not gate.rejects and self._queue.traffic.holds_stranger(gate, swept):
            self._queue.raise_fault(alarms.bin_suspect(gate.name, because))
