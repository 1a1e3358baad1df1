"""Limits from the scores of held-out good parts, for a stated share of false rejects."""

import math
from dataclasses import dataclass

import numpy as np

SAFETY = 2
"""The tail is estimated from few parts, so the limit aims this far below the stated rate."""
HEADROOM = 0.1
"""The least width of the tail, as a share of the median score: a later batch varies more than one lesson."""
MOST_BEYOND_WORST = 1.0
ODD_TAIL_WIDTHS = 6
MOST_ODD = 0.05


@dataclass(frozen=True, eq=False)
class Limits:
    by_check: np.ndarray
    odd: np.ndarray
    """The parts so far beyond all others that they cannot be good. They did not count."""


def parts_needed(rate: float) -> int:
    """With fewer, even the worst good part is exceeded more often than `rate`."""
    return math.ceil(1 / rate)


def learn_limits(scores: np.ndarray, rate: float) -> Limits:
    """`scores` is parts × checks. The rate holds for all checks together."""
    middle = np.median(scores, axis=0)
    spread = np.maximum(np.quantile(scores, 0.85, axis=0) - middle, 0.03 * np.maximum(middle, 1))
    worst = ((scores - middle) / spread).max(axis=1)
    start, excesses = _tail(worst)
    furthest = np.argsort(-worst)[: math.ceil(MOST_ODD * len(worst))]
    odd = furthest[
        worst[furthest] > start + ODD_TAIL_WIDTHS * max(float(np.median(excesses)) / math.log(2), 0.5)
    ]
    worst = np.sort(np.delete(worst, odd))
    start, excesses = _tail(worst)
    fitted = start + max(excesses.mean(), 0.3) * math.log(SAFETY * len(excesses) / len(worst) / rate)
    ranked = worst[min(math.ceil((len(worst) + 1) * (1 - rate)), len(worst)) - 1]
    fitted = min(fitted, worst[-1] + MOST_BEYOND_WORST)  # from few parts, rather reject too many than too few
    least = middle * (1 - HEADROOM * math.log(rate))
    return Limits(np.maximum(middle + spread * max(fitted, ranked), least), odd)


def _tail(values: np.ndarray) -> tuple[float, np.ndarray]:
    """Where the upper tail starts, and by how much its values exceed that. It is taken as exponential."""
    count = max(len(values) // 10, min(len(values) // 3, 8), 1)
    top = np.sort(values)[-count - 1 :]
    return float(top[0]), top[1:] - top[0]
