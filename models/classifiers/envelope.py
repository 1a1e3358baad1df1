"""What each taught kind may look like. A part outside its kind's envelope gets no label."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from models.base.progress import progress
from models.classifiers.choice import softmax
from models.classifiers.gauges import Gauges, fit_gauges
from models.classifiers.likeness import Likeness, fit_likeness
from models.classifiers.pairs import Pairs, fit_pairs, pair_rows
from models.classifiers.stored import Stored
from models.classifiers.taught import Taught, describe_samples, log_zoom
from models.classifiers.variations import varied
from models.features.describe import Description, describe
from models.parts import Recognition, Sample, View
from models.settings import FeatureSettings

DEFAULT_FEATURES = FeatureSettings()

# The limits at the default strictness.
LEAST_CONFIDENCE = 0.9
MOST_STRANGENESS = 1.4
MOST_TOLERANCES = 4.0
PLAIN_PAIR = 0.5
"""A blob with a smaller margin is as likely to be of an untaught kind, so it is only `unknown`."""
STRAY = 3.0
"""A sample that is this strange among the others is a clump, a fragment or another kind."""

MOST_REFERENCES = 300
"""Real views of a kind that are kept. There are as many variations, and never fewer than the next."""
LEAST_VARIATIONS = 40
PARTS_TO_OUTVOTE_A_STRAY = 5

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Judgement(Recognition):
    probabilities: Sequence[float] = ()
    """Of each label, before any rejection."""
    doubts: Sequence[str] = ()
    """Why there is no label: any of `pair`, `rival`, `unlike`, `size or colour` and `grey`."""


@dataclass(eq=False)
class Envelope(Stored):
    labels: list[str]
    mm_per_px: float | None
    gauges: Gauges
    likenesses: list[Likeness]
    needs_colour: list[bool]
    """For each kind, whether another differs from it in colour alone."""
    pairs: Pairs | None
    """None for surfaces and crops, which have no outline."""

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
        gauged = np.array([each.gauges for each in descriptions])
        gauged[:, :2] += log_zoom(views[0], self.mm_per_px)
        readings = np.sort(gauged, axis=0)[len(views) // 2]
        probabilities = softmax(logits - self.gauges.penalties(readings))
        kind = int(probabilities.argmax())
        confidence = float(probabilities[kind])
        strangeness = self.likenesses[kind].strangeness(np.array([each.aspects for each in descriptions]))
        outlines = pair_rows(np.array([each.outline for each in descriptions]), gauged[:, :2])
        pair_margin = self.pairs.margin(outlines) if self.pairs else -math.inf

        room = 2 ** (1 - 2 * strictness)
        passed = {
            "pair": pair_margin <= math.log(room),
            "rival": 1 - confidence <= min((1 - LEAST_CONFIDENCE) * room**3, 0.5),
            "unlike": strangeness <= MOST_STRANGENESS * room,
            "size or colour": self.gauges.strangeness(readings, kind) <= MOST_TOLERANCES * room,
            "grey": not (self.needs_colour[kind] and math.isnan(readings[-1])),
        }
        label, doubts = self.labels[kind], [doubt for doubt, fine in passed.items() if not fine]
        if not passed["grey"]:
            _warn_of_grey(label)
        touching = bool(doubts and self.pairs and pair_margin > PLAIN_PAIR and self.pairs.explains(outlines))
        return Judgement(
            None if doubts else label, label, confidence, touching, None, probabilities.tolist(), doubts
        )


@cache
def _warn_of_grey(label: str) -> None:
    log.warning(
        "Only colour tells %s from another kind, and this picture is grey, so it is rejected. "
        "Use a colour camera, or teach both under one label.",
        label,
    )


def fit_envelope(samples: Sequence[Sample]) -> Envelope:
    return envelope_of(describe_samples(samples, DEFAULT_FEATURES))[0]


def envelope_of(taught: Taught) -> tuple[Envelope, np.ndarray]:
    """Also gives each sample's strangeness when it was held out; NaN if it was not tried."""
    random = np.random.default_rng(0)
    strangeness, stray = np.full(taught.groups.max() + 1, np.nan), np.zeros(len(taught.groups), bool)
    likenesses, examples, outlined, singles = [], [], [], []
    for kind in progress(range(len(taught.labels)), "Learning each kind's limits"):
        real = random.permutation(np.flatnonzero(taught.classes == kind))[:MOST_REFERENCES]
        rows = np.concatenate([real, np.resize(real, max(len(real), LEAST_VARIATIONS))])
        taken, groups = np.arange(len(rows)) < len(real), taught.groups[rows]
        views = (
            taught.views[row] if as_is else varied(taught.views[row], random)
            for row, as_is in zip(rows, taken, strict=True)
        )
        descriptions = [describe(view, taught.settings) for view in views]
        aspects = np.array([each.aspects for each in descriptions])

        likeness, held_out = fit_likeness(aspects, groups, taken, _alike(taught.readings[real, 0]))
        strangeness[list(held_out)] = list(held_out.values())
        if len(held_out) < PARTS_TO_OUTVOTE_A_STRAY:
            strangeness[list(held_out)] = np.nan
        stray |= (taught.classes == kind) & (strangeness[taught.groups] > STRAY)
        if not (kept := ~stray[rows]).all():
            alike = _alike(taught.readings[rows[kept], 0])
            likeness, _ = fit_likeness(aspects[kept], groups[kept], taken[kept], alike)
        likenesses.append(likeness)
        examples.append(aspects[kept & taken][:9])

        if parts := [row for row in rows[kept & taken] if not taught.views[row].mask.all()]:
            sizes = taught.readings[rows, :2] + random.normal(0, 0.03, (len(rows), 2))
            singles.append(pair_rows(np.array([each.outline for each in descriptions]), sizes)[kept])
            outlined.append(np.array(parts))
    gauges = fit_gauges(taught.readings[~stray], taught.classes[~stray], taught.groups[~stray])
    pairs = fit_pairs(taught, outlined, singles) if len(outlined) == len(likenesses) else None
    needs_colour = [
        any(
            likeness.strangeness(examples[other]) < 1.5 * MOST_STRANGENESS
            for other in gauges.other_colours(kind, MOST_TOLERANCES)
        )
        for kind, likeness in enumerate(likenesses)
    ]
    return Envelope(taught.labels, taught.mm_per_px, gauges, likenesses, needs_colour, pairs), strangeness


def _alike(log_lengths: np.ndarray) -> float:
    """1 if all but the odd part are within 8% of one length, falling to 0 at 16%."""
    low, high = np.quantile(log_lengths, [0.05, 0.95])
    return float(np.nan_to_num(np.clip(2 - (high - low) / 0.08, 0, 1)))
