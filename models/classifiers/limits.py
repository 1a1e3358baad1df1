"""What each taught kind may look like. A part outside its kind's limits gets no label.

Each test gives a part an excess, which is 1 at the limit that the default strictness sets. The limits follow
the samples: parts that were held out show how far good ones stray, and how sure a right answer is.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from models.base.progress import progress
from models.classifiers.classifier import deal_folds, softmax
from models.classifiers.hand import Hand, fit_hand
from models.classifiers.match import Match, fit_match
from models.classifiers.ranges import Ranges, fit_ranges
from models.classifiers.taught import SampleTable, describe_samples, varied
from models.clumps import ClumpTest, Singles, fit_pair_test, fit_stack_test, pair_row
from models.features.describe import Describer, Description
from models.parts import Recognition, Sample, View, is_surface
from models.settings import FeatureSettings
from models.stored import Stored

DEFAULT_FEATURES = FeatureSettings()

MOST_DEVIATION = 1.4
USUAL_CONFIDENCE = 0.9
CONFIDENCES = (USUAL_CONFIDENCE, 0.93, 0.95, 0.97, 0.98, 0.99)
"""None is lower, since held-out samples are easier than parts on another belt. The limit is the least of
these at which so few held-out parts get a wrong label:"""
WRONG_SHARE = 0.006
PASSED_SHARE, MOST_WIDENING = 0.99, 2.0
"""A limit is widened until it passes this share of held-out parts, but no further than that."""
ENOUGH_HELD_OUT = 60
"""Fewer parts cannot show that a limit may be eased."""
PLAIN_PAIR = 0.5
"""A blob with a smaller margin is as likely to be of an untaught kind, so it is only `unknown`."""
STRAY = 3.0
"""A sample that is this far from the others is a clump, a fragment or another kind."""

MOST_REFERENCES = 300
"""Real views of a kind that are kept. There are as many variations, and never fewer than the next."""
LEAST_VARIATIONS = 40
PARTS_TO_OUTVOTE_A_STRAY = 5

log = logging.getLogger(__name__)


def room(strictness: float) -> float:
    """The greatest excess that passes."""
    return 2 ** (1 - 2 * strictness)


@dataclass(frozen=True, slots=True)
class Decision(Recognition):
    probabilities: Sequence[float] = ()
    """Of each label, before any rejection."""
    doubts: Sequence[str] = ()
    """Why there is no label: `pair`, `stack`, `rival`, `unlike`, `size or colour`, `mirrored` or `grey`."""


@dataclass(eq=False)
class KindLimits(Stored):
    labels: list[str]
    mm_per_px: float | None
    ranges: Ranges
    matches: list[Match]
    needs_colour: list[bool]
    """For each kind, whether another differs from it in colour alone."""
    clump_test: ClumpTest | None
    """For parts that touch. None for surfaces and crops, which have no outline."""
    stack_tests: list[ClumpTest] = field(default_factory=list)
    hands: list[Hand] = field(default_factory=list)
    most_deviation: float = MOST_DEVIATION
    least_confidence: float = USUAL_CONFIDENCE

    def judge(self, views: Sequence[View], probabilities: np.ndarray, strictness: float) -> Decision:
        """For a back end with features of its own. `probabilities` are in the order of `labels`."""
        descriptions = list(map(Describer(DEFAULT_FEATURES, self.mm_per_px), views))
        return self.decide(descriptions, np.log(np.asarray(probabilities) + 1e-6), strictness)

    def decide(self, descriptions: Sequence[Description], logits: np.ndarray, strictness: float) -> Decision:
        readings = self.ranges.readings_of(descriptions)
        probabilities = softmax(logits - self.ranges.penalties(readings))
        kind = int(probabilities.argmax())
        label, confidence = self.labels[kind], float(probabilities[kind])
        pairs = np.array([pair_row(each) for each in descriptions])
        outlined = not descriptions[0].whole
        pair_margin = self.clump_test.margin(pairs) if self.clump_test and outlined else -math.inf
        excesses = {
            "pair": math.exp(pair_margin),
            "rival": self.rivalry(confidence),
            **self.unlikeness(descriptions, readings, kind),
            "grey": math.inf if self.needs_colour[kind] and descriptions[0].grey else 0,
        }
        doubts = [doubt for doubt, excess in excesses.items() if excess > room(strictness)]
        if "grey" in doubts:
            _warn_of_grey(label)
        paired = bool(
            doubts and self.clump_test and pair_margin > PLAIN_PAIR and self.clump_test.explains(pairs)
        )
        rivals = []
        if doubts == ["rival"]:
            order = np.argsort(-probabilities)
            unsure = sum(self.rivalry(each) > room(strictness) for each in np.cumsum(probabilities[order]))
            rivals = [self.labels[each] for each in order[: unsure + 1]]
        touching = paired or doubts == ["stack"]
        oversize = self.ranges.oversize(readings, kind) if {*doubts} <= {"size or colour", "rival"} else None
        return Decision(
            None if doubts else label,
            label,
            confidence,
            touching,
            None,
            rivals,
            oversize,
            probabilities.tolist(),
            doubts,
        )

    def rivalry(self, confidence: float) -> float:
        return (
            math.inf
            if confidence < 0.5
            else (max(1 - confidence, 0) / (1 - self.least_confidence)) ** (1 / 3)
        )

    def unlikeness(
        self, descriptions: Sequence[Description], readings: np.ndarray, kind: int
    ) -> dict[str, float]:
        aspects, radii = (
            np.array([each.aspects for each in descriptions]),
            np.array([each.radii for each in descriptions]),
        )
        reliefs, outlined = np.array([each.relief for each in descriptions]), not descriptions[0].whole
        return {
            "stack": math.exp(self.stack_tests[kind].margin(reliefs)) if self.stack_tests and outlined else 0,
            "unlike": self.matches[kind].deviation(aspects) / self.most_deviation,
            "size or colour": self.ranges.excess(readings, kind, descriptions[0].zoom),
            "mirrored": self.hands[kind].mirrored(radii) if self.hands else 0,
        }


@cache
def _warn_of_grey(label: str) -> None:
    log.warning(
        "Only colour tells %s from another kind, and this picture is grey, so it is rejected. "
        "Use a colour camera, or teach both under one label.",
        label,
    )


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What the line would make of each sample, had it never been taught. NaN where that cannot be tried."""

    view_logits: np.ndarray
    probabilities: np.ndarray
    excesses: dict[str, np.ndarray]
    stray: np.ndarray

    def labelled(self, strictness: float) -> np.ndarray:
        return np.max(list(self.excesses.values()), axis=0) <= room(strictness)


