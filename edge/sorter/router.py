"""Turns decided parts into gate pulses, and gives each part one outcome. It has no clock and no port."""

import itertools
import math
from collections import deque
from dataclasses import replace

from edge.faults import FaultBoard
from edge.parts import BeltState, Outcome, Parcel
from edge.sorter import alarms
from edge.sorter.firing import Firing
from edge.sorter.forecast import Forecast
from edge.sorter.pulses import Pulse, Report
from edge.sorter.purge import Purge
from edge.sorter.queue import Queue
from edge.sorter.routes import Routes
from edge.sorter.settings import SorterSettings
from edge.sorter.traffic import Rider

REMEMBER_MM = 2000.0
"""Parts are remembered this far past the last gate, for long sweeps and for a belt that reverses."""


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
        self._queue = Queue(faults)
        pulse_ids = itertools.count()
        self._firing, self._purge = Firing(self._queue, pulse_ids), Purge(pulse_ids)
        self._margins_s: deque[float] = deque(maxlen=100)
        self._rejects_in_a_row = 0
        self.use(settings)

    def use(self, settings: SorterSettings) -> None:
        """Route new parts by these settings. Those on their way keep their gates."""
        self._routes = Routes(settings)
        self._firing.longest_lead_s = max([self._firing.longest_lead_s, *(g.lead_s for g in settings.gates)])
        if self._queue.belt:
            self._queue.belt.use(settings)

    @property
    def margin_s(self) -> float | None:
        """The least time between deciding a part and opening its gate, over recent parts."""
        return min(tuple(self._margins_s), default=None)

    def halt(self) -> None:
        """As for a fault, until `resume`."""
        self._held = True
        self._stop_sorting()

    def resume(self) -> None:
        self._held = False

    def add(self, parcel: Parcel) -> None:
        queue, halted = self._queue, self._halted()
        if not self._routes.gates:
            queue.outcomes.append(Outcome(parcel.id, "fault" if halted else parcel.reason, None, None))
            return
        rider = Rider(parcel, parcel.footprint.travel_mm, self._routes, *self._routes.route(parcel))
        queue.traffic.add(rider)
        if halted:
            queue.give_up(rider, "fault")
            self._forget_passed(rider.place_mm)  # a belt may run on through a fault for days
            return
        queue.put(rider)
        queue.keep_apart(rider)
        self._keep_score(rider)

    def report(self, report: Report) -> None:
        """The link's word on a pulse."""
        self._firing.report(report)
        belt, unseen = self._queue.belt, self._queue.traffic.unseen
        if report.part is None and report.failure and belt and belt.moving:
            # The last pulses of a purge may cover only the margin behind the unseen belt.
            gate = next(gate for gate in self._routes.gates if gate.name == report.gate)
            at_gate_mm = belt.measured_travel_mm(report.t) - gate.distance_mm
            if any(at_gate_mm <= last_mm for _, last_mm in unseen):
                self._faults.report(alarms.belt_unchecked(self._routes.settings))

    def advance(self, state: BeltState | None, now: float) -> tuple[list[Pulse], list[Outcome]]:
        """Call it after each frame, and with no state while there is none. `now` is on the frames' clock."""
        queue, firing = self._queue, self._firing
        # From the first turn: the write waits for the disk, which must not happen once the belt has started.
        unchecked = alarms.belt_unchecked(self._routes.settings) if self._routes.end_is_good else None
        self._faults.leave_for_next_start(unchecked)
        if not self._halted() and state and self._routes.gates:
            self._see(state)
        if belt := queue.belt:
            belt.now = now
        if firing.fired:
            firing.follow_up(self.awaits_reports)
        if belt and queue.waiting and belt.state.speed_mm_s >= 0:
            firing.dispatch(belt, belt.commit_mm)
        if self._routes.end_is_good and not self._halted():
            self._clear_unseen_belt(belt, now)
        return self._hand_over()

    def finish(self) -> tuple[list[Pulse], list[Outcome]]:
        """There are no more frames, and the belt goes on at its last speed. Call it again after reports."""
        queue = self._queue
        if not self._halted() and queue.belt and queue.belt.moving:
            queue.belt.state = replace(queue.belt.state, in_view_mm=(0.0, 0.0), undecided=())
            self._firing.dispatch(queue.belt, math.inf)
        self._faults.leave_for_next_start(None)
        queue.belt = None
        self._firing.lose_sight()
        self._firing.follow_up(self.awaits_reports)
        for rider in list(queue.waiting):  # the belt stands still
            if rider.gate:
                queue.give_up(rider, "too_late")
            else:
                queue.conclude(rider)
        return self._hand_over()

    def _hand_over(self) -> tuple[list[Pulse], list[Outcome]]:
        news = self._firing.pulses, self._queue.outcomes
        self._firing.pulses, self._queue.outcomes = [], []
        return news

    def _halted(self) -> bool:
        halted = self._held or self._faults.stopping
        if self._stops != self._faults.stops:
            self._stops = self._faults.stops
            self._stop_sorting()
        return halted

    def _stop_sorting(self) -> None:
        queue = self._queue
        belt, queue.belt = queue.belt, None
        if belt and belt.moving and self._routes.end_is_good:
            self._faults.report(alarms.belt_unchecked(self._routes.settings))
        self._firing.lose_sight()
        self._purge.until_t.clear()
        for rider in list(queue.waiting):
            queue.give_up(rider, "fault")

    def _see(self, state: BeltState) -> None:
        queue, routes = self._queue, self._routes
        unseen_before = len(queue.traffic.unseen)
        if belt := queue.belt:
            belt.update(state)
            if (seen_to_mm := belt.previous.in_view_mm[1]) < state.in_view_mm[0]:  # many frames were lost
                queue.traffic.unseen.append((seen_to_mm, state.in_view_mm[0]))
        else:
            queue.belt, unseen_before = Forecast(state, routes.settings), 0
            queue.traffic.start_afresh(state, self._purge.swept_to_mm(routes.reject_gates, queue.belt))
        if len(queue.traffic.unseen) > unseen_before:
            for rider in list(queue.waiting):
                queue.keep_apart(rider)
        self._forget_passed(state.travel_mm)

    def _forget_passed(self, travel_mm: float) -> None:
        self._queue.traffic.forget_before(travel_mm - self._routes.end_mm - REMEMBER_MM)

    def _clear_unseen_belt(self, belt: Forecast | None, now: float) -> None:
        for gate in self._routes.reject_gates:
            if belt is None:
                self._firing.pulses += self._purge.blindly(gate, now)
                continue
            for unseen in self._queue.traffic.unseen:
                if self._purge.has_lapsed(gate, unseen, belt):
                    self._faults.report(alarms.belt_unchecked(self._routes.settings))
                self._firing.pulses += self._purge.clear(gate, unseen, belt)

    def _keep_score(self, rider: Rider) -> None:
        belt = self._queue.belt
        if rider.gate and belt and belt.moving:
            self._margins_s.append((rider.due_mm - belt.travel_mm) / belt.speed_mm_s - rider.gate.lead_s)
        self._rejects_in_a_row = self._rejects_in_a_row + 1 if rider.reason else 0
        limit = rider.routes.settings.warn_after_rejects
        self._faults.follow("router", [alarms.many_rejects(limit)] if self._rejects_in_a_row >= limit else [])
