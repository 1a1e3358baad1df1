"""The checks of one kind of part, with their limits; what they find in a view, and a heat map of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from models.base.files import Bundle
from models.base.pictures import Picture, as_colour
from models.defects.baseline import Baseline, Filter, fit_baseline, is_bright
from models.defects.evidence import Blemish, Evidence, Heat, find_blemishes
from models.defects.fixture import Fixture
from models.defects.golden import Golden
from models.defects.morphology import Morphology
from models.defects.scratch import Scratch
from models.defects.settings import LabelInspection
from models.defects.variation import Variation
from models.parts import Defect, View
from models.stored import Stored

Check = Baseline | Variation

OUTLINES = {Golden: (0.25, 0.0), Morphology: (0.5, 0.0), Scratch: (0.9, 0.0), Variation: (0.8, 0.75)}
"""A blemish reaches as far as the heat is above this share of the limit, and this share of its own peak."""
CLEARLY_GOOD, CLEARLY_BAD = 0.8, 1.5
"""Between these shares of the limit, the other views of a part are consulted."""

COLD, HOT = 0.6, 1.3
"""As shares of the limit: where the tint starts, and where it is fully red."""
_RAMP = np.linspace(0, 1, 256)
_COLOURS = np.column_stack([0 * _RAMP, 255 * np.clip(1.6 - 1.8 * _RAMP, 0, 1), 255 + 0 * _RAMP]).astype(
    np.uint8
)
BOX_COLOUR, AREA_COLOUR = (255, 130, 0), (0, 200, 0)


@dataclass(frozen=True, eq=False)
class CheckResults:
    """What each check saw in one view."""

    view: View
    evidence: dict[str, Evidence]
    limits: dict[str, float]
    outlines: dict[str, tuple[float, float]]
    area: Picture

    @property
    def scores(self) -> list[float]:
        """1 is the limit."""
        return [each.score / self.limits[name] for name, each in self.evidence.items()]

    def heat(self) -> Heat:
        """The worst of all checks, unsigned; 1 is the limit."""
        return np.max(
            [np.abs(each.heat()) / self.limits[name] for name, each in self.evidence.items()], axis=0
        )

    def blemishes(self, least_score: float) -> list[Blemish]:
        """Worst first. Where checks agree on a place, the surest speaks for it."""
        blemishes: list[Blemish] = []
        for (name, each), score in zip(self.evidence.items(), self.scores, strict=True):
            if score >= least_score:
                of_limit, of_peak = self.outlines[name]
                outline = max(min(of_limit, least_score), of_peak * score)
                heat = each.heat() if self.limits[name] == 1 else each.heat() / self.limits[name]
                blemishes += find_blemishes(heat, outline, least_score * 0.999, name)
        kept: list[Blemish] = []
        for blemish in sorted(blemishes, key=lambda blemish: -blemish.score):
            if not any(other.check != blemish.check and other.overlaps(blemish) for other in kept):
                kept.append(blemish)
        return kept


@dataclass(eq=False)
class Checks:
    fixture: Fixture
    area: Picture
    """The size of the aligned picture, 1 where it is inspected."""
    by_name: dict[str, Check]
    limits: dict[str, float]

    def run(self, view: View) -> CheckResults:
        aligned = self.fixture.align(view)
        evidence = {name: check.run(aligned) for name, check in self.by_name.items()}
        outlines = {
            name: OUTLINES[type(getattr(check, "filter", check))] for name, check in self.by_name.items()
        }
        return CheckResults(view, evidence, self.limits, outlines, self.area)

    def judge(self, views: Sequence[View]) -> tuple[float, CheckResults]:
        """A part's score, that of its worst check over its views, and the results that show it best."""
        results = [self.run(views[0])]
        if CLEARLY_GOOD < max(results[0].scores) < CLEARLY_BAD:
            results += map(self.run, views[1:])
        score = float(np.mean([result.scores for result in results], axis=0).max())
        return score, max(results, key=lambda result: max(result.scores))

    def bundle(self) -> Bundle:
        children = {name: check.bundle() for name, check in self.by_name.items()}
        return Bundle(
            {"limits": self.limits}, {"area": self.area}, {"fixture": self.fixture.bundle()} | children
        )

    @classmethod
    def load(cls, bundle: Bundle) -> Checks:
        limits = bundle.meta["limits"]
        by_name: dict = {name: Stored.load(bundle.children[name]) for name in limits}
        return cls(Fixture.load(bundle.children["fixture"]), bundle.arrays["area"], by_name, limits)


def surface_filters(settings: LabelInspection, view: View) -> dict[str, Filter]:
    """The configured checks that need no fixture."""
    filters = {
        "morphology": Morphology(settings.element, settings.element_px, is_bright(view)),
        "scratch": Scratch(settings.scratch_shade),
    }
    return {name: each for name, each in filters.items() if name in settings.checks}


def inspected_area(settings: LabelInspection, fixture: Fixture) -> Picture:
    width, height = fixture.width_height
    (left, right), (top, bottom) = np.multiply(settings.area_x, width), np.multiply(settings.area_y, height)
    area = np.zeros((height, width), np.uint8)
    area[int(top) : int(bottom) + 1, int(left) : int(right) + 1] = 1
    return area


def untaught_checks(settings: LabelInspection, view: View, golden: Picture | None = None) -> Checks:
    """With built-in limits. The aligned picture is the golden, or else the view itself."""
    filters = ({} if golden is None else {"template": Golden(golden)}) | surface_filters(settings, view)
    fixture = Fixture(1.0, None, (100, 100))
    area = inspected_area(settings, fixture)
    by_name: dict[str, Check] = {name: fit_baseline(each, [], area) for name, each in filters.items()}
    return Checks(fixture, area, by_name, dict.fromkeys(by_name, 1.0))


def draw_heat_map(photo: Picture, results: Sequence[CheckResults], defects: Sequence[Defect]) -> Picture:
    """Yellow is near the limit and red beyond it. Defects are boxed in blue, an inspected area in green."""
    picture, pen = as_colour(photo).copy(), 1 + max(photo.shape) // 1000
    for result in results:
        warmth = cv2.convertScaleAbs(np.maximum(result.heat() - COLD, 0), alpha=255 / (HOT - COLD))
        (left, top), (height, width) = result.view.origin, warmth.shape
        under = picture[top : top + height, left : left + width]
        share = np.minimum(warmth, 128) * np.float32(0.6 / 128)
        under[:] = cv2.blendLinear(cv2.applyColorMap(warmth, _COLOURS[:, None]), under, share, 1 - share)
        if not result.area.all():
            x, y, w, h = cv2.boundingRect(result.area)
            corners = np.array([[x, y, 1], [x + w, y, 1], [x + w, y + h, 1], [x, y + h, 1]]) - (0.5, 0.5, 0)
            corners = corners @ next(iter(result.evidence.values())).to_view.T + result.view.origin
            cv2.polylines(picture, [corners.astype(np.int32)], True, AREA_COLOUR, pen, cv2.LINE_AA)
    for each in defects:
        cv2.rectangle(picture, (each.x - 2, each.y - 2, each.w + 4, each.h + 4), BOX_COLOUR, pen)
        corner = (each.x, max(each.y - 5 * pen, 10 * pen))
        cv2.putText(
            picture, each.kind, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.45 * pen, BOX_COLOUR, pen, cv2.LINE_AA
        )
    return picture
