"""Predicts how many good parts will reach their bin, by sending the feed that was seen past the router."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from calibration.findings import Finding
from edge.parts import BeltState, Part
from edge.routing.router import Router
from edge.sorter.settings import SorterSettings

GOOD_YIELD = 0.95
LANES = 4
VIEW_MM = 1e6
"""So wide that the ends of the feed count for nothing."""


def yield_finding(parts: Sequence[Part], sorter: SorterSettings, speed_mm_s: float, fps: float) -> Finding:
    """`parts` are all that passed, the rejects too."""
    takes = {*sorter.end_takes, *(label for gate in sorter.gates for label in gate.takes)}
    good = sum(part.reason is None and part.label in takes for part in parts)
    if not good:
        return Finding("yield", "not predicted, since no good part was seen", "note")
    reached = _sorted(parts, sorter, speed_mm_s, fps)
    reading = f"{reached} of the {good} good parts seen would reach their bin"
    if reached >= GOOD_YIELD * good:
        return Finding("yield", reading)
    trials = {"half the feed": _sorted(_spread(parts), sorter, speed_mm_s, fps)}
    trials |= {
        name: _sorted(parts, other, speed_mm_s, fps) for name, other in _other_sorters(sorter, parts).items()
    }
    better = [
        f"{count} with {name}"
        for name, count in sorted(trials.items(), key=lambda t: -t[1])
        if count > reached
    ]
    advice = f"It would be {'; '.join(better)}." if better else "Space the parts at the feeder."
    return Finding("yield", reading, "note", advice)


def _sorted(parts: Sequence[Part], sorter: SorterSettings, speed_mm_s: float, fps: float) -> int:
    first_mm = min(part.footprint.travel_mm for part in parts) - 1000
    belt = BeltState(0.0, first_mm, speed_mm_s, 1 / fps, in_view_mm=(first_mm - VIEW_MM, first_mm + VIEW_MM))
    router = Router(sorter)
    outcomes = router.advance(belt, parts, None, 0.0).outcomes + router.finish().outcomes
    return sum(outcome.reason is None for outcome in outcomes)


def _spread(parts: Sequence[Part]) -> list[Part]:
    return [
        replace(part, footprint=replace(part.footprint, travel_mm=2 * part.footprint.travel_mm))
        for part in parts
    ]


def _other_sorters(sorter: SorterSettings, parts: Sequence[Part]) -> dict[str, SorterSettings]:
    narrow = [gate.model_copy(update={"reach_mm": gate.reach_mm / 2}) for gate in sorter.gates]
    changes: dict[str, dict[str, object]] = {"gates of half the reach": {"gates": narrow}}
    if not sorter.encoder_mm_per_count:
        changes["an encoder, or a constant speed (sorter.ramp_mm_s2: 0)"] = {"ramp_mm_s2": 0}
    if not any(gate.lane_mm for gate in sorter.gates):
        sides = [side for part in parts for side in part.footprint.across_mm]
        edges = [min(sides) + (max(sides) - min(sides)) * lane / LANES for lane in range(LANES + 1)]
        jets = [
            gate.model_copy(update={"name": f"{gate.name} {lane}", "lane_mm": lane})
            for gate in sorter.gates
            for lane in pairwise(edges)
        ]
        changes[f"a row of {LANES} jets for each gate"] = {"gates": jets}
    return {name: sorter.model_copy(update=keys) for name, keys in changes.items()}
