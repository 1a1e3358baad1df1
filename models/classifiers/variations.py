"""Views that were never taken: a part as another camera might see it, and two parts that touch."""

import math

import cv2
import numpy as np

from models.base.pictures import Picture
from models.features.describe import shrunk
from models.features.pose import find_pose
from models.parts import View

SIDE_BY_SIDE = 0.3
"""The share of pairs that lie parallel, as long parts do when they roll together."""


def varied(view: View, random: np.random.Generator) -> View:
    """Turned, a little blurred, with its outline found a little further in or out. Its size is not kept."""
    image, mask, _ = shrunk(view)
    if not mask.all():
        angle = random.uniform(0, 2 * math.pi)
        image, soft = _turned(image, angle), _turned(mask, angle)
        soft = cv2.GaussianBlur(soft, (0, 0), random.uniform(0.6, 1.6))
        mask = cv2.compare(soft, random.uniform(0.2, 0.8) * int(soft.max()), cv2.CMP_GT)
    return View(cv2.GaussianBlur(image, (0, 0), random.uniform(0.2, 0.9)), mask)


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
    second = cv2.compare(_turned(second, angle, zoom), 127, cv2.CMP_GT)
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


def _turned(picture: Picture, angle: float, zoom: float = 1.0) -> Picture:
    height, width = picture.shape[:2]
    cos, sin = zoom * abs(math.cos(angle)), zoom * abs(math.sin(angle))
    size = int(width * cos + height * sin) + 2, int(width * sin + height * cos) + 2
    turn = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), -math.degrees(angle), zoom)
    turn[:, 2] += (size[0] - width) / 2, (size[1] - height) / 2
    return cv2.warpAffine(picture, turn, size)
