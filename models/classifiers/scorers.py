"""SVM, k nearest neighbours and naive Bayes. Each gives rows × classes scores, highest for its choice.

Classes are 0 to K - 1, each with a row at least. Scoring needs no scikit-learn.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from models.settings import Distance
from models.stored import Stored


def squared_distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    table = rows @ others.T
    table *= -2
    table += np.square(rows).sum(axis=1, keepdims=True)
    table += np.square(others).sum(axis=1)
    return np.maximum(table, 0, out=table)


@dataclass(eq=False)
class Svm(Stored):
    """One against one, with a Gaussian kernel. A class scores the margin of its closest duel."""

    vectors: np.ndarray
    duals: np.ndarray
    """For each vector, its weight against each of the K - 1 other classes."""
    starts: np.ndarray
    """The first vector of each class."""
    intercepts: np.ndarray
    """K × (K - 1): of each class against each other."""
    gamma: float

    def scores(self, rows: np.ndarray) -> np.ndarray:
        rows = np.ascontiguousarray(rows, np.float32)
        return _closest_duels(rows, self.vectors, self.duals, self.starts, self.intercepts, self.gamma)


@njit(cache=True, nogil=True, fastmath=True)
def _closest_duels(
    rows: np.ndarray,
    vectors: np.ndarray,
    duals: np.ndarray,
    starts: np.ndarray,
    intercepts: np.ndarray,
    gamma: float,
) -> np.ndarray:
    count = len(starts)
    scores = np.zeros((len(rows), count), np.float32)
    pulls = np.zeros((len(rows), count, count - 1), np.float32)
    for own in range(count):
        for vector in range(starts[own], starts[own + 1] if own + 1 < count else len(vectors)):
            for row in range(len(rows)):
                distance = np.float32(0)
                for i in range(rows.shape[1]):
                    distance += (rows[row, i] - vectors[vector, i]) ** 2
                nearness = np.exp(np.float32(-gamma) * distance)
                for slot in range(count - 1):
                    pulls[row, own, slot] += nearness * duals[vector, slot]
    for row in range(len(rows)):
        for own in range(count):
            for slot in range(count - 1):
                other = slot + 1 if slot >= own else slot
                against = pulls[row, other, own - 1 if own > other else own]
                margin = pulls[row, own, slot] - against + intercepts[own, slot]
                scores[row, own] = min(scores[row, own], margin) if slot else margin
    return scores


def fit_svm(rows: np.ndarray, classes: np.ndarray, width: float = 1.0, cost: float = 10.0) -> Svm:
    """`width` is the kernel's squared radius, as a multiple of the rows' variance."""
    from sklearn.svm import SVC

    gamma = 1 / (width * float(rows.var(axis=0).sum()) + 1e-9)
    if len(rows) <= 5000:  # one matrix product is far quicker than libsvm's own kernel
        kernel = np.exp(-gamma * squared_distances(rows, rows))
        fitted = SVC(C=cost, kernel="precomputed").fit(kernel, classes)
    else:
        fitted = SVC(C=cost, gamma=gamma, cache_size=500).fit(rows, classes)
    count = len(fitted.classes_)
    intercepts = np.zeros((count, count), np.float32)
    intercepts[np.triu_indices(count, 1)] = fitted.intercept_ * (-1 if count == 2 else 1)
    intercepts = (intercepts - intercepts.T)[~np.eye(count, dtype=bool)].reshape(count, -1)
    starts = np.cumsum(fitted.n_support_) - fitted.n_support_
    vectors, duals = (
        np.ascontiguousarray(each, np.float32) for each in (rows[fitted.support_], fitted.dual_coef_.T)
    )
    return Svm(vectors, np.abs(duals), starts, intercepts, gamma)


@dataclass(eq=False)
class LeastSquaresSvm(Stored):
    """One against the rest. Every row has a say, which suits kinds that shade into each other."""

    vectors: np.ndarray
    duals: np.ndarray
    """Vectors × classes."""
    gamma: float

    @cached_property
    def _squares(self) -> np.ndarray:
        return np.square(self.vectors).sum(axis=1)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        distances = self._squares - 2 * rows @ self.vectors.T + np.square(rows).sum(axis=1, keepdims=True)
        return (np.exp(-self.gamma * distances) + 1) @ self.duals


def fit_least_squares(rows: np.ndarray, classes: np.ndarray, width: float, ridge: float) -> LeastSquaresSvm:
    gamma = 1 / (width * float(rows.var(axis=0).sum()) + 1e-9)
    kernel = np.exp(-gamma * squared_distances(rows, rows)) + 1
    kernel[np.diag_indices_from(kernel)] += ridge
    wanted = 2 * np.eye(classes.max() + 1, dtype=np.float32)[classes] - 1
    return LeastSquaresSvm(rows.astype(np.float32), np.linalg.solve(kernel, wanted), gamma)


@dataclass(eq=False)
class Knn(Stored):
    """A class scores its share of the votes; nearness breaks ties, and grades the confidence."""

    rows: np.ndarray
    """In order of class."""
    starts: np.ndarray
    neighbours: int
    distance: Distance

    def scores(self, rows: np.ndarray) -> np.ndarray:
        distances = self._distances(rows) + 1e-9
        k = min(self.neighbours, len(self.rows))
        voters = distances <= np.partition(distances, k - 1, axis=1)[:, k - 1 : k]
        nearest = np.minimum.reduceat(distances, self.starts, axis=1)
        nearness = nearest.min(axis=1, keepdims=True) / nearest
        return (np.add.reduceat(voters, self.starts, axis=1, dtype=np.float32) + nearness) / (k + 1)

    def _distances(self, rows: np.ndarray) -> np.ndarray:
        if self.distance == "euclidean":
            return np.sqrt(squared_distances(rows, self.rows))
        from scipy.spatial.distance import cdist

        return np.nan_to_num(cdist(rows, self.rows, self.distance.replace("manhattan", "cityblock")))


def fit_knn(rows: np.ndarray, classes: np.ndarray, neighbours: int, distance: Distance) -> Knn:
    order = np.argsort(classes, kind="stable")
    return Knn(rows[order], np.unique(classes[order], return_index=True)[1], neighbours, distance)


@dataclass(eq=False)
class Bayes(Stored):
    """Gaussian naive Bayes. Kinds are equally likely, however many of each were taught."""

    means: np.ndarray
    variances: np.ndarray

    def scores(self, rows: np.ndarray) -> np.ndarray:
        surprise = np.square(rows[:, None, :] - self.means) / self.variances + np.log(self.variances)
        return -0.5 * surprise.mean(axis=2)


def fit_bayes(rows: np.ndarray, classes: np.ndarray, smoothing: float) -> Bayes:
    """`smoothing` times the mean variance is added to each, for features that hardly vary in a class."""
    kinds = [rows[classes == each] for each in range(classes.max() + 1)]
    variances = np.array([kind.var(axis=0) for kind in kinds]) + smoothing * rows.var(axis=0).mean() + 1e-9
    return Bayes(np.array([kind.mean(axis=0) for kind in kinds]), variances)
