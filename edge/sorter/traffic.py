"""The parts on the belt, the stretches that nobody saw, and who is in whose way."""

import math
from bisect import bisect_left, bisect_right, insort
from dataclasses import dataclass
from operator import attrgetter

from edge.parts import BeltState, Parcel, Reason
from edge.sorter.pulses import Pulse, Report
from edge.sorter.routes import Aim, Gate, Motion, Routes, Stretch, overlap, stretch_of

_place = attrgetter("place_mm")


@dataclass(slots=True, eq=False)
class Shot:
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
class Rider:
    """A part on its way."""

    parcel: Parcel
    place_mm: float
    routes: Routes
    gate: Gate | None
    reason: Reason | None
    sweep: Stretch = (0.0, 0.0)
    due_mm: float = 0.0
    """The belt's travel when it is at its gate, or past the last one."""
    waiting: bool = False
    shot: Shot | None = None
    fire_t: float | None = None
    """Set once the belt's measured travel has shown that the shot met the part."""
    coasted: bool = False


class Traffic:
    def __init__(self) -> None:
        self.riders: list[Rider] = []
        """In belt order. Parts stay after their outcome, because a gate may have missed them."""
        self.unseen: list[Stretch] = []
        self._radius_mm = 0.0

    def add(self, rider: Rider) -> None:
        insort(self.riders, rider, key=_place)
        self._widen(rider, stretch_of(rider.parcel.footprint))

    def set_sweep(self, rider: Rider, sweep: Stretch) -> None:
        rider.sweep = sweep
        self._widen(rider, sweep)

    def _widen(self, rider: Rider, stretch: Stretch) -> None:
        self._radius_mm = max(self._radius_mm, rider.place_mm - stretch[0], stretch[1] - rider.place_mm)

    def near(self, stretch: Stretch) -> list[Rider]:
        """All whose body or sweep may reach into the stretch."""
        first = bisect_left(self.riders, stretch[0] - self._radius_mm, key=_place)
        return self.riders[first : bisect_right(self.riders, stretch[1] + self._radius_mm, key=_place)]

    def forget_before(self, place_mm: float) -> None:
        if self.riders and self.riders[0].place_mm < place_mm:
            del self.riders[: bisect_left(self.riders, place_mm, key=_place)]
            if not self.riders:
                self._radius_mm = 0.0
        if self.unseen and self.unseen[0][1] < place_mm:
            del self.unseen[0]

    def start_afresh(self, state: BeltState, purged_to_mm: float) -> None:
        """Nothing is known of the belt beyond the picture, nor of the parts that a fault has rejected."""
        first_mm, last_mm = state.in_view_mm
        given_up = [stretch_of(rider.parcel.footprint)[1] for rider in self.riders if rider.reason == "fault"]
        self.unseen = [
            (-math.inf, max(first_mm, purged_to_mm, min(last_mm, max(given_up, default=first_mm))))
        ]
        self.riders = [rider for rider in self.riders if rider.waiting or first_mm < rider.place_mm < last_mm]

    def sweeps_unknown(self, rider: Rider, gate: Gate, state: BeltState) -> bool:
        """Would its pulse touch belt that was not seen, or a part that is not decided yet?"""
        first_mm, last_mm = state.in_view_mm
        return (
            first_mm < last_mm < rider.sweep[1]
            or any(overlap(stretch, rider.sweep) for stretch in self.unseen)
            or any(gate.touches(footprint, rider.sweep) for footprint in state.undecided)
        )

    def holds_stranger(self, gate: Gate, stretch: Stretch) -> bool:
        """Is there anything within the stretch that must not go to this gate's bin?"""
        parcels = (rider.parcel for rider in self.near(stretch))
        return any(overlap(unseen, stretch) for unseen in self.unseen) or any(
            gate.touches(parcel.footprint, stretch) and not gate.accepts(parcel) for parcel in parcels
        )

    def is_purged(self, rider: Rider, motion: Motion) -> bool:
        """Will it be caught by a reject gate that is held open for an unseen stretch?"""
        for gate in rider.routes.reject_gates if rider.routes.end_is_good else ():
            margin_mm = gate.half_reach_mm + 2 * purge_margin_mm(gate, motion)
            for first_mm, last_mm in self.unseen:
                if gate.touches(rider.parcel.footprint, (first_mm - margin_mm, last_mm + margin_mm)):
                    return rider.gate is None or rider.gate.distance_mm >= gate.distance_mm
        return False


def purge_margin_mm(gate: Gate, motion: Motion) -> float:
    return motion.slack_mm + gate.late_mm + motion.pace_mm_s * (abs(gate.lead_s) + gate.recovery_s)


def rides_along(gate: Gate, behind_mm: float, motion: Motion) -> bool:
    """Does a pulse surely take a second part, this far behind the one that it is aimed at?"""
    return abs(behind_mm) <= max(gate.half_reach_mm - motion.slack_mm, 0)


def disturbs(rider: Rider, other: Rider, motion: Motion) -> bool:
    """Could the pulse for `rider` send `other` to a bin that its record will not name?"""
    gate = rider.gate
    if gate is None or other is rider or not gate.touches(other.parcel.footprint, rider.sweep):
        return False
    if gate.rejects:
        goes_earlier = other.gate is not None and other.gate.distance_mm < gate.distance_mm
        same_bin = other.gate is not None and other.gate.name == gate.name
        return other.reason is None and not goes_earlier and not same_bin
    if other.reason or other.gate is None or not gate.accepts(other.parcel):
        return True
    if other.gate.name != gate.name:
        return other.gate.distance_mm > gate.distance_mm
    behind_mm = other.place_mm - rider.place_mm
    return not (gate.holds or behind_mm < 0 or rides_along(gate, behind_mm, motion))
