"""Learns one kind's checks from its good samples, and their limits from parts that were held out."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress

import cv2
import numpy as np

from models.base.pictures import Picture
from models.base.progress import progress
from models.defects.allowance import FEW_NOTES, Filter, fit_allowance, note_response
from models.defects.checks import Check, Checks, inspected_area, surface_filters
from models.defects.golden import choose_goldens
from models.defects.limits import learn_limits, parts_needed
from models.defects.settings import LabelInspection
from models.defects.standard import Placed, Standard, fit_standard
from models.defects.variation import LEAST_DISTANCE, describe_cells, fit_variation
from models.parts import Sample

FOLDS = 5
VIEWS_A_PART = 3
MOST_PARTS = 1000
"""More are left out, unless the false-reject rate needs them."""
GOLDEN_CANDIDATES = 12
ODD_AREA, MOST_ODD_AREAS = 1.4, 0.2

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Learner:
    """Notes are taken once of each view, so that fitting again without some parts is cheap."""

    note: Callable[[Placed], np.ndarray]
    fit: Callable[[Sequence[np.ndarray], Picture], Check]
    least_limit: float = 1.0

    @classmethod
    def of(cls, each: Filter) -> "_Learner":
        return cls(partial(note_response, each), partial(fit_allowance, each))


def learn_checks(samples: Sequence[Sample], settings: LabelInspection) -> Checks:
    label, rate = samples[0].label, settings.false_reject_rate
    order = np.random.default_rng(0).permutation(len(samples))[: max(MOST_PARTS, parts_needed(rate))]
    samples = _of_usual_size([samples[place] for place in order])
    standard = fit_standard([sample.views[0] for sample in samples], settings.detail)
    learners, goldens = _choose_learners(samples, settings, standard)
    if len(samples) - len(goldens) < parts_needed(rate):
        log.warning(
            "%s: %d good parts are too few to keep false rejects to %g%%, so the limits are an estimate. "
            "Teach %d or more.",
            *(label, len(samples), 100 * rate, parts_needed(rate) + len(goldens)),
        )
    samples = [sample for place, sample in enumerate(samples) if place not in goldens]
    parts = [[standard.place(view) for view in sample.views[:VIEWS_A_PART]] for sample in samples]
    notes = [
        {name: [learner.note(placed) for placed in views] for name, learner in learners.items()}
        for views in progress(parts, f"Learning good {label}")
    ]
    area = inspected_area(settings, standard)

    def fit(among: Sequence[int]) -> dict[str, Check]:
        # Every part's best view comes before any second view, in case a check keeps only so many.
        picks = [(part, view) for view in range(VIEWS_A_PART) for part in among if view < len(parts[part])]
        return {
            name: learner.fit([notes[part][name][view] for part, view in picks], area)
            for name, learner in learners.items()
        }

    everyone = np.arange(len(parts))
    if len(parts) < FEW_NOTES:
        return Checks(standard, fit(everyone.tolist()), dict.fromkeys(learners, 1.0))
    scores = np.zeros((len(parts), len(learners)))
    for fold in progress(range(FOLDS), f"Setting the limits of {label}"):
        checks = fit(everyone[everyone % FOLDS != fold].tolist()).values()
        for part in everyone[fold::FOLDS]:
            scores[part] = [np.mean([check.look(placed).score for placed in parts[part]]) for check in checks]
    learnt = learn_limits(scores, rate)
    for part in learnt.odd:
        _report_odd(samples[part])
    limits = {
        name: max(float(limit), learner.least_limit)
        for (name, learner), limit in zip(learners.items(), learnt.by_check, strict=True)
    }
    rejected = int((np.delete(scores, learnt.odd, axis=0) > list(limits.values())).any(axis=1).sum())
    log.info(
        "%s: the limits of %s reject %d of %d held-out good parts.",
        *(label, " and ".join(learners), rejected, len(parts) - len(learnt.odd)),
    )
    return Checks(standard, fit(np.delete(everyone, learnt.odd).tolist()), limits)


def _of_usual_size(samples: list[Sample]) -> list[Sample]:
    """Without the few fragments and clumps that a lesson picks up. Many of another size are another pose."""
    areas = [
        np.array([cv2.countNonZero(view.mask) * (view.mm_per_px or 1) ** 2 for view in sample.views])
        for sample in samples
    ]
    usual = np.median([each[0] for each in areas])
    odd = [bool((np.maximum(each / usual, usual / each) > ODD_AREA).any()) for each in areas]
    if sum(odd) > MOST_ODD_AREAS * len(samples):
        return samples
    for sample in compress(samples, odd):
        _report_odd(sample)
    return [sample for sample, is_odd in zip(samples, odd, strict=True) if not is_odd]


def _report_odd(sample: Sample) -> None:
    log.warning(
        "%s/%s is unlike the other good parts, so the inspection left it out.", sample.label, sample.part
    )


def _choose_learners(
    samples: Sequence[Sample], settings: LabelInspection, standard: Standard
) -> tuple[dict[str, _Learner], list[int]]:
    """Also gives the samples that serve as goldens, which cannot be held out."""
    learners: dict[str, _Learner] = {}
    goldens: list[int] = []
    if "template" in settings.checks:
        learners["template"] = _Learner(describe_cells, fit_variation, least_limit=LEAST_DISTANCE)
        if standard.faces is None or len(samples) < FEW_NOTES:
            chosen = choose_goldens([sample.views[0] for sample in samples[:GOLDEN_CANDIDATES]])
            if chosen:
                learners["template"], goldens = _Learner.of(chosen[0]), chosen[1]
    filters = surface_filters(settings, samples[0].views[0])
    return learners | {name: _Learner.of(each) for name, each in filters.items()}, goldens
