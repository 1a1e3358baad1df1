"""Fewer features: principal components, a random projection, or non-negative matrix factorisation."""

import warnings
from dataclasses import dataclass

import numpy as np

from models.classifiers.stored import Stored
from models.settings import Reducer

FIT_ROWS = {"pca": 12_000, "nmf": 3_000}  # more rows cost time and change nothing
NMF_STEPS = 30
BATCH_ROWS = 4096
FEW_ROWS = 4


@dataclass(eq=False)
class Reduction(Stored):
    offset: np.ndarray
    axes: np.ndarray | None = None
    """Dimensions × features; None leaves the features as they are."""
    overlaps: np.ndarray | None = None
    """For NMF, whose axes are not orthogonal: their products with each other."""

    def apply(self, features: np.ndarray) -> np.ndarray:
        if len(features) > BATCH_ROWS:
            return np.vstack([self.apply(batch) for batch in batches(features, BATCH_ROWS)])
        rows = features - self.offset
        if self.axes is None:
            return rows
        if self.overlaps is None and len(rows) <= FEW_ROWS:
            return (self.axes @ rows[:, :, None])[:, :, 0]  # a matrix product would first copy all the axes
        if self.overlaps is None:
            return rows @ self.axes.T
        target = np.maximum(rows, 0) @ self.axes.T
        amounts = np.ones_like(target)
        for _ in range(NMF_STEPS):  # Lee and Seung's multiplicative update, with the axes held still
            amounts *= target / (amounts @ self.overlaps + np.float32(1e-9))
        return amounts


def batches(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def fit_reduction(features: np.ndarray, method: Reducer, dimensions: int) -> Reduction:
    """`features` is rows × features. There are never more dimensions than the rows can fill."""
    from sklearn.decomposition import NMF
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils.extmath import randomized_svd

    random = np.random.default_rng(0)
    mean = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    if method == "none":
        return Reduction(mean)
    if method == "random":
        axes = random.normal(0, dimensions**-0.5, (dimensions, features.shape[1]))
        return Reduction(mean, axes.astype(np.float32))
    rows = features[random.permutation(len(features))[: FIT_ROWS[method]]].astype(np.float32, copy=False)
    dimensions = min(dimensions, *rows.shape)
    if method == "pca":
        rows -= mean
        return Reduction(
            mean, np.ascontiguousarray(randomized_svd(rows, dimensions, n_iter=3, random_state=0)[2])
        )
    least = np.minimum(rows.min(axis=0), 0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the last digits of the factors do not matter
        axes = NMF(dimensions, init="nndsvda", max_iter=60, random_state=0).fit(rows - least).components_
    axes /= np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-9)
    return Reduction(least, axes, axes @ axes.T)
