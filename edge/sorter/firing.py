"""Gives a part its pulse shortly before its gate, and then checks that the pulse met it."""

import math
from collections.abc import Iterator

from edge.sorter import alarms
from edge.sorter.forecast import Forecast
from edge.sorter.pulses import Pulse, Report
from edge.sorter.queue import Queue
from edge.sorter.routes import Aim, Gate, Stretch
from edge.sorter.settings import REJECT
from edge.sorter.traffic import Rider, Shot, rides_along

MAX_LATE_S = 0.25
ODOMETRY_NOISE_MM = 3.0


class Firing:
    def __init__(self, queue: Queue, pulse_ids: Iterator[int]) -> None:
        self.pulses: list[Pulse] = []
        self.fired: list[Rider] = []
        """Parts that have a pulse, but no outcome yet."""
        self.longest_lead_s = 0.0
        self._queue, self._pulse_ids = queue, pulse_ids
        self._last_shots: dict[str, Shot] = {}

    def dispatch(self, belt: Forecast, commit_mm: float) -> None:
        """Serve the parts whose gate is due to open within so much travel."""
        queue, travel_mm = self._queue, belt.travel_mm
        look_mm = travel_mm + commit_mm + belt.pace_mm_s * self.longest_lead_s
        place = 0
        while place < len(queue.waiting) and (rider := queue.waiting[place]).due_mm <= look_mm:
            gate = rider.gate
            if (
                gate
                and (aim := gate.aim(rider.parcel.footprint, belt.motion)).open_mm <= travel_mm + commit_mm
            ):
                self._serve(rider, gate, aim, belt)
                place = 0
            elif not gate and (rider.due_mm <= travel_mm or commit_mm == math.inf):
                queue.conclude(rider)
            else:
                place += 1

    def follow_up(self, awaits_reports: bool) -> None:
        """A part is final when the belt's travel and the link both say that its pulse met it."""
        queue, fired, self.fired = self._queue, self.fired, []
        for rider in fired:
            shot, gate = rider.shot, rider.gate
            assert shot and gate
            if shot.report and shot.report.failure:
                if queue.belt:
                    queue.reject(rider, shot.report.failure, missed=gate)
                else:
                    queue.give_up(rider, shot.report.failure)
                continue
            if rider.fire_t is None and queue.belt:
                self._check_aim(rider, gate, shot, queue.belt)
            if rider.fire_t is not None and (shot.report or not awaits_reports):
                queue.conclude(rider)
            elif rider.shot is shot:
                self.fired.append(rider)

    def lose_sight(self) -> None:
        """The belt's travel is measured no more, so pulses on their way are taken to be well aimed."""
        self._last_shots.clear()
        for rider in self.fired:
            if rider.shot and rider.fire_t is None:
                rider.fire_t = rider.shot.pulse.t

    def report(self, report: Report) -> None:
        for rider in self.fired:
            if (shot := rider.shot) and shot.pulse.id == report.id and rider.gate:
                shot.report = report
                if report.overrun_s == math.inf and not rider.gate.rejects:
                    because = "the link was lost while it was open"
                    self._queue.faults.report(alarms.bin_suspect(report.gate, because))
                elif report.overrun_s > shot.pulse.late_s:
                    swept = rider.place_mm, shot.aim.sweep[1] + shot.pace_mm_s * report.overrun_s
                    self._suspect(rider.gate, swept, f"it closed {report.overrun_s * 1000:.0f} ms late")

    def _serve(self, rider: Rider, gate: Gate, aim: Aim, belt: Forecast) -> None:
        """A last look at its neighbours, at the speed that the belt has now, and then the pulse."""
        queue = self._queue
        queue.traffic.set_sweep(rider, aim.sweep)
        if self._too_blind_for(rider, gate, belt):
            queue.reject(rider, "too_late", missed=gate)
            return
        queue.keep_apart(rider)
        if rider.gate is not gate or not rider.waiting:
            return
        last = None if gate.holds else self._last_shots.get(gate.name)
        open_mm = max(aim.open_mm, last.free_mm) if last else aim.open_mm
        if not gate.rejects and queue.traffic.sweeps_unknown(rider, gate, belt.state):
            queue.reject(rider, "too_close")
        elif last and open_mm > aim.open_mm + gate.late_mm / 2:
            if rides_along(gate, rider.place_mm - last.place_mm, belt.motion):
                self._board(rider, last, belt)
            else:
                queue.reject(rider, "too_close", missed=gate)
        elif belt.travel_mm > aim.open_mm + gate.late_mm:
            queue.reject(rider, "too_late", missed=gate)
        else:
            self._board(rider, self._shoot(rider, gate, aim, open_mm, belt), belt)

    def _too_blind_for(self, rider: Rider, gate: Gate, belt: Forecast) -> bool:
        """Stale frames widen a sweep. If it then takes in a stranger, the delay is to blame, not the feed."""
        if gate.rejects or belt.motion == belt.usual_motion:
            return False
        traffic = self._queue.traffic
        return traffic.holds_stranger(gate, rider.sweep) or traffic.sweeps_unknown(rider, gate, belt.state)

    def _board(self, rider: Rider, shot: Shot, belt: Forecast) -> None:
        self._queue.remove(rider)
        rider.shot, rider.coasted = shot, belt.state.coasting
        self.fired.append(rider)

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
            label=parcel.label if parcel.label and not rider.reason else REJECT,
            length_mm=parcel.length_mm,
            width_mm=parcel.width_mm,
        )
        self.pulses.append(pulse)
        free_mm = max(open_mm, belt.travel_mm) + belt.pace_mm_s * (aim.duration_s + gate.recovery_s)
        self._last_shots[gate.name] = Shot(pulse, aim, rider.place_mm, belt.pace_mm_s, free_mm)
        return self._last_shots[gate.name]

    def _check_aim(self, rider: Rider, gate: Gate, shot: Shot, belt: Forecast) -> None:
        pulse, aim = shot.pulse, shot.aim
        if pulse.travel_mm is not None:
            if belt.state.travel_mm >= pulse.travel_mm:
                rider.fire_t = belt.measured_time(pulse.travel_mm)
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
            self._queue.put(rider)
        elif past_mm > reach_mm + belt.speed_mm_s * max(min(aim.before_s, aim.duration_s / 2), 0):
            self._queue.reject(rider, "too_late", missed=gate)
        else:
            rider.fire_t = pulse.t

    def _suspect(self, gate: Gate, swept: Stretch, because: str) -> None:
        """The gate swept belt that it was not meant to."""
        if not gate.rejects and self._queue.traffic.holds_stranger(gate, swept):
            self._queue.faults.report(alarms.bin_suspect(gate.name, because))
