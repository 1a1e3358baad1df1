"""Compiles or loads every kernel of the vision, so that the first frames do not wait for that."""

from functools import cache

import numpy as np

from edge.cameras.camera import Frame
from edge.vision.odometer import Odometer
from edge.vision.stills import find_parts


@cache
def warm_up() -> None:
    picture = np.full((96, 96, 3), 40, np.uint8)
    picture[30:60, 30:60] = 200
    find_parts(picture)
    frame = Frame(picture, 0.0)
    Odometer([frame], (0, 0, 96, 96), vertical=False).measure(frame)
