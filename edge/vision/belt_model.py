"""What the empty belt looks like, under the light of the moment."""

import operator
from collections.abc import Sequence

import cv2
import numba
import numpy as np

from edge.vision.evidence import ANY, Tolerance, compare, having
from edge.vision.morphology import grow, opened
from models.base.pictures import Picture

LIKE_BELT = 0.17
"""Within this share of the belt's colour, a cell has a say in the flat field."""
LIGHT_TILES = (3, 4, 5, 8, 8, 12, 12, 16, 16, 16)
"""The flat field is fitted from coarse to fine, so that it follows the light and not the parts."""
PARTS_SHOW_AT_TILES = 5
FORGETTING = 0.002
"""Else a tile that never shows belt would wander for ever."""
UNLIKE_BELT = Tolerance(0.3, 0.4, 1.0, (0.2,) * 6)


class BeltModel:
    """A picture of the bare belt without its texture, and a gain for each colour channel.

    The texture moves, so no cell can be told what it will show next; the light stands still.
    """

    def __init__(self, pictures: Sequence[Picture], usable: Picture, likely: np.ndarray) -> None:
        """Learns from pictures of cells in which parts may cover up to half of the belt.

        `likely` weighs each cell by how likely it is to show belt.
        """
        self.usable = usable
        """255 on the cells that show belt, and not rails."""
        self.gain = np.ones(pictures[0].shape[2], np.float32)
        self._flat_field: np.ndarray = np.empty(pictures[0].shape, np.float32)
        self._flat_field[:] = _commonest_colour(pictures, likely * (usable > 0))
        self._patches: np.ndarray | None = None
        self._publish()
        bare = [usable] * len(pictures)
        for tiles in LIGHT_TILES:
            if tiles == PARTS_SHOW_AT_TILES:
                bare = [self._away_from_parts(cells) for cells in pictures]
            self._relight(self._flat_field, 1 + self._light_error(pictures, bare, tiles))
        self._learnt_field = self._flat_field
        self._correction: np.ndarray = np.zeros((1, 1, 1), np.float32)

    def read_gain(self, cells: Picture) -> np.ndarray:
        """Follows flicker, steps and white balance within the one picture."""
        self.gain = _commonest_gain(cells, self.picture, self.usable, self.gain)
        return self.gain

    def level_at(self, x: int, y: int) -> float:
        """A cell's brightness in the light of the moment."""
        return sum(map(operator.mul, self.picture[y, x].tolist(), self.gain.tolist(), strict=True)) / len(
            self.gain
        )

    def compare(self, cells: Picture, tolerance: Tolerance) -> Picture:
        return cv2.bitwise_and(compare(cells, self.picture, self.gain, tolerance)[0], self.usable)

    def follow_light(self, cells: Picture, parts: Picture) -> None:
        """Corrects the learnt field. A product of a million small changes would drift, and grow ripples."""
        error = self._light_error([cells], [self.usable & ~grow(parts, 7)], LIGHT_TILES[-1])
        correction = (1 - FORGETTING) * self._correction + 0.5 * error
        self._correction = correction - correction.mean(axis=(0, 1))  # the gain carries what all tiles share
        self._relight(self._learnt_field, np.exp(self._correction))

    def absorb(self, cells: Picture, where: Picture) -> None:
        """Takes what the cells show as background, for as long as they show it."""
        if self._patches is None and not where.any():
            return
        shown = cells / (self.gain * self._flat_field + 1e-3)
        if self._patches is None:
            self._patches = np.ones_like(self._flat_field)
        self._patches[(np.abs(shown - 1) < LIKE_BELT / 2).all(axis=2)] = 1
        self._patches[where > 0] = shown[where > 0]
        if (self._patches == 1).all():
            self._patches = None
        self._publish()

    @property
    def patched(self) -> bool:
        return self._patches is not None

    def plainly_not_belt(self, cells: Picture) -> Picture:
        """For use before the belt's own texture is known."""
        self.read_gain(cells)
        return opened(having(self.compare(cells, UNLIKE_BELT), ANY), 4)

    def _away_from_parts(self, cells: Picture) -> Picture:
        """Else the flat field creeps down a part's shadow. A dark corner is no part, and is followed."""
        unlike = np.pad(self.plainly_not_belt(cells), 1, constant_values=255)
        cv2.floodFill(unlike, None, (0, 0), 0)
        return self.usable & ~grow(unlike[1:-1, 1:-1], 13)

    def _light_error(self, pictures: Sequence[Picture], bare: Sequence[Picture], tiles: int) -> np.ndarray:
        """For each tile and channel, the share by which the belt is brighter than the model."""
        height, width, channels = self._flat_field.shape
        tile = max(height, width) / tiles
        sums = np.zeros((max(round(height / tile), 2), max(round(width / tile), 2), channels + 1), np.float32)
        for cells, where in zip(pictures, bare, strict=True):
            gain = self.read_gain(cells) if len(pictures) > 1 else self.gain
            _sum_residuals(cells, self.picture, gain, where, sums)
        # A tile that parts cover borrows from its neighbours.
        sums += 0.3 * cv2.blur(sums, (3, 3))
        weight = sums[..., -1:]
        return sums[..., :-1] / (weight + 0.03 * weight.max() + 1e-6)

    def _relight(self, field: np.ndarray, factors: np.ndarray) -> None:
        self._flat_field = field * cv2.resize(factors, field.shape[1::-1]).reshape(field.shape)
        self._publish()

    def _publish(self) -> None:
        reference = self._flat_field if self._patches is None else self._flat_field * self._patches
        self.picture: Picture = cv2.convertScaleAbs(reference).reshape(reference.shape)
        self.level = sum(cv2.mean(self.picture[::8, ::8], self.usable[::8, ::8])) / len(self.gain)


