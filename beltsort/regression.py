"""Compares the parts of a replay with those of an earlier one."""

import bisect
import math
from collections.abc import Sequence

from edge.parts import PartRecord

SAME_PART_S = 0.25
SAME_PART_PX = 20.0
SAME_TIME_S = 0.005


def differences(expected: Sequence[PartRecord], found: Sequence[PartRecord]) -> list[str]:
    """A line for each part that differs. Parts pair up by where and when they crossed the datum line."""
    found = sorted(found, key=lambda record: record.t)
    times = [record.t for record in found]
    pairs = sorted(
        (abs(found[new].t - was.t) / SAME_PART_S + distance / SAME_PART_PX, old, new)
        for old, was in enumerate(expected)
        for new in range(bisect.bisect(times, was.t - SAME_PART_S), bisect.bisect(times, was.t + SAME_PART_S))
        if (distance := math.hypot(found[new].x - was.x, found[new].y - was.y)) < SAME_PART_PX
    )
    missing, extra = set(range(len(expected))), set(range(len(found)))
    lines: list[tuple[PartRecord, str]] = []
    for _, old, new in pairs:
        if old in missing and new in extra:
            missing.remove(old)
            extra.remove(new)
            if changes := _changes(expected[old], found[new]):
                lines.append((expected[old], changes))
    lines += [(expected[old], "expected, and not found") for old in missing]
    lines += [(found[new], "found, and not expected") for new in extra]
    lines.sort(key=lambda line: line[0].t)
    return [f"Part {part.id} at {part.t:.3f} s ({part.x:.0f}, {part.y:.0f}): {what}" for part, what in lines]


def _changes(was: PartRecord, now: PartRecord) -> str:
    changes = []
    for field in ("label", "reason", "gate", "t", "fire_t"):
        old, new = getattr(was, field), getattr(now, field)
        timed = isinstance(old, float) and isinstance(new, float)
        if abs(new - old) > SAME_TIME_S if timed else old != new:
            changes.append(
                f"{field} was {'none' if old is None else old}, is {'none' if new is None else new}"
            )
    return "; ".join(changes)
