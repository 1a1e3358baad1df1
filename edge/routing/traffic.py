"""The parts that wait for a gate, the stretches that nobody saw, and who is in whose way."""

import math
from bisect import bisect_left, bisect_right, insort
from dataclasses import dataclass
from operator import attrgetter

from edge.faults import Fault
from edge.parts import BeltState, Outcome, Part, Pulse, Reason, Report
from edge.routing import alarms
from edge.routing.forecast import Forecast
from edge.routing.gates import Aim, Gate, Routes, Speeds, Stretch, overlap, stretch_of

_place = attrgetter("place_mm")


@dataclass(slots=True, eq=False)
class SentPulse:
    """A pulse that has been handed to the link."""

    pulse: Pulse
    aim: Aim
    place_mm: float
    """Of the part that it was aimed at."""
    pace_mm_s: float
    free_mm: float
    """The belt's travel when the gate can open anew."""
    report: Report | None = None


@dataclass(slots=True, eq=False)
class RoutedPart:
    """A part on its way, with the gate that it is bound for."""

    part: Part
    place_mm: float
    routes: Routes
    gate: Gate | None
    reason: Reason | None
    sweep: Stretch = (0.0, 0.0)
    due_mm: float = 0.0
    """The belt's travel when it is at its gate, or past the last one."""
    waiting: bool = False
    sent: SentPulse | None = None
    fire_t: float | None = None
    """Set once the belt's measured travel has shown that the pulse met the part."""
    coasted: bool = False


class Traffic:
    def __init__(self) -> None:
        self.parts: list[RoutedPart] = []
        """In belt order. Parts stay after their outcome, because a gate may have missed them."""
        self.unseen: list[Stretch] = []
        self._radius_mm = 0.0

    def add(self, routed: RoutedPart) -> None:
        insort(self.parts, routed, key=_place)
        self._widen(routed, stretch_of(routed.part.footprint))

    def set_sweep(self, routed: RoutedPart, sweep: Stretch) -> None:
        routed.sweep = sweep
        self._widen(routed, sweep)

    def _widen(self, routed: RoutedPart, stretch: Stretch) -> None:
        self._radius_mm = max(self._radius_mm, routed.place_mm - stretch[0], stretch[1] - routed.place_mm)

    def near(self, stretch: Stretch) -> list[RoutedPart]:
        """All whose body or sweep may reach into the stretch."""
        first = bisect_left(self.parts, stretch[0] - self._radius_mm, key=_place)
        return self.parts[first : bisect_right(self.parts, stretch[1] + self._radius_mm, key=_place)]

    def forget_before(self, place_mm: float) -> None:
        if self.parts and self.parts[0].place_mm < place_mm:
            del self.parts[: bisect_left(self.parts, place_mm, key=_place)]
            if not self.parts:
                self._radius_mm = 0.0
        if self.unseen and self.unseen[0][1] < place_mm:
            del self.unseen[0]

    def start_afresh(self, state: BeltState, purged_to_mm: float) -> None:
        """Nothing is known of the belt beyond the picture, nor of the parts that a fault has rejected."""
        first_mm, last_mm = state.in_view_mm
        given_up = [stretch_of(routed.part.footprint)[1] for routed in self.parts if routed.reason == "fault"]
        self.unseen = [
            (-math.inf, max(first_mm, purged_to_mm, min(last_mm, max(given_up, default=first_mm))))
        ]
        self.parts = [
            routed for routed in self.parts if routed.waiting or first_mm < routed.place_mm < last_mm
        ]

    def sweeps_unknown(self, routed: RoutedPart, gate: Gate, state: BeltState) -> bool:
        """Would its pulse touch belt that was not seen, or a part that is not decided yet?"""
        first_mm, last_mm = state.in_view_mm
        return (
            first_mm < last_mm < routed.sweep[1]
            or any(overlap(stretch, routed.sweep) for stretch in self.unseen)
            or any(gate.touches(footprint, routed.sweep) for footprint in state.undecided)
        )

    def holds_stranger(self, gate: Gate, stretch: Stretch) -> bool:
        """Is there anything within the stretch that must not go to this gate's bin?"""
        parts = (routed.part for routed in self.near(stretch))
        return any(overlap(unseen, stretch) for unseen in self.unseen) or any(
            gate.touches(part.footprint, stretch) and not gate.accepts(part) for part in parts
        )

    def is_purged(self, routed: RoutedPart, speeds: Speeds) -> bool:
        """Will it be caught by a reject gate that is held open for an unseen stretch?"""
        for gate in routed.routes.reject_gates if routed.routes.end_is_good else ():
            margin_mm = gate.half_reach_mm + 2 * purge_margin_mm(gate, speeds)
            for first_mm, last_mm in self.unseen:
                if gate.touches(routed.part.footprint, (first_mm - margin_mm, last_mm + margin_mm)):
                    return routed.gate is None or routed.gate.distance_mm >= gate.distance_mm
        return False


def purge_margin_mm(gate: Gate, speeds: Speeds) -> float:
    return speeds.slack_mm + gate.late_mm + speeds.pace_mm_s * (abs(gate.lead_s) + gate.recovery_s)


