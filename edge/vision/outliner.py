"""Cuts the exact outlines of the parts in a blob, at full resolution."""

from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np

from edge.vision.belt_model import BeltModel
from edge.vision.blobs import Blob
from edge.vision.clumps import Piece, split_clump
from edge.vision.evidence import (
    ANY,
    BRIGHTER,
    DARKER,
    DEEP,
    PALE,
    STRONG,
    TINTED,
    VIVID,
    compare,
    having,
    peel_shadows,
)
from edge.vision.geometry import Box
from edge.vision.grid import Grid
from edge.vision.morphology import closed, grow, opened
from edge.vision.seams import with_seam
from edge.vision.sighting import Sighting, sight
from edge.vision.texture import Detail, Texture
from models.base.pictures import Picture


class Outliner:
    def __init__(self, grid: Grid, belt: BeltModel, texture: Texture, mm_per_px: float | None) -> None:
        self.grid, self.belt, self.texture, self.mm_per_px = grid, belt, texture, mm_per_px
        self.seam_cells = (np.inf, np.inf)
        """A blob as wide or as high as this reaches right across the belt."""

    def outline(self, frame: Picture, blob: Blob) -> list[Sighting]:
        """The parts in a blob: none in a stain, several in a clump or where shadows join them."""
        x, y, w, h = cells = self.grid.around(blob.cells, 3)
        own = cv2.drawContours(
            np.zeros((h, w), np.uint8), [blob.contour], -1, 255, cv2.FILLED, offset=(-x, -y)
        )
        bodies = list(self._find(frame, blob, cells, own, self.texture.sharp))
        if self.texture.broad and _area(bodies) < 0.45 * blob.area_px:
            # A part that hides in a rough belt shows once the roughness is blurred away.
            hidden = list(self._find(frame, blob, cells, own, self.texture.broad))
            bodies = hidden if _area(hidden) > 1.15 * _area(bodies) else bodies
        origin = self.grid.to_frame(cells)[:2]
        return [
            sight(frame, mask, origin, None if single else "touching", self.grid, self.belt, self.mm_per_px)
            for mask, single in bodies
        ]

    def _find(self, frame: Picture, blob: Blob, cells: Box, own: Picture, detail: Detail) -> Iterator[Piece]:
        grid, belt, texture, (x, y, w, h) = self.grid, self.belt, self.texture, cells
        pixels, steepness = grid.smoothed(frame, cells, detail.blur_px)
        bare = grid.enlarge(belt.picture[y : y + h, x : x + w])
        near = grid.enlarge(grow(own, 5) & belt.usable[y : y + h, x : x + w])
        evidence, contrast = compare(pixels, bare, belt.gain, detail.tolerance)
        for turned, spans in (
            (True, blob.cells[2] >= self.seam_cells[0]),
            (False, blob.cells[3] >= self.seam_cells[1]),
        ):
            if spans:
                turn = cv2.transpose if turned else np.asarray
                masks = having(evidence & near, ANY), having(evidence & near, STRONG | VIVID)
                bare = turn(with_seam(*map(turn, (bare, pixels, *masks)), belt.gain))
                evidence, contrast = compare(pixels, bare, belt.gain, detail.tolerance)
        evidence &= near
        level = float(belt.picture[y + h // 2, x + w // 2] @ belt.gain) / len(belt.gain)
        edge_levels = max(round(detail.tolerance.edge * level), 5)
        unmarked = texture.without_marks(evidence, 1)
        if texture.coloured and _share(foreign := having(evidence, PALE | VIVID), unmarked) > 0.15:
            mask = opened(foreign, texture.mark_px // 2 + 1)  # what kept the belt's colour is shadow
            mask |= closed(mask, 3 * grid.close_px + 4) & having(evidence, STRONG | TINTED)  # a dark neck
        else:
            distinct = _share(having(unmarked, BRIGHTER | TINTED), unmarked) > 0.2
            mask = peel_shadows(unmarked, steepness, contrast, edge_levels, distinct)
        for body, contour in self._bodies(closed(mask, grid.close_px + detail.blur_px - 3), own):
            if self._stands_out(body & mask, body, evidence, steepness, edge_levels):
                yield from split_clump(
                    _trimmed(body, contrast, detail.blur_px + 2), contour, pixels, steepness
                )

    def _bodies(self, mask: Picture, own: Picture) -> Iterator[tuple[Picture, np.ndarray]]:
        """Each connected piece of the blob that is large enough, opened."""
        grid = self.grid
        contours, tree = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        solid, holes = np.zeros_like(mask), []
        for contour, parent in zip(contours, tree[0, :, 3] if contours else (), strict=True):
            area = cv2.contourArea(contour) if len(contour) > 3 else 0
            if parent < 0 and area >= grid.min_area_px:
                cv2.drawContours(solid, [contour], -1, 255, cv2.FILLED)
            elif parent >= 0 and area > grid.min_area_px / 4:
                holes.append(contour)
        # Opened while solid: all that shows of a part as bright as the belt may be its thin rim.
        solid = opened(solid, max(grid.open_px, self.texture.hole_px * 2 // 3) + 1)
        for contour in cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            points = contour[:, 0] // grid.cell_px
            # The edge of a neighbour may reach in here; it has a blob of its own.
            ours = np.count_nonzero(own[points[:, 1], points[:, 0]]) > len(points) / 6
            if ours and cv2.contourArea(contour) >= grid.min_area_px:
                body = cv2.drawContours(np.zeros_like(mask), [contour], -1, 255, cv2.FILLED)
                if bores := [hole for hole in holes if _is_bore(hole, contour, body)]:
                    cv2.drawContours(body, bores, -1, 0, cv2.FILLED)
                yield body, contour

    def _stands_out(
        self, seen: Picture, body: Picture, evidence: Picture, steepness: Picture, edge_levels: int
    ) -> bool:
        """Whether it is a part, and not a stain, a gleam, a rib or a place where hinge lines meet."""
        texture = self.texture
        kinds = cv2.calcHist([evidence], [0], seen, [128], [0, 128]).ravel()
        seen_px = max(cv2.countNonZero(seen), 1)

        def share(bits: int) -> float:
            return float(kinds @ _kinds_with(bits)) / seen_px

        def thicker_than(width_px: float) -> bool:
            return bool(cv2.countNonZero(opened(np.pad(closed(seen, 3), 1), int(width_px))))

        if texture.hole_px and not thicker_than(texture.hole_px):
            return False
        coloured = share(VIVID) > 0.2
        if texture.mark_px > 1 and texture.coloured and share(DEEP | STRONG | PALE | VIVID) < 0.6:
            return False
        like_a_mark = texture.mark_px > 1 and not coloured and (texture.coloured or share(BRIGHTER) < 0.1)
        marks_wide = 2.5 if texture.coloured and share(PALE) < 0.5 else 1.3
        if like_a_mark and not thicker_than(marks_wide * texture.mark_px):
            return False
        if coloured or share(STRONG if texture.coloured else STRONG | DEEP) > 0.3 or share(PALE) > 0.5:
            return True
        gleam = share(DARKER) < 0.03 and share(STRONG) < 0.1 and not texture.broad
        if gleam and not thicker_than(self.grid.min_area_px**0.5):
            return False
        rim = cv2.subtract(body, cv2.erode(body, None))
        return _share(cv2.compare(steepness, 1.3 * edge_levels, cv2.CMP_GE), rim) > 0.6 - 0.25 * share(TINTED)


@cache
def _kinds_with(bits: int) -> np.ndarray:
    return (np.arange(128) & bits > 0).astype(np.float32)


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


def _trimmed(body: Picture, contrast: Picture, reach: int) -> Picture:
    """A threshold just above the belt takes in the blur around a part. Its edge is at half the contrast."""
    window = np.ones((reach, reach), np.uint8)
    core = cv2.erode(body, window[1:-1, 1:-1])
    trimmed = body & (core | cv2.compare(contrast, cv2.dilate(contrast, window) // 5 * 2, cv2.CMP_GE))
    return trimmed if cv2.countNonZero(trimmed) else body


def _area(pieces: list[Piece]) -> float:
    return sum(cv2.countNonZero(piece.mask) for piece in pieces)


def _share(chosen: Picture, among: Picture) -> float:
    return cv2.countNonZero(cv2.min(chosen, among)) / max(cv2.countNonZero(among), 1)
