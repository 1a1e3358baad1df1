"""Is it one part, or a clump? The one place that says.

A model learns it from clumps that are composed from the samples: parts that touch by their outline, and a
part that lies on another by its face. In a lesson there is no model yet, so the other parts have to tell.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from models.base.pictures import Picture, as_colour
from models.base.progress import progress
from models.classifiers.scorers import Svm, fit_svm, squared_distances
from models.classifiers.taught import turned
from models.features.describe import Describer, Description
from models.features.shape import silhouette
from models.geometry import find_pose, measure, relative_scale, shrunk
from models.parts import View
from models.stored import Stored

MOST_PAIRS, STACKS, MOST_SINGLES = 1500, 120, 2500
STACK_ROOM = 0.8
"""Beyond the margins of held-out parts. A face varies more than an outline with the belt and the lamp."""
SIZE_WEIGHT = 0.3
SIDE_BY_SIDE = 0.3
"""The share of pairs that lie parallel, as long parts do when they roll together."""
COMPOSED_PX = 200
SINGLES_PASSED, MOST_OFFSET = 0.993, 2.0
"""The limit is eased until so many held-out parts pass as single, but by no more than that margin."""
LEAST_PARTS, LEAST_IN_A_POSE = 5, 3


@dataclass(eq=False)
class ClumpTest(Stored):
    svm: Svm
    """Class 1 is a clump."""
    reach: float
    """The squared distance from the SVM's vectors within which nearly all composed clumps lie."""
    offset: float = 0.0
    """Where single parts often look like clumps, the margin that they reach."""

    def margin(self, rows: np.ndarray) -> float:
        """Over 0 for views that are more like two taught parts than one."""
        return float(self.svm.scores(rows)[:, 1].sum()) / len(rows) - self.offset

    def explains(self, rows: np.ndarray) -> bool:
        """Whether two taught parts could look so. An untaught kind is often like neither one nor two."""
        return bool(squared_distances(rows, self.svm.vectors).min() <= self.reach)


def pair_row(seen: Description) -> np.ndarray:
    return _with_size(seen.outline, seen.box)


