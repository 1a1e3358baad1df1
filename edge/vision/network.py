"""A network with one small hidden layer, which is fitted in a fraction of a second."""

from dataclasses import dataclass
from typing import Self

import numpy as np

BATCH = 256
BLOCK = 2048
"""Rows that are judged at once, so that the hidden layer stays in the cache."""


@dataclass(frozen=True, eq=False)
class Network:
    inner: np.ndarray
    inner_bias: np.ndarray
    outer: np.ndarray
    outer_bias: np.ndarray

    @classmethod
    def fit(cls, cues: np.ndarray, truth: np.ndarray, *, units: int, steps: int, stiffness: float) -> Self:
        """`truth` runs from 0 to 1. A stiff network carries further beyond its examples."""
        rng, middle, width = np.random.default_rng(0), cues.mean(axis=0), cues.shape[1]
        shapes = (width, units), (units,), (units,), (1,)
        weights = [rng.standard_normal(shape, np.float32) / width**0.5 for shape in shapes]
        drifts, powers = ([np.zeros_like(weight) for weight in weights] for _ in range(2))
        for step in range(1, steps + 1):  # Adam
            rows = rng.integers(len(cues), size=BATCH)
            batch = cues[rows] - middle
            hidden = np.maximum(batch @ weights[0] + weights[1], 0)
            error = (0.5 + 0.5 * np.tanh((hidden @ weights[2] + weights[3]) / 2) - truth[rows]) / BATCH
            back = np.outer(error, weights[2]) * (hidden > 0)
            slopes = batch.T @ back, back.sum(axis=0), error @ hidden, error.sum(keepdims=True)
            for weight, slope, drift, power in zip(weights, slopes, drifts, powers, strict=True):
                pull = slope + stiffness * weight
                drift += 0.1 * (pull - drift)
                power += max(0.01, 1 / step) * (pull * pull - power)
                weight -= 0.25 / width**0.5 * (1.02 - step / steps) * drift / (np.sqrt(power) + 1e-8)
        return cls(weights[0], weights[1] - middle @ weights[0], weights[2], weights[3])

    def odds(self, cues: np.ndarray) -> np.ndarray:
        """The logarithm of the odds, for cues along the last axis."""
        rows = cues.reshape(-1, cues.shape[-1])
        odds = np.empty(len(rows), np.float32)
        for start in range(0, len(rows), BLOCK):
            hidden = rows[start : start + BLOCK] @ self.inner
            hidden += self.inner_bias
            odds[start : start + BLOCK] = np.maximum(hidden, 0, out=hidden) @ self.outer
        return odds.reshape(cues.shape[:-1]) + self.outer_bias