def fit_limits(samples: Sequence[Sample]) -> KindLimits:
    taught = describe_samples(samples, DEFAULT_FEATURES)
    return replace(
        limits_of(taught, 30 * np.eye(len(taught.labels))[taught.classes])[0],
        least_confidence=USUAL_CONFIDENCE,
    )


def limits_of(taught: SampleTable, logits: np.ndarray) -> tuple[KindLimits, HeldOut]:
    """`logits` are each view's, by a classifier that never saw its part."""
    describe = replace(taught.describe, colours=False, network=None)
    parts, truths = (
        np.arange(taught.groups.max() + 1),
        taught.classes[np.unique(taught.groups, return_index=True)[1]],
    )
    deviations, stray = np.zeros(len(parts)), np.zeros(len(parts), bool)
    kinds = [
        _fit_kind(taught, describe, kind, deviations, stray)
        for kind in progress(range(len(taught.labels)), "Learning each kind's limits")
    ]
    usual = ~stray[taught.groups]
    ranges = fit_ranges(taught.readings[usual], taught.classes[usual], taught.groups[usual])
    ranges.cut_off = taught.cut_off
    needs_colour = [
        any(
            own.match.deviation(kinds[other].examples) < 1.5 * MOST_DEVIATION
            for other in ranges.other_colours(kind)
        )
        for kind, own in enumerate(kinds)
    ]
    matches, hands = [each.match for each in kinds], [each.hand for each in kinds]
    limits = KindLimits(taught.labels, describe.mm_per_px, ranges, matches, needs_colour, None, [], hands)
    excesses = {name: np.zeros(len(parts)) for name in ("pair", "stack", "size or colour", "mirrored")}

    singles = [kind.singles for kind in kinds]
    if all(kind.views for kind in singles):
        limits.clump_test, margins = fit_pair_test(singles, describe)
        excesses["pair"][list(margins)] = np.exp(list(margins.values()))
        for own in progress(singles, "Learning how parts lie on each other"):
            test, margins = fit_stack_test(own, singles, describe)
            limits.stack_tests.append(test)
            excesses["stack"][list(margins)] = np.exp(list(margins.values()))

    logits, folds = logits.copy(), deal_folds(taught.classes, taught.groups)
    for fold in np.unique(folds[folds >= 0]):
        rest = (
            usual & (folds != fold)
            | (np.bincount(taught.classes, usual & (folds != fold)) == 0)[taught.classes]
        )
        others = fit_ranges(taught.readings[rest], taught.classes[rest], taught.groups[rest])
        logits[folds == fold] -= others.penalties(taught.readings[folds == fold, None])
        for part in np.unique(taught.groups[folds == fold]):
            readings = taught.readings[slice(*np.searchsorted(taught.groups, [part, part + 1]))]
            excesses["size or colour"][part] = others.excess(
                np.sort(readings, axis=0)[len(readings) // 2], truths[part]
            )
    limits.most_deviation *= _widening(deviations[~stray] / MOST_DEVIATION)
    widening = _widening(excesses["size or colour"][~stray])
    ranges.tolerances *= widening
    excesses["size or colour"] /= widening
    excesses["unlike"] = deviations / limits.most_deviation

    starts, counts = np.unique(taught.groups, return_index=True, return_counts=True)[1:]
    probabilities = softmax(np.add.reduceat(logits, starts) / counts[:, None])
    tested, guesses = ~np.isnan(probabilities[:, 0]), probabilities.argmax(axis=1)
    wrong = tested & (guesses != truths)
    for part in np.flatnonzero(wrong):  # it is held against the kind that it was taken for
        seen = [describe(view) for view in taught.views[starts[part] :][: min(counts[part], 3)]]
        for name, excess in limits.unlikeness(seen, ranges.readings_of(seen), guesses[part]).items():
            excesses[name][part] = excess
    confidences = probabilities.max(axis=1)
    passed = tested & (np.max(list(excesses.values()), axis=0) <= 1)
    limits.least_confidence = _least_confidence(confidences[passed], wrong[passed], int(tested.sum()))
    excesses["rival"] = np.array([limits.rivalry(each) if each == each else math.nan for each in confidences])
    return limits, HeldOut(logits, probabilities, excesses, stray)


@dataclass(frozen=True, eq=False)
class _Kind:
    match: Match
    hand: Hand
    examples: np.ndarray
    singles: Singles


def _fit_kind(
    taught: SampleTable, describe: Describer, kind: int, deviations: np.ndarray, stray: np.ndarray
) -> _Kind:
    """Fills in `deviations` and `stray` for its parts."""
    random = np.random.default_rng(kind)
    own = random.permutation(np.flatnonzero(taught.classes == kind))[:MOST_REFERENCES]
    rows = np.concatenate([own, np.resize(own, max(len(own), LEAST_VARIATIONS))])
    real, groups = np.arange(len(rows)) < len(own), taught.groups[rows]
    seen = [describe(taught.views[row]) for row in own]
    for place in np.resize(np.arange(len(own)), len(rows) - len(own)):
        box = np.add(seen[place].box, random.normal(0, 0.03, 2))
        seen.append(replace(describe(varied(taught.views[own[place]], random)), box=tuple(box)))
    aspects = np.array([each.aspects for each in seen])
    match, held_out = fit_match(aspects, groups, real, _alike(taught.readings[own, 0]))
    deviations[list(held_out)] = list(held_out.values())
    if len(held_out) >= PARTS_TO_OUTVOTE_A_STRAY:
        stray[list(held_out)] = np.greater(list(held_out.values()), STRAY)
    if not (kept := ~stray[groups]).all():
        match, _ = fit_match(aspects[kept], groups[kept], real[kept], _alike(taught.readings[rows[kept], 0]))
    hand = fit_hand(np.array([each.radii for each in seen])[kept & real], groups[kept & real])
    outlined = kept & [not is_surface(taught.views[row]) for row in rows]
    pairs, reliefs = (
        np.array([pair_row(each) for each in seen])[outlined],
        np.array([each.relief for each in seen])[outlined],
    )
    singles = Singles([taught.views[row] for row in rows[outlined & real]], groups[outlined], pairs, reliefs)
    return _Kind(match, hand, aspects[kept & real][:9], singles)


def _widening(excesses: np.ndarray) -> float:
    if len(excesses) < ENOUGH_HELD_OUT:
        return 1.0
    return float(np.clip(np.quantile(excesses, PASSED_SHARE), 1, MOST_WIDENING))


def _least_confidence(confidences: np.ndarray, wrong: np.ndarray, tested: int) -> float:
    """By the mistakes that were made, and as much by those that the confidences themselves foretell."""
    for limit in CONFIDENCES:
        sure = confidences >= limit
        mistakes = (wrong[sure].sum() + (1 - confidences[sure]).sum()) / 2
        if mistakes <= max(WRONG_SHARE * tested, 0.8):
            break
    return limit


def _alike(log_lengths: np.ndarray) -> float:
    """1 if all but the odd part are within 8% of one length, falling to 0 at 16%."""
    low, high = np.quantile(np.nan_to_num(log_lengths), [0.05, 0.95])
    return float(np.clip(2 - (high - low) / 0.08, 0, 1)) if high else 0.0
