"""Gives a part its pulse shortly before its gate, and then checks that the pulse met it."""

import math
from collections.abc import Iterator

from edge.parts import Pulse, Reason, Report
from edge.routing import alarms
from edge.routing.aiming import Plan, doubt_is_small, plan_pulse
from edge.routing.forecast import Forecast
from edge.routing.gates import JITTER_S, PLACE_ERROR_MM, Aim, Gate, Routes, Speeds, Stretch
from edge.routing.traffic import RoutedPart, SentPulse, Traffic, blame, passes
from edge.sorter.settings import REJECT

MAX_LATE_S = 0.25
ODOMETRY_NOISE_MM = 3.0


class Firing:
    def __init__(self, traffic: Traffic, pulse_ids: Iterator[int]) -> None:
        self.pulses: list[Pulse] = []
        self.fired: list[RoutedPart] = []
        """Parts that have a pulse, but no outcome yet."""
        self.travel_unsure = False
        """The latest good part to reach its gate was withheld for that reason."""
        self._traffic, self._pulse_ids = traffic, pulse_ids
        self._last_sent: dict[str, SentPulse] = {}
        self._widest_mm = self._longest_s = 0.0

    def allow_for(self, routes: Routes) -> None:
        self._widest_mm = max(self._widest_mm, routes.widest_mm)
        self._longest_s = max(self._longest_s, routes.longest_s)

    def dispatch(self, belt: Forecast, commit_mm: float) -> None:
        """Serve the parts whose gate is due to open within so much travel."""
        traffic, travel_mm = self._traffic, belt.travel_mm
        waiting, commit_to_mm = traffic.waiting, travel_mm + commit_mm
        soon_mm = commit_to_mm + self._widest_mm + belt.pace_mm_s * self._longest_s
        place, speeds, unserved = 0, None, {}
        while place < len(waiting) and (routed := waiting[place]).due_mm <= soon_mm:
            if routed.open_mm > commit_to_mm or routed in unserved:
                place += 1
            elif not routed.gate:
                if routed.due_mm <= travel_mm or commit_mm == math.inf:
                    traffic.conclude(routed)
                else:
                    place += 1
            elif routed.last_chance:
                self._pass_last_chance(routed, routed.gate, belt)
            else:
                speeds = speeds or belt.speeds
                if reason := self._serve(routed, routed.gate, belt, speeds, commit_to_mm):
                    unserved[routed] = reason
                place = 0
        # Only now, since the pulse for a part behind may have taken them along.
        still_waiting = [routed for routed in unserved if routed.waiting]
        for routed in still_waiting:
            self.travel_unsure |= unserved[routed] == "travel_unsure"
            traffic.reject(routed, unserved[routed], missed=routed.gate)
        if any(routed.waiting for routed in still_waiting):
            self.dispatch(belt, commit_mm)  # for a reject gate close behind

    def meet(self, routed: RoutedPart, belt: Forecast) -> None:
        """A reject gate near the datum line may have been fired at a part before that was decided."""
        for gate in routed.routes.reject_gates:
            if sent := self._last_sent.get(gate.name):
                self._note_swept(routed, sent, belt)

    def follow_up(self, awaits_reports: bool) -> None:
        """A part is final when the belt's travel and the link both say that its pulse met it."""
        traffic, fired, self.fired = self._traffic, self.fired, []
        for routed in fired:
            sent, gate = routed.sent, routed.gate
            assert sent and gate
            if sent.report and sent.report.failure:
                if traffic.belt:
                    traffic.reject(routed, sent.report.failure, missed=gate)
                else:
                    traffic.give_up(routed, sent.report.failure)
                continue
            if routed.fire_t is None and traffic.belt:
                self._check_aim(routed, gate, sent, traffic.belt)
            if routed.fire_t is not None and (sent.report or not awaits_reports):
                traffic.conclude(routed)
            elif routed.sent is sent:
                self.fired.append(routed)

    def lose_sight(self) -> None:
        """The belt's travel is measured no more, so pulses on their way are taken to be well aimed."""
        self._last_sent.clear()
        for routed in self.fired:
            if routed.sent and routed.fire_t is None:
                routed.fire_t = routed.sent.pulse.t

    def report(self, report: Report) -> None:
        sent = next((each.sent for each in self.fired if each.sent and each.sent.pulse.id == report.id), None)
        if not sent:
            return
        sent.report = report
        if report.overrun_s == math.inf and not sent.gate.rejects:
            self._traffic.raise_fault(alarms.bin_suspect(report.gate, "the link was lost while it was open"))
        elif report.overrun_s > JITTER_S:
            swept = sent.place_mm, sent.last_mm + sent.pace_mm_s * report.overrun_s
            self._suspect(sent.gate, swept, f"it closed {report.overrun_s * 1000:.0f} ms late")

    def _pass_last_chance(self, routed: RoutedPart, gate: Gate, belt: Forecast) -> None:
        """Beyond this reject gate there is none, so a part that its own gate could not serve leaves here."""
        traffic, speeds = self._traffic, belt.usual_speeds
        aim = gate.aim(routed.part.footprint, speeds)
        if plan_pulse(routed, gate, aim, speeds, traffic):
            traffic.remove(routed)
            routed.last_chance = None
            traffic.put(routed)
        else:
            traffic.reject(routed, self._why_withheld(routed, gate, belt))

    def _serve(
        self, routed: RoutedPart, gate: Gate, belt: Forecast, speeds: Speeds, commit_to_mm: float
    ) -> Reason | None:
        """It gets its pulse, or has time to wait; or else this says why it must be withheld."""
        traffic, aim = self._traffic, gate.aim(routed.part.footprint, speeds)
        last = self._last_sent.get(gate.name)
        now_mm = belt.travel_mm - aim.open_mm
        in_time = now_mm <= max(routed.shift_mm, 0.0) + gate.late_mm
        soonest_mm = max(now_mm, last.free_mm - aim.open_mm) if last and not gate.holds else now_mm
        plan = plan_pulse(routed, gate, aim, speeds, traffic, soonest_mm) if in_time else None
        # With no plan, it waits for as long as a neighbour may yet be decided, or another pulse take it.
        open_mm = aim.open_mm + (plan.shift_mm if plan else aim.ahead_mm)
        if open_mm > commit_to_mm:
            routed.open_mm = open_mm
            routed.shift_mm = plan.shift_mm if plan and plan.shift_mm > now_mm else routed.shift_mm
            if not plan and last and self._may_share(routed, last):
                self._await(routed, last, belt)
        elif plan:
            if plan.shift_mm == now_mm:  # it is late already, which counts against its allowance
                latest_mm = max(routed.shift_mm, 0.0) + gate.late_mm
                plan = plan._replace(latest_mm=min(plan.latest_mm, latest_mm))
            self._send(routed, gate, plan, belt)
        elif last and self._may_share(routed, last):
            self._await(routed, last, belt)
        else:
            return self._why_withheld(routed, gate, belt, last if in_time else None, in_time=in_time)
        return None

    def _may_share(self, routed: RoutedPart, sent: SentPulse) -> bool:
        under_way = any(other.sent is sent and other.fire_t is None for other in self.fired)
        return under_way and sent.takes(routed.part.footprint) and self._is_sure(routed, sent.aim)

    def _is_sure(self, routed: RoutedPart, aim: Aim) -> bool:
        belt = self._traffic.belt
        return bool(belt and doubt_is_small(routed, aim, belt))

    def _why_withheld(
        self,
        routed: RoutedPart,
        gate: Gate,
        belt: Forecast,
        last: SentPulse | None = None,
        *,
        in_time: bool = True,
    ) -> Reason:
        """The feed is to blame only if fresh frames and a sure travel would not have helped."""
        speeds = belt.usual_speeds
        aim = gate.aim(routed.part.footprint, speeds)
        soonest_mm = last.free_mm - aim.open_mm if last and not gate.holds else -math.inf
        if in_time and belt.speeds == speeds and not belt.doubt_mm:
            return "too_close"
        if plan_pulse(routed, gate, aim, speeds, self._traffic, soonest_mm):
            return "too_late"
        sure = plan_pulse(routed, gate, aim, speeds, self._traffic, soonest_mm, doubt=False)
        return "travel_unsure" if sure else "too_close"

    def _await(self, routed: RoutedPart, sent: SentPulse, belt: Forecast) -> None:
        self._traffic.remove(routed)
        routed.gate, routed.sent, routed.last_chance = sent.gate, sent, None
        routed.coasted = belt.state.coasting
        self.fired.append(routed)

    def _send(self, routed: RoutedPart, gate: Gate, plan: Plan, belt: Forecast) -> None:
        traffic, part, aim = self._traffic, routed.part, plan.aim
        open_mm, latest_mm = aim.open_mm + plan.shift_mm, aim.open_mm + plan.latest_mm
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
        place_mm, pace = routed.place_mm + plan.shift_mm, belt.pace_mm_s
        free_mm = max(open_mm, belt.travel_mm) + pace * (aim.duration_s + gate.recovery_s)
        last_mm = place_mm + aim.behind_mm + pace * gate.recovery_s
        sent = self._last_sent[gate.name] = SentPulse(pulse, gate, aim, place_mm, last_mm, pace, free_mm)
        self._await(routed, sent, belt)
        if not gate.rejects:
            self.travel_unsure = False
        elif routed.routes.end_is_good and not doubt_is_small(routed, aim, belt):
            traffic.raise_fault(alarms.reject_missed(routed.routes.settings))
        wide_mm = sent.unsure_mm
        for other in traffic.near((place_mm - aim.ahead_mm - wide_mm, place_mm + aim.behind_mm + wide_mm)):
            if other.waiting and sent.takes(other.part.footprint):
                self._take_along(other, sent, belt)
            elif gate.rejects and other is not routed:
                self._note_swept(other, sent, belt)

    def _note_swept(self, other: RoutedPart, sent: SentPulse, belt: Forecast) -> None:
        """A good part that a reject gate may take is not recorded as sorted."""
        gate = sent.gate
        if other.reason or not sent.takes(other.part.footprint, sent.unsure_mm):
            return
        if passes(other, gate) and self._may_share(other, sent):
            self._take_along(other, sent, belt)
        elif passes(other, gate):
            self._traffic.reject(other, "too_close", missed=gate)
        elif other.sent and other.sent.gate is not gate and other.sent.gate.distance_mm >= gate.distance_mm:
            blame(other, "too_close")  # two gates so near each other that either may get it

    def _take_along(self, other: RoutedPart, sent: SentPulse, belt: Forecast) -> None:
        """A part that lies under another's pulse. Where the gate holds, its own pulse is surer."""
        gate = sent.gate
        if passes(other, gate):
            if not gate.accepts(other.part):
                blame(other, "too_close")
            self._await(other, sent, belt)
        elif other.gate and other.gate.name == gate.name and self._is_sure(other, sent.aim):
            speeds = belt.speeds
            aim = gate.aim(other.part.footprint, speeds)
            if not gate.holds or not plan_pulse(other, gate, aim, speeds, self._traffic):
                self._await(other, sent, belt)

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
        spread_mm = gate.half_reach_mm + belt.speed_mm_s * aim.duration_s / 2
        if abs(shift_mm := at_gate_mm - sent.place_mm) > PLACE_ERROR_MM:
            because = f"the belt was {abs(shift_mm):.0f} mm from where it should have been"
            self._suspect(gate, (at_gate_mm - spread_mm, at_gate_mm + spread_mm), because)
        # A belt that has slowed brings less under the open gate than was planned.
        slowed = min(belt.speed_mm_s / max(sent.pace_mm_s, 1e-3), 1.0)
        ahead_mm, behind_mm = (
            max(gate.half_reach_mm + slowed * (mm - gate.half_reach_mm), ODOMETRY_NOISE_MM)
            for mm in (aim.ahead_mm, aim.behind_mm)
        )
        past_mm = at_gate_mm - routed.place_mm
        if past_mm < -behind_mm:  # the belt stopped short, so the part is still to come
            self._last_sent.pop(gate.name, None)
            routed.sent = None
            self._traffic.put(routed)
        elif past_mm > ahead_mm:
            self._traffic.reject(routed, "too_late", missed=gate)
        else:
            routed.fire_t = pulse.t

    def _suspect(self, gate: Gate, swept: Stretch, because: str) -> None:
        """The gate swept belt that it was not meant to."""
        if not gate.rejects and self._traffic.holds_stranger(gate, swept):
            self._traffic.raise_fault(alarms.bin_suspect(gate.name, because))
