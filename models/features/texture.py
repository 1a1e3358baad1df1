"""Texture in grey uint8 pictures: oriented gradients (HOG), local binary patterns (LBP) and Gabor filters."""

from functools import cache
from typing import Literal

import cv2
import numpy as np
from numba import njit

from models.base.pictures import Picture

Mapping = Literal["plain", "uniform", "invariant"]
F = np.float32

GABOR_PX = 32
GABOR_WAVELENGTHS_PX = (3.0, 6.0, 12.0)
GABOR_DIRECTIONS = 6
GABOR_CELLS = 4


def hog(
    grey: Picture,
    cell_px: int = 8,
    bins: int = 9,
    block_cells: int = 2,
    *,
    interpolate: bool = True,
    signed: bool = False,
    floor: float = 1e-5,
) -> np.ndarray:
    """L2-Hys normalised blocks, flat, in scikit-image's order. Gradients weaker than `floor` stay weak."""
    cells = gradient_cells(grey, cell_px, bins, interpolate=interpolate, signed=signed)
    return _normalise_blocks(cells, block_cells, floor).ravel()


def gradient_cells(
    grey: Picture, cell_px: int, bins: int, *, interpolate: bool = True, signed: bool = False
) -> np.ndarray:
    """Mean gradient magnitude by direction: rows × columns × bins.

    With `interpolate`, each pixel's vote is shared between the nearest bins and cells.
    """
    return _gradient_cells(np.ascontiguousarray(grey), cell_px, bins, interpolate, signed)


def lbp(grey: Picture, cell_px: int, mapping: Mapping = "uniform") -> np.ndarray:
    """The share of each pattern in each cell, flat: 256 plain, 59 uniform or 10 invariant a cell."""
    table = lbp_table(mapping)
    return _count_cells(lbp_codes(grey), table, int(table.max()) + 1, cell_px).ravel()


def lbp_codes(grey: Picture) -> np.ndarray:
    """Bit p is set where the point at 45p degrees on the unit circle is as bright, or brighter."""
    return _lbp_codes(np.ascontiguousarray(grey))


@cache
def lbp_table(mapping: Mapping) -> np.ndarray:
    """The bin of each of the 256 codes. A code is uniform if its ones form one arc."""
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
    uniform = (bits != np.roll(bits, 1, axis=1)).sum(axis=1) <= 2
    tables = {
        "plain": np.arange(256),
        "uniform": np.where(uniform, np.cumsum(uniform) - 1, 58),
        "invariant": np.where(uniform, bits.sum(axis=1), 9),
    }
    return tables[mapping].astype(np.uint8)


@cache
def hog_mirror(cells: int, bins: int, interpolate: bool) -> np.ndarray:
    """Where each value of a square picture's `hog` goes when the picture is turned upside down."""
    places = np.arange((cells - 1) ** 2 * 4 * bins).reshape(cells - 1, cells - 1, 2, 2, bins)
    return np.roll(places[::-1, :, ::-1, :, ::-1], int(interpolate), axis=-1).ravel()


@cache
def lbp_mirror(cells: int, mapping: Mapping) -> np.ndarray:
    """Where each value of a square picture's `lbp` goes when the picture is turned upside down."""
    table, codes = lbp_table(mapping), np.arange(256)
    bins = np.zeros(int(table.max()) + 1, int)
    bins[table] = table[sum((codes >> bit & 1) << (-bit % 8) for bit in range(8))]
    return np.arange(cells**2 * len(bins)).reshape(cells, cells, -1)[::-1, :, bins].ravel()


