"""Tells the outline of one taught part from that of two, having seen pairs composed from the samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.base.pictures import Picture
from models.base.progress import progress
from models.classifiers.scorers import Svm, fit_svm, squared_distances
from models.classifiers.stored import Stored
from models.classifiers.taught import Taught, log_zoom
from models.classifiers.variations import touching
from models.features.describe import shrunk
from models.features.pose import find_pose
from models.features.shape import silhouette

MOST_PAIRS = 1500
MOST_SINGLES = 2500
SIZE_WEIGHT = 0.3


@dataclass(eq=False)
class Pairs(Stored):
    svm: Svm
    """Class 1 is a pair."""
    reach: float
    """The squared distance from the SVM's vectors within which nearly all composed pairs lie."""

    def margin(self, rows: np.ndarray) -> float:
        """Over 0 for an outline that is more like two taught parts than one."""
        return float(self.svm.scores(rows)[:, 1].sum()) / len(rows)

    def explains(self, rows: np.ndarray) -> bool:
        """Whether two taught parts could look so. An untaught kind is often like neither one nor two."""
        return bool(squared_distances(rows, self.svm.vectors).min() <= self.reach)


def pair_rows(outlines: np.ndarray, log_sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([outlines, SIZE_WEIGHT * np.fmax(log_sizes, 0)], axis=1, dtype=np.float32)


def fit_pairs(taught: Taught, kinds: Sequence[np.ndarray], singles: Sequence[np.ndarray]) -> Pairs:
    """For each kind, `kinds` has its rows in `taught`, and `singles` its `pair_rows`."""
    random = np.random.default_rng(0)

    def draw() -> tuple[float, Picture]:
        view = taught.views[random.choice(kinds[int(random.integers(len(kinds)))])]
        _, mask, shrink = shrunk(view)
        return log_zoom(view, taught.mm_per_px) + math.log(shrink), mask

    outlines, sizes = [], []
    for _ in progress(range(min(300 * len(kinds), MOST_PAIRS)), "Learning how parts touch"):
        (fine, second), (coarse, first) = sorted([draw(), draw()], key=lambda part: part[0])
        pose = find_pose(touching(first, second, math.exp(fine - coarse), random))
        outlines.append(silhouette(pose))
        sizes.append(np.log([pose.length_px, pose.width_px]) + coarse)
    pairs = pair_rows(np.array(outlines), np.array(sizes) * ("size" in taught.settings.use))
    alone = np.vstack([random.permutation(rows)[: MOST_SINGLES // len(singles)] for rows in singles])
    svm = fit_svm(np.vstack([alone, pairs]), np.repeat([0, 1], [len(alone), len(pairs)]), width=1.0, cost=30)
    return Pairs(svm, float(np.quantile(squared_distances(pairs, svm.vectors).min(axis=1), 0.995)))
