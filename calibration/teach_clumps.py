"""Finds the clumps in a lesson. Before there is a model, only the other parts can tell."""

import cv2
import numpy as np

from models.base.pictures import Picture
from models.geometry import measure

LEAST_PARTS = 5


def proportions(mask: Picture) -> tuple[float, float, float]:
    """Its area with holes filled, that as a share of its convex hull, and its length over its width."""
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    area, (length, width) = max(sum(map(cv2.contourArea, contours)), 1), measure(mask)
    return (
        area,
        area / max(cv2.contourArea(cv2.convexHull(np.concatenate(contours))), 1),
        (length + 1) / (width + 1),
    )


def clumps_among(parts: dict[str, tuple[float, float, float]]) -> list[str]:
    """Those that are too large and of another shape. A larger size of the same shape is no clump."""
    if len(parts) < LEAST_PARTS:
        return []
    table = np.array(list(parts.values()))
    area, solidity, slenderness = (table / np.median(table, axis=0)).T
    clumps = (area > 1.3) & (solidity < 0.7)
    if np.mean(np.abs(area - 1) < 0.12) > 0.6:  # a kind of one size
        clumps |= (area > 1.6) & ((np.abs(solidity - 1) > 0.1) | (np.abs(slenderness - 1) > 0.15))
    return [name for name, clump in zip(parts, clumps, strict=True) if clump]