@njit(cache=True, nogil=True, error_model="numpy", inline="always")
def half_turns(across: np.float32, down: np.float32) -> np.float32:
    """A direction from 0 to 2, exact at multiples of 45 degrees. Unlike atan2, it vectorises."""
    wide, tall = abs(across), abs(down)
    slope = min(wide, tall) / max(wide, tall, F(1e-9))
    square = slope * slope
    series = F(-0.0037310) * square + F(0.0167600)
    for term in (F(-0.0370617), F(0.0616068), F(-0.1058774), F(0.3183026)):
        series = series * square + term
    angle = F(0.25) if wide == tall else slope * series
    angle = F(0.5) - angle if tall > wide else angle
    angle = F(1) - angle if across < 0 else angle
    return F(2) - angle if down < 0 else angle


@njit(cache=True, nogil=True, error_model="numpy")
def _gradient_cells(grey: np.ndarray, cell_px: int, bins: int, interpolate: bool, signed: bool) -> np.ndarray:
    height, width = grey.shape
    rows, columns = height // cell_px, width // cell_px
    # A rim of spare cells, and a spare bin, take the votes that spill over, so the loop has no branch.
    votes = np.zeros((rows + 2, columns + 2, bins + 1), F)
    strip = np.zeros((width, bins + 1), F)
    across, strength, place = np.zeros(width, F), np.zeros(width, F), np.zeros(width, F)
    next_strip = np.zeros((width, bins + 1), F)
    period = F(2) if signed else F(1)
    row = 0 if interpolate else 1
    for y in range(rows * cell_px + 1):
        last = y == rows * cell_px
        between = (y + 0.5) / cell_px + 0.5 if interpolate else y // cell_px + 1.0
        if int(between) != row or last:
            for x in range(columns * cell_px):
                beside = (x + 0.5) / cell_px + 0.5 if interpolate else x // cell_px + 1.0
                column, right = int(beside), F(beside % 1)
                for b in range(bins + 1):
                    votes[row, column, b] += strip[x, b] * (F(1) - right)
                    votes[row, column + 1, b] += strip[x, b] * right
                    strip[x, b] = 0
            strip, next_strip, row = next_strip, strip, row + 1
        if last:
            break
        above, below = (grey[y - 1], grey[y + 1]) if 0 < y < height - 1 else (grey[y], grey[y])
        left, middle = grey[y], grey[y, 2:]
        for x in range(width - 2):
            across[x + 1] = F(middle[x]) - F(left[x])
        for x in range(width):
            down = F(below[x]) - F(above[x])
            strength[x] = np.sqrt(across[x] * across[x] + down * down)
            angle = half_turns(across[x], down)
            place[x] = (angle - period if angle >= period else angle) * F(bins) / period
        lower, blend = F(between % 1), F(1) if interpolate else F(0)
        for x in range(width):
            first = np.uint32(place[x])
            onward = (place[x] - F(first)) * blend * strength[x]
            second, stay = first + np.uint32(1), strength[x] - onward
            strip[x, first] += stay * (F(1) - lower)
            strip[x, second] += onward * (F(1) - lower)
            next_strip[x, first] += stay * lower
            next_strip[x, second] += onward * lower
    cells = np.zeros((rows, columns, bins), F)
    for r in range(rows):
        for c in range(columns):
            for b in range(bins + 1):
                cells[r, c, b % bins] += votes[r + 1, c + 1, b] / F(cell_px * cell_px)
    return cells


@njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _normalise_blocks(cells: np.ndarray, block_cells: int, floor: float) -> np.ndarray:
    rows, columns, bins = cells.shape
    run = block_cells * bins
    blocks = np.zeros((rows - block_cells + 1, columns - block_cells + 1, block_cells * run), F)
    flat = cells.reshape(rows, columns * bins)
    for row in range(blocks.shape[0]):
        for column in range(blocks.shape[1]):
            block, energy, clipped = blocks[row, column], F(0), F(1e-10)
            for down in range(block_cells):
                for i in range(run):
                    block[down * run + i] = flat[row + down, column * bins + i]
            for i in range(len(block)):
                energy += block[i] * block[i]
            scale = F(1) / np.sqrt(energy + F(floor * floor))
            for i in range(len(block)):
                block[i] = min(block[i] * scale, F(0.2))
                clipped += block[i] * block[i]
            scale *= np.sqrt(energy / clipped)
            for i in range(len(block)):
                block[i] *= scale
    return blocks


