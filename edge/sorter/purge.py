"""Holds the reject gates open while belt that nobody saw goes by, where the end is a good bin."""

import math
from collections.abc import Iterator

from edge.sorter.forecast import Forecast
from edge.sorter.pulses import Pulse
from edge.sorter.routes import Gate, Stretch
from edge.sorter.traffic import purge_margin_mm

BLIND_HORIZON_S = 0.2
"""How far ahead to plan before the belt has been measured."""
JOIN_S = 0.005
"""Pulses for a gate that holds overlap by this much; those for others leave this much between them."""


class Purge:
    def __init__(self, pulse_ids: Iterator[int]) -> None:
        self._pulse_ids = pulse_ids
        self._free_t: dict[str, float] = {}

    def pulses(self, gate: Gate, unseen: Stretch, belt: Forecast | None, now: float) -> Iterator[Pulse]:
        horizon_s, first_t, last_t = BLIND_HORIZON_S, now, math.inf
        if belt:
            shift_mm, margin_mm = gate.distance_mm, purge_margin_mm(gate, belt.motion)
            horizon_s = belt.horizon_s
            first_t = belt.time_of(unseen[0] + shift_mm - margin_mm)
            last_t = belt.time_of(unseen[1] + shift_mm + margin_mm)
        while (t := max(first_t, self._free_t.get(gate.name, now))) < min(now + horizon_s, last_t):
            if gate.holds:
                duration_s = min(horizon_s, last_t - t) + 2 * JOIN_S
                self._free_t[gate.name] = t + duration_s - JOIN_S
            else:
                duration_s = gate.pulse_s
                self._free_t[gate.name] = t + duration_s + gate.recovery_s + JOIN_S
            yield Pulse(next(self._pulse_ids), gate.name, t, duration_s, late_s=duration_s)
