"""Where a detected part lies: a box that may be turned, as five numbers that can be averaged.

A shape is x, y, size, stretch, slant. The matrix exp([[size + stretch, slant], [slant, size - stretch]])
takes the unit circle to the ellipse within the box. Unlike an angle, these have no seam at 180° and
stay defined for a round part. Two bolts side by side share most of an upright box, but not of a turned one.
"""

from dataclasses import dataclass

import numpy as np

LEAST_SCORE = 0.05
SAME_BOX_IOU = 0.6
MOST_PARTS = 300


@dataclass(frozen=True, slots=True, eq=False)
class Detection:
    shape: np.ndarray
    score: float
    """0 to 1: how surely there is a part."""
    probabilities: np.ndarray
    """Of each class."""
    claim: np.ndarray | None = None
    """0 to 1 over the whole picture, at any resolution: how surely each place is of this part."""


def shape_of(centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The box with the same 2×2 covariance as a part's pixels."""
    variances, axes = np.linalg.eigh(spread)
    log = axes * (np.log(3 * np.maximum(variances, 0.25)) / 2) @ axes.T
    return np.array(
        [*centre, (log[0, 0] + log[1, 1]) / 2, (log[0, 0] - log[1, 1]) / 2, log[0, 1]], np.float32
    )


def shapes_of_boxes(boxes: np.ndarray) -> np.ndarray:
    """From rows of left, top, right, bottom."""
    width, height = np.log(np.maximum(boxes[:, 2:] - boxes[:, :2], 1) / 2).T
    x, y = (boxes[:, :2] + boxes[:, 2:]).T / 2
    return np.column_stack([x, y, (width + height) / 2, (width - height) / 2, 0 * x]).astype(np.float32)


def axes_of(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The directions along and across each box, as the rows of a 2×2 matrix, and its two half sides."""
    size, stretch, slant = shapes[..., 2], shapes[..., 3], shapes[..., 4]
    angle, elongation = np.arctan2(slant, stretch) / 2, np.hypot(stretch, slant)
    cos, sin = np.cos(angle), np.sin(angle)
    directions = np.stack([cos, sin, -sin, cos], -1).reshape(*angle.shape, 2, 2)
    return directions, np.exp(np.stack([size + elongation, size - elongation], -1))


def boxes_of(shapes: np.ndarray) -> np.ndarray:
    """Upright boxes: left, top, right, bottom."""
    directions, halves = axes_of(shapes)
    reach = np.linalg.norm(directions * halves[..., None], axis=-2)
    return np.concatenate([shapes[..., :2] - reach, shapes[..., :2] + reach], -1)


def moved(shape: np.ndarray, zoom: float, x: float, y: float) -> np.ndarray:
    """Enlarged about the origin, then shifted."""
    return shape * (zoom, zoom, 1, 1, 1) + (x, y, np.log(zoom), 0, 0)


def overlaps(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Intersection over union of each upright box with each of the others."""
    low, high = np.maximum(boxes[:, None, :2], others[:, :2]), np.minimum(boxes[:, None, 2:], others[:, 2:])
    shared = np.clip(high - low, 0, None).prod(-1)
    areas, other_areas = ((each[:, 2:] - each[:, :2]).prod(-1) for each in (boxes, others))
    return shared / np.maximum(areas[:, None] + other_areas - shared, 1e-9)


def merge_boxes(boxes: np.ndarray, class_scores: np.ndarray) -> list[Detection]:
    """One detection for each heap of boxes, whatever their classes, so that rival classes lower its odds."""
    best = class_scores.max(1, initial=0)
    free = np.argsort(-best)[: min(np.count_nonzero(best > LEAST_SCORE), 10 * MOST_PARTS)]
    found: list[Detection] = []
    while len(free) and len(found) < MOST_PARTS:
        box = boxes[free[:1]]
        same = overlaps(box, boxes[free])[0] > SAME_BOX_IOU
        same[0] = True
        scores = class_scores[free[same]].max(0)
        found.append(Detection(shapes_of_boxes(box)[0], float(scores.max()), scores / scores.sum()))
        free = free[~same]
    return found
