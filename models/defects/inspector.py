"""From the checks' evidence to a verdict on a part."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from models.defects.checks import Checks, Look
from models.defects.gauging import gauge
from models.defects.kinds import Kinds, Named
from models.defects.settings import InspectionSettings
from models.parts import Defect, Inspection, View


@dataclass(frozen=True, eq=False)
class Verdict:
    inspection: Inspection
    score: float
    """Above 1 if, and only if, the part is rejected."""
    look: Look | None


def examine(
    views: Sequence[View],
    checks: Checks | None,
    kinds: Kinds | None,
    tolerances: Mapping[str, tuple[float, float]],
) -> Verdict:
    score, look = 0.0, None
    found: list[Named] = []
    if checks:
        score, look = checks.judge(views)
        if kinds and score > kinds.least_score:
            score, found = kinds.name(look)
        elif score > 1:
            found = [Named(spot, spot.box, spot.check, spot.score) for spot in look.spots(1.0)]
    view = look.view if look else views[0]
    sizes = gauge([view, *(other for other in views if other is not view)], tolerances)
    defects = sizes + [_defect(each, view) for each in found]
    inspection = Inspection("size" if sizes else "defect" if score > 1 else None, defects, view)
    return Verdict(inspection, max([score, *(size.score for size in sizes)]), look)


def _defect(named: Named, view: View) -> Defect:
    x, y, w, h = named.box
    left, top = max(x, 0), max(y, 0)
    right, bottom = min(x + w, view.mask.shape[1]), min(y + h, view.mask.shape[0])
    length_mm = round(named.spot.length_px * view.mm_per_px, 2) if view.mm_per_px else None
    box = (left + view.origin[0], top + view.origin[1], right - left, bottom - top)
    return Defect(*box, named.kind, round(named.score, 4), length_mm)


@dataclass(frozen=True, eq=False)
class PartInspector:
    settings: InspectionSettings
    checks: Mapping[str, Checks]
    kinds: Mapping[str, Kinds]

    def inspect(self, label: str, views: Sequence[View]) -> Inspection:
        return self.examine(label, views).inspection

    def takes_whole_photos(self, label: str) -> bool:
        return label in self.checks and self.checks[label].standard.faces is None

    def examine(self, label: str, views: Sequence[View]) -> Verdict:
        tolerances = self.settings[label].gauges if label in self.settings else {}
        return examine(views, self.checks.get(label), self.kinds.get(label), tolerances)
