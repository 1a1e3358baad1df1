"""The table of back ends. A new one is a name and a row here.

A row names its two functions, so that only the back end in use is imported:

    train(samples, belts, settings) -> the bundle to store, and a Validation or None
    load(bundle, settings) -> a Recogniser
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from models.base.files import Bundle
    from models.evaluation.training import TrainingReport
    from models.parts import Recogniser, Sample, View
    from models.settings import ClassifierSettings

Backend = Literal["svm", "knn", "bayes", "pretrained", "cnn", "cnn-svm", "yolo", "hybrid", "faster-rcnn"]


@dataclass(frozen=True)
class BackendEntry:
    train: str
    load: str
    detects: bool = False
    """It finds parts on a belt, so it trains on pictures of the belt too."""
    takes_dataset: bool = False


_CLASSIC = BackendEntry("classifiers.recogniser:train", "classifiers.recogniser:ClassicRecogniser")
_CNN = BackendEntry("detectors.training:train_cnn", "detectors.cnn:CnnRecogniser")
_DETECTOR = BackendEntry(
    "detectors.training:train_detector", "detectors.recognisers:load_detector", True, True
)
BACKENDS: dict[Backend, BackendEntry] = {
    "svm": _CLASSIC,
    "knn": _CLASSIC,
    "bayes": _CLASSIC,
    "pretrained": BackendEntry("classifiers.recogniser:train_pretrained", _CLASSIC.load),
    "cnn": _CNN,
    "cnn-svm": _CNN,
    "yolo": _DETECTOR,
    "faster-rcnn": _DETECTOR,
    "hybrid": BackendEntry("detectors.training:train_hybrid", "detectors.recognisers:load_hybrid", True),
}


def fit_recogniser(
    samples: Sequence[Sample], belts: Sequence[View], settings: ClassifierSettings
) -> tuple[Bundle, TrainingReport]:
    from models.evaluation.training import report_training

    bundle, validation = resolve_name(f"models.{BACKENDS[settings.backend].train}")(samples, belts, settings)
    bundle.meta["backend"] = settings.backend
    report = report_training(settings, samples, validation)
    report.advice += bundle.meta.get("notes", [])
    return bundle, report


def load_recogniser(bundle: Bundle, settings: ClassifierSettings) -> Recogniser:
    """By the back end that trained it, whichever the settings name."""
    return resolve_name(f"models.{BACKENDS[bundle.meta['backend']].load}")(bundle, settings)
