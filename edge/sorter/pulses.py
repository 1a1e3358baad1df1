"""What the line asks of the link, and what the link answers."""

from dataclasses import dataclass, field
from typing import Literal

from edge.faults import Fault

Failure = Literal["fault", "too_late"]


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


@dataclass(frozen=True, slots=True)
class Order:
    """From the vision loop. Each is also a sign of its life."""

    t: float
    ready: bool
    pulses: tuple[Pulse, ...] = ()


@dataclass(slots=True)
class Feedback:
    connected: bool = False
    faults: tuple[Fault, ...] = ()
    """All that the link has now."""
    alarms: list[Fault] = field(default_factory=list)
    """Faults that have occurred since the line last listened, even if they are over."""
    reports: list[Report] = field(default_factory=list)
    travel: list[tuple[float, float]] = field(default_factory=list)
    """Encoder readings: time, millimetres."""