def _commonest_colour(pictures: Sequence[Picture], weights: np.ndarray) -> np.ndarray:
    rng = np.random.default_rng(0)
    chosen = rng.choice(weights.size, 1500, p=weights.ravel() / weights.sum())
    colours = np.stack([cells.reshape(weights.size, -1)[chosen] for cells in pictures])
    colours = colours[rng.integers(len(pictures), size=len(chosen)), np.arange(len(chosen))]
    logs = np.log(np.ascontiguousarray(colours.T, np.float32) + 16)
    near = np.abs(logs[:, :150, None] - logs[:, None]).max(axis=0) < LIKE_BELT
    return np.median(colours[near[np.argmax(near.sum(axis=1))]], axis=0) + 0.5


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _sum_residuals(
    cells: np.ndarray, belt: np.ndarray, gain: np.ndarray, bare: np.ndarray, sums: np.ndarray
) -> None:
    """For each tile, the summed relative residual of the cells that look like belt, and their count."""
    height, width, channels = cells.shape
    residual = np.empty(channels, np.float32)
    for y in range(1, height, 3):
        tile_y = y * sums.shape[0] // height
        for x in range(y // 3 % 3, width, 3):
            if not bare[y, x]:
                continue
            least, most, level = np.float32(255), np.float32(-255), np.float32(0)
            for channel in range(channels):
                expected = min(belt[y, x, channel] * gain[channel], np.float32(255))
                residual[channel] = (cells[y, x, channel] - expected) / (expected + np.float32(12))
                least, most = (
                    min(least, cells[y, x, channel] - expected),
                    max(most, cells[y, x, channel] - expected),
                )
                level = max(level, expected)
            # A change of light moves all channels the same way.
            if max(most, -least, 4 * min(most, -least)) < LIKE_BELT * (level + 12):
                tile_x = x * sums.shape[1] // width
                for channel in range(channels):
                    sums[tile_y, tile_x, channel] += residual[channel]
                sums[tile_y, tile_x, channels] += 1


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _commonest_gain(
    cells: np.ndarray, belt: np.ndarray, usable: np.ndarray, before: np.ndarray
) -> np.ndarray:
    """The ratio of picture to belt that most cells agree on. Parts may outnumber the belt for a while, so a
    ratio near the last one needs fewer votes than a new one."""
    height, width, channels = cells.shape
    bins, steps_an_octave, samples = 192, 16, 1200
    votes = np.zeros(bins, np.float32)
    sums = np.zeros((bins, 2, channels), np.float32)
    for sample in range(samples):
        y, x = sample * height // samples, int(sample * 0.618034 % 1 * width)
        if not usable[y, x]:
            continue
        seen = expected = np.float32(1)
        for channel in range(channels):
            seen += cells[y, x, channel]
            expected += belt[y, x, channel] * before[channel]
        place = min(max(int(np.log2(seen / expected) * steps_an_octave + bins / 2 + 0.5), 0), bins - 1)
        votes[place] += 1
        for channel in range(channels):
            sums[place, 0, channel] += cells[y, x, channel] + np.float32(0.5)
            sums[place, 1, channel] += belt[y, x, channel] + np.float32(0.5)
    reach, best, most = 3, bins // 2, 0.0
    for place in range(reach, bins - reach):
        support = 0.0
        for offset in range(-reach, reach + 1):
            support += votes[place + offset] * (1 - (offset / (reach + 1)) ** 2)
        support *= 1 + 3 / (1 + ((place - bins // 2) / 6) ** 4)
        if support > most:
            best, most = place, support
    gain = np.empty(channels, np.float32)
    for channel in range(channels):
        seen = expected = np.float32(1e-3)
        for place in range(best - reach, best + reach + 1):
            seen += sums[place, 0, channel]
            expected += sums[place, 1, channel]
        gain[channel] = seen / expected
    return gain
