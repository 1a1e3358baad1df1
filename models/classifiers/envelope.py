"""What each taught kind may look like. A part outside its kind's envelope gets no label."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.base.progress import progress
from models.classifiers.choice import softmax
from models.classifiers.gauges import Gauges, fit_gauges
from models.classifiers.likeness import Likeness, fit_likeness
from models.classifiers.scorers import Svm, fit_svm
from models.classifiers.stored import Stored
from models.classifiers.taught import Taught, describe_samples, log_zoom
from models.classifiers.variations import touching, varied
from models.features.describe import Description, describe, shrunk
from models.features.pose import find_pose
from models.features.shape import silhouette
from models.parts import Recognition, Sample, View
from models.settings import FeatureSettings

MOST_REFERENCES = 300
"""Real views of a kind that are kept. There are as many variations, and never fewer than the next."""
LEAST_VARIATIONS = 40
PAIRS = 1500
MOST_SINGLES = 2500
SIZE_WEIGHT = 0.3


@dataclass(frozen=True, slots=True)
class Judgement(Recognition):
    probabilities: Sequence[float] = ()
    """Of each label, before any rejection."""


@dataclass(frozen=True, slots=True)
class Doubts:
    """Why a part might not be of its likeliest kind. Each is 1 at its limit, under the default strictness."""

    rival: float
    likeness: float
    gauges: float
    clump: float


@dataclass(eq=False)
class Envelope(Stored):
    labels: list[str]
    mm_per_px: float | None
    gauges: Gauges
    likenesses: list[Likeness]
    clumps: Svm | None
    """Tells the outline of one taught part from that of two. None for surfaces and crops."""

    def judge(self, views: Sequence[View], probabilities: np.ndarray, strictness: float) -> Judgement:
        """For a back end with features of its own. `probabilities` are in the order of `labels`."""
        descriptions = [describe(view, DEFAULT_FEATURES) for view in views]
        return self.decide(views, descriptions, np.log(np.asarray(probabilities) + 1e-6), strictness)

    def decide(
        self,
        views: Sequence[View],
        descriptions: Sequence[Description],
        logits: np.ndarray,
        strictness: float,
    ) -> Judgement:
        probabilities, strange, gauged, clump = self.measure(views, descriptions, logits)
        kind = int(probabilities.argmax())
        known = probabilities[kind] > 0.7 and gauged < 4 and strange < 2.0 and clump < 0
        label = self.labels[kind]
        return Judgement(
            label if known else None,
            label,
            float(probabilities[kind]),
            clump > 0.5,
            None,
            probabilities.tolist(),
        )

    def measure(self, views, descriptions, logits):
        readings = np.array([each.gauges for each in descriptions]).sum(axis=0) / len(views)
        readings[:2] += log_zoom(views[0], self.mm_per_px)
        probabilities = softmax(logits - self.gauges.penalties(readings))
        kind = int(probabilities.argmax())
        strange = self.likenesses[kind].strangeness(np.array([each.aspects for each in descriptions]))
        clump = -1.0
        if self.clumps:
            rows = _clump_rows(
                np.array([each.outline for each in descriptions]), readings[None, :2].repeat(len(views), 0)
            )
            clump = float(self.clumps.scores(rows)[:, 1].mean())
        return probabilities, strange, self.gauges.strangeness(readings, kind), clump


DEFAULT_FEATURES = FeatureSettings()


def fit_envelope(samples: Sequence[Sample]) -> Envelope:
    return envelope_of(describe_samples(samples, DEFAULT_FEATURES))


def envelope_of(taught: Taught) -> Envelope:
    random = np.random.default_rng(0)
    likenesses, chosen, singles = [], [], []
    for kind in progress(range(len(taught.labels)), "Learning each kind's limits"):
        real = random.permutation(np.flatnonzero(taught.classes == kind))[:MOST_REFERENCES]
        rows = np.concatenate([real, np.resize(real, max(len(real), LEAST_VARIATIONS))])
        views = [taught.views[row] for row in real] + [
            varied(taught.views[row], random) for row in rows[len(real) :]
        ]
        descriptions = [describe(view, taught.settings) for view in views]
        aspects = np.array([each.aspects for each in descriptions])
        likenesses.append(fit_likeness(aspects, taught.groups[rows], np.arange(len(rows)) < len(real)))
        sizes = taught.readings[rows, :2] + random.normal(0, 0.03, (len(rows), 2))
        singles.append(_clump_rows(np.array([each.outline for each in descriptions]), sizes))
        chosen.append([row for row in real if not taught.views[row].mask.all()])
    gauges = fit_gauges(taught.readings, taught.classes, taught.groups)
    clumps = _fit_clumps(taught, [rows for rows in chosen if rows], singles, random) if any(chosen) else None
    return Envelope(taught.labels, taught.mm_per_px, gauges, likenesses, clumps)


def _fit_clumps(
    taught: Taught, kinds: list[list[int]], singles: list[np.ndarray], random: np.random.Generator
) -> Svm:
    outlines, sizes = [], []
    for _ in progress(range(PAIRS), "Learning how parts touch"):
        views = [taught.views[random.choice(kinds[kind])] for kind in random.integers(len(kinds), size=2)]
        masks, zooms = [], []
        for view in views:
            _, mask, shrink = shrunk(view)
            masks.append(mask)
            zooms.append(log_zoom(view, taught.mm_per_px) + math.log(shrink))
        if zooms[1] > zooms[0]:
            masks.reverse()
            zooms.reverse()
        pose = find_pose(touching(*masks, math.exp(zooms[1] - zooms[0]), random))
        outlines.append(silhouette(pose))
        sizes.append(
            np.log([pose.length_px, pose.width_px]) + zooms[0]
            if "size" in taught.settings.use
            else [math.nan] * 2
        )
    single = np.vstack([random.permutation(rows)[: MOST_SINGLES // len(singles)] for rows in singles])
    rows = np.vstack([single, _clump_rows(np.array(outlines), np.array(sizes))])
    return fit_svm(rows, np.repeat([0, 1], [len(single), PAIRS]), width=1.0, cost=30)


def _clump_rows(outlines: np.ndarray, log_sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([outlines, SIZE_WEIGHT * np.fmax(log_sizes, 0)], axis=1, dtype=np.float32)
