"""The classic back ends: describe each view, classify it, fuse the views, and check the limits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from models.base.files import Bundle
from models.base.progress import progress
from models.classifiers.classifier import Classifier, deal_folds, fit_classifier, softmax
from models.classifiers.limits import KindLimits, limits_of
from models.classifiers.ranges import fit_ranges
from models.classifiers.taught import SampleTable, describe_samples, varied
from models.features.describe import describe
from models.parts import Recognition, Sample, View
from models.settings import ClassifierSettings, FeatureSettings

BLOCK_WEIGHTS = {
    "hog": 1.0,
    "lbp": 0.9,
    "gabor": 1.0,
    "outline": 0.3,
    "rings": 0.7,
    "tip": 0.9,
    "thread": 0.6,
}
MOST_VARIED = 4000


class ClassicRecogniser:
    def __init__(self, bundle: Bundle, strictness: float) -> None:
        self._features = FeatureSettings.model_validate(bundle.meta["features"])
        self._weights = bundle.arrays["weights"]
        self._classifier = Classifier.load(bundle.children["classifier"])
        self._limits = KindLimits.load(bundle.children["limits"])
        self._strictness = strictness

    @property
    def labels(self) -> Sequence[str]:
        return self._limits.labels

    def recognise(self, views: Sequence[View]) -> list[Recognition]:
        descriptions = [describe(view, self._features) for view in views]
        features = np.array([each.features for each in descriptions])
        logits = self._classifier.logits(features * self._weights).mean(axis=0)
        return [self._limits.decide(views, descriptions, logits, self._strictness)]


def load(bundle: Bundle, settings: ClassifierSettings) -> ClassicRecogniser:
    return ClassicRecogniser(bundle, settings.strictness)


@dataclass(frozen=True, eq=False)
class Validation:
    """What cross-validation by part made of the samples. A row is NaN if it could not be held out."""

    view_probabilities: np.ndarray
    part_probabilities: np.ndarray
    part_deviation: np.ndarray
    chosen: dict[str, float | str]


def train(
    samples: Sequence[Sample], belts: Sequence[View], settings: ClassifierSettings
) -> tuple[Bundle, Validation]:
    import scipy.linalg  # noqa: F401 (it brings a BLAS of its own, which has to be there to be limited)

    with threadpool_limits(1):  # on matrices this small, more threads only spin
        return _fit(samples, settings)


def _fit(samples: Sequence[Sample], settings: ClassifierSettings) -> tuple[Bundle, Validation]:
    taught = describe_samples(samples, settings.features)
    weights = _balance(taught)
    features, rows = _with_variations(taught)
    features *= weights
    fitted = fit_classifier(features, taught.classes[rows], taught.groups[rows], settings.scorer, settings)
    logits = np.log(fitted.held_out[: len(taught.views)] + 1e-30)
    folds = deal_folds(taught.classes, taught.groups)
    for fold in np.unique(folds[folds >= 0]):
        rest = folds != fold
        ranges = fit_ranges(taught.readings[rest], taught.classes[rest], taught.groups[rest])
        logits[~rest] -= ranges.penalties(taught.readings[~rest, None])
    starts, counts = np.unique(taught.groups, return_index=True, return_counts=True)[1:]
    fused = np.add.reduceat(logits, starts) / counts[:, None]
    limits, deviation = limits_of(taught)
    children = {"classifier": fitted.classifier.bundle(), "limits": limits.bundle()}
    bundle = Bundle({"features": settings.features.model_dump(mode="json")}, {"weights": weights}, children)
    return bundle, Validation(softmax(logits), softmax(fused), deviation, fitted.chosen)


def _balance(taught: SampleTable) -> np.ndarray:
    """A factor for each feature, which gives each block its share of the variance however long it is."""
    variances = taught.features[:: 1 + len(taught.features) // 5000].var(axis=0)
    weights = np.ones_like(variances)
    for name, block in taught.blocks.items():
        weights[block] = BLOCK_WEIGHTS[name] / np.sqrt(variances[block].sum() + 1e-4)
    return weights


def _with_variations(taught: SampleTable) -> tuple[np.ndarray, np.ndarray]:
    """The features, and more of views whose outline came out otherwise; and the view that each row is of."""
    random, real = np.random.default_rng(0), np.arange(len(taught.views))
    chosen = [row for row in random.permutation(real)[:MOST_VARIED] if not taught.views[row].mask.all()]
    if not chosen or not taught.settings.straighten:
        return taught.features, real
    more = [
        describe(varied(taught.views[row], random), taught.settings).features
        for row in progress(chosen, "Varying")
    ]
    return np.vstack([taught.features, more]), np.concatenate([real, chosen])
