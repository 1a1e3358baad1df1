"""The place and size of a part, from its mask."""

import cv2
import numpy as np

from models.base.pictures import Picture

ELONGATED = 1.3
RIM_PX = 0.25
"""An outline runs through the centres of the outermost pixels, a little inside the true edge."""


def centroid(mask: Picture) -> tuple[float, float]:
    """From the mask's top left corner, so that its first pixel's centre is 0.5, 0.5."""
    moments = cv2.moments(mask, True)
    return 0.5 + moments["m10"] / moments["m00"], 0.5 + moments["m01"] / moments["m00"]


def measure(mask: Picture) -> tuple[float, float]:
    """Length and width in pixels: along and across the long axis, or as calipers give a compact part's."""
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    outline = max(contours, key=cv2.contourArea)
    hull = cv2.convexHull(np.concatenate(contours))
    sides = cv2.minAreaRect(hull)[1]
    if max(sides) > ELONGATED * min(sides):
        # The smallest rectangle lies along a screw's head and tip, not along its shank.
        moments = cv2.moments(outline)
        angle = 0.5 * np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"])
        cos, sin = np.cos(angle), np.sin(angle)
        sides = np.ptp(hull[:, 0] @ np.array([[cos, -sin], [sin, cos]]), axis=0)
    return float(max(sides)) + RIM_PX, float(min(sides)) + RIM_PX
