import cv2
import numpy as np
import pytest

from edge.sim.scene import Scene
from edge.sim.sprites import make_sprite
from models.parts import Sample, View

KINDS = ("key", "nut", "screw")
SCENE = Scene(mm_per_px=0.5)
MARGIN_PX = 10


@pytest.fixture(scope="session")
def lay():
    """A view of simulated parts in a row on a dark belt, each touching the one before."""

    def view(*kinds, look=0):
        image, mask = np.full((200, 500, 3), 45, np.uint8), np.zeros((200, 500), np.uint8)
        for number, kind in enumerate(kinds):
            sprite = make_sprite(SCENE, kind, look + number, (look + number) * 47.0)
            height, width = sprite.mask.shape
            top, left = 100 - round(sprite.centroid[1]), 480 - width
            while (
                left > MARGIN_PX and not (mask[top : top + height, left : left + width] & sprite.mask).any()
            ):
                left -= 1
            window = np.s_[top : top + height, left : left + width]
            clear = sprite.clear.reshape(height, width, -1) / 255
            image[window] = np.clip(sprite.paint + image[window] * clear, 0, 255)
            mask[window] |= sprite.mask * 255
        x, y, width, height = cv2.boundingRect(mask)
        window = np.s_[y - MARGIN_PX : y + height + MARGIN_PX, x - MARGIN_PX : x + width + MARGIN_PX]
        return View(image[window].copy(), mask[window].copy(), SCENE.mm_per_px, origin=(300, 200))

    return view


@pytest.fixture(scope="session")
def samples(lay):
    return [Sample(kind, f"part{look}", [lay(kind, look=look)]) for kind in KINDS for look in range(30)]
