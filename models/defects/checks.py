"""The checks of one kind of part, with their limits, and what they find in a view."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.base.files import Bundle
from models.base.pictures import Picture
from models.classifiers.stored import Stored
from models.defects.allowance import Allowance, Filter, fit_allowance, is_bright
from models.defects.evidence import Evidence, Heat, Spot, find_spots
from models.defects.golden import Golden
from models.defects.morphology import Morphology
from models.defects.scratch import Scratch
from models.defects.settings import LabelInspection
from models.defects.standard import Standard
from models.defects.variation import Variation
from models.parts import View

Check = Allowance | Variation

OUTLINES = {Golden: (0.25, 0.0), Morphology: (0.5, 0.0), Scratch: (0.9, 0.0), Variation: (0.8, 0.75)}
"""A spot reaches as far as the heat is above this share of the limit, and this share of its own peak."""
CLEARLY_GOOD, CLEARLY_BAD = 0.8, 1.5
"""Between these shares of the limit, the other views of a part are consulted."""


@dataclass(frozen=True, eq=False)
class Look:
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

    def spots(self, least_score: float) -> list[Spot]:
        """Worst first. Where checks agree on a place, the surest speaks for it."""
        spots: list[Spot] = []
        for (name, each), score in zip(self.evidence.items(), self.scores, strict=True):
            if score >= least_score:
                of_limit, of_peak = self.outlines[name]
                outline = max(min(of_limit, least_score), of_peak * score)
                heat = each.heat() if self.limits[name] == 1 else each.heat() / self.limits[name]
                spots += find_spots(heat, outline, least_score * 0.999, name)
        kept: list[Spot] = []
        for spot in sorted(spots, key=lambda spot: -spot.score):
            if not any(other.check != spot.check and other.overlaps(spot) for other in kept):
                kept.append(spot)
        return kept


@dataclass(eq=False)
class Checks:
    standard: Standard
    area: Picture
    """The size of the standard picture, 1 where it is inspected."""
    by_name: dict[str, Check]
    limits: dict[str, float]

    def look(self, view: View) -> Look:
        placed = self.standard.place(view)
        evidence = {name: check.look(placed) for name, check in self.by_name.items()}
        outlines = {
            name: OUTLINES[type(getattr(check, "filter", check))] for name, check in self.by_name.items()
        }
        return Look(view, evidence, self.limits, outlines, self.area)

    def judge(self, views: Sequence[View]) -> tuple[float, Look]:
        """A part's score, that of its worst check over its views, and the look that shows it best."""
        looks = [self.look(views[0])]
        if CLEARLY_GOOD < max(looks[0].scores) < CLEARLY_BAD:
            looks += map(self.look, views[1:])
        score = float(np.mean([look.scores for look in looks], axis=0).max())
        return score, max(looks, key=lambda look: max(look.scores))

    def bundle(self) -> Bundle:
        children = {name: check.bundle() for name, check in self.by_name.items()}
        return Bundle(
            {"limits": self.limits}, {"area": self.area}, {"standard": self.standard.bundle()} | children
        )

    @classmethod
    def load(cls, bundle: Bundle) -> Checks:
        limits = bundle.meta["limits"]
        by_name: dict = {name: Stored.load(bundle.children[name]) for name in limits}
        return cls(Standard.load(bundle.children["standard"]), bundle.arrays["area"], by_name, limits)


def surface_filters(settings: LabelInspection, view: View) -> dict[str, Filter]:
    """The configured checks that need no standard."""
    filters = {
        "morphology": Morphology(settings.element, settings.element_px, is_bright(view)),
        "scratch": Scratch(settings.scratch_shade),
    }
    return {name: each for name, each in filters.items() if name in settings.checks}


def inspected_area(settings: LabelInspection, standard: Standard) -> Picture:
    width, height = standard.width_height
    (left, right), (top, bottom) = np.multiply(settings.area_x, width), np.multiply(settings.area_y, height)
    area = np.zeros((height, width), np.uint8)
    area[int(top) : int(bottom) + 1, int(left) : int(right) + 1] = 1
    return area


def untaught_checks(settings: LabelInspection, view: View, golden: Picture | None = None) -> Checks:
    """With built-in limits. The standard picture is the golden, or else the view itself."""
    filters = ({} if golden is None else {"template": Golden(golden)}) | surface_filters(settings, view)
    standard = Standard(1.0, None, (100, 100))
    area = inspected_area(settings, standard)
    by_name: dict[str, Check] = {name: fit_allowance(each, [], area) for name, each in filters.items()}
    return Checks(standard, area, by_name, dict.fromkeys(by_name, 1.0))
