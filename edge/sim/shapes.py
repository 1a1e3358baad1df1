"""The shape of each kind of part, as a relief in millimetres. A part's own axis is x."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from models.base.errors import BeltsortError

Field = np.ndarray
Relief = tuple[Field, Field]
"""How far inside the outline each point lies (negative outside), and its height."""

FINISHES = {
    "steel": (1.0, 0.97, 0.94),
    "brass": (0.42, 0.83, 1.0),
    "copper": (0.45, 0.62, 1.0),
    "black": (0.26, 0.24, 0.23),
}
"""Blue, green and red reflectance."""


@dataclass(frozen=True)
class Design:
    relief: Callable[[Field, Field, float, bool], Relief]
    """Of x, y, the nominal size, and whether the part lies on its other face."""
    size_mm: float
    length: float
    """This and the width are multiples of the size."""
    width: float
    finish: str = "steel"


def _box(x: Field, y: Field, left: float, right: float, half_width: float | Field) -> Field:
    return np.minimum(np.minimum(x - left, right - x), half_width - np.abs(y))


def _barrel(y: Field, radius: float | Field) -> Field:
    return np.sqrt(np.maximum(radius**2 - y**2, 0))


def _plate(inside: Field, thickness: float, rounding: float) -> Field:
    return thickness - rounding * (1 - np.clip(inside / rounding, 0, 1)) ** 2


def _emboss(inside: Field) -> Field:
    return 0.14 * np.clip(inside / 0.4 + 0.5, 0, 1)


def _thread(x: Field, y: Field, pitch: float) -> Field:
    """1 on a crest and 0 in a root."""
    return np.abs((x + 0.12 * y) / pitch % 1 * 2 - 1)


def _screw(x: Field, y: Field, d: float, flipped: bool) -> Relief:
    """A countersunk wood screw. On its other side the thread shows half a turn on."""
    from_head = x + 3 * d
    taper = np.clip((3 * d - x) / (1.1 * d) + 0.25, 0, 1)
    thread = _thread(x + flipped * 0.2 * d, y, 0.4 * d) ** 1.5
    shank = d * np.where(from_head < 1.3 * d, 0.42, (0.34 + 0.16 * thread) * taper).astype(np.float32)
    radius = np.maximum(shank, np.minimum(0.95 * d, 1.08 * d - from_head))
    return _box(x, y, -3 * d, 3 * d, radius), _barrel(y, radius)


def _bolt(x: Field, y: Field, d: float, flipped: bool) -> Relief:
    neck = -1.85 * d
    radius = np.minimum(d * (0.43 + 0.07 * _thread(x + flipped * 0.08 * d, y, d / 6)), 2.85 * d - x)
    shank, head = _box(x, y, neck - d / 4, 2.5 * d, radius), _box(x, y, -2.5 * d, neck, 0.92 * d)
    facets = np.minimum(0.8 * d, 1.73 * (0.94 * d - np.abs(y))) + _plate(head, 0, 0.1 * d)
    return np.maximum(shank, head), np.where(head > 0, facets, _barrel(y, radius))


def _rod(x: Field, y: Field, length: float, flipped: bool) -> Relief:
    radius = 2.6 + 0.4 * _thread(x + flipped * 0.5, y, 1.0)
    return _box(x, y, -length / 2, length / 2, radius), _barrel(y, radius)


def _nut(x: Field, y: Field, d: float, flipped: bool) -> Relief:
    r, flat = np.hypot(x, y), 0.82 * d
    hexagon = flat - np.maximum(np.abs(y), 0.866 * np.abs(x) + 0.5 * np.abs(y))
    chamfers = 0.58 * np.maximum(r - 0.95 * flat, 0) + np.maximum((0.5 if flipped else 0.54) * d - r, 0)
    return np.minimum(hexagon, r - 0.42 * d), _plate(hexagon, 0.8 * d, 0.3) - chamfers


def _washer(x: Field, y: Field, d: float, flipped: bool) -> Relief:
    r = np.hypot(x, y)
    ring = np.minimum(1.05 * d - r, r - 0.53 * d)
    return ring, _plate(ring, 0.25 * d, 0.25 if flipped else 0.7)  # stamping rounds one face only


def _key(x: Field, y: Field, length: float, flipped: bool) -> Relief:
    unit = length / 52
    x, y = x / unit, (-y if flipped else y) / unit
    from_bow = np.hypot(x + 15, y)
    bow = np.minimum(11 - from_bow, np.hypot(x + 20.5, y) - 2.3)
    cuts = np.interp(x, [0, 2, 5, 8, 11, 14, 17, 20, 22, 26], [4.2, 4.2, 2, 4, 2.8, 4, 1.2, 3.6, 3.6, -1])
    blade = np.minimum(_box(x, y, -6, 26, 4.2), 0.8 * (cuts.astype(np.float32) - y))
    inside = np.maximum(np.maximum(bow, blade), _box(x, y, -6, -1, 5.8))
    groove = np.clip(_box(x, y + (0.6 if flipped else 1.8), -1, 27, 1.0), 0, 0.6)
    stamp = _box(x, y, -15, -9, 4) if flipped else 0.3 - np.abs(from_bow - 8.8)
    return inside * unit, (_plate(inside, 2.2, 0.6) - 0.8 * groove + _emboss(stamp)) * unit


def _coin(x: Field, y: Field, diameter: float, flipped: bool) -> Relief:
    unit = diameter / 22
    x, y = x / unit, y / unit
    r, bearing = np.hypot(x, y), np.arctan2(y, x)
    beads = 0.45 - np.hypot(r - 8.7, (bearing * 12 / np.pi % 1 - 0.5) * 2.3)
    if flipped:
        motif = 0.6 * (5 + 1.8 * np.cos(5 * bearing) - r)
    else:
        motif = np.maximum(_box(x, y, -4.6, -3, 4.5), 0.75 - np.abs(np.hypot(1.4 * (x - 2), y) - 3.9))
    height = _plate(11 - r, 2, 0.4) + _emboss(np.maximum(np.maximum(beads, motif), r - 10))
    return (11 - r) * unit, height * unit


DESIGNS = {
    "screw": Design(_screw, 5, 6, 1.9),
    "bolt": Design(_bolt, 6, 5, 1.84),
    "nut": Design(_nut, 8, 1.894, 1.64),
    "washer": Design(_washer, 8, 2.1, 2.1),
    "key": Design(_key, 52, 1, 22 / 52),
    "coin": Design(_coin, 22, 1, 1, "brass"),
    "rod": Design(_rod, 100, 1, 0.06),
}
_NAME = re.compile(rf"({'|'.join(DESIGNS)})(?:-m?([1-9]\d{{0,3}}))?(?:-({'|'.join(FINISHES)}))?")


def design(kind: str) -> Design:
    """`SHAPE[-SIZE][-FINISH]`, as in `nut`, `nut-m6`, `screw-black` or `coin-19-copper`."""
    name = _NAME.fullmatch(kind.lower())
    if not name:
        raise BeltsortError(
            f"The simulator cannot draw a `{kind}`.",
            f"Use one of {', '.join(DESIGNS)}, with a size in millimetres and a finish "
            f"({', '.join(FINISHES)}) if you like: nut-m6-brass.",
        )
    usual = DESIGNS[name[1]]
    size_mm = float(name[2] or usual.size_mm)
    width = 6 / size_mm if usual.relief is _rod else usual.width
    return Design(usual.relief, size_mm, usual.length, width, name[3] or usual.finish)
