"""Scenes to train on, composed from taught parts on the learnt belt, so that nobody draws a box."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from models.base.pictures import Picture, as_colour
from models.detectors.detections import shape_of
from models.geometry import long_axis, relative_scale
from models.parts import Sample, View

MOST_BELTS = 24
MOST_VIEWS_OF_A_KIND = 2000
MOST_HIDDEN = 0.2
"""The share of a part that another may cover."""
RIM_POINTS = 48
EDGE_LEVEL, LEVELS_PER_PX = 128, 32
"""A cut-out's fourth channel is the distance inside its outline, which survives turning and scaling."""
_INSIDE_PX = (np.arange(256, dtype=np.float32) - EDGE_LEVEL) / LEVELS_PER_PX
_TIGHT, _WITH_SHADOW = np.clip(_INSIDE_PX + 0.5, 0, 1), np.clip(_INSIDE_PX / 3 + 4 / 3, 0, 1)


@dataclass(frozen=True, slots=True, eq=False)
class TrainingScene:
    image: Picture
    owners: np.ndarray
    """For each pixel, 1 + the number of the part that it shows; 0 on the belt."""
    classes: np.ndarray
    shapes: np.ndarray
    boxes: np.ndarray
    """Left, top, right, bottom. They may reach beyond the picture."""


class Scenes(Protocol):
    labels: list[str]

    def draw(self, width: int, height: int, random: np.random.Generator) -> TrainingScene: ...


def zoomed(picture: Picture, zoom: float) -> Picture:
    height, width = picture.shape[:2]
    if min(height, width) * zoom < 1:
        return cv2.resize(picture, (max(1, round(width * zoom)), max(1, round(height * zoom))))
    return cv2.resize(picture, None, None, zoom, zoom, cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)


def belt_colour(view: View) -> tuple[float, ...]:
    return cv2.mean(as_colour(view.image), cv2.bitwise_not(view.mask))[:3]