@njit(cache=True, nogil=True)
def _lbp_codes(grey: np.ndarray) -> np.ndarray:
    height, width = grey.shape
    padded = np.zeros((height + 2, width + 2), F)
    for y in range(height + 2):
        source, target = grey[min(max(y - 1, 0), height - 1)], padded[y]
        for x in range(width):
            target[x + 1] = source[x]
        target[0], target[width + 1] = source[0], source[width - 1]
    codes = np.zeros((height, width), np.uint8)
    side, corner = F(0.20710678), F(0.5)  # bilinear weights of a diagonal point on the unit circle
    for y in range(height):
        above, level, below, out = padded[y], padded[y + 1], padded[y + 2], codes[y]
        for x in range(width):
            centre = level[x + 1]
            east, north = level[x + 2] - centre, above[x + 1] - centre
            west, south = level[x] - centre, below[x + 1] - centre
            out[x] = (
                (east >= 0)
                + (side * (east + north) + corner * (above[x + 2] - centre) >= 0) * 2
                + (north >= 0) * 4
                + (side * (west + north) + corner * (above[x] - centre) >= 0) * 8
                + (west >= 0) * 16
                + (side * (west + south) + corner * (below[x] - centre) >= 0) * 32
                + (south >= 0) * 64
                + (side * (east + south) + corner * (below[x + 2] - centre) >= 0) * 128
            )
    return codes


@njit(cache=True, nogil=True)
def _count_cells(codes: np.ndarray, table: np.ndarray, bins: int, cell_px: int) -> np.ndarray:
    counts = np.zeros((codes.shape[0] // cell_px, codes.shape[1] // cell_px, bins), F)
    share = F(1 / cell_px**2)
    for y in range(counts.shape[0] * cell_px):
        row, line = counts[y // cell_px], codes[y]
        for x in range(cell_px):
            for column in range(counts.shape[1]):  # innermost, so that runs of one code do not stall
                row[column, table[line[np.uint32(column * cell_px + x)]]] += share
    return counts


def gabor(grey: Picture) -> np.ndarray:
    """The mean response by wavelength, direction, row and column of cells, flat."""
    from scipy import fft

    small = cv2.resize(grey, (GABOR_PX, GABOR_PX), interpolation=cv2.INTER_AREA).astype(np.float32)
    responses = np.abs(fft.ifft2(fft.fft2(small - small.mean()) * _bank()))
    cells = cv2.resize(
        responses.reshape(-1, GABOR_PX),
        (GABOR_CELLS, len(responses) * GABOR_CELLS),
        interpolation=cv2.INTER_AREA,
    )
    return cells.ravel()


@cache
def gabor_mirror() -> np.ndarray:
    """Where each value of `gabor` goes when the picture is turned upside down."""
    places = np.arange(len(_bank()) * GABOR_CELLS**2).reshape(-1, GABOR_DIRECTIONS, GABOR_CELLS, GABOR_CELLS)
    return np.roll(places[:, ::-1, ::-1], 1, axis=1).ravel()


@cache
def _bank() -> np.ndarray:
    """In the frequency domain a Gabor filter is a Gaussian about its frequency."""
    down, across = np.meshgrid(*[np.fft.fftfreq(GABOR_PX)] * 2, indexing="ij")
    centres = [
        np.exp(1j * np.pi * turn / GABOR_DIRECTIONS) / wavelength
        for wavelength in GABOR_WAVELENGTHS_PX
        for turn in range(GABOR_DIRECTIONS)
    ]
    offsets = [np.abs(across + 1j * down - centre) / (0.3 * abs(centre)) for centre in centres]
    return np.exp(-0.5 * np.square(offsets)).astype(np.float32)
