"""`template` for parts that vary: at each place, how far a part is from the good part most like it there.

Threads, glints and relief differ too much between good metal parts for a difference of pixels. So a place
is described by its gradient directions, shade, colour and outline, and differences count for less along
the directions in which good parts vary.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from models.base.errors import BeltsortError
from models.base.pictures import as_colour, as_grey
from models.defects.evidence import Evidence, Heat, magnify, onto_view, size_of
from models.defects.fixture import Aligned
from models.features.texture import gradient_cells
from models.stored import Stored

CELL_PX, DIRECTIONS = 8, 8
MEAN_GREY = 100
AXES = 24
"""So many directions of variation are kept for each place. The rest count as noise."""
SHRINKAGE = 0.2
MOST_VIEWS = 600
LEAST_DISTANCE = 4.0
"""No limit is lower, however alike the good parts are."""
SHADE_HUES_COVER = np.array([[0.7, 0.7, 0.7, 0], [4, -4, 0, 0], [0, -4, 4, 0], [0, 0, 0, 2.5]])
"""From blue, green, red and the mask, each as a share of its mean over the part."""


def describe_cells(aligned: Aligned) -> np.ndarray:
    """Rows × columns × features, whatever the exposure. The last feature grows with the mask."""
    rows, columns = (side // CELL_PX for side in aligned.mask.shape)
    colour = as_colour(aligned.image)
    # The belt's texture goes, but not its colour: then a slightly wrong mask hardly moves the part's edge.
    near = cv2.dilate(aligned.mask, None)
    belt = np.full_like(colour, cv2.mean(colour, cv2.dilate(near, None, iterations=2) & ~near)[:3])
    shown = cv2.blur(aligned.mask, (3, 3)) * np.float32(1 / 255)
    colour = cv2.blendLinear(colour, belt, shown, 1 - shown)
    mean = np.array(cv2.mean(colour, aligned.mask)[:3]) + 1
    gradients = gradient_cells(as_grey(colour), CELL_PX // 2, DIRECTIONS, signed=True)
    layers = cv2.merge([colour, aligned.mask])[: rows * CELL_PX, : columns * CELL_PX]
    layers = cv2.resize(layers, (2 * columns, 2 * rows), interpolation=cv2.INTER_AREA)
    layers = (layers / [*mean, 255]) @ SHADE_HUES_COVER.T
    cells = np.dstack([gradients[: 2 * rows, : 2 * columns] * (MEAN_GREY / mean.mean()), layers])
    cells = cv2.GaussianBlur(cells.astype(np.float32), (5, 5), 1.0)[::2, ::2].copy()
    np.sqrt(cells[..., :DIRECTIONS], out=cells[..., :DIRECTIONS])
    return cells


def _neighbours(places: np.ndarray) -> np.ndarray:
    """For each place, the flat index of its 3 × 3 cells."""
    index = np.pad(np.arange(places.size).reshape(places.shape), 1, mode="edge")
    return np.lib.stride_tricks.sliding_window_view(index, (3, 3))[places].reshape(-1, 9)


@dataclass(eq=False)
class Variation(Stored):
    places: np.ndarray
    """Rows × columns, true where inspected."""
    means: np.ndarray
    """Places × features."""
    axes: np.ndarray
    """Places × features × AXES, orthonormal."""
    weights: np.ndarray
    """Places × AXES: one over the spread along each axis."""
    noise: np.ndarray
    """Places: the variance along any other direction."""
    good: np.ndarray
    """Places × AXES × good views, weighted."""

    @cached_property
    def _cells(self) -> np.ndarray:
        return _neighbours(self.places)

    @cached_property
    def _good_squares(self) -> np.ndarray:
        return np.square(self.good).sum(axis=1)

    def distances(self, cells: np.ndarray) -> np.ndarray:
        offsets = cells.reshape(self.places.size, -1)[self._cells].reshape(self.means.shape) - self.means
        along = (offsets[:, None] @ self.axes)[:, 0]
        aside = np.square(offsets).sum(axis=1) - np.square(along).sum(axis=1)
        along *= self.weights
        nearest = (self._good_squares - (2 * along[:, None] @ self.good)[:, 0]).min(axis=1)
        return np.sqrt(np.maximum(nearest + np.square(along).sum(axis=1) + aside / self.noise, 0))

    def run(self, aligned: Aligned) -> Evidence:
        distances = self.distances(describe_cells(aligned))

        def heat() -> Heat:
            grid = np.zeros(self.places.shape, np.float32)
            grid[self.places] = distances
            to_view = aligned.to_view @ magnify(CELL_PX, CELL_PX)
            to_view[:, 2] -= (
                aligned.to_view[:, :2].sum(axis=1) * CELL_PX / 4
            )  # cells were picked, not averaged
            to_view[:, 2] -= to_view[:, :2].sum(axis=1)  # for the padding
            drawn = onto_view(np.pad(grid, 1), to_view, size_of(aligned.view.mask))
            return drawn * np.float32(distances.max() / max(drawn.max(), 1e-6))

        return Evidence(float(distances.max()), heat, aligned.to_view)


def fit_variation(described: Sequence[np.ndarray], area: np.ndarray) -> Variation:
    """`area` is the inspected area, the size of the aligned picture."""
    cells = np.array(described[:MOST_VIEWS])
    covered = cv2.dilate((cells[..., -1].mean(axis=0) > 0.25).astype(np.uint8), None)
    places = (covered & cv2.resize(area, size_of(covered), interpolation=cv2.INTER_NEAREST_EXACT)) > 0
    if not places.any():
        raise BeltsortError("The inspected area misses the part.", "Widen area_x and area_y.")
    neighbours = _neighbours(places)
    rows = cells.reshape(len(cells), places.size, -1)[:, neighbours].reshape(len(cells), len(neighbours), -1)
    means = rows.mean(axis=0)
    rows = np.ascontiguousarray((rows - means).swapaxes(0, 1))
    variances, axes = _principal_axes(rows)
    total = np.square(rows).mean(axis=(1, 2))
    floor = SHRINKAGE * (total + total.mean()) + 1e-4
    noise = floor + np.maximum(total - variances.sum(axis=1) / rows.shape[2], 0)
    weights = 1 / np.sqrt(variances + floor[:, None])
    good = np.ascontiguousarray((rows @ axes * weights[:, None]).swapaxes(1, 2))
    return Variation(places, means, axes, weights, noise, good)


def _principal_axes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each place at once. Only the leading axes are needed, which subspace iteration finds quickly."""
    across = rows.swapaxes(1, 2)
    axes = np.random.default_rng(0).standard_normal((rows.shape[2], AXES), np.float32)
    for _ in range(2):
        axes = np.linalg.qr(across @ (rows @ axes))[0]
    along = rows @ axes
    variances, turn = np.linalg.eigh(along.swapaxes(1, 2) @ along / rows.shape[1])
    return np.maximum(variances, 0), axes @ turn
