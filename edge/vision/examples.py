"""Chooses what a study looks at: frames in which things move, and examples of parts."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from edge.vision.appearance import Backdrop, describe, novel
from edge.vision.cores import steps_of
from edge.vision.flow import Flow
from edge.vision.geometry import Box
from edge.vision.morphology import closed, grow, opened
from edge.vision.split import pixels_by_number, solidity
from models.base.pictures import Picture, as_grey

SAMPLES = 28
CLEAR_MOVE = 2.5
"""In pixels of the small picture."""


class Example(NamedTuple):
    frame: int
    box: Box


class Sample(NamedTuple):
    frame: int
    flow: np.ndarray
    """To a frame soon after, in which things have clearly moved if they ever do."""
    moved: Picture
    """Where the flow explains a change of the picture."""

    def motion_of(self, pixels: np.ndarray) -> np.ndarray | None:
        """None if they stand still."""
        where = tuple(pixels[:: len(pixels) // 60 + 1].T[::-1])
        motion = np.sort(self.flow[where], axis=0)[len(where[0]) // 2]
        return motion if math.hypot(*motion) > CLEAR_MOVE / 5 and self.moved[where].mean() > 50 else None


def samples_of(pictures: Sequence[Picture]) -> list[Sample]:
    """Spread over the footage, and thinly where nothing changes: parts that stand are no backdrop."""
    greys, flow = [as_grey(picture) for picture in pictures], Flow()
    changes = np.array([cv2.norm(*pair, cv2.NORM_L2) for pair in itertools.pairwise(greys)])
    worth = np.cumsum(np.minimum(changes, np.quantile(changes, 0.8)) + 1e-3)
    samples = []
    for frame in np.unique(np.searchsorted(worth, (np.arange(SAMPLES) + 0.5) / SAMPLES * worth[-1])).tolist():
        for gap in (1, 2, 4, 8, 16, 32):
            later = greys[min(frame + gap, len(greys) - 1)]
            field = flow.between(greys[frame], later)
            moved = flow.explains(greys[frame], later, field)
            if moved.any() and np.median(np.hypot(*field[moved > 0].T)) > CLEAR_MOVE * 0.6:
                break
        samples.append(Sample(frame, field, grow(moved, 5)))
    return samples


def followed(pictures: Sequence[Picture], example: Example) -> list[Example]:
    """The example, and the same part a little earlier and later."""
    x, y, w, h = example.box
    template, found = pictures[example.frame][y : y + h, x : x + w], [example]
    reach = max(w, h) // 2 + 2
    for step in (-1, 1):
        (x, y), kept = example.box[:2], [example]
        for frame in range(example.frame + step, example.frame + 60 * step, step):
            if not 0 <= frame < len(pictures) or len(kept) > 2:
                break
            left, top = max(x - reach, 0), max(y - reach, 0)
            near = pictures[frame][top : y + h + reach, left : x + w + reach]
            _, fit, _, at = cv2.minMaxLoc(cv2.matchTemplate(near, template, cv2.TM_CCOEFF_NORMED))
            if fit < 0.75:
                break
            x, y = left + at[0], top + at[1]
            if math.dist((x, y), kept[-1].box[:2]) > min(w, h) / 3:
                kept.append(Example(frame, (x, y, w, h)))
        found += kept[1:]
    return found


def pick_examples(
    samples: Sequence[Sample], pictures: Sequence[np.ndarray], backdrop: Backdrop
) -> list[Example]:
    """Typical ones among the large, plump and clear-cut things that move. `pictures` are tones."""
    shape = pictures[0].shape[:2]
    regions = cv2.MSER.create(delta=6, min_area=60, max_area=shape[0] * shape[1] // 3)
    found, traits, worths = [], [], []
    for sample, tones in list(zip(samples, pictures, strict=True))[::2]:
        cues, steps = describe(tones, backdrop, 5), grow(steps_of(tones), 3)
        unlike = opened(closed(opened(novel(cues), 2), 3), 5)
        candidates = pixels_by_number(cv2.connectedComponents(unlike)[1])
        for tone, gain in zip(cv2.split(tones), (90, 120, 120), strict=True):
            candidates += regions.detectRegions(cv2.convertScaleAbs(tone, alpha=gain, beta=160))[0]
        taken = np.zeros(shape, bool)
        for worth, pixels in sorted(_worths(candidates, sample, steps, unlike), key=lambda each: -each[0]):
            where = pixels[:, 1], pixels[:, 0]
            if not taken[where].any():
                taken[where] = True
                x, y, w, h = cv2.boundingRect(pixels)
                found.append(Example(sample.frame, (x - 1, y - 1, w + 2, h + 2)))
                traits.append((math.log(len(pixels)) / 0.6, *tones[where].mean(axis=0) / 0.4))
                worths.append(worth)
    if not found:
        return []
    apart = np.linalg.norm(np.array(traits)[:, None] - np.array(traits), axis=2)
    likeness = np.exp(-(apart**2) / 2)
    typical = np.argmax(likeness @ worths)
    return [found[index] for index in np.argsort(-likeness[typical] * np.sqrt(worths))[:4]]


def _worths(
    candidates: Sequence[np.ndarray], sample: Sample, steps: np.ndarray, unlike: Picture
) -> Iterator[tuple[float, np.ndarray]]:
    for pixels in candidates:
        x, y, w, h = cv2.boundingRect(pixels)
        whole = x > 1 and y > 1 and x + w < steps.shape[1] - 1 and y + h < steps.shape[0] - 1
        if (
            whole
            and min(w, h) > 5
            and (solid := solidity(pixels)) > 0.7
            and sample.motion_of(pixels) is not None
        ):
            rim = cv2.convexHull(pixels)[:, 0]
            clear = float(np.quantile(steps[rim[:, 1], rim[:, 0]], 0.25))
            new = 0.3 + unlike[pixels[:, 1], pixels[:, 0]].mean() / 255
            yield len(pixels) * min(solid, 0.97) ** 8 * clear / (clear + 0.1) * new, pixels
