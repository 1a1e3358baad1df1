"""Holds a line's records against the ground truth."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edge.parts import PartRecord
from edge.sim.camera import SimCamera, TruePart

Match = tuple[TruePart, PartRecord]


@dataclass(frozen=True)
class Score:
    matches: list[Match]
    clumped: list[TruePart]
    """Parts with no record of their own, in a clump that was rejected as touching."""
    missed: list[TruePart]
    phantoms: list[PartRecord]
    datum_errors_mm: list[float]
    """How far each flawless part was from the datum line at its record's `t`."""
    aim_errors_mm: list[float]
    """How far each flawless part was from its gate, the gate's lead after `fire_t`."""
    length_errors_px: list[float]

    @staticmethod
    def joined(scores: Sequence[Score]) -> Score:
        columns = zip(*(vars(each).values() for each in scores), strict=True)
        return Score(*([item for items in column for item in items] for column in columns))

    @property
    def parts(self) -> int:
        return len(self.matches) + len(self.clumped) + len(self.missed)

    @property
    def wrong(self) -> list[Match]:
        return [(part, record) for part, record in self.matches if record.label not in (None, part.label)]

    @property
    def unlabelled(self) -> int:
        return self.parts - sum(record.label is not None for _, record in self.matches)

    @property
    def misjudged(self) -> list[Match]:
        """Parts that are cut off but not rejected as such, and flawless parts that are given a flaw."""
        return [
            (part, record)
            for part, record in self.matches
            if part.flaw != "touching"
            and part.flaw != (record.reason if record.reason in ("partial", "touching") else None)
        ]


def p99(errors: Sequence[float]) -> float:
    return float(np.percentile(errors, 99)) if errors else math.nan


def score(
    camera: SimCamera, records: Iterable[PartRecord], gates: Mapping[str, tuple[float, float]] | None = None
) -> Score:
    """`gates` gives each gate's `distance_mm` and `lead_ms` by name. The datum is the middle of the frame.

    A part that has not reached the datum when the clip ends may have a record, but need not.
    """
    parts, records = list(camera.parts), list(records)
    if parts and parts[0].id != 1:
        raise ValueError("the camera no longer remembers its first parts: score shorter clips")
    mm_per_px = camera.scene.mm_per_px
    sideways = "y" if camera.scene.direction in ("left", "right") else "x"
    places = np.array([(p.footprint.travel_mm, getattr(p, sideways) * mm_per_px) for p in parts]).reshape(
        -1, 2
    )
    lengths_mm = np.array([part.length_mm for part in parts])

    near: list[tuple[float, int, int]] = []
    for r, record in enumerate(records):
        distances = np.hypot(
            *(places - (camera.travel_mm(record.t), getattr(record, sideways) * mm_per_px)).T
        )
        # A clump's centroid can lie on none of its parts.
        reach = (lengths_mm + (record.length_mm or lengths_mm) * (record.reason == "touching")) / 2
        near += [(distances[p], p, r) for p in np.flatnonzero(distances <= reach).tolist()]
    record_of: dict[int, int] = {}
    used: set[int] = set()
    for _, p, r in sorted(near):
        if p not in record_of and r not in used:
            record_of[p] = r
            used.add(r)

    in_clump = {p for _, p, r in near if records[r].reason == "touching" and parts[p].flaw == "touching"}
    unmatched = [p for p, part in enumerate(parts) if p not in record_of and part.t <= camera.t]
    matches = [(parts[p], records[r]) for p, r in sorted(record_of.items())]
    flawless = [(part, record) for part, record in matches if not part.flaw]

    def miss_mm(part: TruePart, t: float, distance_mm: float = 0, lead_ms: float = 0) -> float:
        return abs(camera.travel_mm(t + lead_ms / 1000) - part.footprint.travel_mm - distance_mm)

    return Score(
        matches,
        [parts[p] for p in unmatched if p in in_clump],
        [parts[p] for p in unmatched if p not in in_clump],
        [record for r, record in enumerate(records) if r not in used],
        [miss_mm(p, r.t) for p, r in flawless],
        [miss_mm(p, r.fire_t, *gates[r.gate]) for p, r in flawless if gates and r.gate and r.fire_t],
        [abs(r.length_mm - p.length_mm) / mm_per_px for p, r in flawless if r.length_mm],
    )
