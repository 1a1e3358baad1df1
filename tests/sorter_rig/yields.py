"""Busy belts, and how many of their good parts a router that knew everything could sort."""

import random
from collections.abc import Sequence

from edge.parts import Footprint, Part
from edge.sorter.settings import GateSettings, SorterSettings

BELT_MM, JETS = 120, 8
KINDS = ("nut", "screw", "key")
STRANGERS = 0.05


def feed(count: int, cover: float | None, kinds: Sequence[str], seed: int) -> list[Part]:
    """Parts of 6 to 16 mm that cover about this share of the belt; with None, in single file 22 mm apart."""
    chance, parts, place_mm = random.Random(seed), [], 300.0
    while len(parts) < count:
        size_mm = chance.uniform(6, 16)
        place_mm += (
            chance.expovariate(cover * BELT_MM / 129 * (1 + 3 * cover)) if cover else chance.uniform(16, 28)
        )
        side_mm = chance.uniform(0, BELT_MM - size_mm) if cover else (BELT_MM - size_mm) / 2
        footprint = Footprint(place_mm, size_mm / 2, size_mm / 2, (side_mm, side_mm + size_mm))
        if not any(_overlap(footprint, other.footprint) for other in parts[-30:]):
            label = chance.choice(kinds) if chance.random() > STRANGERS else None
            parts.append(Part(len(parts), footprint, label, None if label else "unknown", size_mm, size_mm))
    return parts


def _overlap(one: Footprint, other: Footprint) -> bool:
    beside = one.across_mm[0] > other.across_mm[1] or other.across_mm[0] > one.across_mm[1]
    return not beside and abs(one.travel_mm - other.travel_mm) < one.ahead_mm + other.ahead_mm


def layout(name: str, **keys: object) -> tuple[SorterSettings, Sequence[str]]:
    """A sorter, and the kinds that are fed to it."""
    if name == "one gate":
        gates = [{"name": "nuts", "takes": "nut", "distance_mm": 300}]
    elif name == "three gates":
        gates = [{"name": kind, "takes": kind, "distance_mm": 300 + 100 * n} for n, kind in enumerate(KINDS)]
    else:
        jet = {"takes": "nut", "distance_mm": 300, "pulse_ms": 10, "reach_mm": 10}
        lane_mm = BELT_MM / JETS
        gates = [jet | {"name": f"jet{n}", "lane_mm": (n * lane_mm, (n + 1) * lane_mm)} for n in range(JETS)]
    kinds = KINDS if name == "three gates" else KINDS[:1]
    return SorterSettings.model_validate({"gates": gates, **keys}), kinds


def could_be_sorted(
    parts: Sequence[Footprint],
    labels: Sequence[str | None],
    gates: Sequence[GateSettings],
    speed_mm_s: float,
    *,
    trusts_gates: bool = False,
) -> set[int]:
    """Those that some pulse would take without touching anything else that its bin must not get.

    It knows every place exactly, and needs no margin. If it `trusts_gates`, what one gate has taken is
    gone for the next; a real gate can miss.
    """
    sortable: set[int] = set()
    for gate in sorted(gates, key=lambda gate: gate.distance_mm):
        swept_mm = gate.reach_mm + speed_mm_s * gate.pulse_ms / 1000
        low_mm, high_mm = gate.lane_mm or (-1e9, 1e9)
        in_lane = [
            n for n, part in enumerate(parts) if part.across_mm[0] <= high_mm and part.across_mm[1] >= low_mm
        ]
        strangers = [
            (parts[n].travel_mm - parts[n].ahead_mm, parts[n].travel_mm + parts[n].behind_mm)
            for n in in_lane
            if labels[n] not in gate.takes and not (trusts_gates and n in sortable)
        ]
        clear, last_mm = [], -1e18
        for first_mm, end_mm in [*sorted(strangers), (1e18, 1e18)]:
            if first_mm - last_mm > swept_mm:
                clear.append((last_mm, first_mm))
            last_mm = max(last_mm, end_mm)
        stretches = iter(clear)
        first_mm, last_mm = next(stretches)
        for n in sorted(in_lane, key=lambda n: parts[n].travel_mm):
            while last_mm < parts[n].travel_mm:
                first_mm, last_mm = next(stretches)
            covered = low_mm <= sum(parts[n].across_mm) / 2 <= high_mm
            if labels[n] in gate.takes and covered and first_mm < parts[n].travel_mm:
                sortable.add(n)
    return sortable
