"""How each place of a small picture moved from one look to the next."""

import cv2
import numpy as np

from models.base.pictures import Picture

LEAST_SIDE = 48
"""The flow's pyramid needs this much; narrower pictures are padded."""


class Flow:
    def __init__(self) -> None:
        self._search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._search.setFinestScale(1)

    def between(self, before: Picture, after: Picture) -> np.ndarray:
        """Rows × columns × (x, y), for grey pictures."""
        height, width = before.shape
        spare = 0, max(LEAST_SIDE - height, 0), 0, max(LEAST_SIDE - width, 0)
        padded = [cv2.copyMakeBorder(picture, *spare, cv2.BORDER_REPLICATE) for picture in (before, after)]
        return self._search.calc(padded[0], padded[1], None)[:height, :width]

    @staticmethod
    def explains(before: Picture, after: Picture, flow: np.ndarray) -> Picture:
        """255 where the picture changed, and the flow tells most of why."""
        places = flow + np.indices(before.shape, np.float32)[::-1].transpose(1, 2, 0)
        carried = cv2.remap(after, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        still, moving = (cv2.blur(cv2.absdiff(before, other), (5, 5)) for other in (after, carried))
        return cv2.compare(still, cv2.convertScaleAbs(moving, alpha=2, beta=2), cv2.CMP_GT)
