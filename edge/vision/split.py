"""Takes a mask apart into single parts, by the necks between their cores and by a part's size."""

from dataclasses import dataclass

import cv2
import numba
import numpy as np

from edge.vision.cores import steps_of
from edge.vision.morphology import grow
from models.base.pictures import Picture

PLAIN_NECK = 0.3
"""A neck this deep, as a share of the thinner piece, says neither one part nor two."""
NECK_WEIGHT = 4.0
Sizes = tuple[float, float, float]
CONVEX = 0.96
PLUMP = 0.9
"""Shares of its hull: what a convex outline fills, and a roughly convex one."""
LEAST_NECK = 0.04
"""Less is the roughness of an outline, whatever the sizes say."""


@dataclass(frozen=True, eq=False)
class Shape:
    """What is known of a single part, in the pixels of the mask."""

    area: np.ndarray
    """At each place in the picture: nearer parts are larger."""
    variety: float
    """How much the logarithm of the area varies."""
    thickness: float
    """The radius of the largest disc in it."""
    least: float
    most: float
    """The sizes of the smallest and the largest example, as multiples of `area`."""
    ragged: np.ndarray
    """The size and solidity of each example that is not convex. A thing like one of them is never split."""

    def oddness(self, size: float) -> float:
        """How far a size lies outside that of the examples, in units of `variety`; negative if smaller."""
        return _oddness(size, (self.least, self.most, self.variety))


def split(mask: Picture, cores: np.ndarray, tones: np.ndarray, shape: Shape) -> list[np.ndarray]:
    """The pixels of each piece, n × (x, y). `cores` is high in the middle of each part."""
    inside = np.flatnonzero(mask > 0)
    downhill = inside[np.argsort(-cores.ravel()[inside])]
    numbers = _flood(cores + np.float32(1e-3), downhill, shape.area, (shape.least, shape.most, shape.variety))
    for blob in pixels_by_number(cv2.connectedComponents(mask)[1]):
        own = numbers[blob[:, 1], blob[:, 0]]
        if own.min() == own.max():
            continue
        size, solid = len(blob) / shape.area[*blob[len(blob) // 2, ::-1]], solidity(blob)
        like = (np.abs(np.log((size, solid) / shape.ragged)) < (0.3, 0.08)).all(axis=1).any()
        if like or (solid > CONVEX and not _shows_cuts(blob, numbers, tones)):
            numbers[blob[:, 1], blob[:, 0]] = own[0]
    return pixels_by_number(numbers)


def _shows_cuts(blob: np.ndarray, numbers: np.ndarray, tones: np.ndarray) -> bool:
    """With no notch in its outline and no edge along the cuts, it is one part, however large."""
    x, y, w, h = cv2.boundingRect(blob)
    pieces, steps = (
        numbers[y : y + h, x : x + w].astype(np.uint16),
        grow(steps_of(tones[y : y + h, x : x + w]), 5),
    )
    deep = cv2.erode(pieces, None, iterations=4, borderValue=0) > 0
    cuts = deep & (cv2.morphologyEx(pieces, cv2.MORPH_GRADIENT, None) > 0)
    return not cuts.any() or bool(np.median(steps[cuts]) > 1.2 * np.median(steps[deep]) + 0.01)


def depth_of(mask: Picture) -> np.ndarray:
    """Each pixel's distance from the outline. The picture's edge is no outline."""
    return cv2.distanceTransform(mask, cv2.DIST_L2, 5).clip(max=max(mask.shape))


def solidity(pixels: np.ndarray) -> float:
    """The share of their hull that some pixels fill."""
    hull = cv2.convexHull(pixels)
    return len(pixels) / (cv2.contourArea(hull) + 0.45 * cv2.arcLength(hull, True) + 1)


def pixels_by_number(numbers: np.ndarray) -> list[np.ndarray]:
    inside = np.flatnonzero(numbers > 0)
    inside = inside[np.argsort(numbers.ravel()[inside].astype(np.uint16), kind="stable")]
    pixels = np.column_stack(np.divmod(inside, numbers.shape[1])[::-1]).astype(np.int32)
    return np.split(pixels, np.flatnonzero(np.diff(numbers.ravel()[inside])) + 1) if len(inside) else []


@numba.njit(cache=True, nogil=True)
def _oddness(size: float, sizes: Sizes) -> float:
    least, most, variety = sizes
    return (max(np.log(size / most), 0.0) + min(np.log(size / least), 0.0)) / variety


@numba.njit(cache=True, nogil=True)
def _misfit(area: float, expected: float, sizes: Sizes) -> float:
    """A part may be far larger than the examples, if nothing divides it; a crumb is seldom a part."""
    off = _oddness(area / expected, sizes)
    return 1.5 * np.log(1 + off * off / 3) if off > 0 else off * off / 2


@numba.njit(cache=True, nogil=True)
def _flood(depth: np.ndarray, downhill: np.ndarray, expected: np.ndarray, sizes: Sizes) -> np.ndarray:
    """Gives each pixel to the summit above it, then joins neighbours while one part explains them better."""
    height, width = depth.shape
    pieces = np.zeros((height, width), np.int32)
    summits, areas, wanted = [0.0], [0.0], [0.0]
    passes = {(0, 0): 0.0}
    for pixel in downhill:
        y, x = divmod(pixel, width)
        rows, columns = range(max(y - 1, 0), min(y + 2, height)), range(max(x - 1, 0), min(x + 2, width))
        own, highest = 0, -1.0
        for row in rows:
            for column in columns:
                if pieces[row, column] and depth[row, column] > highest:
                    own, highest = pieces[row, column], depth[row, column]
        if not own:
            own = len(summits)
            summits.append(float(depth[y, x]))
            areas.append(0.0)
            wanted.append(float(expected[y, x]))
        pieces[y, x] = own
        areas[own] += 1
        for row in rows:
            for column in columns:
                other = int(np.int64(pieces[row, column]))
                if other and other != own and (min(own, other), max(own, other)) not in passes:
                    passes[min(own, other), max(own, other)] = float(depth[y, x])
    borders = [(one, other, level) for (one, other), level in passes.items()]
    owner = np.arange(len(summits))
    while True:
        best, kept, joined = 0.0, 0, 0
        for first, second, level in borders:
            one, other = owner[first], owner[second]
            if one == other:
                continue
            neck = 1 - level / min(summits[one], summits[other])
            part = (wanted[one] + wanted[other]) / 2
            gain = NECK_WEIGHT * (PLAIN_NECK - neck) - _misfit(areas[one] + areas[other], part, sizes)
            gain += _misfit(areas[one], part, sizes) + _misfit(areas[other], part, sizes)
            # Shallow necks go first, so that a crumb joins the part that it belongs to.
            urgency = 2 - neck if gain > 0 or neck < LEAST_NECK else 0.0
            if urgency > best:
                best, kept, joined = urgency, one, other
        if not kept:
            break
        if summits[joined] > summits[kept]:
            kept, joined = joined, kept
        areas[kept] += areas[joined]
        owner[owner == joined] = kept
    for pixel in downhill:
        y, x = divmod(pixel, width)
        pieces[y, x] = owner[pieces[y, x]]
    return pieces
