"""Segmentation against OpenCV's model of a still background, for plain belts."""

from collections.abc import Sequence

import cv2

from edge.vision.geometry import Geometry
from edge.vision.grid import Grid
from edge.vision.segmenter import Segmenter
from models.base.pictures import Picture

LEARNING_RATE = 0.004


class Mog2Segmenter(Segmenter):
    """MOG2 finds the blobs, and its background picture serves for their outlines."""

    def __init__(self, frames: Sequence[Picture], grid: Grid, geometry: Geometry) -> None:
        super().__init__(frames, grid, geometry)
        self._mog2 = cv2.createBackgroundSubtractorMOG2(varThreshold=32, detectShadows=False)
        # Started on the bare belt, so that parts in the first frame leave no ghosts.
        self._mog2.apply(self.belt.picture)

    def find_mask(self, cells: Picture) -> Picture:
        self.belt.read_gain(cells)
        mask = self._mog2.apply(cells, learningRate=0) & self.belt.usable
        return self._clean(mask)

    def follow_light(self, cells: Picture, mask: Picture, moved: bool) -> None:
        if moved:  # on a stopped belt the parts would fade into the background
            self._mog2.apply(cells, learningRate=LEARNING_RATE)
        super().follow_light(cells, mask, moved)
