"""The sizes and colours that each kind comes in. They count against a kind only beyond its samples' range.

So they tell M6 from M8 and brass from steel, and say nothing between kinds whose ranges overlap.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.features.describe import Description
from models.stored import Stored

# The readings are length, width, brightness, redness and blueness.
REPEATABILITY = np.array([0.008, 0.008, 0.08, 0.02, 0.02])
"""The least spread that a kind is taken to have beside its rivals, as a share of each reading."""
DRIFT = np.array([0.004, 0.007, 0.26, 0.063, 0.063])
"""What another belt, lamp or lane may add, and which must not reject a part."""
UNSEEN = np.array([0.02, 0.025, 0, 0, 0])
"""What one sample cannot show of its kind. It falls with their number."""
EDGE_PX = 0.5
"""How well an edge is found, which matters on small parts."""
ONE_SIZE = 0.025
USUAL_SPREADS, MOST_TOLERANCES = 2.0, 4.0


@dataclass(eq=False)
class Ranges(Stored):
    centres: np.ndarray
    """Kinds × readings, all logarithms; NaN for colour that was taught in grey."""
    spreads: np.ndarray
    tolerances: np.ndarray
    as_recorded: bool = False
    """Its sizes are those of the records. Format version 1 has the sides of the straightened part's box."""
    cut_off: bool = False
    """Parts that reach beyond their photo were taught, and their size says nothing. The line judges none."""

    def readings_of(self, descriptions: Sequence[Description]) -> np.ndarray:
        """One part's: the median of its views."""
        if len(descriptions) == 1 and self.as_recorded and not self.cut_off:
            return np.array(descriptions[0].readings)
        table = np.array([each.readings for each in descriptions])
        if not self.as_recorded:
            table[:, :2] = [each.box for each in descriptions]
        if self.cut_off and all(each.cut for each in descriptions):
            table[:, :2] = np.nan
        return np.sort(table, axis=0)[len(table) // 2]

    def penalties(self, readings: np.ndarray) -> np.ndarray:
        """What to take from each kind's logit, given one part's readings (or rows × 1 × readings)."""
        beyond = np.fmax(np.abs(readings - self.centres) / self.spreads - USUAL_SPREADS, 0)
        return 4 * np.log1p(np.square(beyond) / 8).sum(axis=-1)  # Student's t: one odd reading is no veto

    def excess(self, readings: np.ndarray, kind: int, zoom: float = 1.0) -> float:
        """Of the worst reading; 1 is the limit. `zoom` is how much coarser the view is than the samples."""
        return float(
            np.fmax.reduce(np.abs(readings - self.centres[kind]) / self._reach(kind, zoom), initial=0)
        )

    def oversize(self, readings: np.ndarray, kind: int) -> float | None:
        """None unless its kind comes in one size, and its length and width are off alike."""
        length, width = readings[:2] - self.centres[kind, :2]
        one_size = self.spreads[kind, 0] < ONE_SIZE and abs(length - width) < self._reach(kind, 1)[1]
        return float(length) if one_size else None

    def sizes_px(self, kind: int, room: float) -> np.ndarray:
        """The least and greatest length, and width, that pass."""
        return np.exp(self.centres[kind, :2, None] + room * self._reach(kind, 1)[:2, None] * [-1, 1])

    def other_colours(self, kind: int) -> list[int]:
        """The kinds that would pass for this one in size, and plainly differ from it in hue."""
        gaps = np.abs(self.centres - self.centres[kind])
        other_size = (gaps[:, :2] > (self._reach(kind, 1) + USUAL_SPREADS * self.spreads)[:, :2]).any(axis=1)
        other_hue = (gaps[:, 3:] > USUAL_SPREADS * (self.spreads + self.spreads[kind])[:, 3:]).any(axis=1)
        return np.flatnonzero(other_hue & ~other_size).tolist()

    def _reach(self, kind: int, zoom: float) -> np.ndarray:
        reach, edge_px = MOST_TOLERANCES * self.tolerances[kind], MOST_TOLERANCES * EDGE_PX * max(zoom, 1)
        for side in (0, 1):
            reach[side] = max(reach[side], edge_px / math.exp(self.centres[kind, side]))
        return reach


def fit_ranges(readings: np.ndarray, classes: np.ndarray, groups: np.ndarray) -> Ranges:
    """`readings` is views × readings, with sizes in pixels of one scale."""
    centres, spreads, tolerances = [], [], []
    for kind in range(classes.max() + 1):
        own, parts = np.ma.masked_invalid(readings[classes == kind]), len(np.unique(groups[classes == kind]))
        centre = np.ma.median(own, axis=0)
        # From the far quantile, not the variance: a kind may have two sizes or poses, or a stray sample.
        spread = (
            np.array(
                [
                    np.quantile(each.compressed(), 0.95) if each.count() else 0
                    for each in np.abs(own - centre).T
                ]
            )
            / 2
            * (1 + 3 / parts)
        )
        edge = [*0.8 * EDGE_PX / np.exp(centre[:2].filled(0)), 0, 0, 0]
        centres.append(centre.filled(np.nan))
        spreads.append(np.hypot(spread, np.hypot(REPEATABILITY, edge)))
        tolerances.append(np.hypot(spread, np.hypot(DRIFT, UNSEEN / parts)))
    return Ranges(np.array(centres), np.array(spreads), np.array(tolerances), as_recorded=True)
