"""What is really on the simulated belt."""

from dataclasses import dataclass

from edge.parts import Flaw, Footprint
from edge.sim.scene import DefectKind


@dataclass(frozen=True, slots=True)
class TruePart:
    id: int
    label: str
    defect: DefectKind | None
    flaw: Flaw | None
    footprint: Footprint
    """For a part that rolls, where it comes to rest."""
    t: float
    """Seconds after the first frame at which its centroid first reaches the datum line."""
    x: float
    """Its centroid at `t`, in frame pixels."""
    y: float
    length_mm: float
    """As callipers would measure it along its own axis: a nut across its corners."""
    width_mm: float
