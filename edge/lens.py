"""Takes barrel distortion and camera tilt out of frames."""

import cv2
import numpy as np

from models.base.pictures import Picture
from models.base.settings import Settings


class Distortion(Settings):
    """In units of half the frame's diagonal, about its middle, which keeps its place."""

    barrel: float = 0.0
    """k of the division model: a point at radius r belongs at r / (1 + k r²)."""
    keystone: tuple[float, float] = (0.0, 0.0)
    stretch: float = 0.0
    shear: float = 0.0
    zoom: float = 1.0
    """Under 1 where the straightened belt would not fit into the frame."""


class LensCorrection:
    def __init__(self, distortion: Distortion, frame_size: tuple[int, int]) -> None:
        self._size = frame_size
        self._middle = (np.array(frame_size) - 1) / 2
        self._unit_px = np.hypot(*frame_size) / 2
        self._barrel = distortion.barrel
        wide, shear = 1 + distortion.stretch, distortion.shear
        self._untilt = np.array(
            [[wide, shear, 0], [shear, (1 + shear**2) / wide, 0], [*distortion.keystone, 1]]
        )
        self._untilt[:2] *= distortion.zoom
        self._maps: tuple[np.ndarray, np.ndarray] | None = None

    def straighten(self, image: Picture) -> Picture:
        if self._maps is None:
            width, height = self._size
            sources = np.empty((height, width, 2), np.float32)
            for y in range(height):  # by rows, to stay small in memory
                sources[y] = self.bend(np.column_stack([np.arange(width), np.full(width, y)]))
            self._maps = cv2.convertMaps(sources, None, cv2.CV_16SC2)
        return cv2.remap(image, *self._maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def to_frame(self, x: float, y: float) -> tuple[float, float]:
        frame_x, frame_y = self.bend(np.array([[x, y]]))[0].tolist()
        return frame_x, frame_y

    def unbend(self, points: np.ndarray) -> np.ndarray:
        """n × 2 points of the camera's frame, in the straightened picture."""
        seen = (points - self._middle) / self._unit_px
        flat = seen / (1 + self._barrel * (seen**2).sum(1, keepdims=True))
        return _project(self._untilt, flat) * self._unit_px + self._middle

    def bend(self, points: np.ndarray) -> np.ndarray:
        """n × 2 points of the straightened picture, in the camera's frame."""
        flat = _project(np.linalg.inv(self._untilt), (points - self._middle) / self._unit_px)
        root = np.sqrt(np.maximum(1 - 4 * self._barrel * (flat**2).sum(1, keepdims=True), 0))
        return 2 * flat / (1 + root) * self._unit_px + self._middle


def _project(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    projected = points @ homography[:, :2].T + homography[:, 2]
    return projected[:, :2] / projected[:, 2:]
