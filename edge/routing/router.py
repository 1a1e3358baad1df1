"""Turns decided parts into gate pulses, and gives each part one outcome. It has no clock and no port."""

import itertools
import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from edge.faults import Fault
from edge.parts import BeltState, Outcome, Part, Pulse, Report
from edge.routing import alarms
from edge.routing.firing import Firing
from edge.routing.forecast import STANDSTILL_MM_S, Forecast
from edge.routing.gates import Routes
from edge.routing.purge import Purge
from edge.routing.traffic import RoutedPart, Traffic
from edge.sorter.settings import SorterSettings

REMEMBER_MM = 2000.0
"""Parts are remembered this far past the last gate, for long sweeps and for a belt that reverses."""


@dataclass(slots=True)
class Routing:
    pulses: list[Pulse]
    outcomes: list[Outcome]
    faults: list[Fault]
    """Those that have just latched, and the warnings that last."""


class Router:
    """A part waits in belt coordinates, gets a pulse shortly before its gate, and is final once that met it.

    While the line is `stopped`, nothing fires and every part ends as `fault`. With `reports` from a sorter,
    a part is final only once its pulse has been reported on; with None, every pulse counts as fired.
    """

    def __init__(self, settings: SorterSettings) -> None:
        self._stopped = self._missed_belt = False
        self._traffic = Traffic()
        pulse_ids = itertools.count()
        self._firing, self._purge = Firing(self._traffic, pulse_ids), Purge(pulse_ids)
        self._margins_s: deque[float] = deque(maxlen=100)
        self._rejects_in_a_row = 0
        self._many_rejects: Fault | None = None
        self._doubts: dict[str, Fault] = {}
        """Latched warnings whose cause lasts for as long as the line is stopped."""
        self.use(settings)

    def use(self, settings: SorterSettings) -> None:
        """Route new parts by these settings. Those on their way keep their gates."""
        self._routes = Routes(settings)
        self._firing.allow_for(self._routes)
        if self._traffic.belt:
            self._traffic.belt.use(settings)

    @property
    def margin_s(self) -> float | None:
        """The least time between deciding a part and opening its gate, over recent parts."""
        return min(tuple(self._margins_s), default=None)

    def advance(
        self,
        state: BeltState | None,
        parts: Sequence[Part],
        reports: Sequence[Report] | None,
        now: float,
        *,
        stopped: bool = False,
    ) -> Routing:
        """Call it after each frame, and with no state while there is none. `now` is on the frames' clock."""
        traffic, firing = self._traffic, self._firing
        self._begin_turn(reports, stopped)
        if state and self._routes.gates:
            self._see(state)
        for part in parts:
            self._add(part)
        if belt := traffic.belt:
            belt.now = now
        if firing.fired:
            firing.follow_up(awaits_reports=reports is not None)
        if belt and traffic.waiting and belt.state.speed_mm_s >= 0:
            firing.dispatch(belt, belt.commit_mm)
        if self._routes.end_is_good and not self._halted():
            self._clear_unseen_belt(belt, now)
        return self._hand_over()

    def finish(self, reports: Sequence[Report] | None = None, *, stopped: bool = False) -> Routing:
        """There are no more frames, and the belt goes on at its last speed. Call it again after reports."""
        traffic = self._traffic
        self._begin_turn(reports, stopped)
        if not self._halted() and traffic.belt and traffic.belt.moving:
            traffic.belt.state = replace(traffic.belt.state, in_view_mm=(0.0, 0.0), undecided=())
            self._firing.dispatch(traffic.belt, math.inf)
        traffic.belt = None
        self._firing.lose_sight()
        self._firing.follow_up(awaits_reports=reports is not None)
        for routed in list(traffic.waiting):  # the belt stands still
            if routed.gate:
                traffic.give_up(routed, "too_late")
            else:
                traffic.conclude(routed)
        return self._hand_over()

    def halt(self, *, unmeasured_motion: bool = False) -> None:
        """Track of the belt was lost, if only for a moment: the parts on their way end as `fault`."""
        traffic = self._traffic
        belt, traffic.belt = traffic.belt, None
        self._missed_belt |= belt is not None
        moved_past_gate = belt.moving if belt else unmeasured_motion and bool(self._purge.until_t)
        if moved_past_gate and self._routes.end_is_good:
            traffic.raise_fault(alarms.belt_unchecked(self._routes.settings))
        self._firing.lose_sight()
        self._purge.until_t.clear()
        for routed in list(traffic.waiting):
            traffic.give_up(routed, "fault")

    def _begin_turn(self, reports: Sequence[Report] | None, stopped: bool) -> None:
        for report in reports or ():
            self._hear(report)
        self._traffic.must_stop |= stopped and not self._stopped
        self._stopped = stopped

    def _halted(self) -> bool:
        """A fault of its own stops it at once, before the line has heard of that."""
        if self._traffic.must_stop:
            self.halt()
            self._traffic.must_stop, self._stopped = False, True
        return self._stopped

    def _add(self, part: Part) -> None:
        traffic, halted = self._traffic, self._halted()
        if not self._routes.gates:
            traffic.outcomes.append(Outcome(part.id, "fault" if halted else part.reason, None, None))
            return
        routed = RoutedPart(part, part.footprint.travel_mm, self._routes, *self._routes.route(part))
        traffic.add(routed)
        if halted:
            traffic.give_up(routed, "fault")
            self._forget_passed(routed.place_mm)  # a belt may run on through a fault for days
            return
        routed.last_chance = routed.gate and self._routes.last_chance(part, routed.gate)
        traffic.put(routed)
        if traffic.belt:
            self._firing.meet(routed, traffic.belt)
        if traffic.unseen:
            traffic.reject_if_purged(routed)
        self._keep_score(routed)

    def _hear(self, report: Report) -> None:
        self._firing.report(report)
        belt, unseen = self._traffic.belt, self._traffic.unseen
        if report.part is None and report.failure and belt and belt.moving:
            # The last pulses of a purge may cover only the margin behind the unseen belt.
            gate = next(gate for gate in self._routes.gates if gate.name == report.gate)
            at_gate_mm = belt.measured_travel_mm(report.t) - gate.distance_mm
            if any(at_gate_mm <= last_mm for _, last_mm in unseen):
                self._traffic.raise_fault(alarms.belt_unchecked(self._routes.settings))

    def _hand_over(self) -> Routing:
        traffic = self._traffic
        faults = traffic.faults
        if self._stopped:
            self._doubts |= {fault.name: fault for fault in faults if fault.warning}
            faults = [fault for fault in faults if not fault.warning] + list(self._doubts.values())
        elif self._doubts:
            self._doubts = {}
        if self._many_rejects:
            faults.append(self._many_rejects)
        if self._firing.travel_unsure:
            faults.append(alarms.TRAVEL_UNSURE)
        routing = Routing(self._firing.pulses, traffic.outcomes, faults)
        self._firing.pulses, traffic.outcomes, traffic.faults = [], [], []
        return routing

    def _see(self, state: BeltState) -> None:
        traffic, routes = self._traffic, self._routes
        if self._halted():
            self._missed_belt = True
            if routes.end_is_good and not routes.settings.has_ready and state.speed_mm_s > STANDSTILL_MM_S:
                traffic.raise_fault(alarms.belt_unchecked(routes.settings))  # nothing can stop this belt
            return
        unseen_before, debris_before = len(traffic.unseen), None
        if belt := traffic.belt:
            doubt_mm, debris_before = belt.doubt_mm, belt.state.debris
            belt.update(state)
            if lost := belt.lost_stretch(belt.doubt_mm - doubt_mm):
                traffic.unseen.append(lost)
        else:
            traffic.belt, unseen_before = Forecast(state, routes.settings), 0
            traffic.start_afresh(
                state,
                self._purge.swept_to_mm(routes.reject_gates, traffic.belt),
                trusts_view=not self._missed_belt,
            )
            self._missed_belt = False
        if state.debris is not debris_before:
            for footprint in state.debris:
                traffic.add_debris(footprint, routes)
        if len(traffic.unseen) > unseen_before:
            for routed in list(traffic.waiting):
                traffic.reject_if_purged(routed)
        self._forget_passed(state.travel_mm)

    def _forget_passed(self, travel_mm: float) -> None:
        self._traffic.forget_before(travel_mm - self._routes.end_mm - REMEMBER_MM)

    def _clear_unseen_belt(self, belt: Forecast | None, now: float) -> None:
        for gate in self._routes.reject_gates:
            if belt is None:
                self._firing.pulses += self._purge.blindly(gate, now)
                continue
            for unseen in self._traffic.unseen:
                if self._purge.has_lapsed(gate, unseen, belt):
                    self._traffic.raise_fault(alarms.belt_unchecked(self._routes.settings))
                self._firing.pulses += self._purge.clear(gate, unseen, belt)

    def _keep_score(self, routed: RoutedPart) -> None:
        belt = self._traffic.belt
        if routed.gate and belt and belt.moving:
            self._margins_s.append(
                (routed.place_mm + routed.gate.distance_mm - belt.travel_mm) / belt.speed_mm_s
                - routed.gate.lead_s
            )
        self._rejects_in_a_row = self._rejects_in_a_row + 1 if routed.reason else 0
        limit = routed.routes.settings.warn_after_rejects
        self._many_rejects = alarms.many_rejects(limit) if self._rejects_in_a_row >= limit else None
