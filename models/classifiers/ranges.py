"""Size and colour. They count against a kind only beyond the range that its samples showed.

So they tell M6 from M8 and brass from steel, and say nothing between kinds whose ranges overlap.
"""

from dataclasses import dataclass

import numpy as np

from models.stored import Stored

# The readings are length, width, brightness, redness and blueness.
REPEATABILITY = np.array([0.008, 0.008, 0.08, 0.02, 0.02])
"""The least spread that a kind is taken to have, as a share of each reading."""
EDGE_PX = 0.4
"""How well an edge is found, which matters on small parts."""
DRIFT = np.array([0.02, 0.025, 0.25, 0.06, 0.06])
"""What another belt, lamp or lane may add, and which must not reject a part."""
USUAL_SPREADS = 2.0


@dataclass(eq=False)
class Ranges(Stored):
    centres: np.ndarray
    """Kinds × readings, all logarithms; NaN for colour that was taught in grey."""
    spreads: np.ndarray
    tolerances: np.ndarray

    def penalties(self, readings: np.ndarray) -> np.ndarray:
        """What to take from each kind's logit, given one part's readings (or rows × 1 × readings)."""
        beyond = np.fmax(np.abs(readings - self.centres) / self.spreads - USUAL_SPREADS, 0)
        return 4 * np.log1p(np.square(beyond) / 8).sum(axis=-1)  # Student's t: one odd reading is no veto

    def deviation(self, readings: np.ndarray, kind: int) -> float:
        """How many tolerances the worst reading is from the kind's own."""
        return float(np.fmax.reduce(np.abs(readings - self.centres[kind]) / self.tolerances[kind], initial=0))

    def other_colours(self, kind: int, tolerances: float) -> list[int]:
        """The kinds that would pass for this one in size, and plainly differ from it in hue."""
        gaps = np.abs(self.centres - self.centres[kind])
        other_size = (gaps[:, :2] > tolerances * self.tolerances[kind, :2]).any(axis=1)
        other_hue = (gaps[:, 3:] > USUAL_SPREADS * (self.spreads + self.spreads[kind])[:, 3:]).any(axis=1)
        return np.flatnonzero(other_hue & ~other_size).tolist()


def fit_ranges(readings: np.ndarray, classes: np.ndarray, groups: np.ndarray) -> Ranges:
    """`readings` is views × readings, with sizes in pixels of one scale."""
    centres, spreads = [], []
    for kind in range(classes.max() + 1):
        own = np.ma.masked_invalid(readings[classes == kind])
        centre = np.ma.median(own, axis=0)
        # From the far quantile, not the variance: a kind may have two sizes, or a stray sample.
        spread = np.quantile(np.abs(own - centre).filled(0), 0.95, axis=0) / 2
        floor = np.hypot(REPEATABILITY, [*EDGE_PX / np.exp(centre[:2].filled(0)), 0, 0, 0])
        few = 1 + 3 / len(np.unique(groups[classes == kind]))
        centres.append(centre.filled(np.nan))
        spreads.append(np.hypot(spread * few, floor))
    return Ranges(np.array(centres), np.array(spreads), np.hypot(spreads, DRIFT))
