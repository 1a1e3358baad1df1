"""Limits from the scores of held-out good parts, for a stated share of false rejects."""

import math
from dataclasses import dataclass

import numpy as np

SAFETY = 2
"""The tail is estimated from few parts, so the limit aims this far below the stated rate."""
HEADROOM = 0.1
"""The least width of the tail, as a share of the median score: a later batch varies more than one lesson."""
MOST_TIMES_MEDIAN = 2.4
"""A higher limit would pass most defects, so it is not set, whatever the good parts score."""
ODD_TAIL_WIDTHS, MOST_ODD = 6, 0.05


@dataclass(frozen=True, eq=False)
class Limits:
    by_check: np.ndarray
    odd: np.ndarray
    """True for the parts so far beyond the others that they are damaged or badly seen. They did not count."""


def parts_needed(rate: float) -> int:
    """With fewer, even the worst good part is exceeded more often than `rate`."""
    return math.ceil(1 / rate)


def learn_limits(scores: np.ndarray, rate: float) -> Limits:
    """`scores` is parts × checks. The rate holds for all checks together."""
    middle = np.median(scores, axis=0)
    most = MOST_TIMES_MEDIAN * np.maximum(middle, 1)
    odd = (scores > most).any(axis=1)
    if odd.all():
        return Limits(most, ~odd)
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
    return Limits(np.clip(middle + spread * max(fitted, ranked), least, most), odd)


def _tail(values: np.ndarray) -> tuple[float, np.ndarray]:
    """Where the upper tail starts, and by how much its values exceed that. It is taken as exponential."""
    count = max(len(values) // 10, min(len(values) // 3, 8), 1)
    top = np.sort(values)[-count - 1 :]
    return float(top[0]), top[-count:] - top[0]
