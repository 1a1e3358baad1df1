"""What each taught kind may look like. A part outside its kind's envelope gets no label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.classifiers.choice import softmax
from models.classifiers.gauges import Gauges, fit_gauges
from models.classifiers.stored import Stored
from models.classifiers.taught import Taught, describe_samples, log_zoom
from models.features.describe import Description, describe
from models.parts import Recognition, Sample, View
from models.settings import FeatureSettings


@dataclass(frozen=True, slots=True)
class Judgement(Recognition):
    probabilities: Sequence[float] = ()
    """Of each label, before any rejection."""


@dataclass(eq=False)
class Envelope(Stored):
    labels: list[str]
    mm_per_px: float | None
    gauges: Gauges

    def judge(self, views: Sequence[View], probabilities: np.ndarray, strictness: float) -> Recognition:
        descriptions = [describe(view, FeatureSettings()) for view in views]
        return self.decide(views, descriptions, np.log(np.asarray(probabilities) + 1e-6), strictness)

    def decide(
        self,
        views: Sequence[View],
        descriptions: Sequence[Description],
        logits: np.ndarray,
        strictness: float,
    ) -> Recognition:
        readings = np.mean([each.gauges for each in descriptions], axis=0)
        readings[:2] += log_zoom(views[0], self.mm_per_px)
        probabilities = softmax(logits - self.gauges.penalties(readings))
        kind = int(probabilities.argmax())
        known = probabilities[kind] > 0.7 and self.gauges.strangeness(readings, kind) < 4
        return Judgement(
            self.labels[kind] if known else None,
            self.labels[kind],
            float(probabilities[kind]),
            probabilities=probabilities.tolist(),
        )


def fit_envelope(samples: Sequence[Sample]) -> Envelope:
    return envelope_of(describe_samples(samples, FeatureSettings()))


def envelope_of(taught: Taught) -> Envelope:
    return Envelope(
        taught.labels, taught.mm_per_px, fit_gauges(taught.readings, taught.classes, taught.groups)
    )
