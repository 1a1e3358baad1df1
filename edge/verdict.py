"""What a part is, and whether it is good."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2

from edge.parts import Reason
from edge.vision.heading import Heading
from edge.vision.track import SeenPart, Spot
from models.geometry import centroid, measure
from models.model import Model
from models.parts import Defect, Recognition, View


@dataclass(frozen=True, slots=True, eq=False)
class Verdict:
    spot: Spot
    crossing: tuple[float, float]
    views: Sequence[View]
    size_px: tuple[float, float]
    label: str | None
    confidence: float | None
    reason: Reason | None
    model: str | None
    defects: list[Defect] = field(default_factory=list)


def judge(part: SeenPart, model: Model | None, heading: Heading) -> list[Verdict]:
    """Classifies and inspects. A detector may find several parts in what was seen as one."""
    answers = [Recognition(None)]
    if model and part.flaw != "partial":
        answers = model.recogniser.recognise(part.views)
    return [_verdict(part, answer, model, heading) for answer in answers]


def _verdict(part: SeenPart, answer: Recognition, model: Model | None, heading: Heading) -> Verdict:
    views, spot, crossing, flaw = part.views, part.spot, part.crossing, part.flaw
    if answer.piece:
        views, flaw = [answer.piece], None
        spot = _spot_of_piece(answer.piece, part, heading)
        crossing = crossing[0] + spot.place - part.spot.place, crossing[1] + spot.across - part.spot.across
    label = None if flaw else answer.label
    reason: Reason | None = None if label else flaw or ("touching" if answer.touching else "unknown")
    size_px, defects = measure(views[0].mask), []
    if label and model and model.inspector:
        inspection = model.inspector.inspect(label, views)
        reason, defects = inspection.reason, inspection.defects
        views = sorted(views, key=lambda view: view is not inspection.view)
    return Verdict(
        spot,
        crossing,
        [replace(view, frame=None) for view in views],  # a part on its way must not hold whole frames
        size_px,
        label,
        None if flaw else answer.confidence,
        "fault" if part.interrupted else reason,
        model.name if model else None,
        defects,
    )


def _spot_of_piece(piece: View, part: SeenPart, heading: Heading) -> Spot:
    whole_past, whole_across = heading.to_belt(*_centroid(part.views[0]))
    past, across = heading.to_belt(*_centroid(piece))
    x, y, w, h = cv2.boundingRect(piece.mask)
    tail, head, low, high = heading.extent((x + piece.origin[0], y + piece.origin[1], w, h))
    in_frame = Spot(-past, across, -head, -tail, (low, high), cv2.countNonZero(piece.mask))
    return in_frame.moved(part.spot.place + whole_past, part.spot.across - whole_across)


def _centroid(view: View) -> tuple[float, float]:
    x, y = centroid(view.mask)
    return view.origin[0] + x, view.origin[1] + y
