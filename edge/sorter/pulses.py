"""What the router asks of the link, and what the link answers."""

from dataclasses import dataclass
from typing import Literal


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


@dataclass(frozen=True, slots=True)
class Report:
    """The last word on a pulse. Each pulse gets exactly one."""

    id: int
    failure: Literal["fault", "too_late"] | None = None
    """`too_late`: the gate stayed shut. `fault`: it did, or nobody can tell."""
