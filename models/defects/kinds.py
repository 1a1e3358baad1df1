"""Names the kind of a defect, and drops false candidates, from defects that a user has marked."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from models.base.errors import BeltsortError
from models.base.pictures import Picture, as_grey
from models.classifiers.classifier import Classifier, fit_classifier
from models.defects.checks import CheckResults
from models.defects.evidence import Blemish
from models.defects.marks import Mark, holds
from models.features.texture import gradient_cells, lbp
from models.settings import ClassifierSettings
from models.stored import Stored

CANDIDATE_SCORE = 0.4
"""Spots down to this share of the limit are learnt from."""
ENOUGH_EXAMPLES = 30
"""With so many real and false candidates, the classifier may judge blemishes below a built-in limit."""
NOTHING = ""

SIDE = 40
CONTEXT_PX = 12
"""So much of a blemish's surroundings is seen on each side."""
LEAST_CONTRAST = 30
RINGS, RAYS, HARMONICS = 5, 32, 5
HALOS_PX = (1.5, 3, 5, 8)

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class NamedDefect:
    blemish: Blemish
    box: tuple[int, int, int, int]
    kind: str
    score: float


def _candidates(result: CheckResults, least_score: float) -> tuple[list[Blemish], np.ndarray]:
    blemishes, grey = result.blemishes(least_score), as_grey(result.view.image)
    golden = next(
        (as_grey(each.golden) for each in result.evidence.values() if each.golden is not None), None
    )
    return blemishes, np.array([describe_blemish(blemish, grey, golden) for blemish in blemishes])


@dataclass(eq=False)
class DefectKinds(Stored):
    names: list[str]
    classifier: Classifier
    sizing: np.ndarray
    """For each kind: from a blemish's side, its other side and 1, to that side of a box as users draw it."""
    least_score: float
    strongest_nothing: float
    """A blemish as strong as this is never dropped: it may be a kind of defect that nobody marked."""

    def name(self, result: CheckResults) -> tuple[float, list[NamedDefect]]:
        """The view's score and its defects, each of which scores 1 plus the chance of its kind."""
        blemishes, features = _candidates(result, self.least_score)
        if not blemishes:
            return max(result.scores), []
        named = []
        chances = self.classifier.probabilities(features) * [name != NOTHING for name in self.names]
        for blemish, chance in zip(blemishes, chances, strict=True):
            kind, real = int(chance.argmax()), float(chance.sum())
            counts = real > 0.5 or blemish.score >= self.strongest_nothing
            score = 1 + max(float(chance[kind]), 0.001) if counts else 2 * real
            x, y, w, h = blemish.box
            width, height = np.maximum(np.array([[w, h, 1], [h, w, 1]]) @ self.sizing[kind], 1)
            box = (round(x + (w - width) / 2), round(y + (h - height) / 2), round(width), round(height))
            named.append(NamedDefect(blemish, box, self.names[kind], score))
        kept: list[NamedDefect] = []
        for each in sorted(named, key=lambda each: -each.score):
            if each.score > 1 and not any(k.kind == each.kind and holds(k.box, each.box) for k in kept):
                kept.append(each)
        return max(each.score for each in named), kept


def learn_kinds(
    marked: Iterable[tuple[CheckResults, Sequence[Mark]]], settings: ClassifierSettings, *, keep_limit: bool
) -> DefectKinds:
    """A candidate in a marked box is of that kind; one that touches no box is nothing.

    With `keep_limit`, no blemish below the limit becomes a defect, so a learnt false-reject rate still holds.
    """
    rows, kinds, photos, scores, sides = [], [], [], [], []
    marks_given = 0
    for photo, (result, marks) in enumerate(marked):
        blemishes, features = _candidates(result, CANDIDATE_SCORE)
        marks_given += len(marks)
        taken: set[Mark] = set()
        for blemish, row in zip(blemishes, features, strict=True):
            around = [mark for mark in marks if holds(mark.box, blemish.box)]
            mark = min(around, key=lambda mark: _apart(mark.box, blemish.box), default=None)
            if mark in taken or (mark is None and any(holds(blemish.box, each.box) for each in marks)):
                continue  # a fragment of a defect, or several in one: neither a kind nor nothing
            if mark:
                taken.add(mark)
            rows.append(row)
            kinds.append(mark.kind if mark else NOTHING)
            photos.append(photo)
            scores.append(blemish.score)
            sides.append([*blemish.box[2:], *(mark or blemish).box[2:]])
    counts = Counter(kinds)
    if not counts.keys() - {NOTHING}:
        raise BeltsortError(
            f"The inspection sees none of the {marks_given} marked defects, so it cannot learn their kinds.",
            "Look at the heat maps from `beltsort inspect`, and check that the boxes lie on the defects.",
        )
    names, classes = np.unique(kinds, return_inverse=True)
    fitted = fit_classifier(np.array(rows), classes, np.array(photos), settings.scorer, settings)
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
    return DefectKinds(
        names.tolist(), fitted.classifier, sizing, CANDIDATE_SCORE if loose else 1.0, strongest
    )


def _apart(box: Sequence[float], other: Sequence[float]) -> float:
    return sum((box[i] + box[i + 2] / 2 - other[i] - other[i + 2] / 2) ** 2 for i in (0, 1))


