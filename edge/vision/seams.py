"""A seam runs straight from one side of the belt to the other, and looks the same all the way."""

import cv2
import numpy as np

from models.base.pictures import Picture

THIN = 0.05
"""Of the belt's width. A wider band is a seam only if it is faint."""


def with_seam(
    bare: Picture, pixels: Picture, differs: Picture, striking: Picture, *, gain: np.ndarray
) -> Picture:
    """The bare belt with the seam painted on, if one runs from the top of these pictures to the bottom."""
    height, width = differs.shape
    counts = np.count_nonzero(differs, axis=1)
    breadth = float(np.quantile(counts[counts > 0], 0.35)) if counts.any() else 0.0
    rows = np.flatnonzero((counts > 0) & (counts <= 1.5 * breadth))
    if len(rows) < 0.3 * height or (
        breadth > THIN * height and striking[rows].mean() > 0.3 * differs[rows].mean()
    ):
        return bare
    middles = (differs[rows] > 0) @ np.arange(width) / counts[rows]
    run_x, run_y, x, y = cv2.fitLine(
        np.column_stack([middles, rows]).astype(np.float32), cv2.DIST_L1, 0, 0.1, 0.01
    ).ravel()
    if abs(run_x) > abs(run_y):
        return bare
    half = int(breadth) + 6
    shear = np.array([[1, run_x / run_y, x - y * run_x / run_y - half], [0, 1, 0]])
    flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (2 * half + 1, height)
    seen, plain = (cv2.warpAffine(p, shear, size, None, flags, cv2.BORDER_REPLICATE) for p in (pixels, bare))
    ratio = np.median(seen[rows[::4]] / (plain[rows[::4]] + 0.5), axis=0) / gain
    profile = np.repeat(ratio[None].astype(np.float32), height, axis=0)
    shade = cv2.warpAffine(profile, shear, (width, height), borderValue=(1, 1, 1))
    return cv2.multiply(bare, shade, dtype=cv2.CV_8U)
