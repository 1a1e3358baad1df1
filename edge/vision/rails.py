"""Which of the things that stand still are rails: no belt shows there, and no part is looked for."""

import cv2
import numpy as np

from edge.vision.evidence import ANY, STRONG, VIVID, having
from edge.vision.morphology import closed, grow
from models.base.pictures import Picture

MARGIN_CELLS = 7


def find_rails(known: Picture, still: Picture, evidence: Picture, masked: Picture) -> Picture:
    """The known rails that still differ from the belt, and what now stands beside them or the ROI's edge."""
    rails = known & grow(having(evidence, ANY), MARGIN_CELLS)
    beside = np.pad(closed(still | known | ~masked, MARGIN_CELLS), 1, constant_values=255)
    cv2.floodFill(beside, None, (0, 0), 1)
    beside = cv2.compare(beside[1:-1, 1:-1], 1, cv2.CMP_EQ)
    rails |= grow(still & beside & having(evidence, STRONG | VIVID), MARGIN_CELLS)
    # A scrap that rails cut off from the belt is more rail, however much it looks like belt.
    regions = cv2.findContours(masked & ~rails, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    largest = max(map(cv2.contourArea, regions), default=0)
    scraps = [region for region in regions if cv2.contourArea(region) < largest / 5]
    return cv2.drawContours(rails, scraps, -1, 255, cv2.FILLED) & masked
