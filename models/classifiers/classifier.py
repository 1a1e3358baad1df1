"""A calibrated classifier of feature rows: a reduction, then a scorer chosen by cross-validation."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from models.base.progress import progress
from models.classifiers.scorers import (
    Bayes,
    Knn,
    LeastSquaresSvm,
    Svm,
    fit_bayes,
    fit_knn,
    fit_least_squares,
    fit_svm,
)
from models.settings import Classic, MethodSettings, Reducer
from models.stored import Stored

FIT_ROWS = {"pca": 12_000, "nmf": 3_000}  # more rows cost time and change nothing
NMF_STEPS = 30
REDUCED_AT_ONCE = 4096
FEW_ROWS = 4

Scorer = Svm | LeastSquaresSvm | Knn | Bayes
Fit = Callable[[np.ndarray, np.ndarray], Scorer]

FOLDS = 5
TUNING_ROWS = 2500
VALIDATED_ROWS = 15_000
"""Beyond this, only the rows used for tuning are cross-validated."""
MOST_DENSE_ROWS = 4000
"""A least-squares SVM keeps every row."""
BATCH_ROWS = 64
UNTESTED_SHARPNESS = 2.0
"""Where no part can be held out, a full margin gives a confidence of 0.98."""


@dataclass(eq=False)
class Reduction(Stored):
    offset: np.ndarray
    axes: np.ndarray | None = None
    """Dimensions × features; None leaves the features as they are."""
    overlaps: np.ndarray | None = None
    """For NMF, whose axes are not orthogonal: their products with each other."""

    def apply(self, features: np.ndarray) -> np.ndarray:
        if len(features) > REDUCED_AT_ONCE:
            return np.vstack([self.apply(batch) for batch in batches(features, REDUCED_AT_ONCE)])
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


@dataclass(eq=False)
class Classifier(Stored):
    reduction: Reduction
    scorer: Scorer | None
    """None if there is one class."""
    sharpness: float
    """The inverse temperature that turns scores into probabilities."""

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        """Rows × classes."""
        return softmax(self.logits(features))

    def logits(self, features: np.ndarray) -> np.ndarray:
        if self.scorer is None:
            return np.zeros((len(features), 1), np.float32)
        return self.sharpness * _score(self.scorer, self.reduction.apply(features))


@dataclass(frozen=True, eq=False)
class Fitted:
    classifier: Classifier
    held_out: np.ndarray
    """Each row's probabilities by a classifier that never saw its group; NaN if it could not be held out."""
    chosen: dict[str, float | str]


