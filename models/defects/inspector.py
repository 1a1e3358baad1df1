"""Inspects a recognised part: its size against its tolerances, and its face by its kind's checks."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from models.base.errors import BeltsortError
from models.base.files import Bundle
from models.defects.checks import CheckResults, Checks
from models.defects.kinds import DefectKinds, NamedDefect
from models.defects.limits import is_weak
from models.defects.settings import InspectionSettings
from models.geometry import holes_of, measure
from models.parts import Defect, Inspection, View, whole_view

LEAST_OUT_OF_TOLERANCE = 1.001


@dataclass(frozen=True, eq=False)
class Examination:
    inspection: Inspection
    score: float
    """Above 1 if, and only if, the part is rejected."""
    result: CheckResults | None


def examine(
    views: Sequence[View],
    checks: Checks | None,
    kinds: DefectKinds | None,
    tolerances: Mapping[str, tuple[float, float]],
) -> Examination:
    score, result = 0.0, None
    found: list[NamedDefect] = []
    if checks:
        score, result = checks.judge(views)
        if kinds and score > kinds.least_score:
            score, found = kinds.name(result)
        elif score > 1:
            found = [
                NamedDefect(blemish, blemish.box, blemish.check, blemish.score)
                for blemish in result.blemishes(1.0)
            ]
    view = result.view if result else views[0]
    sizes = gauge([view, *(other for other in views if other is not view)], tolerances)
    defects = sizes + [_defect(each, view) for each in found]
    inspection = Inspection("size" if sizes else "defect" if score > 1 else None, defects, view)
    return Examination(inspection, max([score, *(size.score for size in sizes)]), result)


def _defect(named: NamedDefect, view: View) -> Defect:
    x, y, w, h = named.box
    left, top = max(x, 0), max(y, 0)
    right, bottom = min(x + w, view.mask.shape[1]), min(y + h, view.mask.shape[0])
    length_mm = round(named.blemish.length_px * view.mm_per_px, 2) if view.mm_per_px else None
    box = (left + view.origin[0], top + view.origin[1], right - left, bottom - top)
    return Defect(*box, named.kind, round(named.score, 4), length_mm)


@dataclass(frozen=True, eq=False)
class PartInspector:
    settings: InspectionSettings
    checks: Mapping[str, Checks]
    kinds: Mapping[str, DefectKinds]
    weak: Sequence[str] = ()
    """The labels of which most defects would pass."""

    def inspect(self, label: str, views: Sequence[View]) -> Inspection:
        return self.examine(label, views).inspection

    def takes_whole_photos(self, label: str) -> bool:
        return label in self.checks and self.checks[label].fixture.faces is None

    def examine(self, label: str, views: Sequence[View]) -> Examination:
        tolerances = self.settings[label].gauges if label in self.settings else {}
        return examine(views, self.checks.get(label), self.kinds.get(label), tolerances)


def dimensions_mm(view: View, mm_per_px: float) -> dict[str, float]:
    """The hole's diameter is that of a circle of the largest hole's area; 0 if there is none."""
    length_px, width_px = measure(view.mask)
    holes = holes_of(view.mask)
    # A hole's contour runs through the part's pixels around it, which adds 0.9 px on average.
    hole_px = 2 * math.sqrt(cv2.contourArea(holes[0]) / math.pi) - 0.9 if holes else 0
    return {"length": length_px * mm_per_px, "width": width_px * mm_per_px, "hole": hole_px * mm_per_px}


def gauge(views: Sequence[View], tolerances: Mapping[str, tuple[float, float]]) -> list[Defect]:
    """A defect around the part for each dimension out of tolerance. It scores 1 at the tolerance's edge."""
    if not tolerances:
        return []
    x, y, w, h = cv2.boundingRect(views[0].mask)
    box = (x + views[0].origin[0], y + views[0].origin[1], w, h)
    measured = [dimensions_mm(view, view.mm_per_px) for view in views if view.mm_per_px]
    if not measured:
        return [Defect(*box, "no_scale", LEAST_OUT_OF_TOLERANCE)]
    defects = []
    for name, (least, most) in tolerances.items():
        value = statistics.median(each[name] for each in measured)
        if not least <= value <= most:
            score = max(abs(2 * value - least - most) / (most - least), LEAST_OUT_OF_TOLERANCE)
            defects.append(Defect(*box, name, round(score, 3), round(value, 2)))
    return defects


def load_inspector(
    bundle: Bundle, settings: InspectionSettings, recognised: Sequence[str] = ()
) -> PartInspector:
    """Refuses a model that would leave a part uninspected, or inspected otherwise than the config says.

    A user's own export, or a detector trained on a dataset, has `recognised` labels with no samples.
    """
    taught = bundle.meta.get("labels", list(settings))
    refuse_misspelt(settings, taught)
    refuse_misspelt(settings, recognised)
    for label in recognised:
        if label not in taught and label in settings and settings[label].checks:
            raise BeltsortError(
                f"The model recognises {label}, but `inspection.{label}` had no good samples to learn from.",
                f"Run: beltsort teach {label}, then beltsort train",
            )
    checks, kinds, weak = {}, {}, []
    for label in (label for label in taught if label in settings and settings[label].checks):
        learnt = bundle.children.get(label)
        if learnt is None or learnt.meta["keys"] != settings[label].learnt_keys:
            raise BeltsortError(
                f"`inspection.{label}` has changed since the model was trained.", "Run: beltsort train"
            )
        checks[label] = Checks.load(learnt.children["checks"])
        checks[label].limits = {
            name: limit * settings[label].limit for name, limit in checks[label].limits.items()
        }
        if is_weak(learnt.meta.get("scores", {}), settings[label].limit):
            weak.append(label)
        if "kinds" in learnt.children:
            kinds[label] = DefectKinds.load(learnt.children["kinds"])
    inspector = PartInspector(settings, checks, kinds, weak)
    for label in checks:  # compiles the kernels now, not on the first part
        inspector.inspect(label, [whole_view(np.zeros((64, 64), np.uint8))])
    return inspector


def refuse_misspelt(settings: InspectionSettings, taught: Sequence[str]) -> None:
    spellings = {label.casefold(): label for label in taught}
    for label in settings:
        if label not in taught and label.casefold() in spellings:
            raise BeltsortError(
                f"`inspection` names `{label}`, and the taught kind is `{spellings[label.casefold()]}`.",
                "Write it in the same letter case.",
            )
