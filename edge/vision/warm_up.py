"""Compiles or loads every kernel of the vision, so that the first frames do not wait for that."""

from functools import cache

import numpy as np

from edge.cameras.camera import Frame
from edge.vision.start import Start
from edge.vision.stills import find_parts


@cache
def warm_up() -> None:
    picture = np.full((96, 96, 3), 40, np.uint8)
    picture[30:60, 30:60] = 200
    find_parts(picture)
    start = Start((0, 0, 96, 96), None)
    start.frames = [Frame(np.roll(picture, 5 * step, axis=1), step / 30) for step in range(4)]
    start.motion()
