"""The geometry of a part, from its mask: its place, axis, size, holes and scale.

Records, gauging, classifiers and inspections all take these from here.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit

from models.base.pictures import Picture
from models.parts import Sample, View

PLAINLY_LONG = 1.3
LARGEST_PX = 320
"""A larger view is shrunk first, so that a part costs about the same on any camera."""
RIM_PX = 0.25
"""An outline runs through the centres of the outermost pixels, a little inside the true edge."""

ELONGATED = 1.2
"""A part with a smaller ratio of axes is turned by its corners instead: its long axis is mostly noise."""
MOST_CORNERS = 8
MARGIN = 1.125
"""The side of a straightened picture, as a multiple of the part's extent."""


@njit(cache=True, nogil=True)
def long_axis(xx: float, xy: float, yy: float) -> tuple[float, float]:
    """From second central moments: its angle, clockwise in the picture, and the ratio of the two axes."""
    stretch = math.hypot(xx - yy, 2 * xy)
    return math.atan2(2 * xy, xx - yy) / 2, math.sqrt((xx + yy + stretch) / max(xx + yy - stretch, 1e-9))


def centroid(mask: Picture) -> tuple[float, float]:
    """From the mask's top left corner, so that its first pixel's centre is 0.5, 0.5."""
    moments = cv2.moments(mask, True)
    return 0.5 + moments["m10"] / moments["m00"], 0.5 + moments["m01"] / moments["m00"]


def measure(mask: Picture) -> tuple[float, float]:
    """Length and width in pixels: along and across the long axis, or as calipers give a compact part's."""
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return RIM_PX, RIM_PX
    outline = max(contours, key=cv2.contourArea)
    hull = cv2.convexHull(np.concatenate(contours))
    sides = cv2.minAreaRect(hull)[1]
    if max(sides) > PLAINLY_LONG * min(sides):
        # The smallest rectangle lies along a screw's head and tip, not along its shank.
        moments = cv2.moments(outline)
        angle, _ = long_axis(moments["mu20"], moments["mu11"], moments["mu02"])
        cos, sin = np.cos(angle), np.sin(angle)
        sides = np.ptp(hull[:, 0] @ np.array([[cos, -sin], [sin, cos]]), axis=0)
    return float(max(sides)) + RIM_PX, float(min(sides)) + RIM_PX


def holes_of(mask: Picture) -> list[np.ndarray]:
    """Their contours, the largest first."""
    contours, family = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    holes = [contour for number, contour in enumerate(contours) if family[0, number, 3] >= 0]
    return sorted(holes, key=cv2.contourArea, reverse=True)


def usual_scale(samples: Sequence[Sample]) -> float | None:
    known = [view.mm_per_px for sample in samples for view in sample.views if view.mm_per_px]
    return float(np.median(known)) if known else None


def relative_scale(view: View, mm_per_px: float | None) -> float:
    """How much to enlarge a view to bring it to the given scale."""
    return view.mm_per_px / mm_per_px if view.mm_per_px and mm_per_px else 1.0


