"""The coarse grid of cells on which parts are first found."""

import math
from dataclasses import dataclass

import cv2
import numba
import numpy as np

from edge.vision.geometry import Box, checked_roi
from edge.vision.morphology import square
from edge.vision.settings import SegmentationSettings
from models.base.pictures import Picture, as_grey

CELLS_IN_VIEW = 65_000
"""With 45,000, a crowded belt closes up into one blob."""
CELLS_ACROSS_A_PART = 4


@dataclass(frozen=True, slots=True)
class Grid:
    roi: Box
    """Trimmed to whole cells."""
    cell_px: int
    min_area_px: int
    open_px: int
    close_px: int
    hole_px: int | None

    @classmethod
    def over(cls, picture: Picture, roi: Box | None, settings: SegmentationSettings) -> Grid:
        x, y, w, h = checked_roi(picture, roi)
        side = math.sqrt(w * h)
        min_area_px = settings.min_area_px or max(100, round((side / 50) ** 2))
        cell_px = min(
            round(side / math.sqrt(CELLS_IN_VIEW)),
            int(math.sqrt(min_area_px) / CELLS_ACROSS_A_PART),
            min(w, h) // 16,
        )
        cell_px = min(max(cell_px, 1), 16)
        open_px = max(2, round(side / 400)) if settings.open_px is None else settings.open_px
        close_px = max(3, round(side / 400) * 2 + 1) if settings.close_px is None else settings.close_px
        return cls(
            (x, y, w - w % cell_px, h - h % cell_px),
            cell_px,
            min_area_px,
            open_px,
            close_px,
            settings.hole_px,
        )

    @property
    def shape(self) -> tuple[int, int]:
        return self.roi[3] // self.cell_px, self.roi[2] // self.cell_px

    def shrink(self, picture: Picture) -> Picture:
        """The mean of each cell: rows × columns × channels."""
        channels = picture.size // (picture.shape[0] * picture.shape[1])
        cells = np.empty((*self.shape, channels), np.uint8)
        _average_cells(picture.reshape(len(picture), -1), self.roi[0], self.roi[1], self.cell_px, cells)
        return cells

    def to_frame(self, cells: Box) -> Box:
        (x, y, w, h), cell = cells, self.cell_px
        return cell * x + self.roi[0], cell * y + self.roi[1], cell * w, cell * h

    def around(self, cells: Box, margin: int) -> Box:
        height, width = self.shape
        x, y, w, h = cells
        left, top = max(x - margin, 0), max(y - margin, 0)
        return left, top, min(x + w + margin, width) - left, min(y + h + margin, height) - top

    def enlarge(self, cells: Picture) -> Picture:
        return cv2.resize(cells, None, fx=self.cell_px, fy=self.cell_px, interpolation=cv2.INTER_NEAREST)

    def smoothed(self, frame: Picture, cells: Box, blur_px: int) -> tuple[Picture, Picture]:
        """A piece of the frame with less noise (height × width × channels), and its steepness."""
        x, y, w, h = self.to_frame(cells)
        piece, size = frame[y : y + h, x : x + w], (blur_px, blur_px)
        pixels = cv2.GaussianBlur(piece, size, 0) if blur_px == 3 else cv2.blur(piece, size)
        reach = max(blur_px, 3 if self.cell_px < 6 else 5)
        steepness = cv2.morphologyEx(as_grey(pixels), cv2.MORPH_GRADIENT, square(reach))
        return pixels.reshape(h, w, -1), steepness


@numba.njit(cache=True, nogil=True)
def _average_cells(rows: np.ndarray, left: int, top: int, cell: int, cells: np.ndarray) -> None:
    height, width, channels = cells.shape
    length = width * cell * channels
    columns = np.zeros(length + cell * channels, np.uint16)
    sums = np.empty(length, np.uint16)
    means = np.empty(length, np.uint8)
    scale = np.float32(1 / cell**2)
    for y in range(height):
        # Plain passes along whole rows vectorise; a loop over each cell's pixels does not.
        columns[:] = 0
        for down in range(cell):
            row = rows[top + y * cell + down, left * channels :]
            for i in range(length):
                columns[i] += row[i]
        sums[:] = 0
        for right in range(cell):
            shifted = columns[right * channels :]
            for i in range(length):
                sums[i] += shifted[i]
        for i in range(length):
            means[i] = np.uint8(np.float32(sums[i]) * scale + np.float32(0.5))
        out = cells[y].reshape(-1)
        stride = np.uint64(cell * channels)
        if channels == 1:
            for x in range(np.uint64(width)):
                out[x] = means[x * stride]
        else:
            for x in range(np.uint64(width)):
                for channel in range(np.uint64(3)):
                    out[x * np.uint64(3) + channel] = means[x * stride + channel]
