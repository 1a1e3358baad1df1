"""Turns decided parts into gate pulses, and gives each part one outcome. It has no clock and no port."""

import itertools
import math
from bisect import insort
from collections import deque
from dataclasses import replace
from operator import attrgetter

from edge.faults import FaultBoard
from edge.parts import BeltState, Outcome, Parcel, Reason
from edge.sorter import alarms
from edge.sorter.forecast import Forecast
from edge.sorter.pulses import Pulse, Report
from edge.sorter.purge import Purge
from edge.sorter.routes import Aim, Gate, Motion, Routes, Stretch, stretch_of
from edge.sorter.settings import SorterSettings
from edge.sorter.traffic import Rider, Shot, Traffic, disturbs, rides_along

MAX_LATE_S = 0.25
REMEMBER_MM = 2000.0
"""Parts are remembered this far past the last gate, for long sweeps and for a belt that reverses."""
ODOMETRY_NOISE_MM = 3.0


class Router:
    """A part waits in belt coordinates, gets a pulse shortly before its gate, and is final once that met it.

    While the board shows more than warnings, nothing fires and every part ends as `fault`.
    """

    def __init__(self, settings: SorterSettings, faults: FaultBoard) -> None:
        self.awaits_reports = False
        """Set by a link: a part is then final only once the link has reported on its pulse."""
        self._faults = faults
        self._stops = faults.stops
        self._held = False
        self._belt: Forecast | None = None
        self._traffic = Traffic()
        self._waiting: list[Rider] = []
        self._fired: list[Rider] = []
        self._last_shots: dict[str, Shot] = {}
        self._pulse_ids = itertools.count()
        self._purge = Purge(self._pulse_ids)
        self._pulses: list[Pulse] = []
        self._outcomes: list[Outcome] = []
        self._margins_s: deque[float] = deque(maxlen=100)
        self._rejects_in_a_row = 0
        self._longest_lead_s = 0.0
        self.use(settings)

    def use(self, settings: SorterSettings) -> None:
        """Route new parts by these settings. Those on their way keep their gates."""
        self._routes = Routes(settings)
        self._longest_lead_s = max([self._longest_lead_s, *(gate.lead_s for gate in self._routes.gates)])

    @property
    def margin_s(self) -> float | None:
        """The least time between deciding a part and opening its gate, over recent parts."""
        return min(tuple(self._margins_s), default=None)

    def halt(self) -> None:
        self._held = True
        self._give_up()

    def resume(self) -> None:
        self._held = False

    def add(self, parcel: Parcel) -> None:
        halted = self._halted()
        if not self._routes.gates:
            self._outcomes.append(Outcome(parcel.id, "fault" if halted else parcel.reason, None, None))
            return
        gate, reason = (None, "fault") if halted else self._routes.route(parcel)
        rider = Rider(parcel, parcel.footprint.travel_mm, self._routes, gate, reason)
        self._traffic.add(rider)
        if halted:
            self._conclude(rider)
            return
        self._queue(rider)
        self._keep_apart(rider)
        self._watch(rider)

    def report(self, report: Report) -> None:
        """The link's word on a pulse."""
        if report.part is None and report.failure and self._belt and self._belt.moving:
            self._faults.report(alarms.belt_unchecked(self._routes.settings))
        for rider in self._fired:
            if (shot := rider.shot) and shot.pulse.id == report.id and rider.gate:
                shot.report = report
                if report.overrun_s == math.inf and not rider.gate.rejects:
                    self._faults.report(
                        alarms.bin_suspect(report.gate, "the link was lost while it was open")
                    )
                elif report.overrun_s > shot.pulse.late_s:
                    swept = rider.place_mm, shot.aim.sweep[1] + shot.pace_mm_s * report.overrun_s
                    self._suspect(rider.gate, swept, f"it closed {report.overrun_s * 1000:.0f} ms late")

    def _suspect(self, gate: Gate, swept: Stretch, because: str) -> None:
        """The gate swept belt that it was not meant to."""
        if not gate.rejects and self._traffic.holds_stranger(gate, swept):
            self._faults.report(alarms.bin_suspect(gate.name, because))

    def advance(self, state: BeltState | None, now: float) -> tuple[list[Pulse], list[Outcome]]:
        """Call it after each frame, and with no state while there is none. `now` is on the frames' clock."""
        if not self._halted():
            if state:
                self._see(state)
            if self._belt:
                self._belt.now = now
        if self._fired:
            self._follow_up(measured=self._belt is not None)
        if self._belt and self._waiting and self._belt.state.speed_mm_s >= 0:
            self._dispatch(self._belt, self._belt.commit_mm)
        if self._routes.end_is_good and not self._halted():
            for gate in self._routes.reject_gates:
                for unseen in self._traffic.unseen if self._belt else [(-math.inf, math.inf)]:
                    self._pulses += self._purge.pulses(gate, unseen, self._belt, now)
        return self._hand_over()

    def finish(self) -> tuple[list[Pulse], list[Outcome]]:
        """There are no more frames, and the belt goes on at its last speed. Call it again after reports."""
        if not self._halted():
            if self._belt and self._belt.moving:
                self._belt.state = replace(self._belt.state, in_view_mm=(0.0, 0.0), undecided=())
                self._dispatch(self._belt, math.inf)
            self._faults.leave_for_next_start(None)
        self._belt = None
        self._follow_up(measured=False)
        while self._waiting:
            rider = self._dequeue(self._waiting[0])
            if rider.gate:
                rider.gate, rider.reason = None, rider.reason or "too_late"
            self._conclude(rider)
        return self._hand_over()

    def _hand_over(self) -> tuple[list[Pulse], list[Outcome]]:
        pulses, outcomes, self._pulses, self._outcomes = self._pulses, self._outcomes, [], []
        return pulses, outcomes

    def _halted(self) -> bool:
        halted = self._held or self._faults.stopping
        if self._stops != self._faults.stops:
            self._stops = self._faults.stops
            self._give_up()
        return halted

    def _give_up(self) -> None:
        belt, self._belt = self._belt, None
        if belt and self._routes.end_is_good:
            if belt.moving and not any(fault.latches and not fault.warning for fault in self._faults.active):
                self._faults.report(alarms.belt_unchecked(self._routes.settings))
            self._faults.leave_for_next_start(None)
        self._last_shots.clear()
        while self._waiting:
            rider = self._dequeue(self._waiting[0])
            rider.gate, rider.reason = None, "fault"
            self._conclude(rider)

    def _see(self, state: BeltState) -> None:
        traffic, routes = self._traffic, self._routes
        if self._belt is None:
            self._belt = Forecast(state, routes.settings)
            traffic.start_afresh(state)
            for rider in list(self._waiting):
                self._keep_apart(rider)
        else:
            self._belt.update(state)
            seen_to_mm = self._belt.previous.in_view_mm[1]
            if routes.gates and state.in_view_mm[0] > seen_to_mm:
                self._note_gap(seen_to_mm, state)
        traffic.forget_before(state.travel_mm - routes.end_mm - REMEMBER_MM)
        if routes.end_is_good and self._belt.moving:
            self._faults.leave_for_next_start(alarms.belt_unchecked(routes.settings))

    def _note_gap(self, first_mm: float, state: BeltState) -> None:
        """So many frames were lost that a stretch of belt went by unseen."""
        gap = first_mm, state.in_view_mm[0]
        self._traffic.unseen.append(gap)
        for rider in self._traffic.near(gap):
            self._keep_apart(rider)
        passed = any(state.travel_mm - first_mm > gate.distance_mm for gate in self._routes.reject_gates)
        if passed and self._routes.end_is_good:
            self._faults.report(alarms.belt_unchecked(self._routes.settings))

    @property
    def _motion(self) -> Motion:
        return self._belt.motion if self._belt else Motion()

    def _queue(self, rider: Rider) -> None:
        footprint, gate = rider.parcel.footprint, rider.gate
        if gate:
            self._traffic.set_sweep(rider, gate.aim(footprint, self._motion).sweep)
            head_mm = footprint.ahead_mm if gate.settings.follow_length else 0.0
            rider.due_mm = rider.place_mm + gate.distance_mm - head_mm
        elif rider.reason is None:
            rider.due_mm = rider.place_mm + footprint.behind_mm + rider.routes.end_mm
        else:
            self._run_off(rider)
            return
        rider.waiting = True
        insort(self._waiting, rider, key=attrgetter("due_mm"))

    def _dequeue(self, rider: Rider) -> Rider:
        if rider.waiting:
            self._waiting.remove(rider)
            rider.waiting = False
        return rider

    def _reject(self, rider: Rider, reason: Reason, beyond_mm: float = -1) -> None:
        self._dequeue(rider)
        rider.reason = reason if reason == "fault" else rider.reason or reason
        rider.gate, rider.shot, rider.fire_t = rider.routes.reject_gate(rider.parcel, beyond_mm), None, None
        self._queue(rider)

    def _miss(self, rider: Rider, gate: Gate, reason: Reason) -> None:
        """It passes its gate. A reject gate further on may still take it."""
        self._reject(rider, reason, gate.distance_mm)
        self._keep_apart(rider)

    def _run_off(self, rider: Rider) -> None:
        parcel, settings = rider.parcel, rider.routes.settings
        harmless = parcel.reason is None and parcel.label in settings.end_takes
        if rider.routes.end_is_good and not harmless:
            self._faults.report(alarms.reject_missed(parcel.id, settings))
        self._conclude(rider)

    def _conclude(self, rider: Rider) -> None:
        gate = rider.gate.name if rider.gate else None
        self._outcomes.append(Outcome(rider.parcel.id, rider.reason, gate, rider.fire_t, rider.coasted))

    def _keep_apart(self, newcomer: Rider) -> None:
        """Reject the parts that are in each other's way, and then those to whom these are now in the way."""
        motion, changed = self._motion, [newcomer]

        def reject(rider: Rider) -> None:
            if rider.waiting and rider.reason is None:
                self._reject(rider, "too_close")
                changed.append(rider)

        if self._traffic.unseen and self._traffic.is_purged(newcomer, motion):
            reject(newcomer)
        while changed:
            rider = changed.pop()
            first_mm, last_mm = stretch_of(rider.parcel.footprint)
            if rider.gate:
                first_mm, last_mm = min(first_mm, rider.sweep[0]), max(last_mm, rider.sweep[1])
            for other in self._traffic.near((first_mm, last_mm)):
                for served, swept in (rider, other), (other, rider):
                    if served.gate and disturbs(served, swept, motion):
                        if not served.gate.rejects:
                            reject(served)
                        reject(swept)

    def _dispatch(self, belt: Forecast, commit_mm: float) -> None:
        travel_mm = belt.travel_mm
        look_mm = travel_mm + commit_mm + belt.pace_mm_s * self._longest_lead_s
        place = 0
        while place < len(self._waiting) and (rider := self._waiting[place]).due_mm <= look_mm:
            place += 1
            if rider.gate is None:
                if rider.due_mm <= travel_mm or commit_mm == math.inf:
                    self._conclude(self._dequeue(rider))
                    place -= 1
            elif (
                aim := rider.gate.aim(rider.parcel.footprint, belt.motion)
            ).open_mm <= travel_mm + commit_mm:
                self._serve(rider, rider.gate, aim, belt)
                place = 0
                if self._halted():
                    return

    def _serve(self, rider: Rider, gate: Gate, aim: Aim, belt: Forecast) -> None:
        """The last look at its neighbours, at the speed that the belt has now, and then the pulse."""
        self._traffic.set_sweep(rider, aim.sweep)
        self._keep_apart(rider)
        if rider.gate is not gate or not rider.waiting:
            return
        if not gate.rejects and self._traffic.sweeps_unknown(rider, gate, belt.state):
            self._reject(rider, "too_close")
            self._keep_apart(rider)
            return
        shot, open_mm = self._last_shots.get(gate.name), aim.open_mm
        if gate.holds or shot is None or shot.free_mm <= open_mm + gate.late_mm / 2:
            open_mm = open_mm if gate.holds or shot is None else max(open_mm, shot.free_mm)
            if belt.travel_mm > aim.open_mm + gate.late_mm:
                self._miss(rider, gate, "too_late")
                return
            shot = self._last_shots[gate.name] = self._shoot(rider, gate, aim, open_mm, belt)
        elif not rides_along(gate, rider.place_mm - shot.place_mm, belt.motion):
            self._miss(rider, gate, "too_close")
            return
        rider.shot, rider.coasted = shot, belt.state.coasting
        self._fired.append(self._dequeue(rider))

    def _shoot(self, rider: Rider, gate: Gate, aim: Aim, open_mm: float, belt: Forecast) -> Shot:
        parcel, latest_mm = rider.parcel, aim.open_mm + gate.late_mm
        t = belt.time_of(open_mm)
        pulse = Pulse(
            next(self._pulse_ids),
            gate.name,
            t,
            aim.duration_s,
            late_s=min(belt.time_of(latest_mm) - t, MAX_LATE_S),
            travel_mm=open_mm if belt.by_encoder else None,
            late_mm=latest_mm - open_mm,
            part=parcel.id,
            label=parcel.label if parcel.label and not rider.reason else "reject",
            length_mm=parcel.length_mm,
            width_mm=parcel.width_mm,
        )
        self._pulses.append(pulse)
        busy_mm = belt.pace_mm_s * (aim.duration_s + gate.recovery_s)
        return Shot(pulse, aim, rider.place_mm, belt.pace_mm_s, max(open_mm, belt.travel_mm) + busy_mm)

    def _follow_up(self, measured: bool) -> None:
        """A part is final when the belt's travel and the link both say that its pulse met it."""
        fired, self._fired = self._fired, []
        for rider in fired:
            shot, gate = rider.shot, rider.gate
            assert shot and gate
            if shot.report and shot.report.failure:
                if self._belt:
                    self._miss(rider, gate, shot.report.failure)
                else:
                    rider.reason = "fault" if self._halted() else rider.reason or shot.report.failure
                    rider.gate = rider.fire_t = None
                    self._conclude(rider)
                continue
            if rider.fire_t is None:
                if measured and self._belt:
                    self._check_aim(rider, gate, shot, self._belt)
                else:
                    rider.fire_t = shot.pulse.t
            if rider.fire_t is not None and (shot.report or not self.awaits_reports):
                self._conclude(rider)
            elif rider.shot is shot:
                self._fired.append(rider)

    def _check_aim(self, rider: Rider, gate: Gate, shot: Shot, belt: Forecast) -> None:
        pulse, aim = shot.pulse, shot.aim
        if pulse.travel_mm is not None:
            if belt.state.travel_mm >= pulse.travel_mm or shot.report:
                rider.fire_t = min(belt.measured_time(pulse.travel_mm), belt.state.t)
            return
        arrival_t = pulse.t + aim.before_s
        if belt.state.t < arrival_t:
            return
        at_gate_mm = belt.measured_travel_mm(arrival_t) - gate.distance_mm
        if abs(shift_mm := at_gate_mm - shot.place_mm) > ODOMETRY_NOISE_MM:
            spread_mm = gate.half_reach_mm + belt.speed_mm_s * aim.duration_s / 2
            because = f"the belt was {abs(shift_mm):.0f} mm from where it should have been"
            self._suspect(gate, (at_gate_mm - spread_mm, at_gate_mm + spread_mm), because)
        past_mm, reach_mm = at_gate_mm - rider.place_mm, max(gate.half_reach_mm, ODOMETRY_NOISE_MM)
        if past_mm < -reach_mm - belt.speed_mm_s * max(aim.duration_s - aim.before_s, 0):
            # The belt stopped short, so the part is still to come.
            self._last_shots.pop(gate.name, None)
            rider.shot = None
            self._queue(rider)
        elif past_mm > reach_mm + belt.speed_mm_s * max(min(aim.before_s, aim.duration_s / 2), 0):
            self._miss(rider, gate, "too_late")
        else:
            rider.fire_t = pulse.t

    def _watch(self, rider: Rider) -> None:
        belt = self._belt
        if rider.gate and belt and belt.moving:
            self._margins_s.append((rider.due_mm - belt.travel_mm) / belt.speed_mm_s - rider.gate.lead_s)
        limit = rider.routes.settings.warn_after_rejects
        if not rider.reason and self._rejects_in_a_row >= limit:
            self._faults.clear(alarms.MANY_REJECTS)
        self._rejects_in_a_row = self._rejects_in_a_row + 1 if rider.reason else 0
        if self._rejects_in_a_row == limit:
            self._faults.report(alarms.many_rejects(limit))
