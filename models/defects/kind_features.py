"""Describes a spot, whichever way it lies and whether it is bright or dark, for naming its kind."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from models.base.pictures import Picture
from models.defects.evidence import Spot
from models.features.histograms import gradient_cells, lbp

SIDE = 40
CONTEXT_PX = 12
"""So much of a spot's surroundings is seen on each side."""
LEAST_CONTRAST = 30
RINGS, RAYS, HARMONICS = 5, 32, 5
HALOS_PX = (1.5, 3, 5, 8)


def describe_spot(spot: Spot, grey: Picture, standard: Picture | None) -> np.ndarray:
    """Without a golden as `standard`, the spot is compared with its own surroundings."""
    x, y, w, h = spot.box
    side = max(w, h) + 2 * CONTEXT_PX
    left, top = x - (side - w) // 2, y - (side - h) // 2
    centre = (left + (side - 1) / 2, top + (side - 1) / 2)
    seen = cv2.getRectSubPix(grey, (side, side), centre)
    pixels = np.zeros((side, side), np.uint8)
    pixels[y - top : y - top + h, x - left : x - left + w] = spot.pixels * 255
    if standard is None:
        due = cv2.medianBlur(seen, min(2 * min(w, h) + 5, 51))
    else:
        due = cv2.getRectSubPix(standard, (side, side), centre)
    brighter = cv2.mean(seen, pixels)[0] > cv2.mean(due, pixels)[0]
    levels = [
        *np.ravel(cv2.meanStdDev(seen, mask=pixels)) / 64,
        *np.ravel(cv2.meanStdDev(due, mask=pixels)) / 64,
    ]
    both = np.array([seen, due] if brighter else [~seen, ~due])
    low, high = int(both.min()), int(both.max())
    seen, due = (
        cv2.convertScaleAbs(each - low, alpha=255 / max(high - low, LEAST_CONTRAST)) for each in both
    )
    small_seen, small_due = (
        cv2.resize(each, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for each in (seen, due)
    )
    families: list[ArrayLike] = [
        [4.0 * brighter, spot.score, *levels, *_shape(spot)],
        _differences(seen, due, pixels),
        _connections(seen, due, pixels),
        _transform(small_seen, small_due),
        *map(_lines_edges_texture, (small_seen, small_due)),
        np.sqrt(cv2.calcHist([small_seen], [0], None, [4], [0, 256]).ravel()) / SIDE,
    ]
    return np.concatenate(families, dtype=np.float32)


def _shape(spot: Spot) -> list[float]:
    area = cv2.countNonZero(spot.pixels)
    short, long = sorted(side + 1 for side in cv2.minAreaRect(cv2.findNonZero(spot.pixels))[1])
    return [*np.log([area, short, long]), 2 * area / (short * long)]


def _differences(seen: Picture, due: Picture, pixels: Picture) -> list[float]:
    """Grey-level differences on the spot and in halos around it, and what lies there."""
    away = cv2.distanceTransform(~pixels, cv2.DIST_L2, 3)
    zones = np.searchsorted((0, *HALOS_PX), away.ravel())
    counts = np.maximum(np.bincount(zones, minlength=len(HALOS_PX) + 2), 1) * 255
    layers = (seen, due, cv2.subtract(seen, due), cv2.subtract(due, seen))
    return [
        share
        for layer in layers
        for share in 2 * np.sqrt(np.bincount(zones, layer.ravel(), len(counts)) / counts)
    ]


def _connections(seen: Picture, due: Picture, pixels: Picture) -> list[float]:
    """How many bright and dark regions meet near the spot: a break joins two, a nick one, a pit none."""
    counts = []
    for reach in (2, 4, 8):
        near = cv2.dilate(pixels, None, iterations=reach)
        for picture in (seen, due):
            bright = cv2.compare(cv2.blur(picture, (3, 3)), 127, cv2.CMP_GT)
            for region in (bright, ~bright):
                count = cv2.connectedComponents(region & near, connectivity=4)[0] - 1
                counts += [float(count >= 1), float(count >= 2), 0.5 * (count >= 3)]
    return counts


def _transform(seen: Picture, due: Picture) -> np.ndarray:
    """The strength of the first Fourier coefficients around rings about the spot."""
    layers = cv2.blur(cv2.merge([seen, due, cv2.subtract(seen, due)]), (3, 3))
    polar = cv2.warpPolar(layers, (RINGS + 1, RAYS), ((SIDE - 1) / 2,) * 2, SIDE / 2, cv2.INTER_LINEAR)
    return np.abs(np.fft.rfft(polar[:, 1:], axis=0)[:HARMONICS]).ravel() * (3 / 255 / RAYS)


def _lines_edges_texture(patch: Picture) -> np.ndarray:
    edges = np.abs(np.fft.rfft(gradient_cells(patch, SIDE, 8, interpolate=False).ravel()))
    corners = cv2.minMaxLoc(cv2.cornerMinEigenVal(patch, 5))[1]
    return np.concatenate([np.sqrt(edges) / 4, [3 * corners**0.5], np.sqrt(lbp(patch, SIDE, "invariant"))])
