"""Holds the reject gates open while belt that nobody saw goes by, where the end is a good bin."""

import math
from collections.abc import Iterator

from edge.parts import Pulse
from edge.routing.forecast import Forecast
from edge.routing.gates import Gate, Stretch, overlap
from edge.routing.traffic import purge_margin_mm

AHEAD_S = 0.8
"""If the loop hangs, the gate stays open for up to this long, by when `ready` has stopped the belt."""
STEP_S = 0.1
LEAST_LATE_S = 0.02
JOIN_S = 0.005
"""Pulses for a gate that holds overlap by this much; those for others leave this much between them."""


class Purge:
    def __init__(self, pulse_ids: Iterator[int]) -> None:
        self._pulse_ids = pulse_ids
        self.until_t: dict[str, float] = {}
        """For each gate, the time up to which it has been given pulses."""

    def blindly(self, gate: Gate, now: float) -> Iterator[Pulse]:
        """Before the belt has been measured."""
        return self._pulses(
            gate, max(now, self.until_t.get(gate.name, now)), now + AHEAD_S, math.inf, LEAST_LATE_S
        )

    def swept_to_mm(self, gates: list[Gate], belt: Forecast) -> float:
        """How far up the belt the blind pulses will reach."""
        ends = ((self.until_t[gate.name], gate) for gate in gates if gate.name in self.until_t)
        return max((belt.measured_travel_mm(t) - gate.distance_mm for t, gate in ends), default=-math.inf)

    def clear(self, gate: Gate, unseen: Stretch, belt: Forecast) -> Iterator[Pulse]:
        margin_mm, until_t = purge_margin_mm(gate, belt.speeds), self.until_t.get(gate.name, belt.now)
        first_t = max(belt.time_of(unseen[0] + gate.distance_mm - margin_mm), until_t)
        end_mm = unseen[1] + gate.distance_mm + margin_mm
        # Far ahead, but not so far that a belt which speeds up could bring good parts under the gate.
        ahead_s = max(belt.horizon_s, min(belt.soonest_s(end_mm) - STEP_S, AHEAD_S))
        late_s = max((gate.late_mm + gate.half_reach_mm) / max(belt.pace_mm_s, 1.0), LEAST_LATE_S)
        if first_t > max(belt.now + belt.horizon_s, until_t):
            ahead_s = 0.0  # the stretch is not there yet
        return self._pulses(gate, first_t, belt.now + ahead_s, belt.time_of(end_mm), late_s)

    def has_lapsed(self, gate: Gate, unseen: Stretch, belt: Forecast) -> bool:
        """Did the loop come too late, so that some of the stretch has passed a closed gate?"""
        if belt.previous is belt.state and gate.name not in self.until_t:
            return False
        since_t = max(self.until_t.get(gate.name, -math.inf), belt.previous.t)
        first_mm, last_mm = belt.measured_travel_mm(since_t), belt.travel_mm
        passed = first_mm - gate.distance_mm, last_mm - gate.distance_mm
        return since_t < belt.now and last_mm - first_mm > gate.half_reach_mm and overlap(passed, unseen)

    def _pulses(
        self, gate: Gate, t: float, plan_to_t: float, last_t: float, late_s: float
    ) -> Iterator[Pulse]:
        while t < min(plan_to_t, last_t):
            duration_s = min(STEP_S, last_t - t) + 2 * JOIN_S if gate.holds else gate.pulse_s
            yield Pulse(next(self._pulse_ids), gate.name, t, duration_s, late_s=min(late_s, duration_s))
            t += duration_s + (-JOIN_S if gate.holds else gate.recovery_s + JOIN_S)
            self.until_t[gate.name] = t
