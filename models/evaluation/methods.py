"""The methods that `compare` tries, named FEATURES[/REDUCTION]/CLASSIFIER or by a back end."""

import time
from collections.abc import Sequence
from typing import Any, get_args

from models.backends import Backend, fit_recogniser, load_recogniser
from models.base.errors import BeltsortError
from models.base.files import Bundle
from models.evaluation.scores import LabelledPhotos, Scores, score
from models.settings import Classic, ClassifierSettings, FeatureSettings, Reducer

PAPER = {
    "straighten": False,
    "side_px": 256,
    "hog_cell_px": 64,
    "hog_bins": 10,
    "hog_interpolate": False,
    "lbp_cell_px": 64,
    "lbp_mapping": "invariant",
    "square_root": False,
}
"""Amraee et al., 2022: 360 HOG and 160 LBP values of the cut-out as it lies."""

FEATURES: dict[str, dict[str, Any]] = {
    "hog-lbp": {"use": ["hog", "lbp"]},
    "hog": {"use": ["hog"]},
    "lbp": {"use": ["lbp"]},
    "lbp-plain": {"use": ["lbp"], "lbp_mapping": "plain"},
    "lbp-invariant": {"use": ["lbp"], "lbp_mapping": "invariant"},
    "gabor": {"use": ["gabor"]},
    "shape": {"use": ["shape"]},
    "paper": PAPER | {"use": ["hog", "lbp"]},
    "paper-hog": PAPER | {"use": ["hog"]},
    "paper-lbp": PAPER | {"use": ["lbp"]},
}
USUAL_METHODS = (
    "default/svm",
    *(f"{features}/{backend}" for features in ("hog-lbp", "hog", "lbp") for backend in get_args(Classic)),
    *(f"{features}/svm" for features in ("lbp-plain", "lbp-invariant", "gabor", "paper")),
    "hog-lbp/random/svm",
    "hog-lbp/nmf/svm",
)
"""Deep back ends take minutes each, so they run only when asked for."""


def settings_for(method: str, configured: ClassifierSettings, crops: bool = False) -> ClassifierSettings:
    """`default` stands for the configured features."""
    *steps, backend = method.lower().split("/")
    features, reduction = [*steps, None, None][:2]
    if backend not in get_args(Backend) or len(steps) > (2 if backend in get_args(Classic) else 0):
        features = "?"
    if features not in (None, "default", *FEATURES) or reduction not in (None, *get_args(Reducer)):
        raise BeltsortError(
            f"There is no method `{method}`.",
            f"Write FEATURES/CLASSIFIER, FEATURES/REDUCTION/CLASSIFIER or a back end.\n"
            f"Features: default, {', '.join(FEATURES)}.\nReductions: {', '.join(get_args(Reducer))}.\n"
            f"Classifiers: {', '.join(get_args(Classic))}.\nBack ends: {', '.join(get_args(Backend))}.",
        )
    chosen = configured.features.model_dump() | FEATURES.get(features or "default", {})
    changes = {
        "backend": backend,
        "features": FeatureSettings.model_validate(chosen | ({"straighten": False} if crops else {})),
        "reduction": reduction or configured.reduction,
    }
    if features and features.startswith("paper"):
        changes |= {"reduction": reduction or "none", "neighbours": 3}
    return configured.model_copy(update=changes)


def try_method(
    method: str, settings: ClassifierSettings, train: Sequence[LabelledPhotos], test: Sequence[LabelledPhotos]
) -> Scores:
    samples = [sample for case in train if (sample := case.sample).views]
    if not samples:
        raise BeltsortError(
            "No part was found in any training photo.", "If they are cut out already, add --crops."
        )
    began = time.process_time()
    bundle, _ = fit_recogniser(samples, [], settings)
    train_s = time.process_time() - began
    return score(method, load_recogniser(bundle, settings), test, _bytes_in(bundle), train_s)


def _bytes_in(bundle: Bundle) -> int:
    return sum(array.nbytes for array in bundle.arrays.values()) + sum(
        map(_bytes_in, bundle.children.values())
    )
