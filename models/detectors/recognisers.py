"""From a detector's boxes to the line's answers: one for a part alone, one for each piece of a clump."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from models.base.files import Bundle
from models.classifiers.limits import Decision, KindLimits
from models.classifiers.recogniser import ClassicRecogniser
from models.detectors.detections import Detection
from models.detectors.finders import AroundBlob, Detector, Finder, OnFrame, RcnnFinder, YoloFinder
from models.detectors.foreign import open_foreign
from models.detectors.pieces import ClumpPiece, share_out
from models.networks.runtime import open_network
from models.parts import Recogniser, Recognition, View
from models.settings import ClassifierSettings, DeepSettings

SURE = 0.98
"""Of this confidence in a label, the hybrid's SVM needs no second opinion."""

Judge = Callable[[Sequence[View], Sequence[Detection]], Recognition]
"""Decides on one part, from its views and what was detected in them."""


def judge_by_limits(limits: KindLimits, strictness: float, svm: Recogniser | None = None) -> Judge:
    """A network names a kind for anything at all, so the part must also look like that kind's samples.

    An SVM gets an equal say: where the two differ, only one that is far surer prevails.
    """

    def judge(views: Sequence[View], found: Sequence[Detection]) -> Recognition:
        odds = np.mean([each.probabilities for each in found], axis=0)
        if svm:
            odds = np.sqrt(odds * cast(Decision, svm.recognise(views)[0]).probabilities)
        return limits.judge(views, odds, strictness)

    return judge


def judge_by_score(labels: Sequence[str], strictness: float) -> Judge:
    """For a detector that came with no samples, so that its own score is all there is to go by."""

    def judge(views: Sequence[View], found: Sequence[Detection]) -> Recognition:
        odds = np.mean([detection.score * detection.probabilities for detection in found], axis=0)
        guess, confidence = labels[int(odds.argmax())], float(odds.max())
        return Recognition(guess if confidence >= 0.25 + strictness / 2 else None, guess, confidence)

    return judge


@dataclass(frozen=True)
class DetectorRecogniser:
    labels: Sequence[str]
    detector: Detector
    judge: Judge

    def recognise(self, views: Sequence[View]) -> list[Recognition]:
        pieces = share_out(views[0], self.detector.detect(views[0]))
        if len(pieces) > 1:
            return [replace(self._judged([piece.view], [piece]), piece=piece.view) for piece in pieces]
        others = [share_out(view, self.detector.detect(view)) for view in views[1 : self.detector.most_views]]
        answer = self._judged(views, pieces + [other[0] for other in others])
        if any(len(other) > 1 for other in others):
            return [replace(answer, label=None, touching=True)]
        return [answer]

    def _judged(self, views: Sequence[View], pieces: Sequence[ClumpPiece]) -> Recognition:
        found = [piece.detection for piece in pieces if piece.detection]
        return self.judge(views, found) if found else Recognition(None)


@dataclass(frozen=True)
class HybridRecogniser:
    """The SVM for parts that lie alone. The detector is for what may be a clump, and for second opinions."""

    svm: Recogniser
    detector: DetectorRecogniser

    @property
    def labels(self) -> Sequence[str]:
        return self.svm.labels

    def recognise(self, views: Sequence[View]) -> list[Recognition]:
        [alone] = self.svm.recognise(views)
        if alone.label and (alone.confidence or 0) >= SURE:
            return [alone]
        answers = self.detector.recognise(views)
        return answers if len(answers) > 1 or answers[0].best_guess else [replace(alone, label=None)]


def open_detector(bundle: Bundle, classes: int, settings: DeepSettings) -> AroundBlob | OnFrame:
    network = open_network(bundle, settings)
    finder: Finder = YoloFinder(network) if "tflite" in bundle.arrays else RcnnFinder(network, classes)
    if side := bundle.meta.get("frame_px"):
        return OnFrame(finder, (side, side))
    return AroundBlob(finder, bundle.meta["zoom"], bundle.meta["mm_per_px"])


def load_detector(
    bundle: Bundle, settings: ClassifierSettings, svm: Recogniser | None = None
) -> DetectorRecogniser:
    if labels := bundle.meta.get("labels"):  # trained on a data set, with no samples
        judge = judge_by_score(labels, settings.strictness)
    else:
        limits = KindLimits.load(bundle.children["limits"])
        labels, judge = limits.labels, judge_by_limits(limits, settings.strictness, svm)
    return DetectorRecogniser(labels, open_detector(bundle, len(labels), settings.deep), judge)


def load_hybrid(bundle: Bundle, settings: ClassifierSettings) -> HybridRecogniser:
    svm = ClassicRecogniser(bundle.children["classic"], settings)
    return HybridRecogniser(svm, load_detector(bundle, settings, svm))


def load_own(settings: ClassifierSettings) -> Recogniser:
    """The user's own export that `classifier.deep.model` names."""
    assert settings.deep.model
    finder = open_foreign(settings.deep.model, settings.deep)
    judge = judge_by_score(finder.labels, settings.strictness)
    return DetectorRecogniser(finder.labels, OnFrame(finder, finder.size), judge)
