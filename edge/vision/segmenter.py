"""Subtracts the belt on the coarse grid, then opens and closes."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge.vision.belt_model import BeltModel
from edge.vision.geometry import Geometry
from edge.vision.grid import Grid
from edge.vision.morphology import closed, opened
from edge.vision.outliner import Outliner
from edge.vision.texture import blurred, learn_texture
from models.base.pictures import Picture


class Segmenter:
    def __init__(
        self, frames: Sequence[Picture], grid: Grid, geometry: Geometry, *, trust_border: bool = False
    ) -> None:
        self.grid = grid
        usable = np.full(grid.shape, 255, np.uint8)
        if geometry.belt_mask is not None:
            usable[grid.shrink(geometry.belt_mask)[..., 0] < 255] = 0
        self.belt = BeltModel([grid.shrink(frame) for frame in frames], usable, trust_border=trust_border)
        self.texture = learn_texture(frames[-1], grid, self.belt)
        self.outliner = Outliner(grid, self.belt, self.texture, geometry.mm_per_px)

    def find_mask(self, cells: Picture) -> Picture:
        """255 on the cells that are not plain belt."""
        self.belt.read_gain(cells)
        evidence = self.compare(cells)
        return self._clean(cv2.compare(evidence, 0, cv2.CMP_GT), evidence)

    def compare(self, cells: Picture) -> Picture:
        blur, tolerance = self.texture.coarse
        return self.belt.compare(blurred(cells, blur), tolerance)

    def follow_light(self, cells: Picture, mask: Picture, moved: bool) -> None:
        self.belt.follow_light(cells, mask)

    def _clean(self, mask: Picture, evidence: Picture) -> Picture:
        """Closes generously: parts that it joins come apart again when they are outlined."""
        grid = self.grid
        mask = opened(self.texture.without_marks(mask, evidence, grid.cell_px), grid.open_px // grid.cell_px)
        return closed(mask, grid.close_px // grid.cell_px + 2)
