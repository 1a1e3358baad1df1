"""Many parts in one picture, for a person to check."""

from collections.abc import Sequence

import cv2
import numpy as np
from skimage.util import montage

from models.base.pictures import Picture, as_colour
from models.parts import Sample, View

TILE_PX = 144
CAPTION_PX = 30
COLUMNS = 10
MAX_TILES = 400
PAPER = 245


def contact_sheet(samples: Sequence[Sample]) -> Picture:
    """The first view of each part, outlined and named; an even choice of them beyond `MAX_TILES`."""
    shown = samples[:: max(1, -(-len(samples) // MAX_TILES))]
    rows, columns = max(1, -(-len(shown) // COLUMNS)), min(max(1, len(shown)), COLUMNS)
    tiles = np.full((rows * columns, TILE_PX + CAPTION_PX, TILE_PX, 3), PAPER, np.uint8)
    for tile, sample in zip(tiles, shown, strict=False):
        tile[2 : TILE_PX - 2, 2:-2] = thumbnail(sample.views[0], TILE_PX - 4)
        for line, text in enumerate([sample.label[:24], sample.part[-24:]]):
            corner = (3, TILE_PX + 10 + 13 * line)
            cv2.putText(tile, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.34, (0, 0, 0), 1, cv2.LINE_AA)
    return montage(tiles, fill=[PAPER] * 3, grid_shape=(rows, columns), channel_axis=-1)


def thumbnail(view: View, side_px: int) -> Picture:
    """A square picture of a view, with the outline that the model sees."""
    zoom = side_px / max(view.mask.shape)
    height, width = (max(1, int(extent * zoom)) for extent in view.mask.shape)
    picture = cv2.resize(as_colour(view.image), (width, height), interpolation=cv2.INTER_AREA)
    if not view.mask.all():
        mask = cv2.resize(view.mask, (width, height), interpolation=cv2.INTER_AREA) > 127
        outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        cv2.drawContours(picture, outlines, -1, (255, 0, 255), 1)
    square = np.full((side_px, side_px, 3), PAPER, np.uint8)
    top, left = (side_px - height) // 2, (side_px - width) // 2
    square[top : top + height, left : left + width] = picture
    return square
