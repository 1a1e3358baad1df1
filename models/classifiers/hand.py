"""Tells a part from its mirror image by its outline, where the samples show only one hand."""

import statistics
from dataclasses import dataclass

import numpy as np
from numba import njit

from models.stored import Stored

MOST_REFERENCES = 40
NOISE = 0.012
"""Of the radius: outlines that differ by less are the same."""
MIRRORED = 1.7
"""An outline is of the other hand if it fits the samples this many times better once it is mirrored."""


@dataclass(eq=False)
class Hand(Stored):
    references: np.ndarray
    """Views × rays: the radius of taught outlines all round. Empty where both hands pass."""

    def mirrored(self, radii: np.ndarray) -> float:
        """Of one part's views: over 1 for the other hand."""
        if not len(self.references):
            return 0.0
        return statistics.median(_ratio(each, self.references) for each in radii) / MIRRORED


def fit_hand(radii: np.ndarray, groups: np.ndarray) -> Hand:
    """A kind has one hand if its held-out parts pass as they are, and many fail when mirrored."""
    rows = np.sort(np.unique(groups, return_index=True)[1])[:MOST_REFERENCES]
    radii = np.ascontiguousarray(radii[rows])
    others = [np.delete(radii, row, axis=0) if len(radii) > 1 else radii for row in range(len(radii))]
    ratios = np.array([_ratio(*pair) for pair in zip(radii, others, strict=True)])
    one_hand = ratios.max() < 1.2 and np.mean(1 / ratios > MIRRORED) > 0.3
    return Hand(radii if one_hand else radii[:0])


@njit(cache=True, nogil=True, fastmath=True)
def _ratio(radii: np.ndarray, references: np.ndarray) -> float:
    """Its least misfit at any turn as it is, over that of its mirror image."""
    rays, misfits = len(radii), np.full(2, 1e9)
    for side in range(2):
        twice = np.concatenate((radii, radii))[:: 1 - 2 * side].copy()
        for reference in references:
            for turn in range(rays):
                misfit = np.float32(0)
                for ray in range(rays):
                    misfit += (twice[turn + ray] - reference[ray]) ** 2
                misfits[side] = min(misfits[side], misfit / rays)
    return np.sqrt((misfits[0] + NOISE**2) / (misfits[1] + NOISE**2))
