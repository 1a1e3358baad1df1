"""Finds a camera's tilt from how the belt moves under it, and lays the picture flat."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from edge.cameras.camera import Frame
from edge.vision.geometry import Box, Geometry, Lens
from edge.vision.heading import Heading, Moves
from edge.vision.settings import Direction
from models.base.pictures import Picture, as_grey

SIDE_PX = 640
TILT_FRAMES = 7
LEAST_POINTS = 10
"""For each pair of frames."""
LEAST_TILT = 0.03
"""The share by which things grow over the length of the view. Less moves no gate."""


class Untilt:
    """A lens after another, if there is one. It leaves the middle of the datum line as it is."""

    def __init__(self, heading: Heading, inner: Lens | None) -> None:
        order = -1 if heading.vertical else 1
        there, flat = np.eye(3), np.eye(3)
        there[:2, 2], flat[2, :2] = (heading.datum_px, heading.middle_px)[::order], heading.tilt[::order]
        self._flatten, self._inner = there @ flat @ np.linalg.inv(there), inner

    def straighten(self, image: Picture) -> Picture:
        return self.flattened(self._inner.straighten(image) if self._inner else image)

    def flattened(self, image: Picture, border: int = cv2.BORDER_REPLICATE) -> Picture:
        return cv2.warpPerspective(image, self._flatten, image.shape[1::-1], borderMode=border)

    def to_frame(self, x: float, y: float) -> tuple[float, float]:
        point = _mapped(np.linalg.inv(self._flatten), x, y)
        return self._inner.to_frame(*point) if self._inner else point

    def from_frame(self, x: float, y: float) -> tuple[float, float]:
        return _mapped(self._flatten, *(self._inner.from_frame(x, y) if self._inner else (x, y)))


def without_tilt(frames: Sequence[Frame], roi: Box, geometry: Geometry) -> Geometry | None:
    """The geometry of the flat picture, whose lens is an `Untilt`; None unless the frames show a tilt."""
    # Most cameras look straight down, which two frames are enough to show.
    heading = _tilted(frames[-2:], roi, geometry) and _tilted(frames[-TILT_FRAMES:], roi, geometry)
    if not heading:
        return None
    picture = frames[0].image
    lens, (x, y, w, h) = Untilt(heading, geometry.lens), roi
    watched = cv2.rectangle(np.zeros(picture.shape[:2], np.uint8), roi, 255, cv2.FILLED)
    watched &= 255 if geometry.belt_mask is None else geometry.belt_mask
    mask = cv2.compare(lens.flattened(watched, cv2.BORDER_CONSTANT), 255, cv2.CMP_EQ)
    left, top, width, height = cv2.boundingRect(mask[y : y + h, x : x + w])
    return replace(geometry, lens=lens, roi=(x + left, y + top, width, height), belt_mask=mask)


def _tilted(frames: Sequence[Frame], roi: Box, geometry: Geometry) -> Heading | None:
    moves = _moves(frames, roi)
    if sum(len(each.points) for each in moves) < LEAST_POINTS * (len(frames) - 1):
        return None
    right, down = np.median(np.vstack([each.shifts for each in moves]), axis=0)
    direction: Direction = geometry.direction or ("down" if abs(down) > abs(right) else "right")
    vertical = direction in ("up", "down")
    datum_px, length = geometry.datum_within(frames[0].image.shape[not vertical]), roi[2 + vertical]
    places = np.vstack([each.points for each in moves])[:, int(vertical)]
    if np.ptp(np.quantile(places, (0.05, 0.95))) < length / 3 or not 0 <= datum_px - roi[vertical] <= length:
        return None
    heading = Heading.towards(direction, datum_px, roi).fitted(moves, length, gain=0.5)
    return heading if LEAST_TILT < np.hypot(*heading.tilt) * length < 1 else None


def _moves(frames: Sequence[Frame], roi: Box) -> list[Moves]:
    """Of corners that can be followed to a later frame and back again."""
    (x, y, w, h), moves = roi, []
    zoom = min(SIDE_PX / max(w, h), 1)
    greys = (as_grey(frame.image[y : y + h, x : x + w]) for frame in frames)
    for before, after in itertools.pairwise(
        cv2.resize(g, None, None, zoom, zoom, cv2.INTER_AREA) for g in greys
    ):
        changed = cv2.compare(cv2.blur(cv2.absdiff(before, after), (5, 5)), 3, cv2.CMP_GT)
        points = cv2.goodFeaturesToTrack(before, 120, 0.003, 12, mask=changed) if changed.any() else None
        if points is None:
            continue
        there, found, _ = cv2.calcOpticalFlowPyrLK(before, after, points, points.copy(), winSize=(15, 15))
        back, returned, _ = cv2.calcOpticalFlowPyrLK(after, before, there, there.copy(), winSize=(15, 15))
        points, there, back = (each.reshape(-1, 2) for each in (points, there, back))
        sure = (found & returned).ravel().astype(bool) & (np.hypot(*(back - points).T) < 0.3)
        sure &= np.hypot(*(there - points).T) > 0.7
        if sure.sum() > 5:
            moves.append(Moves((points[sure] + 0.5) / zoom + (x, y), (there - points)[sure] / zoom))
    return moves


def _mapped(homography: np.ndarray, x: float, y: float) -> tuple[float, float]:
    flat_x, flat_y, weight = (homography @ (x, y, 1)).tolist()
    return flat_x / weight, flat_y / weight
