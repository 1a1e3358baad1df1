"""A belt of two tones, such as checks or ribs: the commoner is learnt, and the other must be allowed."""

from dataclasses import replace

import cv2
import numpy as np

from edge.vision.belt_model import BeltModel
from edge.vision.evidence import Tolerance
from edge.vision.morphology import grow
from edge.vision.texture import Texture
from models.base.pictures import Picture

TILES = 7, 5
REPEATS = 0.55


def allow_for_pattern(texture: Texture, cells: Picture, mask: Picture, belt: BeltModel) -> Texture:
    """A pattern reaches from side to side, in nearly every tile of the view. Unlike a crowd, it repeats."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(grow(mask, 3))
    spans = (stats[:, 2:4] >= 0.9 * np.array(mask.shape[::-1])).any(axis=1)
    pattern = np.where(spans[labels], mask, 0).astype(np.uint8)
    if np.mean(cv2.resize(pattern, TILES, interpolation=cv2.INTER_AREA) > 0) < 0.85 or not _repeats(pattern):
        return texture
    shade = cells.sum(axis=2) / ((belt.picture * belt.gain).sum(axis=2) + 1) - 1
    tiles = [
        tile for row in np.array_split(shade, TILES[1]) for tile in np.array_split(row, TILES[0], axis=1)
    ]
    least, most = np.median([np.quantile(tile, (0.03, 0.97)) for tile in tiles], axis=0).tolist()

    def wider(old: Tolerance) -> Tolerance:
        darker, brighter = 0.06 - 1.15 * least, 0.06 + 1.15 * most
        return old._replace(darker=max(old.darker, darker), brighter=max(old.brighter, brighter))

    sharp = texture.sharp._replace(tolerance=wider(texture.sharp.tolerance))
    return replace(texture, coarse=wider(texture.coarse), sharp=sharp, calm=None, broad=None, hole_px=0)


def _repeats(pattern: Picture) -> bool:
    height, width = pattern.shape
    top, left = height // 4, width // 4
    fit = cv2.matchTemplate(pattern, pattern[top : height - top, left : width - left], cv2.TM_CCOEFF_NORMED)
    peaks = cv2.circle(np.where(fit >= cv2.dilate(fit, None) - 0.02, fit, 0), (left, top), 3, 0, cv2.FILLED)
    return bool(peaks.max() > REPEATS)
