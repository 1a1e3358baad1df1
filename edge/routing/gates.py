"""Which gate takes a part, and what that gate's pulse sweeps.

A stretch of belt is given as `Footprint.travel_mm` is: the part that comes first has the lowest number.
"""

from dataclasses import dataclass
from typing import NamedTuple

from edge.parts import Footprint, Part, Reason
from edge.sorter.settings import MAX_PULSE_MS, REJECT, GateSettings, SorterSettings

Stretch = tuple[float, float]
PLACE_ERROR_MM = 1.5
"""How far the vision may misplace a part."""
JITTER_S = 0.002
"""Every pulse has room to be this late."""


def overlap(first: Stretch, second: Stretch) -> bool:
    return first[0] <= second[1] and second[0] <= first[1]


def stretch_of(footprint: Footprint) -> Stretch:
    return footprint.travel_mm - footprint.ahead_mm, footprint.travel_mm + footprint.behind_mm


def _within(value: float, span: Stretch | None) -> bool:
    return span is None or span[0] <= value <= span[1]


@dataclass(frozen=True, slots=True)
class Speeds:
    speed_mm_s: float = 0.0
    pace_mm_s: float = 0.0
    """The belt's recent top speed, to which it may return during a pulse."""
    ramp_mm_s2: float = 0.0
    """How hard it may brake or start unnoticed: not at all, with an encoder."""
    blind_s: float = 0.0
    """From the frame by which a pulse is timed, to its opening."""

    def stray_mm(self, after_s: float = 0.0) -> float:
        """How far the belt may be from its forecast, so long after a pulse opens."""
        blind_s = self.blind_s + after_s
        return min(self.ramp_mm_s2 * blind_s**2 / 2, self.pace_mm_s * blind_s)


class Aim(NamedTuple):
    """A pulse that is centred on a part."""

    open_mm: float
    """The belt's travel when the gate opens."""
    before_s: float
    """From the opening to the centroid's arrival."""
    duration_s: float
    sweep: Stretch
    """All the belt that the gate may touch, with room for every usual error."""
    ahead_mm: float
    """It takes centroids from this far ahead of the one that it is aimed at,"""
    behind_mm: float
    """and to this far behind."""


class Gate:
    def __init__(self, settings: GateSettings, sorter: SorterSettings) -> None:
        self.settings = settings
        self.name = settings.name
        self.distance_mm = settings.distance_mm
        self.half_reach_mm = settings.reach_mm / 2
        self.lead_s = settings.lead_s
        self.pulse_s = settings.pulse_ms / 1000
        self.recovery_s = settings.recovery_ms / 1000
        self.late_mm = min(sorter.late_mm, max(self.half_reach_mm, 1.0))
        self.rejects = REJECT in settings.takes
        self.holds = not self.recovery_s and not sorter.is_device_timed(settings)
        """Pulses that overlap join into one."""
        self.ends_late = sorter.is_device_timed(settings) or sorter.encoder_mm_per_count is not None
        """A pulse that opens late also closes late."""
        self.confirms = sorter.wire.answers

    def accepts(self, part: Part) -> bool:
        """Its bin is a right one for this part."""
        return part.reason is None and part.label in self.settings.takes and self.fits(part)

    def fits(self, part: Part) -> bool:
        sizes = self.settings
        return _within(part.length_mm, sizes.length_mm) and _within(part.width_mm, sizes.width_mm)

    def covers(self, footprint: Footprint) -> bool:
        return _within(sum(footprint.across_mm) / 2, self.settings.lane_mm)

    def touches(self, footprint: Footprint, sweep: Stretch) -> bool:
        return overlap(stretch_of(footprint), sweep) and self.crosses(footprint)

    def crosses(self, footprint: Footprint) -> bool:
        """Some of it lies in this gate's lane."""
        lane = self.settings.lane_mm
        return lane is None or overlap(footprint.across_mm, lane)

    def aim(self, footprint: Footprint, speeds: Speeds) -> Aim:
        centre_mm, pace = footprint.travel_mm, speeds.pace_mm_s
        head_s = tail_s = 0.0
        if self.settings.follow_length:
            spare_s = MAX_PULSE_MS / 1000 - self.pulse_s
            s_per_mm = min(1 / max(pace, 1), spare_s / max(footprint.ahead_mm + footprint.behind_mm, 1))
            head_s, tail_s = footprint.ahead_mm * s_per_mm, footprint.behind_mm * s_per_mm
        before_s, duration_s = self.lead_s + head_s, head_s + self.pulse_s + tail_s
        speed, half_s = speeds.speed_mm_s, self.pulse_s / 2
        opens_mm = centre_mm - speed * before_s
        # A long lead means a slow gate, which still acts after its pulse has ended.
        closes_mm = max(opens_mm + pace * duration_s, centre_mm + pace * (half_s + tail_s))
        first_mm = centre_mm - pace * max(before_s, half_s if before_s < 0 else 0)
        last_mm = closes_mm + pace * (self.recovery_s + JITTER_S)
        margin_mm = self.half_reach_mm + PLACE_ERROR_MM
        return Aim(
            opens_mm + self.distance_mm,
            before_s,
            duration_s,
            (
                first_mm - margin_mm - speeds.stray_mm(),
                last_mm + margin_mm + speeds.stray_mm(duration_s + self.recovery_s),
            ),
            self.half_reach_mm + speed * (head_s + max(min(self.lead_s, half_s), 0)),
            self.half_reach_mm + speed * (tail_s + max(min(self.pulse_s - self.lead_s, half_s), 0)),
        )


class Routes:
    """One recipe's way from parts to gates."""

    def __init__(self, settings: SorterSettings) -> None:
        self.settings = settings
        self.gates = [Gate(gate, settings) for gate in settings.gates]
        self.reject_gates = [gate for gate in self.gates if gate.rejects]
        self.end_is_good = settings.end_is_good
        self.widest_mm = max((gate.half_reach_mm for gate in self.gates), default=0.0)
        self.longest_s = max((max(gate.lead_s, 0) + gate.pulse_s / 2 for gate in self.gates), default=0.0)
        self.end_mm = max((gate.distance_mm + gate.half_reach_mm for gate in self.gates), default=0.0)

    def route(self, part: Part) -> tuple[Gate | None, Reason | None]:
        """No gate means off the end."""
        reason = part.reason
        if reason is None:
            takers = [gate for gate in self.gates if part.label in gate.settings.takes]
            fitting = [gate for gate in takers if gate.fits(part)]
            gate = next((gate for gate in fitting if gate.covers(part.footprint)), None)
            if gate or part.label in self.settings.end_takes:
                return gate, None
            reason = "size" if takers and not fitting else "unrouted"
        return self.reject_gate(part), reason

    def reject_gate(self, part: Part, beyond: Gate | None = None) -> Gate | None:
        ahead = (gate for gate in self.reject_gates if not beyond or gate.distance_mm > beyond.distance_mm)
        return next((gate for gate in ahead if gate.fits(part) and gate.covers(part.footprint)), None)

    def last_chance(self, part: Part, gate: Gate) -> Gate | None:
        """The reject gate that comes before a part's own, if none comes after it."""
        return None if gate.rejects or self.reject_gate(part, gate) else self.reject_gate(part)
