"""How far a part is from the taught views of one kind, in its look, its outline and its thread.

Each distance is measured against those of taught parts that were held out, so a kind that varies
much is given room, and one that does not is held tight.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from models.classifiers.choice import deal_folds
from models.classifiers.reduction import fit_reduction
from models.classifiers.stored import Stored
from models.features.shape import SILHOUETTE_MEASURES, PITCH_BANDS

LOOK_AXES = 32
FINE = SILHOUETTE_MEASURES + len(PITCH_BANDS)
"""A row holds the look, then this many measures of outline and thread."""
NOISE = np.array([4.0, 0.005, 0.01])
"""Squared distances that another belt, lamp or lens may add. They keep identical samples from being too strict."""
LEAST_SCATTER = np.array([0.12, 0.15, 0.15])


@dataclass(eq=False)
class Likeness(Stored):
    mean_look: np.ndarray
    axes: np.ndarray
    references: np.ndarray
    """Measures × taught views, with the look on its principal axes."""
    usual: np.ndarray
    """For look, outline and thread: the median log distance of held-out views."""
    scatter: np.ndarray
    """From that median to their 90th percentile."""

    def strangeness(self, rows: np.ndarray) -> float:
        """Of one part's views. 0 is typical, and about 1 in 10 good parts is over 1."""
        distances = np.sort(self.log_distances(rows), axis=0)
        middle = (distances[len(rows) // 2] + distances[(len(rows) - 1) // 2]) / 2
        excess = np.maximum((middle - self.usual) / self.scatter, 0)
        return float(excess @ excess / len(excess)) ** 0.5

    def log_distances(self, rows: np.ndarray) -> np.ndarray:
        return 0.5 * np.log(_nearest(rows, self.mean_look, self.axes, self.references) + NOISE)


def fit_likeness(rows: np.ndarray, groups: np.ndarray, taken: np.ndarray) -> Likeness:
    """`groups` tells the parts apart. `taken` marks the real views; the others are variations of them."""
    folds = deal_folds(np.zeros_like(groups), groups)
    if folds.max() < 0:  # one part: all there is to go by is how its variations differ from it
        folds = np.where(taken, -1, np.arange(len(rows)) % 2)
    held_out = np.vstack(
        [
            _index(rows[folds != fold]).log_distances(rows[folds == fold])
            for fold in np.unique(folds[folds >= 0])
        ]
    )
    likeness = _index(rows)
    likeness.usual = np.median(held_out, axis=0)
    likeness.scatter = np.hypot(np.quantile(held_out, 0.9, axis=0) - likeness.usual, LEAST_SCATTER)
    return likeness


def _index(rows: np.ndarray) -> Likeness:
    look = fit_reduction(rows[:, :-FINE], "pca", LOOK_AXES)
    assert look.axes is not None
    references = np.hstack([look.apply(rows[:, :-FINE]), rows[:, -FINE:]]).T
    return Likeness(look.offset, look.axes, np.ascontiguousarray(references), np.zeros(3), np.ones(3))


@njit(cache=True, nogil=True, fastmath=True)
def _nearest(rows: np.ndarray, mean_look: np.ndarray, axes: np.ndarray, references: np.ndarray) -> np.ndarray:
    """For each row and aspect, the mean squared distance to the three nearest references."""
    nearest = np.zeros((len(rows), 3))
    measures, look = np.zeros(len(references), np.float32), np.zeros(len(mean_look), np.float32)
    distances = np.zeros(references.shape[1], np.float32)
    bounds = 0, len(axes), len(axes) + SILHOUETTE_MEASURES, len(measures)
    for row in range(len(rows)):
        off_axes = np.float32(0)
        for i in range(len(look)):
            look[i] = rows[row, i] - mean_look[i]
            off_axes += look[i] * look[i]
        for axis in range(len(axes)):
            along = np.float32(0)
            for i in range(len(look)):
                along += look[i] * axes[axis, i]
            measures[axis], off_axes = along, off_axes - along * along
        for i in range(FINE):
            measures[len(axes) + i] = rows[row, len(look) + i]
        for aspect in range(3):
            for i in range(len(distances)):
                distances[i] = max(off_axes, 0) if aspect == 0 else 0
            for measure in range(bounds[aspect], bounds[aspect + 1]):
                values, value = references[measure], measures[measure]
                for i in range(len(distances)):
                    distances[i] += (values[i] - value) ** 2
            first = second = third = np.float32(1e30)
            for distance in distances:
                if distance < third:
                    third = max(second, distance)
                    first, second = min(first, distance), min(second, max(first, distance))
            nearest[row, aspect] = (first + second + third) / 3 if len(distances) >= 3 else first
    return nearest
