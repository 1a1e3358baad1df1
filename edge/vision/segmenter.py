"""Subtracts the belt on the coarse grid, then opens and closes."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge.vision.belt_model import BeltModel
from edge.vision.evidence import ANY, compare, having
from edge.vision.geometry import Geometry
from edge.vision.grid import Grid
from edge.vision.morphology import closed, grow, opened
from edge.vision.outliner import Outliner
from edge.vision.pattern import allow_for_pattern
from edge.vision.rails import find_rails
from edge.vision.texture import blurred, learn_texture
from models.base.errors import BeltsortError
from models.base.pictures import Picture


class Segmenter:
    def __init__(self, frames: Sequence[Picture], grid: Grid, geometry: Geometry) -> None:
        self.grid = grid
        self._masked = usable = np.full(grid.shape, 255, np.uint8)
        if geometry.belt_mask is not None:
            usable[grid.shrink(geometry.belt_mask)[..., 0] < 255] = 0
        if not usable[::8, ::8].any():
            raise BeltsortError("The ROI holds none of the calibrated belt.", "Run: beltsort calibrate roi")
        shrunk = [grid.shrink(frame) for frame in frames]
        self.belt = BeltModel(shrunk, usable, _near_motion(shrunk) if len(frames) > 1 else _near_border(grid))
        self.texture = learn_texture(frames[-1], grid, self.belt)
        if len(frames) > 1:
            mask = Segmenter.find_mask(self, shrunk[-1])
            self.texture = allow_for_pattern(self.texture, shrunk[-1], mask, self.belt)
        self.outliner = Outliner(grid, self.belt, self.texture, geometry.mm_per_px)

    def find_mask(self, cells: Picture) -> Picture:
        """255 on the cells that are not plain belt."""
        self.belt.read_gain(cells)
        return self._clean(having(self.texture.without_marks(self.compare(cells), self.grid.cell_px), ANY))

    def compare(self, cells: Picture) -> Picture:
        evidence, calm = self.belt.compare(cells, self.texture.coarse), self.texture.calm
        if calm:
            bare = blurred(self.belt.picture, calm.blur_px) if self.belt.patched else self.belt.picture
            evidence |= (
                compare(blurred(cells, calm.blur_px), bare, self.belt.gain, calm.tolerance)[0]
                & self.belt.usable
            )
        return evidence

    def set_aside(self, cells: Picture, still: Picture | None) -> None:
        """Rails are ignored, with a margin for a shaking camera. Glare and dirt become background."""
        belt = self.belt
        if still is None and belt.usable is self._masked and not belt.patched:
            return
        still = np.zeros_like(self._masked) if still is None else still
        evidence = compare(cells, belt.picture, belt.gain, self.texture.coarse)[0]
        rails = find_rails(self._masked & ~belt.usable, still, evidence, self._masked)
        belt.absorb(cells, still & ~rails)
        if cv2.countNonZero(rails) == 0:
            belt.usable = self._masked
        elif cv2.countNonZero((self._masked & ~rails)[::8, ::8]):
            belt.usable = self._masked & ~rails

    def follow_light(self, cells: Picture, mask: Picture, moved: bool) -> None:
        self.belt.follow_light(cells, mask)

    def _clean(self, mask: Picture) -> Picture:
        """Closes generously: parts that it joins come apart again when they are outlined."""
        cell, hole = self.grid.cell_px, self.texture.hole_px
        mask = closed(opened(mask, self.grid.open_px // cell), self.grid.close_px // cell + 2)
        return opened(mask, hole // cell * 2 // 3)


def _near_border(grid: Grid) -> np.ndarray:
    """A photo is framed around its part, which may fill most of it."""
    likely = np.ones(grid.shape)
    top, left = (size // 20 + 1 for size in grid.shape)
    likely[top:-top, left:-left] = 0.2
    return likely


def _near_motion(shrunk: Sequence[Picture]) -> np.ndarray:
    """With no ROI, floor and frame may outweigh the belt. It lies around what moves."""
    levels = np.stack([cells[..., cells.shape[2] // 2] + np.float32(20) for cells in shrunk])
    levels /= np.median((levels / levels[0])[:, ::4, ::4], axis=(1, 2), keepdims=True)
    moving = opened(((levels.max(axis=0) > 1.25 * levels.min(axis=0)) * 255).astype(np.uint8), 4)
    return 0.01 + grow(moving, max(moving.shape) // 16) / 255