def _with_size(measures: np.ndarray, box: Sequence[float] | np.ndarray) -> np.ndarray:
    return np.concatenate([measures, SIZE_WEIGHT * np.fmax(box, 0)], dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Singles:
    """One kind's views, to compose clumps from; and rows of them and of their variations, to learn from."""

    views: list[View]
    parts: np.ndarray
    """The part of each row. The first rows are those of the views."""
    pairs: np.ndarray
    reliefs: np.ndarray


def fit_pair_test(kinds: Sequence[Singles], describe: Describer) -> tuple[ClumpTest, dict[int, float]]:
    """Also gives each part's margin when it was held out."""
    random, pairs, parts = np.random.default_rng(0), [], []
    for _ in progress(range(min(300 * len(kinds), MOST_PAIRS)), "Learning how parts touch"):
        drawn = [_draw(kinds, describe, random) for _ in range(2)]
        (fine, second, _), (coarse, first, _) = sorted(drawn, key=lambda part: part[0])
        pose = find_pose(touching(first.mask, second.mask, fine / coarse, random))
        box = np.log(np.multiply([pose.length_px, pose.width_px], coarse)) * ("size" in describe.settings.use)
        pairs.append(_with_size(silhouette(pose)[0], box))
        parts.append(max(drawn, key=lambda part: part[0] ** 2 * cv2.countNonZero(part[1].mask))[2])
    return _fit(
        kinds, np.vstack([kind.pairs for kind in kinds]), np.array(pairs), np.array(parts), _pair_offset
    )


def fit_stack_test(
    kind: Singles, kinds: Sequence[Singles], describe: Describer
) -> tuple[ClumpTest, dict[int, float]]:
    """For one kind, with any kind on top."""
    random, stacks, parts = np.random.default_rng(0), [], []
    for _ in range(STACKS):
        (_, below, part), (_, above, _) = _draw([kind], describe, random), _draw(kinds, describe, random)
        stacks.append(describe(stacked(below, above, random)).relief)
        parts.append(part)
    return _fit([kind], kind.reliefs, np.array(stacks), np.array(parts), _stack_offset)


def _pair_offset(held_out: np.ndarray) -> float:
    return float(np.clip(np.quantile(held_out, SINGLES_PASSED), 0, MOST_OFFSET))


def _stack_offset(held_out: np.ndarray) -> float:
    """Faces that vary as much as a stack differs, as those of beans do, leave the test little to catch."""
    reached = float(np.quantile(held_out, SINGLES_PASSED))
    return max(reached + STACK_ROOM + max(reached, 0), -0.1)


def _draw(
    kinds: Sequence[Singles], describe: Describer, random: np.random.Generator
) -> tuple[float, View, int]:
    """The size of a view's pixels in those of the samples, the view, and its part."""
    kind = kinds[int(random.integers(len(kinds)))]
    row = int(random.integers(len(kind.views)))
    image, mask, shrink = shrunk(kind.views[row], COMPOSED_PX)
    return relative_scale(kind.views[row], describe.mm_per_px) * shrink, View(image, mask), kind.parts[row]


def _fit(
    kinds: Sequence[Singles],
    singles: np.ndarray,
    clumps: np.ndarray,
    made_of: np.ndarray,
    offset_of: Callable[[np.ndarray], float],
) -> tuple[ClumpTest, dict[int, float]]:
    def svm(alone: np.ndarray, clumps: np.ndarray, most: int) -> Svm:
        alone = np.random.default_rng(0).permutation(alone)[:most]
        return fit_svm(np.vstack([alone, clumps]), np.repeat([0, 1], [len(alone), len(clumps)]), 1.0, cost=30)

    real = np.concatenate([np.arange(len(kind.parts)) < len(kind.views) for kind in kinds])
    parts, places = np.unique(np.concatenate([kind.parts for kind in kinds]), return_inverse=True)
    margins, folds = np.full(len(singles), -1.0), places % 3
    for fold in range(3 if len(parts) >= LEAST_PARTS * len(kinds) else 0):
        others = svm(
            singles[folds != fold], clumps[np.searchsorted(parts, made_of) % 3 != fold], MOST_SINGLES * 2 // 3
        )
        margins[folds == fold] = others.scores(singles[folds == fold])[:, 1]
    held_out = np.bincount(places, margins * real) / np.bincount(places, real)
    offset = offset_of(held_out)
    fitted = svm(singles, clumps, MOST_SINGLES)
    reach = float(np.quantile(squared_distances(clumps, fitted.vectors).min(axis=1), 0.995))
    return ClumpTest(fitted, reach, offset), dict(
        zip(parts.tolist(), (held_out - offset).tolist(), strict=True)
    )


def clumps_among(views: Sequence[View]) -> np.ndarray:
    """Marks those of one kind's parts that are too large and of another shape, and are no pose of it.

    A pose is a shape that several have, and that has no waist where two parts could meet.
    """
    if len(views) < LEAST_PARTS:
        return np.zeros(len(views), bool)
    table = np.array([_proportions(view) for view in views])
    area, solidity, slenderness = (table[:, :3] / np.median(table[:, :3], axis=0)).T
    odd = (area > 1.3) & (solidity < 0.7)
    if np.mean(np.abs(area - 1) < 0.12) > 0.6:  # a kind of one size
        odd |= (area > 1.6) & ((np.abs(solidity - 1) > 0.1) | (np.abs(slenderness - 1) > 0.15))
    shapes, waisted = np.log(table[:, :3]), table[:, 3] > 0.12 + np.median(table[:, 3])
    for row in np.flatnonzero(odd & ~waisted):
        odd[row] = (np.abs(shapes - shapes[row]) < (0.12, 0.05, 0.08)).all(axis=1).sum() < LEAST_IN_A_POSE
    return odd


def _proportions(view: View) -> tuple[float, ...]:
    """Its filled area, the share of its hull that is, its slenderness, and the depth of its second bay."""
    _, mask, shrink = shrunk(view)
    mask = mask if mask.any() else ~mask
    outline = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)
    area, (length, width) = max(cv2.contourArea(outline), 1), measure(mask)
    hull = cv2.fillConvexPoly(np.zeros_like(mask), cv2.convexHull(outline), 255)
    depths = cv2.distanceTransform(np.pad(hull, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    bays = cv2.erode(cv2.drawContours(hull.copy(), [outline], -1, 0, cv2.FILLED), np.ones((2, 2), np.uint8))
    count, numbers = cv2.connectedComponents(bays)
    deepest = np.zeros(count + 1)
    np.maximum.at(deepest, numbers[numbers > 0], depths[numbers > 0])
    solidity = area / max(cv2.contourArea(cv2.convexHull(outline)), 1)
    return area * shrink**2, solidity, (length + 1) / (width + 1), np.sort(deepest)[-2] / (width + 1)


def stacked(below: View, above: View, random: np.random.Generator) -> View:
    """One part with another on it, or in its hole. The other is made small enough to lie within it."""
    base, top = find_pose(below.mask), find_pose(above.mask)
    side_px = random.uniform(0.4, 1.0) * math.sqrt(base.length_px * base.width_px)
    free_px = np.maximum([base.length_px - side_px, base.width_px - side_px], 0) / 2
    along, across = free_px * random.uniform(-1, 1, 2) * random.random()
    cos, sin = math.cos(base.angle), math.sin(base.angle)
    motion = cv2.getRotationMatrix2D(
        (top.x, top.y), random.uniform(0, 360), side_px / max(top.length_px, top.width_px)
    )
    motion[:, 2] += base.x + along * cos - across * sin - top.x, base.y + along * sin + across * cos - top.y
    size = below.mask.shape[::-1]
    paint, cover = (cv2.warpAffine(each, motion, size) for each in (as_colour(above.image), above.mask))
    shadow = 1 - cv2.blur(cover, (5, 5)) * np.float32(random.uniform(0, 0.8) / 255)
    image, cover = (
        (as_colour(below.image) * shadow[..., None]).astype(np.uint8),
        cv2.compare(cover, 127, cv2.CMP_GT),
    )
    return View(cv2.copyTo(paint, cover, image), below.mask | cover)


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