def _fit_sizing(sides: np.ndarray) -> np.ndarray:
    """Rows are a blemish's width and height, then its mark's. With few rows it comes to a plain margin."""
    blemishes = np.vstack([sides[:, :2], sides[:, 1::-1]]).astype(float)
    margins = np.concatenate([sides[:, 2], sides[:, 3]]) - blemishes[:, 0]
    terms = np.column_stack([blemishes, np.ones(len(blemishes))])
    sizing = np.linalg.solve(terms.T @ terms + np.diag([2000, 2000, 0]), terms.T @ margins)
    sizing[0] += 1
    return sizing


def describe_blemish(blemish: Blemish, grey: Picture, golden: Picture | None) -> np.ndarray:
    """Without a golden, the blemish is compared with its own surroundings."""
    x, y, w, h = blemish.box
    side = max(w, h) + 2 * CONTEXT_PX
    left, top = x - (side - w) // 2, y - (side - h) // 2
    centre = (left + (side - 1) / 2, top + (side - 1) / 2)
    seen = cv2.getRectSubPix(grey, (side, side), centre)
    pixels = np.zeros((side, side), np.uint8)
    pixels[y - top : y - top + h, x - left : x - left + w] = blemish.pixels * 255
    if golden is None:
        due = cv2.medianBlur(seen, min(2 * min(w, h) + 5, 51))
    else:
        due = cv2.getRectSubPix(golden, (side, side), centre)
    brighter = cv2.mean(seen, pixels)[0] > cv2.mean(due, pixels)[0]
    levels = [
        *np.ravel(cv2.meanStdDev(seen, mask=pixels)) / 64,
        *np.ravel(cv2.meanStdDev(due, mask=pixels)) / 64,
    ]
    both = np.array([seen, due] if brighter else [~seen, ~due])
    low, high = int(both.min()), int(both.max())
    seen, due = (
        cv2.convertScaleAbs(each - low, alpha=255 / max(high - low, LEAST_CONTRAST)) for each in both
    )
    small_seen, small_due = (
        cv2.resize(each, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for each in (seen, due)
    )
    families: list[ArrayLike] = [
        [4.0 * brighter, blemish.score, *levels, *_shape(blemish)],
        _differences(seen, due, pixels),
        _connections(seen, due, pixels),
        _transform(small_seen, small_due),
        *map(_lines_edges_texture, (small_seen, small_due)),
        np.sqrt(cv2.calcHist([small_seen], [0], None, [4], [0, 256]).ravel()) / SIDE,
    ]
    return np.concatenate(families, dtype=np.float32)


def _shape(blemish: Blemish) -> list[float]:
    area = cv2.countNonZero(blemish.pixels)
    short, long = sorted(side + 1 for side in cv2.minAreaRect(cv2.findNonZero(blemish.pixels))[1])
    return [*np.log([area, short, long]), 2 * area / (short * long)]


def _differences(seen: Picture, due: Picture, pixels: Picture) -> list[float]:
    """Grey-level differences on the blemish and in halos around it, and what lies there."""
    away = cv2.distanceTransform(~pixels, cv2.DIST_L2, 3)
    zones = np.searchsorted((0, *HALOS_PX), away.ravel())
    counts = np.maximum(np.bincount(zones, minlength=len(HALOS_PX) + 2), 1) * 255
    layers = (seen, due, cv2.subtract(seen, due), cv2.subtract(due, seen))
    return [
        share
        for layer in layers
        for share in 2 * np.sqrt(np.bincount(zones, layer.ravel(), len(counts)) / counts)
    ]


def _connections(seen: Picture, due: Picture, pixels: Picture) -> list[float]:
    """How many bright and dark regions meet near the blemish: a break joins two, a nick one, a pit none."""
    counts = []
    for reach in (2, 4, 8):
        near = cv2.dilate(pixels, None, iterations=reach)
        for picture in (seen, due):
            bright = cv2.compare(cv2.blur(picture, (3, 3)), 127, cv2.CMP_GT)
            for region in (bright, ~bright):
                count = cv2.connectedComponents(region & near, connectivity=4)[0] - 1
                counts += [float(count >= 1), float(count >= 2), 0.5 * (count >= 3)]
    return counts


def _transform(seen: Picture, due: Picture) -> np.ndarray:
    """The strength of the first Fourier coefficients around rings about the blemish."""
    layers = cv2.blur(cv2.merge([seen, due, cv2.subtract(seen, due)]), (3, 3))
    polar = cv2.warpPolar(layers, (RINGS + 1, RAYS), ((SIDE - 1) / 2,) * 2, SIDE / 2, cv2.INTER_LINEAR)
    return np.abs(np.fft.rfft(polar[:, 1:], axis=0)[:HARMONICS]).ravel() * (3 / 255 / RAYS)


def _lines_edges_texture(patch: Picture) -> np.ndarray:
    edges = np.abs(np.fft.rfft(gradient_cells(patch, SIDE, 8, interpolate=False).ravel()))
    corners = cv2.minMaxLoc(cv2.cornerMinEigenVal(patch, 5))[1]
    return np.concatenate([np.sqrt(edges) / 4, [3 * corners**0.5], np.sqrt(lbp(patch, SIDE, "invariant"))])
