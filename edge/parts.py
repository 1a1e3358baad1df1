"""The values that pass between the stages of the line."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from models.parts import Defect, View

Reason = Literal[
    "fault", "partial", "touching", "unknown", "size", "defect", "unrouted", "too_close", "too_late"
]
Flaw = Literal["partial", "touching"]


@dataclass(frozen=True, slots=True)
class Footprint:
    """Where a part lies on the belt, in millimetres. It holds still while the belt moves."""

    travel_mm: float
    """The belt's travel when the centroid is on the datum line. It is at a gate `distance_mm` later."""
    ahead_mm: float
    """From the centroid to the leading edge."""
    behind_mm: float
    across_mm: tuple[float, float]
    """Its least and greatest place across the belt, from the frame's top or left edge."""


@dataclass(frozen=True, slots=True)
class BeltState:
    t: float
    """The capture time of the latest frame."""
    travel_mm: float
    """0 at the first frame, rising downstream. With an encoder it is the encoder's own reading."""
    speed_mm_s: float
    frame_period_s: float
    coasting: bool = False
    """There was nothing to measure, so the belt is taken to go on at its last speed."""
    in_view_mm: tuple[float, float] = (0.0, 0.0)
    """The stretch of belt in the ROI, as least and greatest `Footprint.travel_mm`."""
    undecided: Sequence[Footprint] = ()
    """Parts in view that the router has not been given yet."""


@dataclass(frozen=True, slots=True)
class Parcel:
    """A part that vision has finished with, for the router."""

    id: int
    footprint: Footprint
    label: str | None
    reason: Reason | None
    length_mm: float
    width_mm: float


@dataclass(frozen=True, slots=True)
class Outcome:
    """What finally became of a parcel."""

    id: int
    reason: Reason | None
    gate: str | None
    fire_t: float | None
    """On the clock of the frames."""
    coasted: bool = False


@dataclass(frozen=True, slots=True)
class PartRecord:
    """One part's whole story. `dataclasses.asdict` of it is a line of a parts file."""

    id: int
    time: str
    t: float
    x: float
    y: float
    label: str | None
    confidence: float | None
    reason: Reason | None
    gate: str | None
    fire_t: float | None
    length_mm: float | None
    width_mm: float | None
    model: str | None
    defects: list[Defect] = field(default_factory=list)
    coasted: bool = False
    """Its gate was timed on a belt whose travel could not be measured."""


@dataclass(frozen=True, slots=True, eq=False)
class SortedPart:
    record: PartRecord
    views: Sequence[View]
    """The first is the one that shows the record's defects."""
