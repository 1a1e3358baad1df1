"""What one picture says about the light and the focus."""

import cv2
import numpy as np

from calibration.findings import Finding, judged
from edge.vision.geometry import Box
from models.base.pictures import Picture, as_grey

DARKEST_BELT, BRIGHTEST_BELT = 20, 235
WHITE = 253
MOST_CLIPPED = 0.01
LEAST_EVENNESS = 0.6
TILES = 8


def crop(picture: Picture, roi: Box | None) -> Picture:
    x, y, w, h = roi or (0, 0, picture.shape[1], picture.shape[0])
    return picture[y : y + h, x : x + w]


def brightest_channel(picture: Picture) -> Picture:
    return picture if picture.ndim == 2 else np.maximum.reduce(cv2.split(picture))


def picture_findings(picture: Picture, roi: Box | None = None) -> list[Finding]:
    step = max(1, max(picture.shape) // 320)
    levels = brightest_channel(crop(picture, roi)[::step, ::step])
    return level_findings(levels[None].astype(np.float32))


def level_findings(levels: np.ndarray) -> list[Finding]:
    """From small pictures of the brightest channel, one after another, with NaN off the belt."""
    on_belt = levels[~np.isnan(levels)]
    belt, clipped = float(np.median(on_belt)), float((on_belt >= WHITE).mean())
    field = flat_field(levels)
    darkest, brightest = np.nanquantile(field, [0.05, 0.95])
    evenness = darkest / max(brightest, 1)
    row, column = np.unravel_index(np.nanargmin(field), field.shape)
    place = (
        f"{('top', 'middle', 'bottom')[row * 3 // TILES]} {('left', 'centre', 'right')[column * 3 // TILES]}"
    )
    less = "Dim the lamp, close the iris or shorten the exposure"
    return [
        judged(
            "brightness",
            f"the belt is at {belt:.0f} of 255 (aim: {DARKEST_BELT} to {BRIGHTEST_BELT})",
            DARKEST_BELT <= belt <= BRIGHTEST_BELT,
            "Add light, or open the iris." if belt < DARKEST_BELT else f"{less}.",
        ),
        judged(
            "clipping",
            f"{clipped:.1%} of the pixels are white (aim: under {MOST_CLIPPED:.0%})",
            clipped < MOST_CLIPPED,
            f"{less}; if only glints are white, diffuse the lamp.",
        ),
        judged(
            "evenness",
            f"the darkest belt has {evenness:.0%} of the light of the brightest (aim: {LEAST_EVENNESS:.0%})",
            evenness >= LEAST_EVENNESS,
            f"Aim more light at the {place} of the picture, or raise the lamp.",
        ),
    ]


def flat_field(levels: np.ndarray) -> np.ndarray:
    """The belt's level in each of TILES × TILES tiles; NaN in those that are mostly off it."""
    field = np.full((TILES, TILES), np.nan)
    for row, strip in enumerate(np.array_split(levels, TILES, axis=1)):
        for column, tile in enumerate(np.array_split(strip, TILES, axis=2)):
            if tile.size and np.isnan(tile).mean() < 0.5:
                field[row, column] = np.nanmedian(tile)
    return field


def sharpness(picture: Picture, roi: Box | None = None) -> float:
    """Fine detail as a share of the brightness, in thousandths. Compare it only within one scene."""
    grey = cv2.GaussianBlur(as_grey(crop(picture, roi)).astype(np.float32), (5, 5), 1.0)  # against noise
    _, detail = cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_32F))
    return float(1000 * detail.item() / (cv2.mean(grey)[0] + 1))
