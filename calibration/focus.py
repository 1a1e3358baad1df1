"""Finds the sharpest place of a motorised lens."""

import numpy as np

from calibration.meters import sharpness
from edge.cameras.live import LiveCamera
from edge.vision.geometry import Box
from models.base.errors import BeltsortError
from models.base.progress import progress

STOPS = (13, 7, 5)
"""Each sweep covers the two steps round the best stop of the sweep before."""
SETTLE_FRAMES, LOOK_FRAMES = 3, 3
LEAST_PEAK = 1.2


def find_focus(camera: LiveCamera, roi: Box | None) -> float:
    """By our own meter, on the ROI alone: a camera's autofocus may prefer the rails. The lens stays there."""
    assert camera.focus_range
    (near, far), scores = camera.focus_range, dict[float, float]()
    for stops in progress(STOPS, "Moving the lens"):
        for place in np.linspace(near, far, stops).tolist():
            reached = camera.adjust("focus", round(place, 2))
            if reached is None:
                raise BeltsortError(f"The lens of {camera.name} does not move.", "Unplug it, and try again.")
            pictures = [camera.read().image for _ in range(SETTLE_FRAMES + LOOK_FRAMES)][SETTLE_FRAMES:]
            scores[round(reached, 2)] = float(np.median([sharpness(picture, roi) for picture in pictures]))
        best, step = max(scores, key=scores.__getitem__), (far - near) / (stops - 1)
        near, far = max(best - step, camera.focus_range[0]), min(best + step, camera.focus_range[1])
    if scores[best] <= LEAST_PEAK * min(scores.values()):
        raise BeltsortError(
            "No place of the lens is clearly sharper than the rest. Nothing was stored.",
            "Stop the belt, lay print on it, light it well, and try again.",
        )
    camera.adjust("focus", best)
    return best
