"""The values that pass between the stages of the line."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from edge.cameras.camera import Frame
from edge.faults import Fault
from models.parts import Defect, View

VIEWS = 3
"""The most views that are taken of one part."""
Reason = Literal[
    "fault",
    "partial",
    "touching",
    "unknown",
    "size",
    "defect",
    "unrouted",
    "too_close",
    "too_late",
    "travel_unsure",
]
Flaw = Literal["partial", "touching"]
Failure = Literal["fault", "too_late"]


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

    @property
    def length_mm(self) -> float:
        """Along the belt."""
        return self.ahead_mm + self.behind_mm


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
    debris: Sequence[Footprint] = ()
    """Whatever else rides in view, and will get no record. The router remembers it, and keeps gates off."""
    doubt_mm: float = 0.0
    """A running total of how far the vision may have misread the travel, coasting and lost frames aside."""


@dataclass(frozen=True, slots=True, eq=False)
class SeenPart:
    """A part, or a clump, that the vision has finished with."""

    number: int
    """The pieces of a clump share theirs."""
    views: Sequence[View]
    """The most typical first."""
    flaw: Flaw | None
    interrupted: bool
    """The belt was lost from sight while it was in view, so its place is a guess."""
    footprint: Footprint
    place_px: tuple[float, float]
    """Where its centroid lay last: along the belt, as the travel that brings it to the datum, and across."""
    crossing_px: float
    """The belt's travel when its centroid was on the datum line. It differs for a part that rolled since."""
    datum_xy: tuple[float, float]
    """Where in the camera's frame it crossed."""

    @property
    def reason(self) -> Reason | None:
        """Why it is a reject, whatever it may be."""
        return "fault" if self.interrupted else self.flaw


@dataclass(frozen=True, slots=True)
class Part:
    """A part that has been classified and inspected, for the router. It holds no picture."""

    id: int
    footprint: Footprint
    label: str | None
    reason: Reason | None
    length_mm: float
    width_mm: float


@dataclass(frozen=True, slots=True)
class Outcome:
    """What finally became of a part."""

    id: int
    reason: Reason | None
    gate: str | None
    fire_t: float | None
    """On the clock of the frames."""
    coasted: bool = False
    confirmed: bool = False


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
    confirmed: bool = False
    """The sorter said that it fired the gate. Otherwise the command was only sent."""


@dataclass(frozen=True, slots=True, eq=False)
class SortedPart:
    record: PartRecord
    views: Sequence[View]
    """The first is the one that shows the record's defects."""
    flaw: Reason | None = None
    """Why it is no good sample: by the vision or the inspection, and never by what it was taken for."""


@dataclass(frozen=True, slots=True)
class Report:
    """The last word on a pulse. Each pulse gets exactly one."""

    id: int
    gate: str
    t: float
    """When the pulse was due."""
    part: int | None
    failure: Failure | None = None
    """`too_late`: the gate stayed shut. `fault`: it did, or nobody can tell."""
    overrun_s: float = 0.0
    """How much later than planned the gate closed; infinite if it may still be open."""


@dataclass(frozen=True, slots=True)
class Pulse:
    id: int
    gate: str
    t: float
    """When the gate opens, on the clock of the frames."""
    duration_s: float
    late_s: float
    """If the gate cannot open by `t + late_s`, it stays shut."""
    travel_mm: float | None = None
    """With an encoder the gate opens at this travel, and `t` is only a forecast."""
    late_mm: float = 0.0
    part: int | None = None
    """None when the gate clears a stretch of belt that nobody saw."""
    label: str = ""
    length_mm: float = 0.0
    width_mm: float = 0.0

    @property
    def latest_t(self) -> float:
        return self.t + self.late_s

    @property
    def end_t(self) -> float:
        return self.t + self.duration_s

    def report(self, failure: Failure | None = None, overrun_s: float = 0.0) -> Report:
        return Report(self.id, self.gate, self.t, self.part, failure, overrun_s)


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """What one turn of the line gave."""

    parts: list[SortedPart] = field(default_factory=list)
    """Those whose outcome became final."""
    pulses: list[Pulse] = field(default_factory=list)
    frame: Frame | None = None
    """Straightened, if there is a lens correction. None in a turn with no frame."""
    faults: tuple[Fault, ...] = ()
    """All that are active."""


class Sink(Protocol):
    def take(self, step: Step) -> None:
        """Called at every turn. Under `run` that is on the loop's thread, so it must wait for nothing."""
