"""Cuts the exact outlines of the parts in a blob, at full resolution."""

from collections.abc import Iterator
from functools import reduce

import cv2
import numpy as np

from edge.vision.belt_model import BeltModel
from edge.vision.blobs import Blob
from edge.vision.closeup import NO_SEAMS, Closeup, look_closely
from edge.vision.clumps import Piece, split_clump
from edge.vision.evidence import (
    BRIGHTER,
    DARKER,
    PALE,
    STRONG,
    TINTED,
    VIVID,
    having,
    peel_shadows,
    without_faint_rim,
)
from edge.vision.grid import Grid
from edge.vision.lookalikes import Candidate
from edge.vision.morphology import closed, grow, opened, share_of
from edge.vision.sighting import Sighting, sight
from edge.vision.texture import Texture
from models.base.pictures import Picture

GLARING_LEVELS = 160


class Outliner:
    def __init__(self, grid: Grid, belt: BeltModel, texture: Texture, mm_per_px: float | None) -> None:
        self.grid, self.belt, self.texture, self.mm_per_px = grid, belt, texture, mm_per_px
        self.seam_cells = NO_SEAMS
        """A blob as wide or as high as this reaches right across the belt."""

    def outline(self, frame: Picture, blob: Blob) -> list[Sighting]:
        """The parts in a blob: none in a stain, several in a clump or where shadows join them."""
        x, y, w, h = cells = self.grid.around(blob.cells, 3)
        own = cv2.drawContours(
            np.zeros((h, w), np.uint8), [blob.contour], -1, 255, cv2.FILLED, offset=(-x, -y)
        )

        closeup = look_closely(frame, cells, own, self.texture.sharp, self.grid, self.belt, self.seam_cells)
        pieces, broad = self._find(closeup, own), self.texture.broad
        if broad and self._hides_more(pieces, blob, closeup):
            closeup = look_closely(frame, cells, own, broad, self.grid, self.belt, self.seam_cells)
            pieces = _fullest(pieces, self._find(closeup, own))
        origin = self.grid.to_frame(cells)[:2]
        return [sight(frame, piece, origin, self.grid, self.belt, self.mm_per_px) for piece in pieces]

    def _hides_more(self, pieces: list[Piece], blob: Blob, closeup: Closeup) -> bool:
        """A part that only glints through a rough belt shows once the roughness is blurred away."""
        if cv2.countNonZero(closeup.evidence) < 0.1 * blob.area_px:
            return False
        if _area(pieces) < 0.45 * blob.area_px:
            return True
        elsewhere = closeup.evidence & ~grow(reduce(cv2.bitwise_or, (piece.mask for piece in pieces)), 9)
        return bool(cv2.countNonZero(elsewhere) > self.grid.min_area_px)

    def _find(self, closeup: Closeup, own: Picture) -> list[Piece]:
        mask, close_px = self._part_pixels(closeup), self.grid.close_px + closeup.blur_px - 3
        mask = _without_glow(mask, closeup)
        found = self._parts(mask, closeup, own, close_px)
        if len(found) > 1 and all(candidate.slight(self.grid.min_area_px**0.5) for _, _, candidate in found):
            # Slight pieces side by side are sooner one part that is nearly as bright as the belt.
            found = self._parts(mask, closeup, own, 2 * close_px + 3) or found
        elif not found and _glints(closeup.evidence) > self.grid.min_area_px / 12:
            # Of metal as grey as the belt, little shows but a string of glints.
            found = self._parts(having(closeup.evidence, BRIGHTER), closeup, own, 2 * close_px + 3)
        return [
            piece._replace(faint=not candidate.striking)
            for body, contour, candidate in found
            for piece in split_clump(_trimmed(body, closeup), contour, closeup)
        ]

    def _part_pixels(self, closeup: Closeup) -> Picture:
        """The evidence without the belt's marks and the parts' shadows."""
        texture, evidence = self.texture, closeup.evidence
        unmarked = texture.without_marks(evidence, 1)
        if texture.coloured and share_of(foreign := having(evidence, PALE | VIVID), unmarked) > 0.15:
            mask = opened(foreign, texture.mark_px // 2 + 1)  # what kept the belt's colour is shadow
            black = having(evidence, STRONG) & having(evidence, DARKER)
            if share_of(black, foreign) > 0.7:
                return mask | opened(black, texture.mark_px + 2)  # a black part shows no colour to go by
            dark_necks = closed(mask, 3 * self.grid.close_px + 4) & having(evidence, STRONG | TINTED)
            return mask | dark_necks
        distinct = share_of(having(unmarked, BRIGHTER | TINTED), unmarked) > 0.2
        return peel_shadows(unmarked, closeup.steepness, closeup.contrast, closeup.edge_levels, distinct)

    def _parts(
        self, mask: Picture, closeup: Closeup, own: Picture, close_px: int
    ) -> list[tuple[Picture, np.ndarray, Candidate]]:
        return [
            (body, contour, candidate)
            for body, contour in self._bodies(closed(mask, close_px), own)
            if (candidate := Candidate(body, mask, closeup)).is_part(self.texture, self.grid.min_area_px**0.5)
        ]

    def _bodies(self, mask: Picture, own: Picture) -> Iterator[tuple[Picture, np.ndarray]]:
        """Each connected piece of the blob that is large enough, opened."""
        grid = self.grid
        contours, tree = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        solid, holes = np.zeros(mask.shape, np.uint8), []
        for contour, parent in zip(contours, tree[0, :, 3].tolist() if contours else (), strict=True):
            area = cv2.contourArea(contour) if len(contour) > 3 else 0
            if parent < 0 and area >= grid.min_area_px:
                cv2.drawContours(solid, [contour], -1, 255, cv2.FILLED)
            elif parent >= 0 and area > grid.min_area_px / 4:
                holes.append(contour)
        # Opened while solid: all that shows of a part as bright as the belt may be its thin rim.
        solid = opened(solid, max(grid.open_px, self.texture.hole_px * 2 // 3) + 1)
        for contour in cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            if cv2.contourArea(contour) < grid.min_area_px:
                continue
            body = cv2.drawContours(np.zeros(mask.shape, np.uint8), [contour], -1, 255, cv2.FILLED)
            # The edge of a neighbour may reach in here; it has a blob of its own.
            if (
                share_of(own, body[grid.cell_px // 2 :: grid.cell_px, grid.cell_px // 2 :: grid.cell_px])
                > 0.2
            ):
                if bores := [hole for hole in holes if _is_bore(hole, contour, body)]:
                    cv2.drawContours(body, bores, -1, 0, cv2.FILLED)
                yield body, contour


def _glints(evidence: Picture) -> int:
    return int(cv2.countNonZero(having(evidence, STRONG) & (evidence & BRIGHTER)))


def _without_glow(mask: Picture, closeup: Closeup) -> Picture:
    """A glaring part lights up and tints a dark belt around it."""
    glaring = cv2.compare(closeup.contrast, GLARING_LEVELS, cv2.CMP_GT) & (closeup.evidence & BRIGHTER)
    if share_of(glaring, mask) < 0.4:
        return mask
    dim = cv2.compare(cv2.blur(closeup.contrast, (5, 5)), GLARING_LEVELS / 5, cv2.CMP_LT)
    return mask & (~dim | having(closeup.evidence, DARKER))


def _is_bore(hole: np.ndarray, outline: np.ndarray, body: Picture) -> bool:
    """A bore has a wall all round and a plain shape; a patch that happens to match the belt does not."""
    if not body[hole[0, 0, 1], hole[0, 0, 0]]:
        return False
    area, (_, sides, _) = cv2.contourArea(hole), cv2.minAreaRect(hole)
    regular = area > 0.85 * cv2.contourArea(cv2.convexHull(hole)) and max(sides) < 3 * min(sides)
    if not regular and area < 0.1 * cv2.contourArea(outline):
        return False
    points = hole[:: len(hole) // 12 + 1, 0].tolist()
    return sum(cv2.pointPolygonTest(outline, point, True) < 3.5 for point in points) <= len(points) / (
        3 if regular else 8
    )


def _trimmed(body: Picture, closeup: Closeup) -> Picture:
    """A threshold just above the belt takes in the blur around a part, whose edge is at half the contrast.

    A dark rim may also be the shadow under the part; a bright one is the part itself, sloping away.
    """
    inner, peak = cv2.erode(body, None), grow(closeup.contrast, 5)
    trimmed = without_faint_rim(body, inner, closeup.evidence, closeup.contrast, peak)
    return trimmed if cv2.countNonZero(trimmed) else body


def _fullest(sharp: list[Piece], blurred: list[Piece]) -> list[Piece]:
    """The sharp outlines, except where a blurred one shows far more of a part."""
    for piece in blurred:
        inside = [other for other in sharp if share_of(piece.mask, other.mask) > 0.5]
        if cv2.countNonZero(piece.mask) > 1.5 * _area(inside):
            sharp = [other for other in sharp if not any(other is covered for covered in inside)] + [piece]
    return sharp


def _area(pieces: list[Piece]) -> float:
    return sum(cv2.countNonZero(piece.mask) for piece in pieces)
