"""Limits from the scores of held-out good parts, and drawn defects that show if they catch anything."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from models.base.pictures import Picture
from models.defects.fixture import Aligned
from models.parts import View

SAFETY = 2
"""The tail is estimated from few parts, so the limit aims this far below the stated rate."""
HEADROOM = 0.1
"""The least width of the tail, as a share of the median score: a later batch varies more than one lesson."""
MOST_TIMES_MEDIAN = 2.4
"""A higher limit would pass most defects, so it is not set, whatever the good parts score."""
ODD_TAIL_WIDTHS, MOST_ODD = 6, 0.05
MOST_RATE = 0.04
ROOM_BELOW_DEFECTS = 0.3
LEAST_CAUGHT, ENOUGH_BAD = 0.4, 5
NICK_LENGTH_PX, NICK_WIDTH_PX = 4, 3.0

TRIAL_LENGTH_PX, TRIAL_WIDTH_PX = 40, 2.0
"""In the aligned picture, where a part covers up to about 90 by 90."""
DARK, BRIGHT = 0.35, 1.8


@dataclass(frozen=True, eq=False)
class LearntLimits:
    by_check: np.ndarray
    odd: np.ndarray
    """True for the parts so far beyond the others that they are damaged or badly seen. They did not count."""


def parts_needed(rate: float) -> int:
    """With fewer, even the worst good part is exceeded more often than `rate`."""
    return math.ceil(1 / rate)


def learn_limits(scores: np.ndarray, rate: float) -> LearntLimits:
    """`scores` is parts × checks. The rate holds for all checks together."""
    middle = np.median(scores, axis=0)
    most = MOST_TIMES_MEDIAN * np.maximum(middle, 1)
    odd = (scores > most).any(axis=1)
    if odd.all():
        return LearntLimits(most, ~odd)
    spread = np.maximum(np.quantile(scores[~odd], 0.85, axis=0) - middle, 0.03 * np.maximum(middle, 1))
    worst = ((scores - middle) / spread).max(axis=1)
    start, excesses = _tail(worst[~odd])
    width = max(float(np.median(excesses)) / math.log(2), 0.5)
    odd |= worst > max(start + ODD_TAIL_WIDTHS * width, np.quantile(worst, 1 - MOST_ODD))

    worst = np.sort(worst[~odd])
    start, excesses = _tail(worst)
    fitted = start + excesses.mean() * math.log(SAFETY * len(excesses) / len(worst) / rate)
    # Few parts say little about the tail, and rejecting too many is the safer mistake.
    fitted = min(fitted, worst[-1] + 1)
    ranked = worst[min(math.ceil((len(worst) + 1) * (1 - rate)), len(worst)) - 1]
    least = middle * (1 - HEADROOM * math.log(rate))
    return LearntLimits(np.clip(middle + spread * max(fitted, ranked), least, most), odd)


def against_bad(good: np.ndarray, bad: np.ndarray, rate: float) -> float:
    """Where to put the limit between good and bad parts' scores, of which there may be few.

    Each score stands for a small cloud of its like. A good part lost weighs as much as three bad ones passed,
    since far more parts are good.
    """
    from scipy.special import ndtr

    good, bad = np.log(good + 1e-6), np.log(bad + 1e-6)
    limits = np.linspace(
        np.quantile(good, 1 - max(rate, MOST_RATE)), max(good.max() + 0.3, np.median(bad)), 200
    )[:, None]
    lost = ndtr((good - limits) / (0.3 * good.std() + 0.03)).mean(axis=1)
    passed = ndtr((limits - bad) / (0.08 + 0.25 / len(bad) ** 0.5)).mean(axis=1)
    return float(np.exp(limits[np.argmin(3 * lost + passed), 0]))


def against_drawn(good: np.ndarray, scratches: np.ndarray, nicks: np.ndarray, may_ease: bool) -> float:
    """Where to put the limit, now at 1, by the scores of good parts and of those with a defect drawn on."""
    # Samples that are nearly alike do not show how good parts vary, and a limit far below any defect
    # would only lose those.
    if (wider := ROOM_BELOW_DEFECTS * min(np.quantile(scratches, 0.25), 2 * np.quantile(nicks, 0.25))) > 1:
        return float(wider)
    tighter = min(float(np.quantile(good, 1 - MOST_RATE)), 1.0)
    caught, then_caught = (np.mean(np.concatenate([scratches, nicks]) > limit) for limit in (1, tighter))
    return tighter if may_ease and then_caught > caught + 0.05 else 1.0


def is_weak(scores: Mapping[str, Sequence[float]], limit: float) -> bool:
    """By real bad parts if there are enough, or else by drawn scratches."""
    tried = scores["bad"] if len(scores.get("bad", ())) >= ENOUGH_BAD else scores.get("scratched", ())
    return bool(tried) and float(np.mean(np.greater(tried, limit))) < LEAST_CAUGHT


def _tail(values: np.ndarray) -> tuple[float, np.ndarray]:
    """Where the upper tail starts, and by how much its values exceed that. It is taken as exponential."""
    count = max(len(values) // 10, min(len(values) // 3, 8), 1)
    top = np.sort(values)[-count - 1 :]
    return float(top[0]), top[-count:] - top[0]


def scratched(aligned: Aligned, area: Picture, seed: int, nick: bool = False) -> View:
    """Somewhere well inside the inspected area; bright for odd seeds. A `nick` is short and blunt."""
    random, view = np.random.default_rng(seed), aligned.view
    depth = cv2.distanceTransform(aligned.mask * area, cv2.DIST_L2, 3)
    inside = np.argwhere(depth >= min(depth.max() / 2, TRIAL_LENGTH_PX / 2))
    y, x = inside[random.choice(len(inside))]
    angle = random.uniform(0, math.pi)
    length_px, width_px = (NICK_LENGTH_PX, NICK_WIDTH_PX) if nick else (TRIAL_LENGTH_PX, TRIAL_WIDTH_PX)
    arm = length_px / 2 * np.array([math.cos(angle), math.sin(angle), 0])
    ends = [
        np.rint(aligned.to_view @ (np.array([x, y, 1]) + side * arm)).astype(int).tolist() for side in (-1, 1)
    ]
    width_px = max(round(width_px * float(np.linalg.norm(aligned.to_view[:, 0]))), 1)
    line = cv2.line(np.zeros_like(view.mask), *ends, 255, width_px) & view.mask
    bright = seed % 2 and max(cv2.mean(view.image, line)) < 200  # white cannot be made brighter
    shaded = cv2.convertScaleAbs(view.image, alpha=BRIGHT if bright else DARK)
    return replace(view, image=cv2.copyTo(shaded, line, view.image.copy()))