def fit_classifier(
    features: np.ndarray,
    classes: np.ndarray,
    groups: np.ndarray,
    backend: Classic = "svm",
    method: MethodSettings | None = None,
) -> Fitted:
    """`classes` are 0 to K - 1. Rows of one group, such as the views of one part, are held out together."""
    method = method or MethodSettings()
    classes, groups = np.asarray(classes), np.unique(groups, return_inverse=True)[1]
    if classes.max() == 0:
        return Fitted(Classifier(Reduction(np.zeros(1)), None, 1.0), np.ones((len(classes), 1)), {})
    dimensions = method.dimensions or int(
        np.clip(4 * len(features) ** 0.5, 48, 160 if len(features) < 10_000 else 256)
    )
    reduction = fit_reduction(features, method.reduction, dimensions)
    rows = reduction.apply(features)
    if method.reduction == "pca" and reduction.axes is not None:
        quieting = _quiet_view_noise(rows, groups)
        reduction.axes, rows = quieting.T @ reduction.axes, rows @ quieting
    folds, tuning = deal_folds(classes, groups), _tuning_rows(classes, groups)

    def validate(fit: Fit, among: np.ndarray) -> tuple[float, float, np.ndarray]:
        scores = np.full((len(rows), classes.max() + 1), np.nan, np.float32)
        for fold in np.unique(folds[among & (folds >= 0)]):
            taught, tested = among & (folds != fold), among & (folds == fold)
            scores[tested] = _score(fit(rows[taught], classes[taught]), rows[tested])
        return *calibrate(scores, classes, groups), scores

    candidates = _candidates(backend, method, len(rows))
    trials = [validate(fit, tuning) for fit in progress(candidates, "Cross-validating")]
    # The first candidate is the safest: another has to beat it by more than chance would.
    # Where there is little doubt, the ordinary SVM is the surer of what it knows.
    dense = 1.05 if trials[0][0] > 0.25 else 1.4
    handicaps = [1, *(dense if each.func is fit_least_squares else 1.05 for each in candidates[1:])]
    best = int(np.argmin(np.multiply([loss for loss, _, _ in trials], handicaps)))
    _, sharpness, scores = trials[best]
    if not tuning.all() and len(rows) <= VALIDATED_ROWS:
        _, sharpness, scores = validate(candidates[best], np.ones_like(tuning))
    classifier = Classifier(reduction, candidates[best](rows, classes), sharpness)
    return Fitted(
        classifier, softmax(sharpness * scores), {"dimensions": rows.shape[1]} | candidates[best].keywords
    )


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def deal_folds(classes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each row's fold, dealt by group within each class; -1 for a class's only group."""
    random, folds = np.random.default_rng(0), np.full(groups.max() + 1, -1)
    for each in range(classes.max() + 1):
        own = random.permutation(np.unique(groups[classes == each]))
        if len(own) > 1:
            folds[own] = (np.arange(len(own)) + each) % FOLDS
    return folds[groups]


def _quiet_view_noise(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A matrix that shrinks the directions in which views of one part differ, which say little."""
    means = np.zeros((groups.max() + 1, rows.shape[1]), np.float32)
    np.add.at(means, groups, rows / np.bincount(groups)[groups, None])
    noise = rows - means[groups]
    powers, directions = np.linalg.eigh((noise.T @ noise).astype(np.float64))
    return (directions / np.sqrt(1 + powers / (1.5 * powers.mean() + 1e-6))).astype(np.float32)


def _tuning_rows(classes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """About TUNING_ROWS rows, from every class and every fold."""
    folds, random = deal_folds(classes, groups), np.random.default_rng(0)
    order = random.permutation(len(classes))
    chosen = random.random(len(classes)) < TUNING_ROWS / len(classes)
    chosen[order[np.unique((classes * (FOLDS + 1) + folds)[order], return_index=True)[1]]] = True
    return chosen


def _candidates(backend: Classic, method: MethodSettings, rows: int) -> list[partial]:
    if backend == "svm":
        svms: list[partial] = [
            partial(fit_svm, width=w, cost=c) for w, c in [(2, 10), (1, 3), (0.5, 10), (6, 30)]
        ]
        dense = [partial(fit_least_squares, width=w, ridge=r) for w, r in [(2, 0.05), (4, 0.02), (1, 0.1)]]
        return svms + dense if rows <= MOST_DENSE_ROWS else svms
    if backend == "knn":
        ks = [method.neighbours] if method.neighbours else [3, 1, 7, 15]
        return [partial(fit_knn, neighbours=k, distance=method.distance) for k in ks]
    return [partial(fit_bayes, smoothing=smoothing) for smoothing in (0.1, 0.001, 1.0)]


def _score(scorer: Scorer, rows: np.ndarray) -> np.ndarray:
    if len(rows) <= BATCH_ROWS:
        return scorer.scores(rows)
    return np.vstack([scorer.scores(batch) for batch in batches(rows, BATCH_ROWS)])


def calibrate(scores: np.ndarray, classes: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """The least log loss of held-out scores, and the sharpness that gives it.

    As in Platt's method, the targets allow for one more part that went wrong, so a few parts
    that were all told apart do not make the classifier certain.
    """
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    tested = ~np.isnan(scores[:, 0])
    if not tested.any():
        return 0.0, UNTESTED_SHARPNESS
    scores, right = scores[tested].astype(np.float64), np.eye(scores.shape[1], dtype=bool)[classes[tested]]
    rival = np.arange(scores.shape[1]) == np.where(right, -np.inf, scores).argmax(axis=1)[:, None]
    doubt = 1 / (len(np.unique(groups[tested])) + 50)
    targets = right * (1 - doubt) + rival * doubt

    def loss(log_sharpness: float) -> float:
        return -(targets * log_softmax(np.exp(log_sharpness) * scores, axis=1)).sum(axis=1).mean()

    best = minimize_scalar(loss, bounds=(-7, 5), method="bounded", options={"xatol": 0.01})
    return float(best.fun), float(np.exp(best.x))
