"""A drawn scratch, which shows whether learnt limits still catch anything."""

import math
from dataclasses import replace

import cv2
import numpy as np

from models.base.pictures import Picture
from models.defects.standard import Placed
from models.parts import View

LENGTH_PX, WIDTH_PX = 40, 2.0
"""In the standard picture, where a part covers up to about 90 by 90."""
DARK, BRIGHT = 0.35, 1.8


def scratched(placed: Placed, area: Picture, seed: int) -> View:
    """Somewhere well inside the inspected area; bright for odd seeds."""
    random, view = np.random.default_rng(seed), placed.view
    depth = cv2.distanceTransform(placed.mask * area, cv2.DIST_L2, 3)
    inside = np.argwhere(depth >= min(depth.max() / 2, LENGTH_PX / 2))
    y, x = inside[random.choice(len(inside))]
    angle = random.uniform(0, math.pi)
    arm = LENGTH_PX / 2 * np.array([math.cos(angle), math.sin(angle), 0])
    ends = [
        np.rint(placed.to_view @ (np.array([x, y, 1]) + side * arm)).astype(int).tolist() for side in (-1, 1)
    ]
    width_px = max(round(WIDTH_PX * float(np.linalg.norm(placed.to_view[:, 0]))), 1)
    line = cv2.line(np.zeros_like(view.mask), *ends, 255, width_px) & view.mask
    shaded = cv2.convertScaleAbs(view.image, alpha=BRIGHT if seed % 2 else DARK)
    return replace(view, image=cv2.copyTo(shaded, line, view.image.copy()))
