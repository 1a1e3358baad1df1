"""Views and photos of simulated parts, made without a line."""

import zlib

import cv2
import numpy as np

from edge.sim.scene import Scene
from edge.sim.sprites import make_sprite
from models.parts import Sample, View

GREEN, WHITE = (70, 130, 30), (225, 225, 225)
MM_PER_PX = 0.3


def drawn(kind, number, belt=GREEN, mm_per_px=MM_PER_PX):
    """One individual, at an angle of its own."""
    look = zlib.crc32(f"{kind} {number}".encode())
    sprite = make_sprite(Scene(mm_per_px=mm_per_px), kind, look, look % 360)
    image = cv2.add(sprite.paint, (sprite.clear / 255 * belt).astype(np.uint8))
    return View(image, sprite.mask * 255, mm_per_px)


def samples_of(kinds, count=10):
    return [Sample(kind, str(number), [drawn(kind, number)]) for kind in kinds for number in range(count)]


def photo(*placed):
    """A belt with views on it, each given as (view, x, y). A view may hang over the right edge."""
    picture = np.full((240, 720, 3), GREEN, np.uint8)
    for view, x, y in placed:
        height, width = view.mask.shape
        picture[y : y + height, x : x + width][view.mask > 0] = view.image[view.mask > 0]
    return picture[:, :420]


def write_photos(folder, kind, numbers):
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        cv2.imwrite(str(folder / f"{number}.png"), photo((drawn(kind, number), 120, 40)))
    return folder