def shrunk(view: View, largest_px: int = LARGEST_PX) -> tuple[Picture, Picture, int]:
    """The image and mask within `largest_px` by half of that, and how many times smaller they are."""
    image, mask, shrink = np.ascontiguousarray(view.image), np.ascontiguousarray(view.mask), 1
    while min(mask.shape) >= (64 if max(mask.shape) > largest_px else largest_px // 2):
        image, mask = (
            cv2.resize(each, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for each in (image, mask)
        )
        mask, shrink = cv2.compare(mask, 127, cv2.CMP_GT), shrink * 2
    return image, mask, shrink


@dataclass(frozen=True, slots=True, eq=False)
class Pose:
    """The box about a part, along its axis. The heavier end lies to the left when it is straightened."""

    x: float
    """The middle of the box, where 0, 0 is the middle of the first pixel."""
    y: float
    angle: float
    """Radians, clockwise in the picture."""
    length_px: float
    width_px: float
    area_px: float
    outline: np.ndarray
    """The outer edge's pixels, along and across the axis from the middle of the box."""


def find_pose(mask: Picture) -> Pose:
    """A mask that is all part, such as a surface that fills the picture, is left as it lies."""
    area = cv2.countNonZero(mask)
    if area in (0, mask.size):
        return pose_as_it_lies(mask)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    points = contours[0] if len(contours) == 1 else np.concatenate(contours)
    x, y, angle, length, width, outline = _align(np.ascontiguousarray(mask), points.reshape(-1, 2))
    return Pose(x, y, angle, length, width, area, outline)


def measure_posed(pose: Pose) -> tuple[float, float]:
    """As `measure`, from an outline that is already traced and turned."""
    sides = pose.length_px - 1, pose.width_px - 1
    if max(sides) < 1.5 * PLAINLY_LONG * min(sides):
        calipers = cv2.minAreaRect(pose.outline)[1]
        sides = sides if max(calipers) > PLAINLY_LONG * min(calipers) else calipers
    return max(sides) + RIM_PX, min(sides) + RIM_PX


def pose_as_it_lies(picture: Picture) -> Pose:
    height, width = picture.shape[:2]
    corners = (np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * [width / 2, height / 2]).astype(np.float32)
    return Pose((width - 1) / 2, (height - 1) / 2, 0.0, float(width), float(height), width * height, corners)


def straighten(image: Picture, pose: Pose, size: tuple[int, int], stretch: bool = True) -> Picture:
    """The part lying level in a picture of this width and height; black beyond the source's edge."""
    along, across = MARGIN * pose.length_px / size[0], MARGIN * pose.width_px / size[1]
    if not stretch:
        along = across = max(along, across)
    # Sampling sparsely would turn a thread into moiré, so sample densely, then average.
    wide, tall = min(max(round(along), 1), 8), min(max(round(across), 1), 8)
    along, across, width, height = along / wide, across / tall, size[0] * wide, size[1] * tall
    cos, sin = math.cos(pose.angle), math.sin(pose.angle)
    left, top = -along * (width - 1) / 2, -across * (height - 1) / 2
    to_source = np.array(
        [
            [cos * along, -sin * across, pose.x + cos * left - sin * top],
            [sin * along, cos * across, pose.y + sin * left + cos * top],
        ]
    )
    turned = cv2.warpAffine(image, to_source, (width, height), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return turned if wide == tall == 1 else cv2.resize(turned, size, interpolation=cv2.INTER_AREA)


@njit(cache=True, nogil=True, error_model="numpy")
def _align(mask: np.ndarray, points: np.ndarray) -> tuple[float, float, float, float, float, np.ndarray]:
    count = sum_x = sum_y = sum_xx = sum_xy = sum_yy = 0.0
    for y in range(mask.shape[0]):
        row, n, first, second = mask[y], 0, 0, 0
        for x in range(mask.shape[1]):
            on = 1 if row[x] else 0
            n, first, second = n + on, first + on * x, second + on * x * x
        count, sum_x, sum_xx = count + n, sum_x + first, sum_xx + second
        sum_y, sum_xy, sum_yy = sum_y + n * y, sum_xy + first * y, sum_yy + n * y * y
    x0, y0 = sum_x / count, sum_y / count
    xx, xy, yy = sum_xx / count - x0 * x0, sum_xy / count - x0 * y0, sum_yy / count - y0 * y0
    angle, elongation = long_axis(xx, xy, yy)
    if elongation < ELONGATED:
        # The strongest ripple of the radius: a hexagon's sixth, a square's fourth.
        ripples, mean_radius = np.zeros(MOST_CORNERS + 1, np.complex128), 0.0
        sums = np.zeros(MOST_CORNERS + 1, np.complex128)
        for i in range(len(points)):
            offset = complex(points[i, 0] - x0, points[i, 1] - y0)
            radius = math.sqrt(offset.real**2 + offset.imag**2) + 1e-9
            step, turn = offset * (1 / radius), 1 + 0j
            mean_radius += radius / len(points)
            for corners in range(1, MOST_CORNERS + 1):
                turn *= step
                ripples[corners] += radius * turn
                sums[corners] += turn
        strongest = 0.0
        for corners in range(2, MOST_CORNERS + 1):
            ripple = ripples[corners] - mean_radius * sums[corners]
            if abs(ripple) * corners > strongest:
                strongest, angle = abs(ripple) * corners, math.atan2(ripple.imag, ripple.real) / corners
    cos, sin = math.cos(angle), math.sin(angle)
    outline = np.zeros((len(points), 2), np.float32)
    left = right = top = bottom = 0.0
    for i in range(len(points)):
        along = (points[i, 0] - x0) * cos + (points[i, 1] - y0) * sin
        across = (points[i, 1] - y0) * cos - (points[i, 0] - x0) * sin
        left, right, top, bottom = min(left, along), max(right, along), min(top, across), max(bottom, across)
        outline[i, 0], outline[i, 1] = along, across
    along, across = (left + right) / 2, (top + bottom) / 2
    side = 1.0 if along >= 0 else -1.0  # the centroid lies towards the heavier end
    for i in range(len(points)):
        outline[i, 0], outline[i, 1] = side * (outline[i, 0] - along), side * (outline[i, 1] - across)
    x0, y0 = x0 + along * cos - across * sin, y0 + along * sin + across * cos
    return x0, y0, angle if side > 0 else angle + math.pi, right - left + 1, bottom - top + 1, outline
