"""What each taught kind may look like. A part outside its kind's limits gets no label."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from models.base.progress import progress
from models.classifiers.classifier import softmax
from models.classifiers.clumps import ClumpTest, clump_rows, fit_clump_test
from models.classifiers.match import Match, fit_match
from models.classifiers.ranges import Ranges, fit_ranges
from models.classifiers.taught import SampleTable, describe_samples, varied
from models.features.describe import Description, describe
from models.geometry import relative_scale
from models.parts import Recognition, Sample, View
from models.settings import FeatureSettings
from models.stored import Stored

DEFAULT_FEATURES = FeatureSettings()

# The limits at the default strictness.
LEAST_CONFIDENCE = 0.9
MOST_DEVIATION = 1.4
MOST_TOLERANCES = 4.0
PLAIN_PAIR = 0.5
"""A blob with a smaller margin is as likely to be of an untaught kind, so it is only `unknown`."""
STRAY = 3.0
"""A sample that is this far from the others is a clump, a fragment or another kind."""

MOST_REFERENCES = 300
"""Real views of a kind that are kept. There are as many variations, and never fewer than the next."""
LEAST_VARIATIONS = 40
PARTS_TO_OUTVOTE_A_STRAY = 5

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Decision(Recognition):
    probabilities: Sequence[float] = ()
    """Of each label, before any rejection."""
    doubts: Sequence[str] = ()
    """Why there is no label: any of `pair`, `rival`, `unlike`, `size or colour` and `grey`."""


@dataclass(eq=False)
class KindLimits(Stored):
    labels: list[str]
    mm_per_px: float | None
    ranges: Ranges
    matches: list[Match]
    needs_colour: list[bool]
    """For each kind, whether another differs from it in colour alone."""
    clump_test: ClumpTest | None
    """None for surfaces and crops, which have no outline."""

    def judge(self, views: Sequence[View], probabilities: np.ndarray, strictness: float) -> Decision:
        """For a back end with features of its own. `probabilities` are in the order of `labels`."""
        descriptions = [describe(view, DEFAULT_FEATURES) for view in views]
        return self.decide(views, descriptions, np.log(np.asarray(probabilities) + 1e-6), strictness)

    def decide(
        self,
        views: Sequence[View],
        descriptions: Sequence[Description],
        logits: np.ndarray,
        strictness: float,
    ) -> Decision:
        gauged = np.array([each.readings for each in descriptions])
        gauged[:, :2] += math.log(relative_scale(views[0], self.mm_per_px))
        readings = np.sort(gauged, axis=0)[len(views) // 2]
        probabilities = softmax(logits - self.ranges.penalties(readings))
        kind = int(probabilities.argmax())
        confidence = float(probabilities[kind])
        deviation = self.matches[kind].deviation(np.array([each.aspects for each in descriptions]))
        outlines = clump_rows(np.array([each.outline for each in descriptions]), gauged[:, :2])
        pair_margin = self.clump_test.margin(outlines) if self.clump_test else -math.inf

        room = 2 ** (1 - 2 * strictness)
        passed = {
            "pair": pair_margin <= math.log(room),
            "rival": 1 - confidence <= min((1 - LEAST_CONFIDENCE) * room**3, 0.5),
            "unlike": deviation <= MOST_DEVIATION * room,
            "size or colour": self.ranges.deviation(readings, kind) <= MOST_TOLERANCES * room,
            "grey": not (self.needs_colour[kind] and math.isnan(readings[-1])),
        }
        label, doubts = self.labels[kind], [doubt for doubt, fine in passed.items() if not fine]
        if not passed["grey"]:
            _warn_of_grey(label)
        touching = bool(
            doubts and self.clump_test and pair_margin > PLAIN_PAIR and self.clump_test.explains(outlines)
        )
        return Decision(
            None if doubts else label, label, confidence, touching, None, probabilities.tolist(), doubts
        )


@cache
def _warn_of_grey(label: str) -> None:
    log.warning(
        "Only colour tells %s from another kind, and this picture is grey, so it is rejected. "
        "Use a colour camera, or teach both under one label.",
        label,
    )


def fit_limits(samples: Sequence[Sample]) -> KindLimits:
    return limits_of(describe_samples(samples, DEFAULT_FEATURES))[0]


def limits_of(taught: SampleTable) -> tuple[KindLimits, np.ndarray]:
    """Also gives each sample's deviation when it was held out; NaN if it was not tried."""
    random = np.random.default_rng(0)
    deviation, stray = np.full(taught.groups.max() + 1, np.nan), np.zeros(len(taught.groups), bool)
    matches, examples, outlined, singles = [], [], [], []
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

        match, held_out = fit_match(aspects, groups, taken, _alike(taught.readings[real, 0]))
        deviation[list(held_out)] = list(held_out.values())
        if len(held_out) < PARTS_TO_OUTVOTE_A_STRAY:
            deviation[list(held_out)] = np.nan
        stray |= (taught.classes == kind) & (deviation[taught.groups] > STRAY)
        if not (kept := ~stray[rows]).all():
            alike = _alike(taught.readings[rows[kept], 0])
            match, _ = fit_match(aspects[kept], groups[kept], taken[kept], alike)
        matches.append(match)
        examples.append(aspects[kept & taken][:9])

        if parts := [row for row in rows[kept & taken] if not taught.views[row].mask.all()]:
            sizes = taught.readings[rows, :2] + random.normal(0, 0.03, (len(rows), 2))
            singles.append(clump_rows(np.array([each.outline for each in descriptions]), sizes)[kept])
            outlined.append(np.array(parts))
    ranges = fit_ranges(taught.readings[~stray], taught.classes[~stray], taught.groups[~stray])
    clump_test = fit_clump_test(taught, outlined, singles) if len(outlined) == len(matches) else None
    needs_colour = [
        any(
            match.deviation(examples[other]) < 1.5 * MOST_DEVIATION
            for other in ranges.other_colours(kind, MOST_TOLERANCES)
        )
        for kind, match in enumerate(matches)
    ]
    return KindLimits(taught.labels, taught.mm_per_px, ranges, matches, needs_colour, clump_test), deviation


def _alike(log_lengths: np.ndarray) -> float:
    """1 if all but the odd part are within 8% of one length, falling to 0 at 16%."""
    low, high = np.quantile(log_lengths, [0.05, 0.95])
    return float(np.nan_to_num(np.clip(2 - (high - low) / 0.08, 0, 1)))
