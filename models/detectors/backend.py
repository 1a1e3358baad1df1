"""Trains and loads the deep back ends. Only training needs torch."""

from collections.abc import Sequence

from models.base.errors import BeltsortError
from models.base.files import Bundle
from models.classifiers.envelope import Envelope, fit_envelope
from models.classifiers.recogniser import ClassicRecogniser, fit_classic
from models.detectors import cnn, training
from models.detectors.finders import AroundBlob, Finder, OnFrame, RcnnFinder, YoloFinder
from models.detectors.foreign import open_foreign
from models.detectors.recognisers import (
    DetectorRecogniser,
    HybridRecogniser,
    judge_by_envelope,
    judge_by_score,
)
from models.detectors.runtime import open_network
from models.detectors.settings import DeepSettings
from models.parts import Recogniser, Sample, View
from models.settings import ClassifierSettings

CNNS = ("cnn", "cnn-svm")


def train(
    backend: str,
    samples: Sequence[Sample],
    belts: Sequence[View],
    settings: ClassifierSettings,
    *,
    crops: bool = False,
) -> Bundle:
    """With `crops`, the views are whole pictures with no outline to go by."""
    deep = settings.deep
    if deep.dataset and backend in ("yolo", "faster-rcnn"):
        bundle = training.train_on_dataset(backend, deep.dataset, deep)
    elif backend in CNNS:
        bundle = cnn.train(backend, samples, deep, crops=crops)
    elif crops or all(sample.views[0].mask.all() for sample in samples):
        raise BeltsortError(
            f"{backend} finds parts on a belt, and these pictures show no belt around the parts.",
            "Choose svm or cnn for them.",
        )
    else:
        bundle = training.train_on_samples(backend, samples, belts, deep)
    if "labels" not in bundle.meta:
        bundle.children["envelope"] = fit_envelope(samples).bundle()
    if backend == "hybrid":
        bundle.children["classic"] = fit_classic(samples, "svm", settings)[0]
    bundle.meta["backend"] = backend
    return bundle


def open_detector(bundle: Bundle, classes: int, settings: DeepSettings) -> AroundBlob | OnFrame:
    network = open_network(bundle, settings)
    finder: Finder = YoloFinder(network) if "tflite" in bundle.arrays else RcnnFinder(network, classes)
    if side := bundle.meta.get("frame_px"):
        return OnFrame(finder, (side, side))
    return AroundBlob(finder, bundle.meta["zoom"], bundle.meta["mm_per_px"])


def load(bundle: Bundle, settings: ClassifierSettings) -> Recogniser:
    deep, strictness = settings.deep, settings.strictness
    if labels := bundle.meta.get("labels"):
        detector = open_detector(bundle, len(labels), deep)
        return DetectorRecogniser(labels, detector, judge_by_score(labels, strictness))
    backend, envelope = bundle.meta["backend"], Envelope.load(bundle.children["envelope"])
    if backend in CNNS:
        return cnn.CnnRecogniser(bundle, deep, envelope, strictness)
    detector = open_detector(bundle, len(envelope.labels), deep)
    svm = ClassicRecogniser(bundle.children["classic"], strictness) if backend == "hybrid" else None
    recogniser = DetectorRecogniser(envelope.labels, detector, judge_by_envelope(envelope, strictness, svm))
    return HybridRecogniser(svm, recogniser) if svm else recogniser


def load_own(settings: ClassifierSettings) -> Recogniser:
    """The user's own export that `classifier.deep.model` names."""
    assert settings.deep.model
    finder = open_foreign(settings.deep.model, settings.deep)
    judge = judge_by_score(finder.labels, settings.strictness)
    return DetectorRecogniser(finder.labels, OnFrame(finder, finder.size), judge)
