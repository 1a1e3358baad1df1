"""Runs a detector's network where it belongs: on the belt around one blob, or on the whole frame."""

import weakref
from dataclasses import replace
from typing import Protocol

import cv2
import numpy as np

from models.base.pictures import Picture, as_colour
from models.detectors import votes
from models.detectors.detections import Detection, boxes_of, merge_boxes, moved, overlaps
from models.detectors.scenes import belt_colour, zoomed
from models.geometry import relative_scale
from models.networks.runtime import Network
from models.parts import View

WINDOWS_PX = (64, 96, 128, 160, 192, 256, 384, 512)
"""A blob is shown in the least of these squares that holds it; the last holds some eight parts end to end."""
MARGIN_PX = 8
LEAST_PART_SCORE = 0.25
"""Weaker detections get no share of a blob."""
RCNN_PX = 160
"""The size that Faster R-CNN is trained at. It sees as far, so a smaller picture's edge misleads it."""
PADDING = (114, 114, 114)


class Finder(Protocol):
    def find(self, image: Picture, blob: Picture | None = None) -> list[Detection]:
        """The parts in a BGR picture of a size that the network takes. `blob` may narrow the search."""


class YoloFinder:
    def __init__(self, network: Network) -> None:
        self._network = network

    def find(self, image: Picture, blob: Picture | None = None) -> list[Detection]:
        cells = votes.as_cells(self._network.run(image)[0])[0]
        return votes.count_votes(cells, None if blob is None else zoomed(blob, 1 / votes.CELL_PX) > 63)


class RcnnFinder:
    def __init__(self, network: Network, classes: int) -> None:
        self._network, self._classes = network, classes

    def find(self, image: Picture, blob: Picture | None = None) -> list[Detection]:
        boxes, classes, scores = self._network.run(image)
        return merge_boxes(boxes, np.eye(self._classes)[classes.astype(int)] * scores[:, None])


class Detector(Protocol):
    most_views: int

    def detect(self, view: View) -> list[Detection]:
        """The parts that make up a view's blob, in the view's pixels."""


def _on_blob(found: list[Detection], mask: Picture) -> list[Detection]:
    """Drops the neighbours' detections: the blob reaches only into a corner of those."""
    kept = []
    for detection in found:
        if detection.score >= LEAST_PART_SCORE:
            box = boxes_of(detection.shape[None])
            left, top, right, bottom = np.maximum(box[0].round(), 0).astype(int)
            inside = mask[top:bottom, left:right]
            x, y, width, height = cv2.boundingRect(inside) if inside.size else (0, 0, 0, 0)
            if overlaps(box, np.add([[x, y, x + width, y + height]], (left, top, left, top))) > 0.4:
                kept.append(detection)
    return kept


def _padded(picture: Picture, size: tuple[int, int], x: int, y: int, colour: tuple[float, ...]) -> Picture:
    below, beside = size[1] - y - picture.shape[0], size[0] - x - picture.shape[1]
    return cv2.copyMakeBorder(picture, y, below, x, beside, cv2.BORDER_CONSTANT, value=colour)


class AroundBlob:
    """For a network that was trained on our scenes, at a known scale."""

    most_views = 3

    def __init__(self, finder: Finder, zoom: float, mm_per_px: float | None) -> None:
        least_px = RCNN_PX if isinstance(finder, RcnnFinder) else 0
        self._finder, self._zoom, self._mm_per_px = finder, zoom, mm_per_px
        self._windows_px = [side for side in WINDOWS_PX if side >= least_px]
        # The first run at each size is slow: spare the first parts. TensorRT builds anew for any size
        # outside the range that it has seen, so the two ends come first.
        for side in self._windows_px[-1], *self._windows_px[:-1]:
            finder.find(np.zeros((side, side, 3), np.uint8))

    def detect(self, view: View) -> list[Detection]:
        zoom = self._zoom * relative_scale(view, self._mm_per_px)
        needed_px = max(view.mask.shape) * zoom + MARGIN_PX
        side = next((side for side in self._windows_px if side >= needed_px), None)
        if side is None:
            return []
        image, mask = zoomed(as_colour(view.image), zoom), zoomed(view.mask, zoom)
        x, y = (side - mask.shape[1]) // 2, (side - mask.shape[0]) // 2
        found = self._finder.find(
            _padded(image, (side, side), x, y, belt_colour(view)), _padded(mask, (side, side), x, y, (0,))
        )

        def in_view(detection: Detection) -> Detection:
            claim = detection.claim
            if claim is not None:
                claim = zoomed(claim, votes.CELL_PX)[y : y + mask.shape[0], x : x + mask.shape[1]]
            shape = moved(detection.shape, 1 / zoom, -x / zoom, -y / zoom)
            return replace(detection, shape=shape, claim=claim)

        return _on_blob([in_view(each) for each in found if each.score >= LEAST_PART_SCORE], view.mask)


class OnFrame:
    """For a network that was trained on whole frames. It runs at most once on each."""

    most_views = 1

    def __init__(self, finder: Finder, size: tuple[int, int]) -> None:
        self._finder, self._size = finder, size
        self._seen: dict[int, list[Detection]] = {}
        self.find(np.zeros((size[1], size[0], 3), np.uint8))

    def find(self, frame: Picture) -> list[Detection]:
        """All parts in a frame, which is letterboxed to the network's size."""
        zoom = min(self._size[0] / frame.shape[1], self._size[1] / frame.shape[0])
        image = as_colour(zoomed(frame, zoom))
        x, y = (self._size[0] - image.shape[1]) // 2, (self._size[1] - image.shape[0]) // 2
        found = self._finder.find(_padded(image, self._size, x, y, PADDING))
        return [replace(each, shape=moved(each.shape, 1 / zoom, -x / zoom, -y / zoom)) for each in found]

    def detect(self, view: View) -> list[Detection]:
        frame, (x, y) = (view.image, (0, 0)) if view.frame is None else (view.frame, view.origin)
        if id(frame) not in self._seen:
            self._seen[id(frame)] = self.find(frame)
            weakref.finalize(frame, self._seen.pop, id(frame))
        found = [replace(each, shape=moved(each.shape, 1, -x, -y)) for each in self._seen[id(frame)]]
        return _on_blob(found, view.mask)