def rides_along(gate: Gate, behind_mm: float, speeds: Speeds) -> bool:
    """Does a pulse surely take a second part, this far behind the one that it is aimed at?"""
    return abs(behind_mm) <= max(gate.half_reach_mm - speeds.slack_mm, 0)


def disturbs(routed: RoutedPart, other: RoutedPart, speeds: Speeds) -> bool:
    """Could the pulse for `routed` send `other` to a bin that its record will not name?"""
    gate = routed.gate
    if gate is None or other is routed or not gate.touches(other.part.footprint, routed.sweep):
        return False
    if gate.rejects:
        goes_earlier = other.gate is not None and other.gate.distance_mm < gate.distance_mm
        same_bin = other.gate is not None and other.gate.name == gate.name
        return other.reason is None and not goes_earlier and not same_bin
    if other.reason or other.gate is None or not gate.accepts(other.part):
        return True
    if other.gate.name != gate.name:
        return other.gate.distance_mm > gate.distance_mm
    behind_mm = other.place_mm - routed.place_mm
    return not (gate.holds or behind_mm < 0 or rides_along(gate, behind_mm, speeds))


class Queue:
    def __init__(self) -> None:
        self.faults: list[Fault] = []
        """Raised since the last turn."""
        self.must_stop = False
        self.belt: Forecast | None = None
        """None before the first frame, and from a fault until the next frame after it."""
        self.traffic = Traffic()
        self.waiting: list[RoutedPart] = []
        """The next one due comes first."""
        self.outcomes: list[Outcome] = []

    @property
    def _speeds(self) -> Speeds:
        return self.belt.usual_speeds if self.belt else Speeds()

    def raise_fault(self, fault: Fault) -> None:
        self.faults.append(fault)
        self.must_stop |= not fault.warning

    def put(self, routed: RoutedPart) -> None:
        footprint, gate = routed.part.footprint, routed.gate
        if gate:
            self.traffic.set_sweep(routed, gate.aim(footprint, self._speeds).sweep)
            head_mm = footprint.ahead_mm if gate.settings.follow_length else 0.0
            routed.due_mm = routed.place_mm + gate.distance_mm - head_mm
        elif routed.reason is None:
            routed.due_mm = routed.place_mm + footprint.behind_mm + routed.routes.end_mm
        else:
            self._run_off(routed)
            return
        routed.waiting = True
        insort(self.waiting, routed, key=attrgetter("due_mm"))

    def remove(self, routed: RoutedPart) -> None:
        if routed.waiting:
            self.waiting.remove(routed)
            routed.waiting = False

    def conclude(self, routed: RoutedPart) -> None:
        self.remove(routed)
        gate = routed.gate.name if routed.gate else None
        self.outcomes.append(Outcome(routed.part.id, routed.reason, gate, routed.fire_t, routed.coasted))

    def give_up(self, routed: RoutedPart, reason: Reason) -> None:
        """No gate will open for it."""
        _blame(routed, reason)
        routed.gate = routed.fire_t = None
        self.conclude(routed)

    def reject(self, routed: RoutedPart, reason: Reason, missed: Gate | None = None) -> None:
        """To a reject gate, if there is one beyond the gate that it has missed."""
        self._reroute(routed, reason, missed)
        self.keep_apart(routed)

    def keep_apart(self, newcomer: RoutedPart) -> None:
        """Reject the parts that are in each other's way, and then those to whom these are now in the way."""
        speeds, changed = self._speeds, [newcomer]

        def crowd_out(routed: RoutedPart) -> None:
            if routed.waiting and routed.reason is None:
                self._reroute(routed, "too_close")
                changed.append(routed)

        if self.traffic.unseen and self.traffic.is_purged(newcomer, speeds):
            crowd_out(newcomer)
        while changed:
            routed = changed.pop()
            first_mm, last_mm = stretch_of(routed.part.footprint)
            if routed.gate:
                first_mm, last_mm = min(first_mm, routed.sweep[0]), max(last_mm, routed.sweep[1])
            for other in self.traffic.near((first_mm, last_mm)):
                for served, swept in (routed, other), (other, routed):
                    if served.gate and disturbs(served, swept, speeds):
                        if not served.gate.rejects:
                            crowd_out(served)
                        crowd_out(swept)

    def _reroute(self, routed: RoutedPart, reason: Reason, missed: Gate | None = None) -> None:
        self.remove(routed)
        _blame(routed, reason)
        routed.gate, routed.sent, routed.fire_t = routed.routes.reject_gate(routed.part, missed), None, None
        self.put(routed)

    def _run_off(self, routed: RoutedPart) -> None:
        part, settings = routed.part, routed.routes.settings
        harmless = part.reason is None and part.label in settings.end_takes
        if routed.routes.end_is_good and not harmless:
            self.raise_fault(alarms.reject_missed(settings))
        self.conclude(routed)


def _blame(routed: RoutedPart, reason: Reason) -> None:
    """The first reason stays, unless the new one is a fault."""
    if routed.reason is None or reason == "fault":
        routed.reason = reason
