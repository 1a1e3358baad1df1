"""How far a part is from the taught views of one kind, in its face, its outline and its thread.

Each distance is measured against those of taught parts that were held out, so a kind that varies
much is given room, and one that does not is held tight.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from models.classifiers.classifier import deal_folds, fit_reduction
from models.features.shape import PITCH_BANDS, RIPPLES
from models.stored import Stored

FACE_AXES = 32
FINE = RIPPLES + len(PITCH_BANDS)
"""A row holds the face, then this many measures of outline and thread."""

# Each of these has a value for face, outline and thread.
NOISE = np.array([3.0, 0.0004, 0.004])
"""Squared distances that mean nothing."""
UNSEEN_NOISE = np.array([8.0, 0.003, 0.012])
"""What another belt, lamp or scale may add, which samples that are all alike do not show."""
LEAST_SCATTER = 0.1
MOST_SCATTER = np.array([0.4, 0.5, 0.6])
"""So that a few bad samples cannot open a kind to anything."""


@dataclass(eq=False)
class Match(Stored):
    mean_face: np.ndarray
    axes: np.ndarray
    references: np.ndarray
    """Measures × taught views, with the face on its principal axes."""
    noise: np.ndarray
    usual: np.ndarray
    """The median log distance of held-out views."""
    scatter: np.ndarray
    """From that median to their 90th percentile."""

    def deviation(self, rows: np.ndarray) -> float:
        """Of one part's views: 0 is typical, and few good parts are over 1."""
        return self._of_distances(_nearest(rows, self.mean_face, self.axes, self.references))

    def _of_distances(self, distances: np.ndarray) -> float:
        ordered, count = np.sort(distances, axis=0), len(distances)
        median = (ordered[count // 2] + ordered[(count - 1) // 2]) / 2
        excess = np.maximum((0.5 * np.log(median + self.noise) - self.usual) / self.scatter, 0)
        return float(excess @ excess / len(excess)) ** 0.5


def fit_match(
    rows: np.ndarray, groups: np.ndarray, taken: np.ndarray, alike: float
) -> tuple[Match, dict[int, float]]:
    """Also gives each part's deviation when it was held out.

    `groups` tells the parts apart. `taken` marks the real views; the others are variations of them.
    `alike` is 1 for a kind of one size, whose size already keeps most strangers out, and 0 for a mixed one.
    """
    folds = deal_folds(np.zeros_like(groups), groups)
    if folds.max() < 0:  # one part: all there is to go by is how its variations differ from it
        folds = np.where(taken, -1, np.arange(len(rows)) % 2)
    distances = np.zeros((len(rows), 3))
    for fold in np.unique(folds[folds >= 0]):
        distances[folds == fold] = _nearest(rows[folds == fold], *_index(rows[folds != fold]))
    noise = NOISE + alike * UNSEEN_NOISE
    usual, high = np.quantile(0.5 * np.log(distances[folds >= 0] + noise), [0.5, 0.9], axis=0)
    scatter = np.minimum(np.hypot(high - usual, LEAST_SCATTER * (1 + alike)), MOST_SCATTER)
    match = Match(*_index(rows), noise, usual, scatter)
    return match, {
        part: match._of_distances(distances[taken & (groups == part)]) for part in np.unique(groups).tolist()
    }


def _index(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    face = fit_reduction(rows[:, :-FINE], "pca", FACE_AXES)
    assert face.axes is not None
    references = np.hstack([face.apply(rows[:, :-FINE]), rows[:, -FINE:]])
    return face.offset, face.axes, np.ascontiguousarray(references.T)


@njit(cache=True, nogil=True, fastmath=True)
def _nearest(rows: np.ndarray, mean_face: np.ndarray, axes: np.ndarray, references: np.ndarray) -> np.ndarray:
    """For each row and aspect, the mean squared distance to the nearest few references."""
    nearest = np.zeros((len(rows), 3))
    measures, face = np.zeros(len(references), np.float32), np.zeros(len(mean_face), np.float32)
    distances = np.zeros(references.shape[1], np.float32)
    bounds = 0, len(axes), len(axes) + RIPPLES, len(measures)
    for row in range(len(rows)):
        off_axes = np.float32(0)
        for i in range(len(face)):
            face[i] = rows[row, i] - mean_face[i]
            off_axes += face[i] * face[i]
        for axis in range(len(axes)):
            along = np.float32(0)
            for i in range(len(face)):
                along += face[i] * axes[axis, i]
            measures[axis], off_axes = along, off_axes - along * along
        for i in range(FINE):
            measures[len(axes) + i] = rows[row, len(face) + i]
        for aspect in range(3):
            for i in range(len(distances)):
                distances[i] = abs(off_axes) if aspect == 0 else np.float32(0)
            for measure in range(bounds[aspect], bounds[aspect + 1]):
                values, value = references[measure], measures[measure]
                for i in range(len(distances)):
                    distances[i] += (values[i] - value) ** 2
            # Few measures leave many near neighbours by chance, so more of them are asked.
            count = min(3 if aspect == 0 else 3 + len(distances) // 32, len(distances))
            nearest[row, aspect] = _mean_of_least(distances, count)
    return nearest


@njit(cache=True, nogil=True)
def _mean_of_least(values: np.ndarray, count: int) -> float:
    least = np.zeros(count, np.float32) + np.float32(1e30)
    for value in values:
        if value < least[count - 1]:
            place = count - 1
            while place and least[place - 1] > value:
                least[place], place = least[place - 1], place - 1
            least[place] = value
    total = 0.0
    for value in least:
        total += value
    return total / count