def turning(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def relit(image: Picture, random: np.random.Generator, most_gain: float) -> Picture:
    """In a light that is a little brighter or dimmer, and of another tint."""
    gains = np.exp(random.uniform(-most_gain, most_gain) + random.normal(0, most_gain / 6, 3))
    return cv2.transform(image, np.column_stack([np.diag(gains), np.full(3, random.normal(0, 5))]))


class _CutOut:
    def __init__(self, view: View, zoom: float) -> None:
        inside = cv2.distanceTransform(view.mask, cv2.DIST_L2, 3)
        outside = cv2.distanceTransform(cv2.bitwise_not(view.mask), cv2.DIST_L2, 3)
        depth_px = zoom * np.where(view.mask, inside - 0.5, 0.5 - outside)
        depth = np.clip(EDGE_LEVEL + LEVELS_PER_PX * depth_px, 0, 255).astype(np.uint8)
        self.layers = zoomed(np.dstack([as_colour(view.image), depth]), zoom)
        points = (cv2.findNonZero(view.mask).reshape(-1, 2) + 0.5) * zoom - 0.5
        self.centre = points.mean(0)
        self.spread = np.cov(points.T, bias=True)
        self.angle, _ = long_axis(*self.spread[np.triu_indices(2)])
        outlines, _ = cv2.findContours(view.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        outline = (np.concatenate(outlines).reshape(-1, 2) + 0.5) * zoom - 0.5 - self.centre
        self.rim = outline[np.linspace(0, len(outline), RIM_POINTS, endpoint=False).astype(int)]
        self.hull = cv2.convexHull(outline.astype(np.float32)).reshape(-1, 2)
        self.log_size = float(np.log(np.trace(self.spread) + 1) / 2)


@dataclass(frozen=True, slots=True, eq=False)
class _LaidPart:
    kind: int
    angle: float
    rim: np.ndarray
    shape: np.ndarray
    box: np.ndarray
    area_px: int


class ComposedScenes:
    """Taught parts at any angle: alone, touching and overlapping. Never mirrored: left is not right."""

    def __init__(
        self, samples: Sequence[Sample], belts: Sequence[View], zoom: float, mm_per_px: float | None
    ) -> None:
        self.labels = sorted({sample.label for sample in samples})
        self._kinds = []
        for label in self.labels:
            views = [view for sample in samples if sample.label == label for view in sample.views]
            views = views[:: len(views) // MOST_VIEWS_OF_A_KIND + 1]
            self._kinds.append([_CutOut(view, zoom * relative_scale(view, mm_per_px)) for view in views])
        belts = belts or [sample.views[0] for sample in samples]  # each has a margin of belt
        self._belts = [
            _emptied(belt, zoom * relative_scale(belt, mm_per_px))
            for belt in belts[:: len(belts) // (MOST_BELTS + 1) + 1]
        ]
        self._log_sizes = [np.quantile([cut.log_size for cut in kind], [0.01, 0.99]) for kind in self._kinds]
        areas_px = [np.mean([cv2.contourArea(cut.hull) for cut in kind]) for kind in self._kinds]
        self._room_px = 2.5 * np.mean(areas_px)

    def draw(self, width: int, height: int, random: np.random.Generator, parts: int = 0) -> TrainingScene:
        """With about so many parts; by default it is crowded."""
        image, owners = self._belt(width, height, random), np.zeros((height, width), np.uint8)
        placed: list[_LaidPart] = []
        most = int(np.clip(width * height / self._room_px, 4, 30))
        wanted = parts or random.integers(most // 2, most + 2)
        for _ in range(3 * wanted):
            if len(placed) < wanted and (part := self._place(image, owners, placed, random)):
                placed.append(part)
        if random.random() < 0.2:
            image = cv2.GaussianBlur(image, (5, 5), random.uniform(0.3, 0.9), sigmaY=random.uniform(0.3, 0.9))
        classes, shapes, boxes = zip(*((part.kind, part.shape, part.box) for part in placed), strict=True)
        return TrainingScene(
            relit(image, random, 0.2), owners, np.array(classes), np.array(shapes), np.array(boxes)
        )

    def _belt(self, width: int, height: int, random: np.random.Generator) -> Picture:
        belt = self._belts[random.integers(len(self._belts))]
        turn = turning(random.integers(4) * np.pi / 2).round()
        corner = (random.random(2) * belt.shape[1::-1] - turn @ (width / 2, height / 2)).round()
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST
        image = cv2.warpAffine(
            belt, np.column_stack([turn, corner]), (width, height), None, flags, cv2.BORDER_REFLECT
        )
        if random.random() < 0.25:  # belts age, and are replaced
            image = relit(image, random, 0.8)
        if random.random() < 0.3:  # on the line, a view is padded with the belt's mean colour
            colour = cv2.mean(image)[:3]
            image[: random.integers(height // 2)] = image[:, : random.integers(width // 2)] = colour
            image = cv2.flip(image, int(random.integers(-1, 2)))
        return image

    def _place(
        self, image: Picture, owners: np.ndarray, placed: list[_LaidPart], random: np.random.Generator
    ) -> _LaidPart | None:
        """Tries one place for one more part."""
        kind = int(random.integers(len(self._kinds)))
        cut = self._kinds[kind][random.integers(len(self._kinds[kind]))]
        size = np.array(owners.shape[::-1])
        neighbour = placed[random.integers(len(placed))] if placed and random.random() < 0.6 else None
        angle = random.uniform(0, 2 * np.pi)
        if neighbour and random.random() < 0.25:  # long parts roll together
            angle = neighbour.angle + random.integers(2) * np.pi + random.normal(0, 0.1)
        # Where a kind comes in several sizes, any of its parts could have come in any of them.
        growth = random.uniform(*self._log_sizes[kind]) - cut.log_size if random.random() < 0.5 else 0
        sides = np.exp(np.clip(growth, -0.5, 0.3) + random.uniform(-0.15, 0.15) + random.normal(0, 0.03, 2))
        warp = turning(angle) * sides @ turning(-cut.angle)
        hull = cut.hull @ warp.T
        centre = _touching(neighbour, hull, random) if neighbour else random.uniform(0.15, 0.85, 2) * size
        if (centre < 0).any() or (centre >= size).any():
            return None
        box = np.concatenate([hull.min(0), hull.max(0) + 1]) + np.tile(centre, 2)
        left, top, right, bottom = np.clip(np.add(box, (-4, -4, 5, 5)), 0, np.tile(size, 2)).astype(int)
        matrix = np.column_stack([warp, centre - (left, top) - warp @ cut.centre])
        layers = cv2.warpAffine(cut.layers, matrix, (right - left, bottom - top))
        depth, beneath = cv2.extractChannel(layers, 3), owners[top:bottom, left:right]
        body = depth >= EDGE_LEVEL
        covered = np.bincount(beneath[body], minlength=len(placed) + 1)
        area_px = int(covered.sum())
        hidden = MOST_HIDDEN if neighbour else 0
        if any(covered[1 + n] > hidden * min(area_px, other.area_px) for n, other in enumerate(placed)):
            return None
        opacity = cv2.LUT(depth, _TIGHT)
        if random.random() < 0.6:  # with the shadow and fringe that the camera saw, where it falls on belt
            opacity = np.where(beneath, opacity, cv2.LUT(depth, _WITH_SHADOW))
        colours = cv2.convertScaleAbs(
            cv2.cvtColor(layers, cv2.COLOR_BGRA2BGR), alpha=random.uniform(0.88, 1.12)
        )
        window = image[top:bottom, left:right]
        window[:] = cv2.blendLinear(colours, window, opacity, 1 - opacity)
        beneath[body] = len(placed) + 1
        shape = shape_of(centre + 0.5, warp @ cut.spread @ warp.T)
        return _LaidPart(kind, angle, cut.rim @ warp.T + centre, shape, box, area_px)


def _touching(neighbour: _LaidPart, hull: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Where to put the centre of a part for it to lie against a neighbour, or a little over it."""
    at = random.integers(RIM_POINTS)
    along = neighbour.rim[(at + 1) % RIM_POINTS] - neighbour.rim[at - 1]
    outward = np.array([-along[1], along[0]]) / (np.hypot(*along) + 1e-6)
    depths = hull @ outward
    over_px = random.uniform(-1.5, 2) if random.random() < 0.75 else random.uniform(0, 0.5) * -depths.min()
    foot = hull[depths.argmin()] if random.random() < 0.6 else outward * depths.min()
    return neighbour.rim[at] - foot - outward * over_px


def _emptied(belt: View, zoom: float) -> Picture:
    """The belt with its parts painted out."""
    parts = cv2.dilate((zoomed(belt.mask, zoom) > 0).astype(np.uint8), np.ones((7, 7), np.uint8))
    return cv2.inpaint(zoomed(as_colour(belt.image), zoom), parts, 2, cv2.INPAINT_TELEA)
