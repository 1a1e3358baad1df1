"""Learns where the cores of parts lie in a clump, from heaps that it makes up of single parts."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numba
import numpy as np

from edge.vision.morphology import closed, grow
from edge.vision.network import Network
from models.base.pictures import Picture

RADIUS = 11
"""Heaps are made up at a size at which a part has the area of such a disc."""
HEAP_SIDE = 96
HEAPS = 140
_TURNS = np.arange(12) * np.pi / 6
_FEELERS = np.vstack(
    [
        reach * np.column_stack([np.cos(_TURNS + ring * np.pi / 12), np.sin(_TURNS + ring * np.pi / 12)])
        for ring, reach in enumerate((0.25, 0.5, 0.8, 1.15))
    ]
).astype(np.float32)
"""Where a pixel looks about itself, in radii of a part."""


class Cutout(NamedTuple):
    tones: np.ndarray
    mask: Picture
    radius: float
    """That of a usual part where it lay."""

    @classmethod
    def of(cls, tones: np.ndarray, pixels: np.ndarray, area: np.ndarray) -> Self:
        x, y, w, h = cv2.boundingRect(pixels)
        mask = np.zeros((h + 2, w + 2), np.uint8)
        mask[pixels[:, 1] - y + 1, pixels[:, 0] - x + 1] = 255
        framed = cv2.copyMakeBorder(tones[y : y + h, x : x + w], 1, 1, 1, 1, cv2.BORDER_REPLICATE)
        return cls(framed, mask, math.sqrt(area[y + h // 2, x + w // 2] / np.pi))


def coreness(network: Network, tones: np.ndarray, mask: Picture, area: np.ndarray) -> np.ndarray:
    """For each pixel of the mask: 1 in the middle of a part, falling to 0 at its outline, seen or not."""
    step = max(int(math.sqrt(area.mean() / np.pi) / 4.5), 1)
    ys, xs = (side * step for side in np.nonzero(mask[::step, ::step]))
    cues = _cues(tones, mask, xs, ys, np.sqrt(area[ys, xs] / np.pi))
    cores = np.zeros(mask[::step, ::step].shape, np.float32)
    cores[ys // step, xs // step] = 0.5 + 0.5 * np.tanh(network.odds(cues) / 2)
    cores = cv2.GaussianBlur(cores, (3, 3), 0)
    return cv2.warpAffine(cores, np.eye(2, 3) * step, mask.shape[::-1], borderMode=cv2.BORDER_REPLICATE)


def learn_cores(cutouts: Sequence[Cutout], ground: np.ndarray, effort: float) -> Network:
    """`ground` holds the tones of places without parts, one in each row."""
    rng, cues, truths = np.random.default_rng(0), [], []
    for _ in range(round(effort * HEAPS)):
        tones, numbers = _heap(cutouts, ground, rng)
        truth = np.zeros(numbers.shape, np.float32)
        for number in range(1, numbers.max() + 1):
            depth = cv2.distanceTransform((numbers == number).astype(np.uint8), cv2.DIST_L2, 3).clip(
                max=HEAP_SIDE
            )
            truth += (depth / max(depth.max(), 0.4 * RADIUS)) ** 1.5
        mask = closed(
            grow(cv2.compare(numbers, 0, cv2.CMP_GT), int(rng.integers(2, 5))), int(rng.integers(2, 7))
        )
        mask[HEAP_SIDE // 2, HEAP_SIDE // 2] = 255
        ys, xs = np.divmod(rng.choice(np.flatnonzero(mask), 300), HEAP_SIDE)
        cues.append(_cues(tones, mask, xs, ys, np.full(len(xs), RADIUS, np.float32)))
        truths.append(truth[ys, xs])
    return Network.fit(
        np.vstack(cues), np.concatenate(truths), units=48, steps=round(effort * 700), stiffness=1e-4
    )


def _heap(
    cutouts: Sequence[Cutout], ground: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, Picture]:
    """Tones, and each pixel's part. Each is pushed against those before it, and may overlap them."""
    size = HEAP_SIDE, HEAP_SIDE
    tones = cv2.resize(ground[rng.integers(len(ground), size=(12, 12))], size)
    numbers, overlap, zoom = np.zeros(size, np.uint8), rng.choice([0.02, 0.1, 0.3, 0.45]), rng.normal(0, 0.12)
    middle, turned = np.array([HEAP_SIDE / 2] * 2), rng.random() < 0.4
    for number in range(1, rng.choice([1, 2, 3, 5, 9]) + 1):
        cutout = cutouts[int(rng.integers(len(cutouts)))]
        centre = np.array(cutout.mask.shape[::-1]) / 2
        angle = rng.uniform(0, 360) if turned else rng.normal(0, 10)
        move = cv2.getRotationMatrix2D(
            centre, angle, RADIUS / cutout.radius * math.exp(zoom + rng.normal(0, 0.06))
        )
        move[:, 2] += middle - centre
        way, share = np.exp(2j * np.pi * rng.random()), overlap * rng.uniform(0.5, 1.3)
        ys, xs = np.nonzero(cv2.warpAffine(cutout.mask, move, size)[::2, ::2] > 127)
        away = np.arange(0, 4 * RADIUS, 1.5)[:, None] * way
        under = numbers[
            (2 * ys + away.imag).astype(int).clip(0, HEAP_SIDE - 1),
            (2 * xs + away.real).astype(int).clip(0, HEAP_SIDE - 1),
        ]
        clear = np.flatnonzero(np.count_nonzero(under, axis=1) <= share * len(xs))
        if not len(clear):
            continue
        move[:, 2] += away[clear[0], 0].real, away[clear[0], 0].imag
        cover = cv2.warpAffine(cv2.erode(cutout.mask, None), move, size)
        paint = cv2.warpAffine(cutout.tones, move, size) + rng.normal(0, (0.06, 0.02, 0.02)).astype(
            np.float32
        )
        numbers[cover > 127] = number
        tones += (paint - tones) * (cv2.GaussianBlur(cover, (3, 3), 0.6) / np.float32(255))[..., None]
    return tones, numbers


