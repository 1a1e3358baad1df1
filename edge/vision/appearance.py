"""What tells a part from everything else in a view: the backdrop at each place, and a learnt look.

All pictures here are small ones of one size, in BGR or grey. Nothing needs motion, so photos serve too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from edge.vision.network import Network
from models.base.pictures import Picture, as_colour

BLACK_LEVEL = 24
"""Added before the logarithm, so that the noise of dark pixels is not taken for colour."""
_LOG = np.log(np.arange(256, dtype=np.float32) + BLACK_LEVEL) - np.float32(np.log(128))
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [0, -1, 1], [-1, 0.5, 0.5]], np.float32)
LEAST_SPREAD = np.array([0.045, 0.025, 0.03], np.float32)
"""Of lightness, red and yellow: what compression and faint shadows do to the plainest backdrop."""
LEAST_STEP = 0.025
"""The same for a sharp step of lightness, which no shadow makes."""
LEAST_TINT = 0.011
"""The same for a tint that is to hold over the whole of a part."""
LEAST_BARE_SHARE = 0.15
"""A place that shows something else than parts less often than this has whatever is there as its backdrop."""
NOVEL = 3.5
"""Spreads from the backdrop, beyond which something else is there."""
_CUE_WEIGHTS = np.diag(np.array([1.5, 4, 4], np.float32))


def tones_of(picture: Picture) -> np.ndarray:
    """Lightness, red and yellow, on a scale on which a change of light adds the same to every pixel."""
    return cv2.transform(cv2.LUT(as_colour(picture), _LOG), _OPPONENTS)


@dataclass(eq=False)
class Backdrop:
    """What each place shows when no part is there, be it belt, rail or floor, and how much that varies."""

    usual: np.ndarray
    spread: np.ndarray

    def __post_init__(self) -> None:
        self._unit, self._tint_unit = (
            np.maximum(self.spread, LEAST_SPREAD),
            np.maximum(self.spread, LEAST_TINT),
        )

    @classmethod
    def of(cls, tones: Sequence[np.ndarray], parts: Sequence[Picture] | None = None) -> Self:
        """From pictures in like light. `parts` are masks of what is known not to be backdrop."""
        stack = np.stack(tones, axis=-1)
        hidden = np.stack(parts, axis=-1) > 0 if parts else np.zeros(stack[:, :, 0].shape, bool)
        hidden &= (hidden.mean(axis=-1) < 1 - LEAST_BARE_SHARE)[..., None]
        bare = np.count_nonzero(~hidden, axis=-1)[..., None, None]

        def quantile(values: np.ndarray, share: float) -> np.ndarray:
            ranked = np.sort(np.where(hidden[:, :, None], np.float32(np.inf), values))
            return np.take_along_axis(ranked, (share * bare).astype(int), axis=-1)[..., 0]

        usual = quantile(stack, 0.5)
        spread = cv2.blur(quantile(np.abs(stack - usual[..., None]), 0.5), (5, 5))
        # A camera that shakes or drifts shows each edge a little to one side.
        edges = cv2.morphologyEx(usual, cv2.MORPH_GRADIENT, None)
        return cls(usual, 1.5 * spread + 0.15 * edges)

    def light(self, tones: np.ndarray) -> np.ndarray:
        """The change of light that most steady places agree on. Parts may cover more than half of them."""
        step = int((tones.size / 1200) ** 0.5) + 1
        some = np.s_[step // 2 :: step, step // 2 :: step]
        changes, spreads = (tones[some] - self.usual[some]).reshape(-1, 3), self._unit[some].reshape(-1, 3)
        guesses = np.vstack([np.zeros((1, 3), np.float32), changes[:: len(changes) // 12 + 1]])
        votes = 1 / (1 + (((changes - guesses[:, None]) / spreads) ** 2).sum(axis=2) / 4) ** 2 / spreads[:, 0]
        best = votes[np.argmax(votes.sum(axis=1) / (1 + 2 * np.abs(guesses).sum(axis=1)))]
        return best @ changes / best.sum()

    def novelty(self, tones: np.ndarray) -> np.ndarray:
        """Background subtraction: how many spreads each pixel lies from its backdrop."""
        off = (tones - self.usual) / self._unit
        return cv2.sqrt(cv2.transform(off * off, np.ones((1, 3), np.float32)))

    def new_edges(self, tones: np.ndarray) -> np.ndarray:
        """In spreads too. Of a part as pale as the belt, little else shows."""
        steps = cv2.morphologyEx(tones[..., 0] - self.usual[..., 0], cv2.MORPH_GRADIENT, None)
        return steps / np.maximum(3 * self.spread[..., 0], LEAST_STEP)

    def tinted(self, tones: np.ndarray) -> Picture:
        """255 where the colour is ever so slightly off. Only a broad patch of that means anything."""
        off = (tones - self.usual) / self._tint_unit
        return cv2.compare(cv2.transform(off * off, np.array([[0, 1, 1]], np.float32)), NOVEL**2, cv2.CMP_GT)

    def follow(self, tones: np.ndarray, bare: Picture, rate: float) -> None:
        """Creeps towards the median of what the `bare` places show."""
        step = np.clip(tones - self.usual, -self._unit, self._unit) * np.float32(rate)
        cv2.add(self.usual, step, self.usual, bare)


def describe(tones: np.ndarray, backdrop: Backdrop | None, reach: int) -> np.ndarray:
    """Rows × columns × cues: tones, novelty, new edges and contrast; then their means within `reach`."""
    steps = cv2.morphologyEx(tones, cv2.MORPH_GRADIENT, None)
    contrast = cv2.sqrt(cv2.transform(steps, np.full((1, 3), 4, np.float32)))
    edges = _saturated(backdrop.new_edges(tones)) if backdrop else np.zeros_like(contrast)
    novelty = _saturated(backdrop.novelty(tones)) if backdrop else np.zeros_like(contrast)
    near = cv2.merge([*cv2.split(cv2.transform(tones, _CUE_WEIGHTS)), novelty, edges, contrast])
    return np.concatenate([near, cv2.blur(near, (reach | 1, reach | 1))], axis=2)


def shaded(cues: np.ndarray, tones: np.ndarray) -> np.ndarray:
    """Rows of cues, each as if these tones were added all around it."""
    shift = np.pad(tones @ _CUE_WEIGHTS, ((0, 0), (0, 3)))
    return cues + np.tile(shift, 2).astype(np.float32)


def novel(cues: np.ndarray) -> Picture:
    """255 where a picture is unlike its backdrop."""
    return cv2.compare(np.maximum(cues[..., 3], cues[..., 4]), 1.5, cv2.CMP_GT)


def _saturated(spreads: np.ndarray) -> np.ndarray:
    """From 0 to 3, and half way at `NOVEL`."""
    power = spreads * spreads
    return 3 * power / (power + NOVEL**2)


def learn_look(parts: np.ndarray, others: np.ndarray, stiffness: float) -> Network:
    """Tells the cues of parts from those of all else. Both sides weigh alike."""
    parts = (
        np.resize(parts, others.shape) if len(parts) < len(others) else parts[:: len(parts) // len(others)]
    )
    truth = np.repeat(np.array([1, 0], np.float32), [len(parts), len(others)])
    return Network.fit(np.vstack([parts, others]), truth, units=16, steps=160, stiffness=stiffness)
