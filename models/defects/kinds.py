"""Names the kind of a defect, and drops false candidates, from defects that a user has marked."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import cast, get_args

import numpy as np

from models.base.errors import BeltsortError
from models.base.pictures import as_grey
from models.classifiers.choice import Classifier, fit_classifier
from models.classifiers.stored import Stored
from models.defects.checks import Look
from models.defects.evidence import Spot
from models.defects.kind_features import describe_spot
from models.defects.marks import Mark, holds
from models.settings import Classic, ClassifierSettings

CANDIDATE_SCORE = 0.4
"""Spots down to this share of the limit are learnt from."""
ENOUGH_EXAMPLES = 30
"""With so many real and false candidates, the classifier may judge spots below a built-in limit."""
NOTHING = ""

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Named:
    spot: Spot
    box: tuple[int, int, int, int]
    kind: str
    score: float


def _candidates(look: Look, least_score: float) -> tuple[list[Spot], np.ndarray]:
    spots, grey = look.spots(least_score), as_grey(look.view.image)
    golden = next(
        (as_grey(each.standard) for each in look.evidence.values() if each.standard is not None), None
    )
    return spots, np.array([describe_spot(spot, grey, golden) for spot in spots])


@dataclass(eq=False)
class Kinds(Stored):
    names: list[str]
    classifier: Classifier
    sizing: np.ndarray
    """For each kind: from a spot's side, its other side and 1, to that side of a box as users draw it."""
    least_score: float
    strongest_nothing: float
    """A spot as strong as this is never dropped: it may be a kind of defect that nobody marked."""

    def name(self, look: Look) -> tuple[float, list[Named]]:
        """The view's score and its defects, each of which scores 1 plus the chance of its kind."""
        spots, features = _candidates(look, self.least_score)
        if not spots:
            return max(look.scores), []
        named = []
        chances = self.classifier.probabilities(features) * [name != NOTHING for name in self.names]
        for spot, chance in zip(spots, chances, strict=True):
            kind, real = int(chance.argmax()), float(chance.sum())
            counts = real > 0.5 or spot.score >= self.strongest_nothing
            score = 1 + max(float(chance[kind]), 0.001) if counts else 2 * real
            x, y, w, h = spot.box
            width, height = np.maximum(np.array([[w, h, 1], [h, w, 1]]) @ self.sizing[kind], 1)
            box = (round(x + (w - width) / 2), round(y + (h - height) / 2), round(width), round(height))
            named.append(Named(spot, box, self.names[kind], score))
        kept: list[Named] = []
        for each in sorted(named, key=lambda each: -each.score):
            if each.score > 1 and not any(k.kind == each.kind and holds(k.box, each.box) for k in kept):
                kept.append(each)
        return max(each.score for each in named), kept


def learn_kinds(
    marked: Iterable[tuple[Look, Sequence[Mark]]], settings: ClassifierSettings, *, keep_limit: bool
) -> Kinds:
    """A candidate in a marked box is of that kind; one that touches no box is nothing.

    With `keep_limit`, no spot below the limit becomes a defect, so a learnt false-reject rate still holds.
    """
    rows, kinds, photos, scores, sides = [], [], [], [], []
    marks_given = 0
    for photo, (look, marks) in enumerate(marked):
        spots, features = _candidates(look, CANDIDATE_SCORE)
        marks_given += len(marks)
        taken: set[Mark] = set()
        for spot, row in zip(spots, features, strict=True):
            around = [mark for mark in marks if holds(mark.box, spot.box)]
            mark = min(around, key=lambda mark: _apart(mark.box, spot.box), default=None)
            if mark in taken or (mark is None and any(holds(spot.box, each.box) for each in marks)):
                continue  # a fragment of a defect, or several in one: neither a kind nor nothing
            if mark:
                taken.add(mark)
            rows.append(row)
            kinds.append(mark.kind if mark else NOTHING)
            photos.append(photo)
            scores.append(spot.score)
            sides.append([*spot.box[2:], *(mark or spot).box[2:]])
    counts = Counter(kinds)
    if not counts.keys() - {NOTHING}:
        raise BeltsortError(
            f"The inspection sees none of the {marks_given} marked defects, so it cannot learn their kinds.",
            "Look at the heat maps from `beltsort inspect`, and check that the boxes lie on the defects.",
        )
    names, classes = np.unique(kinds, return_inverse=True)
    backend = cast(Classic, settings.backend if settings.backend in get_args(Classic) else "svm")
    fitted = fit_classifier(np.array(rows), classes, np.array(photos), backend, settings)
    tested = ~np.isnan(fitted.held_out[:, 0])
    log.info(
        "Seen: %d of %d marked defects, and %d false candidates. Held out, %d of %d were named rightly.",
        *(len(kinds) - counts[NOTHING], marks_given, counts[NOTHING]),
        *((fitted.held_out.argmax(axis=1) == classes)[tested].sum(), tested.sum()),
    )
    sizing = np.array([_fit_sizing(np.array(sides)[classes == each]) for each in range(len(names))])
    nothing = [score for score, kind in zip(scores, kinds, strict=True) if kind == NOTHING]
    loose = not keep_limit and min(len(nothing), len(kinds) - len(nothing)) >= ENOUGH_EXAMPLES
    strongest = max(float(np.quantile(nothing or [0.0], 0.99)), 0.999)
    return Kinds(names.tolist(), fitted.classifier, sizing, CANDIDATE_SCORE if loose else 1.0, strongest)


def _apart(box: Sequence[float], other: Sequence[float]) -> float:
    return sum((box[i] + box[i + 2] / 2 - other[i] - other[i + 2] / 2) ** 2 for i in (0, 1))


def _fit_sizing(sides: np.ndarray) -> np.ndarray:
    """Rows are a spot's width and height, then its mark's. With few rows it comes to a plain margin."""
    spots = np.vstack([sides[:, :2], sides[:, 1::-1]]).astype(float)
    margins = np.concatenate([sides[:, 2], sides[:, 3]]) - spots[:, 0]
    terms = np.column_stack([spots, np.ones(len(spots))])
    sizing = np.linalg.solve(terms.T @ terms + np.diag([2000, 2000, 0]), terms.T @ margins)
    sizing[0] += 1
    return sizing
