"""What is on the belt: the parts that wait for a gate, debris, and the stretches that nobody saw."""

import math
from bisect import bisect_left, bisect_right, insort
from dataclasses import dataclass
from operator import attrgetter

from edge.faults import Fault
from edge.parts import BeltState, Footprint, Outcome, Part, Pulse, Reason, Report
from edge.routing import alarms
from edge.routing.forecast import Forecast
from edge.routing.gates import PLACE_ERROR_MM, Aim, Gate, Routes, Speeds, Stretch, overlap, stretch_of

SAME_DEBRIS_MM = 2 * PLACE_ERROR_MM
_place, _due = attrgetter("place_mm"), attrgetter("due_mm")


@dataclass(slots=True, eq=False)
class SentPulse:
    """A pulse that has been handed to the link."""

    pulse: Pulse
    gate: Gate
    aim: Aim
    place_mm: float
    """The place on the belt that it is centred on."""
    last_mm: float
    """The last belt that it is meant to touch."""
    pace_mm_s: float
    free_mm: float
    """The belt's travel when the gate can open anew."""
    report: Report | None = None

    @property
    def unsure_mm(self) -> float:
        """A lead that is not half the pulse may be the gate's delay or may not, so the ends are unsure."""
        return self.pace_mm_s * abs(self.gate.lead_s - self.gate.pulse_s / 2)

    def takes(self, footprint: Footprint, beyond_mm: float = 0.0) -> bool:
        behind_mm = footprint.travel_mm - self.place_mm
        within = -self.aim.ahead_mm - beyond_mm <= behind_mm <= self.aim.behind_mm + beyond_mm
        return within and self.gate.covers(footprint)


@dataclass(slots=True, eq=False)
class RoutedPart:
    """A part on its way, with the gate that it is bound for. Debris is one with no gate and no outcome."""

    part: Part
    place_mm: float
    routes: Routes
    gate: Gate | None
    reason: Reason | None
    doubt_mm: float = 0.0
    """`Forecast.doubt_mm` when it was seen."""
    view_end_mm: float = -math.inf
    """The belt ahead of this had left the picture by then."""
    last_chance: Gate | None = None
    """A reject gate before its own, at which it must leave if its own cannot serve it."""
    due_mm: float = 0.0
    """The belt's travel when it is at the next gate that matters to it, or past the last one."""
    open_mm: float = -math.inf
    """It needs no thought until a pulse that opens at this travel is due."""
    shift_mm: float = 0.0
    """How far behind its centroid its pulse was last planned."""
    waiting: bool = False
    sent: SentPulse | None = None
    fire_t: float | None = None
    """Set once the belt's measured travel has shown that the pulse met the part."""
    coasted: bool = False


