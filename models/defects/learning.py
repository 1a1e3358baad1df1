"""Learns one kind's checks from its good samples, and their limits from parts that were held out."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path

import cv2
import numpy as np

from models.base.files import Bundle
from models.base.pictures import Picture
from models.base.progress import progress
from models.defects.baseline import FEW_PARTS, Filter, fit_baseline, measure_response
from models.defects.checks import Check, Checks, inspected_area, surface_filters
from models.defects.fixture import TURNS, Aligned, Fixture, fit_fixture
from models.defects.golden import choose_goldens
from models.defects.inspector import refuse_misspelt
from models.defects.kinds import learn_kinds
from models.defects.limits import against_bad, against_drawn, is_weak, learn_limits, parts_needed, scratched
from models.defects.marks import SOMEWHERE, load_marked
from models.defects.settings import USUAL_RATE, InspectionSettings, LabelInspection
from models.defects.variation import LEAST_DISTANCE, describe_cells, fit_variation
from models.parts import Sample, View, is_surface
from models.settings import ClassifierSettings

FOLDS = 5
VIEWS_A_PART = 3
MOST_PARTS = 1000
"""More are left out, unless the false-reject rate needs them."""
GOLDEN_CANDIDATES = 12
TRIALS = 30
ODD_AREA, MOST_ODD_AREAS = 1.4, 0.2

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Learner:
    """Notes are taken once of each view, so that fitting again without some parts is cheap."""

    note: Callable[[Aligned], np.ndarray]
    fit: Callable[[Sequence[np.ndarray], Picture], Check]
    least_limit: float = 1.0

    @classmethod
    def of(cls, each: Filter) -> _Learner:
        return cls(partial(measure_response, each), partial(fit_baseline, each))


def learn_checks(
    samples: Sequence[Sample], settings: LabelInspection, bad: Sequence[View] = ()
) -> tuple[Checks, dict[str, list[float]]]:
    """Also gives the scores, 1 at the limit, of held-out `good` parts, `scratched` ones and `bad` ones."""
    label, rate = samples[0].label, settings.false_reject_rate or USUAL_RATE
    whole = 2 * sum(is_surface(sample.views[0]) for sample in samples) > len(samples)
    samples = [sample for sample in samples if is_surface(sample.views[0]) == whole]
    order = np.random.default_rng(0).permutation(len(samples))[: max(MOST_PARTS, parts_needed(rate))]
    samples, misshapen = _by_size([samples[place] for place in order])
    fixture = fit_fixture(
        [sample.views[0] for sample in samples], settings.detail, "template" in settings.checks
    )
    learners, goldens = _choose_learners(samples, settings, fixture)
    if len(order) < parts_needed(rate):
        log.warning(
            f"{label}: too few good parts to keep false rejects to {100 * rate:g}%, so the limits are "
            f"an estimate. There are {len(order)}; teach {parts_needed(rate)} or more."
        )
    samples = [sample for place, sample in enumerate(samples) if place not in goldens]
    area = inspected_area(settings, fixture)
    good_parts = _GoodParts(samples, learners, fixture, area)
    if len(samples) < FEW_PARTS:
        fitted = good_parts.fit(np.ones(len(samples), bool))
        return Checks(fixture, area, fitted, dict.fromkeys(learners, 1.0)), {}

    scores, scratches, nicks = good_parts.held_out_scores()
    learnt = learn_limits(scores, rate)
    limits = np.maximum(learnt.by_check, [learner.least_limit for learner in learners.values()])
    checks = Checks(
        fixture, area, good_parts.fit(~learnt.odd), dict(zip(learners, limits.tolist(), strict=True))
    )
    good, scratches, nicks = ((each / limits).max(axis=1) for each in (scores, scratches, nicks))
    of_bad = np.array([max(checks.run(view).scores) for view in bad])
    if bad:
        moved = against_bad(good[~learnt.odd], of_bad, rate)
    else:
        may_ease = (
            whole
            and not settings.false_reject_rate
            and "template" in learners
            and len(good) >= parts_needed(rate)
        )
        moved = against_drawn(good[~learnt.odd], scratches, nicks, may_ease)
    checks.limits = {name: limit * moved for name, limit in checks.limits.items()}
    named = {"good": good, "scratched": scratches, "bad": of_bad}
    drawn = {name: (each / moved).round(3).tolist() for name, each in named.items() if len(each)}

    if odd := [sample.part for sample in (*misshapen, *compress(samples, learnt.odd))]:
        log.warning(
            f"{label}: the inspection left out {len(odd)} unlike the other good parts: "
            f"{', '.join(odd[:5])}{' and more' * (len(odd) > 5)}. See them with: beltsort samples sheet"
        )
    rejected, tested = (good > moved).sum() + len(misshapen), len(samples) + len(misshapen)
    log.info(
        f"{label}: the limits reject {rejected} of {tested} held-out good parts, "
        + (f"{(of_bad > moved).sum()} of {len(bad)} bad ones, " if bad else "")
        + f"and {(scratches > moved).sum()} of {len(scratches)} with a scratch drawn on."
    )
    if moved > 1 and not bad:
        log.warning(
            f"{label}: the good parts are nearly alike, and others may differ more. So the limit is set at "
            f"{moved:.1f} times what they need, well below a drawn defect. Teach other batches too."
        )
    if is_weak(drawn, settings.limit):
        log.warning(
            f"{label}: the good parts look so different that most defects will pass, and the line will not "
            "run on that. Teach more; if their outlines are wrong, improve the light or the belt's contrast."
        )
    if moved < 1 and not bad:
        log.info(f"{label}: a limit for 1% would pass more small defects. false_reject_rate fixes the share.")
    elif rejected > 1 + 2 * rate * tested and not bad:
        log.warning(
            f"{label}: that is over {100 * rate:g}%, but wider limits would pass defects. "
            "Remove bad samples; if their outlines are wrong, improve the light or use a belt that contrasts."
        )
    return checks, drawn


class _GoodParts:
    def __init__(
        self, samples: Sequence[Sample], learners: dict[str, _Learner], fixture: Fixture, area: Picture
    ) -> None:
        self._learners, self._fixture, self._area = learners, fixture, area
        self._parts = [[fixture.align(view) for view in sample.views[:VIEWS_A_PART]] for sample in samples]
        turned = [views + fixture.turned(views[0]) for views in self._parts]
        self._notes = [
            {name: [learner.note(aligned) for aligned in views] for name, learner in learners.items()}
            for views in progress(turned, "Learning good parts")
        ]

    def fit(self, among: np.ndarray) -> dict[str, Check]:
        """Every part's best view comes before any second view, in case a check keeps only so many."""
        chosen, checks = list(compress(self._notes, among)), {}
        for name, learner in self._learners.items():
            notes = [
                note
                for at in range(VIEWS_A_PART + len(TURNS))
                for part in chosen
                for note in part[name][at : at + 1]
            ]
            checks[name] = learner.fit(notes, self._area)
        return checks

    def held_out_scores(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Parts × checks, each by checks that never saw that part; then a few scratched, and nicked."""
        folds = np.arange(len(self._parts)) % FOLDS
        scores, trials = np.zeros((len(folds), len(self._learners))), []
        for fold in progress(range(FOLDS), "Setting the limits"):
            checks = self.fit(folds != fold).values()
            for part in range(fold, len(folds), FOLDS):
                views = self._parts[part]
                scores[part] = [np.mean([check.run(aligned).score for aligned in views]) for check in checks]
                if part < TRIALS:
                    damaged = (
                        self._fixture.align(scratched(views[0], self._area, part, nick))
                        for nick in (False, True)
                    )
                    trials.append([[check.run(each).score for check in checks] for each in damaged])
        return scores, np.array(trials)[:, 0], np.array(trials)[:, 1]


def _by_size(samples: list[Sample]) -> tuple[list[Sample], list[Sample]]:
    """The usual ones, and the few fragments and clumps. Many of another size are another way of lying."""
    areas = [
        np.array([cv2.countNonZero(view.mask) * (view.mm_per_px or 1) ** 2 for view in sample.views])
        for sample in samples
    ]
    usual = np.median([each[0] for each in areas])
    odd = np.array([(np.maximum(each / usual, usual / each) > ODD_AREA).any() for each in areas])
    odd &= odd.mean() <= MOST_ODD_AREAS
    return list(compress(samples, ~odd)), list(compress(samples, odd))


def _choose_learners(
    samples: Sequence[Sample], settings: LabelInspection, fixture: Fixture
) -> tuple[dict[str, _Learner], list[int]]:
    """Also gives the samples that serve as goldens, which cannot be held out."""
    learners: dict[str, _Learner] = {}
    goldens: list[int] = []
    if "template" in settings.checks:
        learners["template"] = _Learner(describe_cells, fit_variation, least_limit=LEAST_DISTANCE)
        if fixture.faces is None or len(samples) < FEW_PARTS:
            chosen = choose_goldens([sample.views[0] for sample in samples[:GOLDEN_CANDIDATES]])
            if chosen:
                learners["template"], goldens = _Learner.of(chosen[0]), chosen[1]
    filters = surface_filters(settings, samples[0].views[0])
    return learners | {name: _Learner.of(each) for name, each in filters.items()}, goldens


def train_inspections(
    samples: Sequence[Sample],
    settings: InspectionSettings,
    marked_dir: Path | None = None,
    classifier: ClassifierSettings | None = None,
) -> Bundle:
    """`marked_dir` has a folder of marked parts for each label, whose kinds `classifier` learns."""
    bundle = Bundle({"labels": sorted({sample.label for sample in samples})})
    refuse_misspelt(settings, bundle.meta["labels"])
    for label, inspection in settings.items():
        good = [sample for sample in samples if sample.label == label]
        if not good:
            log.warning("`inspection` names %s, which has no samples. Run: beltsort teach %s", label, label)
        elif inspection.checks:
            files = sorted((marked_dir / label).glob("*.npz")) if marked_dir else []
            marked = list(map(load_marked, progress(files, f"Reading the bad parts of {label}")))
            checks, scores = learn_checks(good, inspection, [view for view, marks in marked if marks])
            learnt = bundle.children[label] = Bundle({"keys": inspection.learnt_keys, "scores": scores})
            learnt.children["checks"] = checks.bundle()
            boxed = [(view, marks) for view, marks in marked if marks != [SOMEWHERE]]
            if any(marks for _, marks in boxed):
                results = ((checks.run(view), marks) for view, marks in boxed)
                kinds = learn_kinds(results, classifier or ClassifierSettings(), keep_limit=True)
                learnt.children["kinds"] = kinds.bundle()
    return bundle
