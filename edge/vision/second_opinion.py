"""Checks a guessed direction against the first parts.

An empty belt can mislead: its links seem to run backwards like a wheel in a film, and a diagonal weave
seems to run sideways.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from edge.vision.blobs import Blob
from edge.vision.grid import Grid
from edge.vision.heading import Heading
from edge.vision.settings import Direction

CONVINCING_SHARE = 1 / 7
"""Of the view: how far one blob must have gone steadily another way, or blobs in all the guessed way."""


class Path(NamedTuple):
    last_shift: complex = 0j
    steady_px: float = 0.0
    steady_steps: int = 0


class SecondOpinion:
    def __init__(self, grid: Grid, heading: Heading) -> None:
        self._grid, self._heading = grid, heading
        self._convincing_px = CONVINCING_SHARE * max(grid.roi[2:])
        self._paths: dict[Blob, Path] = {}
        self._rode_px = 0.0

    @property
    def agrees(self) -> bool:
        """Enough has ridden on the belt the guessed way; it is then never guessed again."""
        return self._rode_px > 2 * self._convincing_px

    def hear(self, blobs: list[Blob], travelled_px: float) -> Direction | None:
        """Another direction than the heading's, if the blobs of successive looks show one."""
        clear = sorted(filter(self._is_clear, blobs), key=lambda blob: -blob.area_px)[:10]
        before, self._paths = self._paths, {}
        rode = complex(*self._heading.to_frame(travelled_px, 0)) - complex(*self._heading.to_frame(0, 0))
        ways = {
            new: {old: complex(new.x - old.x, new.y - old.y) for old in before if _alike(new, old)}
            for new in clear
        }
        for new, shifts in ways.items():
            self._paths[new] = Path()
            # In a crowd, some like blob lies wherever one is looked for, but the rest share the true shift.
            votes = {old: self._votes(shift, ways.values()) for old, shift in shifts.items()}
            likely = [old for old in shifts if votes[old] + 2 > max(votes.values())]
            if travelled_px > 0 and any(abs(shifts[old] - rode) < 0.3 * abs(rode) for old in likely):
                self._rode_px += travelled_px
            elif likely:
                old = min(likely, key=lambda old: abs(shifts[old]))
                shift, (last_shift, steady_px, steps) = shifts[old], before[old]
                steady = abs(shift - last_shift) < 0.6 * max(abs(shift), abs(last_shift))
                onward = Path(shift, steady_px + min(abs(shift), abs(last_shift)), steps + 1)
                self._paths[new] = onward if steady else Path(shift)
        longest = max(self._paths.values(), key=lambda path: path.steady_px, default=Path())
        direction = _direction_of(longest.last_shift)
        far = longest.steady_px > self._convincing_px + self._rode_px
        convincing = far and longest.steady_steps > 1  # three glints may lie in a line by chance
        return direction if convincing and direction != self._heading.direction else None

    def _votes(self, shift: complex, ways: Iterable[dict[Blob, complex]]) -> int:
        reach_px = 2 * self._grid.cell_px
        return sum(any(abs(other - shift) < reach_px for other in shifts.values()) for shifts in ways)

    def _is_clear(self, blob: Blob) -> bool:
        (x, y, w, h), (rows, columns) = blob.cells, self._grid.shape
        return blob.area_px > 3 * self._grid.min_area_px and 0 < x < columns - w and 0 < y < rows - h


def _alike(blob: Blob, other: Blob) -> bool:
    return abs(math.log(blob.area_px / other.area_px)) < 0.2


def _direction_of(shift: complex) -> Direction:
    if abs(shift.real) > abs(shift.imag):
        return "right" if shift.real > 0 else "left"
    return "down" if shift.imag > 0 else "up"
