"""Finds blobs on the coarse grid, and cuts their exact outlines at full resolution."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edge.vision.belt_model import BeltModel
from edge.vision.clumps import split_clump
from edge.vision.evidence import DEEP, STRONG, TINTED, VIVID, compare, having, peel_shadows
from edge.vision.geometry import Box, Geometry
from edge.vision.grid import Grid
from edge.vision.morphology import closed, grow, opened
from edge.vision.sighting import Sighting, sight
from edge.vision.texture import learn_texture
from models.base.pictures import Picture

NO_MARK = np.array(
    [255 * bool(bits & VIVID or bits & (TINTED | DEEP) == TINTED) for bits in range(256)], np.uint8
)
"""For each kind of evidence, 255 if the belt's own marks never give it."""


@dataclass(frozen=True, slots=True, eq=False)
class Blob:
    """Something that is not plain belt: parts with their shadows, or a stain."""

    contour: np.ndarray
    cells: Box
    x: float
    y: float
    area_px: float


class Segmenter:
    def __init__(
        self, frames: Sequence[Picture], grid: Grid, geometry: Geometry, *, trust_border: bool = False
    ) -> None:
        self.grid = grid
        self.mm_per_px = geometry.mm_per_px
        usable = np.full(grid.shape, 255, np.uint8)
        if geometry.belt_mask is not None:
            usable[grid.shrink(geometry.belt_mask)[..., 0] < 255] = 0
        self.belt = BeltModel([grid.shrink(frame) for frame in frames], usable, trust_border=trust_border)
        self.texture = learn_texture(frames[-1], grid, self.belt)

    def find_mask(self, cells: Picture) -> Picture:
        """255 on the cells that are not plain belt."""
        self.belt.read_gain(cells)
        evidence = self.belt.compare(cells, self.texture.coarse)
        return self._clean(cv2.compare(evidence, 0, cv2.CMP_GT), evidence, self.grid.cell_px)

    def follow_light(self, cells: Picture, mask: Picture, moved: bool) -> None:
        self.belt.follow_light(cells, mask)

    def find_blobs(self, mask: Picture) -> list[Blob]:
        cell, (left, top, _, _) = self.grid.cell_px, self.grid.roi
        contours, tree = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        blobs = []
        for number, contour in enumerate(contours):
            box = cv2.boundingRect(contour)
            if box[2] * box[3] * cell**2 < self.grid.min_area_px or tree[0, number, 3] >= 0:
                continue
            moments = cv2.moments(contour)
            if moments["m00"]:
                x, y = moments["m10"] / moments["m00"] + 0.5, moments["m01"] / moments["m00"] + 0.5
            else:
                x, y = box[0] + box[2] / 2, box[1] + box[3] / 2
            area_px = (moments["m00"] + box[2] + box[3]) * cell**2
            blobs.append(Blob(contour, box, left + x * cell, top + y * cell, area_px))
        return blobs

    def outline(self, frame: Picture, blob: Blob) -> list[Sighting]:
        """The parts in a blob: none in a stain, several in a clump or where shadows join them."""
        grid, belt, texture = self.grid, self.belt, self.texture
        x, y, w, h = cells = grid.around(blob.cells, 3)
        own = np.zeros((h, w), np.uint8)
        cv2.drawContours(own, [blob.contour], -1, 255, cv2.FILLED, offset=(-x, -y))
        pixels, steepness = grid.smoothed(frame, cells)
        evidence = compare(pixels, grid.enlarge(belt.picture[y : y + h, x : x + w]), belt.gain, texture.fine)
        evidence &= grid.enlarge(grow(own, 5) & belt.usable[y : y + h, x : x + w])
        level = float(belt.picture[y + h // 2, x + w // 2] @ belt.gain) / len(belt.gain)
        edge_levels = max(round(texture.fine.edge * level), 6)
        if texture.coloured and _share(having(evidence, TINTED), evidence) > 0.15:
            mask = having(evidence, DEEP | STRONG | TINTED)  # what kept the belt's colour is shadow
        else:
            mask = peel_shadows(evidence, steepness, edge_levels)
        origin = grid.to_frame(cells)[:2]
        sightings = []
        for body, contour in self._bodies(self._clean(mask, evidence, 1), own):
            if self._stands_out(body, evidence, steepness, edge_levels):
                for piece, single in split_clump(body, contour) or [(body, True)]:
                    flaw = None if single else "touching"
                    sightings.append(sight(frame, piece, origin, flaw, grid, belt, self.mm_per_px))
        return sightings

    def _clean(self, mask: Picture, evidence: Picture, scale: int) -> Picture:
        """Opens and closes, after taking out the belt's own marks."""
        mark = self.texture.mark_px // scale + 1
        speck = self.grid.open_px // scale + 1
        if mark > speck:
            thick = opened(closed(mask, 3 // scale), mark)
            mask = mask & (thick | cv2.LUT(evidence, NO_MARK))
        return closed(opened(mask, speck), max(self.grid.close_px // scale, 2))

    def _bodies(self, mask: Picture, own: Picture) -> Iterator[tuple[Picture, np.ndarray]]:
        """Each connected piece of the blob that is large enough, with its small holes filled."""
        cell, least = self.grid.cell_px, self.grid.min_area_px
        contours, tree = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        for number, contour in enumerate(contours):
            if tree[0, number, 3] >= 0 or cv2.contourArea(contour) < least:
                continue
            if np.count_nonzero(own[contour[:, 0, 1] // cell, contour[:, 0, 0] // cell]) < len(contour) / 6:
                continue  # the edge of a neighbour, which has a blob of its own
            holes = (contours[hole] for hole in np.flatnonzero(tree[0, :, 3] == number))
            bores = [hole for hole in holes if cv2.contourArea(hole) > least / 4]
            body = np.zeros_like(mask)
            cv2.drawContours(body, [contour, *bores], -1, 255, cv2.FILLED)
            yield body, contour

    def _stands_out(self, body: Picture, evidence: Picture, steepness: Picture, edge_levels: int) -> bool:
        """Whether it is a part, and not a stain, a rib or a place where hinge lines meet."""
        if _share(having(evidence, VIVID), body) > 0.2:
            return True
        least_width = self.texture.mark_px * (1.8 if self.texture.coloured else 1.3)
        if not cv2.countNonZero(opened(np.pad(body, 1), int(least_width))):
            return False
        if _share(having(evidence, STRONG if self.texture.coloured else STRONG | DEEP), body) > 0.3:
            return True
        rim = cv2.subtract(body, cv2.erode(body, None))
        return _share(cv2.compare(steepness, 1.5 * edge_levels, cv2.CMP_GE), rim) > 0.75


def _share(chosen: Picture, among: Picture) -> float:
    return float(cv2.mean(chosen, among)[0]) / 255