class Traffic:
    def __init__(self) -> None:
        self.belt: Forecast | None = None
        """None before the first frame, and from a fault until the next frame after it."""
        self.parts: list[RoutedPart] = []
        """In belt order. They stay after their outcome, because a gate may have missed them."""
        self.unseen: list[Stretch] = []
        self.waiting: list[RoutedPart] = []
        """The next one due comes first."""
        self.outcomes: list[Outcome] = []
        self.faults: list[Fault] = []
        """Raised since the last turn."""
        self.must_stop = False
        self._radius_mm = 0.0

    def raise_fault(self, fault: Fault) -> None:
        self.faults.append(fault)
        self.must_stop |= not fault.warning

    def add(self, routed: RoutedPart) -> None:
        if belt := self.belt:
            routed.doubt_mm, routed.view_end_mm = belt.doubt_mm, belt.state.in_view_mm[0]
        footprint = routed.part.footprint
        self._radius_mm = max(self._radius_mm, footprint.ahead_mm, footprint.behind_mm)
        insort(self.parts, routed, key=_place)

    def add_debris(self, footprint: Footprint, routes: Routes) -> None:
        """The same speck is reported for as long as it is in view."""
        (first_mm, last_mm), (low_mm, high_mm) = stretch_of(footprint), footprint.across_mm
        for other in self.near((first_mm, last_mm)):
            known, sides = stretch_of(other.part.footprint), other.part.footprint.across_mm
            beyond_mm = known[0] - first_mm, last_mm - known[1], sides[0] - low_mm, high_mm - sides[1]
            if other.part.id < 0 and max(beyond_mm) < SAME_DEBRIS_MM / 2:
                return
        self.add(
            RoutedPart(
                Part(-1, footprint, None, "unknown", 0, 0), footprint.travel_mm, routes, None, "unknown"
            )
        )

    def near(self, stretch: Stretch) -> list[RoutedPart]:
        """All that may reach into the stretch."""
        parts, radius_mm = self.parts, self._radius_mm
        if parts and self.belt:
            radius_mm += self.belt.doubt_mm - parts[0].doubt_mm
        first = bisect_left(parts, stretch[0] - radius_mm, key=_place)
        return parts[first : bisect_right(parts, stretch[1] + radius_mm, first, key=_place)]

    def forget_before(self, place_mm: float) -> None:
        if self.parts and self.parts[0].place_mm < place_mm:
            del self.parts[: bisect_left(self.parts, place_mm, key=_place)]
            if not self.parts:
                self._radius_mm = 0.0
        if self.unseen and self.unseen[0][1] < place_mm:
            del self.unseen[0]

    def start_afresh(self, state: BeltState, purged_to_mm: float, *, trusts_view: bool) -> None:
        """Nothing is known of the belt beyond the picture; nor of that in it, if it came during a fault."""
        first_mm, last_mm = state.in_view_mm
        self.unseen = [(-math.inf, max(first_mm if trusts_view else last_mm, purged_to_mm))]
        self.parts = [
            routed for routed in self.parts if routed.waiting or first_mm < routed.place_mm < last_mm
        ]
        for routed in self.parts:
            routed.doubt_mm, routed.view_end_mm = 0.0, first_mm

    def in_the_way(self, routed: RoutedPart, gate: Gate, around: Stretch, *, doubt: bool) -> list[Stretch]:
        """Every place, near a stretch, where something may lie that a good gate must not touch."""
        belt = self.belt
        assert belt
        blocked = []
        for other in self.near(around):
            footprint = other.part.footprint
            if other is routed or gate.accepts(other.part) or not gate.crosses(footprint):
                continue
            first_mm, last_mm = stretch_of(footprint)
            if doubt and (doubt_mm := belt.doubt_mm - other.doubt_mm) > 0:
                # What had left the picture when this part was seen is at least that far ahead of it.
                ahead_mm = routed.view_end_mm + belt.doubt_mm - routed.doubt_mm
                latest_mm = max(last_mm, ahead_mm) if last_mm < routed.view_end_mm else math.inf
                first_mm, last_mm = first_mm - doubt_mm, min(last_mm + doubt_mm, latest_mm)
            blocked.append((first_mm, last_mm))
        doubt_mm = belt.doubt_mm - routed.doubt_mm if doubt else 0.0
        blocked += [(first_mm - doubt_mm, last_mm + doubt_mm) for first_mm, last_mm in self.unseen]
        first_mm, last_mm = belt.state.in_view_mm
        if first_mm < last_mm < around[1]:
            blocked.append((last_mm, math.inf))
        if around[1] > first_mm - self._radius_mm:
            blocked += [stretch_of(each) for each in belt.state.undecided if gate.crosses(each)]
        return [stretch for stretch in blocked if overlap(stretch, around)]

    def at_stake(self, gate: Gate, around: Stretch) -> list[Footprint]:
        """The good parts that a reject gate should spare."""
        good = (other for other in self.near(around) if other.reason is None and passes(other, gate))
        return [other.part.footprint for other in good if gate.crosses(other.part.footprint)]

    def holds_stranger(self, gate: Gate, stretch: Stretch) -> bool:
        """Is there anything within the stretch that must not go to this gate's bin?"""
        parts = (routed.part for routed in self.near(stretch))
        return any(overlap(unseen, stretch) for unseen in self.unseen) or any(
            gate.touches(part.footprint, stretch) and not gate.accepts(part) for part in parts
        )

    def put(self, routed: RoutedPart) -> None:
        """It waits for its gate, or for the end of the belt."""
        footprint, gate = routed.part.footprint, routed.last_chance or routed.gate
        if gate:
            head_mm = footprint.ahead_mm if gate.settings.follow_length else 0.0
            routed.due_mm = routed.place_mm + gate.distance_mm - head_mm
        elif routed.reason is None:
            routed.due_mm = routed.place_mm + footprint.behind_mm + routed.routes.end_mm
        else:
            self._run_off(routed)
            return
        routed.waiting, routed.open_mm, routed.shift_mm = True, -math.inf, 0.0
        insort(self.waiting, routed, key=_due)

    def remove(self, routed: RoutedPart) -> None:
        if routed.waiting:
            self.waiting.remove(routed)
            routed.waiting = False

    def conclude(self, routed: RoutedPart) -> None:
        self.remove(routed)
        gate, sent = routed.gate, routed.sent
        confirmed = bool(gate and gate.confirms and sent and sent.report)
        name = gate.name if gate else None
        self.outcomes.append(
            Outcome(routed.part.id, routed.reason, name, routed.fire_t, routed.coasted, confirmed)
        )

    def give_up(self, routed: RoutedPart, reason: Reason) -> None:
        """No gate will open for it."""
        blame(routed, reason)
        routed.gate = routed.fire_t = None
        self.conclude(routed)

    def reject(self, routed: RoutedPart, reason: Reason, missed: Gate | None = None) -> None:
        """To a reject gate, if there is one beyond the gate that it has missed."""
        self.remove(routed)
        blame(routed, reason)
        routed.gate = routed.routes.reject_gate(routed.part, missed)
        routed.last_chance = routed.sent = routed.fire_t = None
        self.put(routed)

    def reject_if_purged(self, routed: RoutedPart) -> None:
        """A reject gate that is held open for an unseen stretch takes the good parts beside it too."""
        if not (routed.routes.end_is_good and routed.waiting and routed.reason is None):
            return
        speeds = self.belt.usual_speeds if self.belt else Speeds()
        for gate in routed.routes.reject_gates:
            margin_mm = gate.half_reach_mm + 2 * purge_margin_mm(gate, speeds)
            swept = ((first_mm - margin_mm, last_mm + margin_mm) for first_mm, last_mm in self.unseen)
            if passes(routed, gate) and any(gate.touches(routed.part.footprint, each) for each in swept):
                self.reject(routed, "too_close")
                return

    def _run_off(self, routed: RoutedPart) -> None:
        part, settings = routed.part, routed.routes.settings
        harmless = part.reason is None and part.label in settings.end_takes
        if routed.routes.end_is_good and not harmless:
            self.raise_fault(alarms.reject_missed(settings))
        self.conclude(routed)


def passes(routed: RoutedPart, gate: Gate) -> bool:
    """It is still on the belt when it comes to a gate that is not its own."""
    own = routed.gate
    return routed.waiting and (own is None or (own.name != gate.name and own.distance_mm >= gate.distance_mm))


def purge_margin_mm(gate: Gate, speeds: Speeds) -> float:
    swing_mm = speeds.pace_mm_s * (abs(gate.lead_s) + gate.recovery_s)
    return PLACE_ERROR_MM + speeds.stray_mm() + gate.late_mm + swing_mm


def blame(routed: RoutedPart, reason: Reason) -> None:
    """The first reason stays, unless the new one is a fault."""
    if routed.reason is None or reason == "fault":
        routed.reason = reason