def steps_of(tones: np.ndarray) -> np.ndarray:
    """How steeply the tones change at each pixel."""
    along, across = (cv2.Sobel(tones, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    return cv2.sqrt(cv2.transform(along * along + across * across, np.ones((1, 3), np.float32)))


def _cues(tones: np.ndarray, mask: Picture, xs: np.ndarray, ys: np.ndarray, radii: np.ndarray) -> np.ndarray:
    depth = cv2.distanceTransform(mask, cv2.DIST_L2, 5)
    return _feel(tones, mask, depth, cv2.blur(steps_of(tones), (3, 3)), xs, ys, radii, _FEELERS)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _feel(
    tones: np.ndarray,
    mask: np.ndarray,
    depth: np.ndarray,
    steps: np.ndarray,
    xs: np.ndarray,
    ys: np.ndarray,
    radii: np.ndarray,
    feelers: np.ndarray,
) -> np.ndarray:
    """At each feeler: how deep in the mask it lies, how steep the picture is, and how much lighter."""
    cues = np.zeros((len(xs), 3 * len(feelers)), np.float32)
    for row in range(len(xs)):
        radius, own = radii[row], tones[ys[row], xs[row], 0]
        for feeler in range(len(feelers)):
            x = min(max(int(xs[row] + radius * feelers[feeler, 0] + 0.5), 0), mask.shape[1] - 1)
            y = min(max(int(ys[row] + radius * feelers[feeler, 1] + 0.5), 0), mask.shape[0] - 1)
            if mask[y, x]:
                steep, lighter = steps[y, x] * radius, tones[y, x, 0] - own
                cues[row, 3 * feeler] = 0.3 + min(depth[y, x] / radius, 1.2)
                cues[row, 3 * feeler + 1] = 2 * steep / (steep + 0.8)
                cues[row, 3 * feeler + 2] = lighter / (abs(lighter) + 0.3)
    return cues
