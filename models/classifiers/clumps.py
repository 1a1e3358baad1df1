"""Is it one part or a clump? By its outline, against pairs that are composed from the samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from models.base.pictures import Picture
from models.base.progress import progress
from models.classifiers.scorers import Svm, fit_svm, squared_distances
from models.classifiers.taught import SampleTable, turned
from models.features.shape import silhouette
from models.geometry import find_pose, relative_scale, shrunk
from models.stored import Stored

SIDE_BY_SIDE = 0.3
"""The share of pairs that lie parallel, as long parts do when they roll together."""
MOST_PAIRS = 1500
MOST_SINGLES = 2500
SIZE_WEIGHT = 0.3


@dataclass(eq=False)
class ClumpTest(Stored):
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


def clump_rows(outlines: np.ndarray, log_sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([outlines, SIZE_WEIGHT * np.fmax(log_sizes, 0)], axis=1, dtype=np.float32)


def fit_clump_test(
    taught: SampleTable, kinds: Sequence[np.ndarray], singles: Sequence[np.ndarray]
) -> ClumpTest:
    """For each kind, `kinds` has its rows in `taught`, and `singles` its `clump_rows`."""
    random = np.random.default_rng(0)

    def draw() -> tuple[float, Picture]:
        view = taught.views[random.choice(kinds[int(random.integers(len(kinds)))])]
        _, mask, shrink = shrunk(view)
        return math.log(relative_scale(view, taught.mm_per_px)) + math.log(shrink), mask

    outlines, sizes = [], []
    for _ in progress(range(min(300 * len(kinds), MOST_PAIRS)), "Learning how parts touch"):
        (fine, second), (coarse, first) = sorted([draw(), draw()], key=lambda part: part[0])
        pose = find_pose(touching(first, second, math.exp(fine - coarse), random))
        outlines.append(silhouette(pose))
        sizes.append(np.log([pose.length_px, pose.width_px]) + coarse)
    pairs = clump_rows(np.array(outlines), np.array(sizes) * ("size" in taught.settings.use))
    alone = np.vstack([random.permutation(rows)[: MOST_SINGLES // len(singles)] for rows in singles])
    svm = fit_svm(np.vstack([alone, pairs]), np.repeat([0, 1], [len(alone), len(pairs)]), width=1.0, cost=30)
    return ClumpTest(svm, float(np.quantile(squared_distances(pairs, svm.vectors).min(axis=1), 0.995)))


def touching(first: Picture, second: Picture, zoom: float, random: np.random.Generator) -> Picture:
    """The mask of two parts that meet or overlap a little. `zoom` takes the second to the first's scale."""
    angle = random.uniform(0, 2 * math.pi)
    if random.random() < SIDE_BY_SIDE:
        angle = (
            find_pose(first).angle
            - find_pose(second).angle
            + random.choice([0, math.pi])
            + random.normal(0, 0.1)
        )
    second = cv2.compare(turned(second, angle, zoom), 127, cv2.CMP_GT)
    pair = np.pad(first, max(second.shape) + 2)
    own, others = (cv2.findNonZero(mask) for mask in (pair, second))
    if others is None:
        return first
    own, others = own.reshape(-1, 2), others.reshape(-1, 2)
    # Start with a point of each on top of each other, and take the last place on the way out where they meet.
    start = own[random.integers(len(own))] - others[random.integers(len(others))]
    heading = random.uniform(0, 2 * math.pi)
    way = (start + np.arange(max(pair.shape))[:, None] * [math.cos(heading), math.sin(heading)]).astype(int)
    way = way[(way + second.shape[::-1] <= pair.shape[::-1]).all(axis=1) & (way >= 0).all(axis=1)]
    probes = way[:, None] + others[:: len(others) // 300 + 1]
    meeting = np.flatnonzero(pair[probes[..., 1], probes[..., 0]].any(axis=1))
    overlap_px = random.exponential(0.06) * math.sqrt(min(len(own), len(others)))
    x, y = way[max(int(meeting.max(initial=0) - overlap_px), 0)]
    pair[y : y + second.shape[0], x : x + second.shape[1]] |= second
    x, y, width, height = cv2.boundingRect(pair)
    pair = np.pad(pair[y : y + height, x : x + width], 4)
    return cv2.morphologyEx(pair, cv2.MORPH_CLOSE, np.ones((random.choice([1, 3, 5]),) * 2, np.uint8))
