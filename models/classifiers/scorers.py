"""SVM, k nearest neighbours and naive Bayes. Each gives rows × classes scores, highest for its choice.

Classes are 0 to K - 1, each with a row at least. Scoring needs NumPy alone.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.classifiers.stored import Stored
from models.settings import Distance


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
    """libsvm's layout: for each vector, its weight against each of the K - 1 other classes."""
    starts: np.ndarray
    """The first vector of each class."""
    intercepts: np.ndarray
    """K × (K - 1): of each class against each other."""
    gamma: float

    @cached_property
    def _exponent(self) -> tuple[np.ndarray, np.ndarray]:
        return 2 * self.gamma * self.vectors.T, -self.gamma * np.square(self.vectors).sum(axis=1)

    @cached_property
    def _return_duel(self) -> np.ndarray:
        """For class i against class j, the flat place of class j against class i."""
        count = len(self.starts)
        own, slot = np.indices((count, count - 1))
        other = slot + (slot >= own)
        return other * (count - 1) + own - (own > other)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        slopes, offsets = self._exponent
        kernel = rows @ slopes
        kernel += offsets
        kernel -= self.gamma * np.square(rows).sum(axis=1, keepdims=True)
        np.exp(kernel, out=kernel)
        pulls = np.add.reduceat(kernel[:, None, :] * self.duals, self.starts, axis=2).swapaxes(1, 2)
        margins = pulls - pulls.reshape(len(rows), -1)[:, self._return_duel] + self.intercepts
        return margins.min(axis=2)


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
    return Svm(rows[fitted.support_], np.abs(fitted.dual_coef_).astype(np.float32), starts, intercepts, gamma)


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
