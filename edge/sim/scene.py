"""Everything that decides what the simulated camera sees. The same scene always gives the same frames."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from edge.sim.settings import Belt
from edge.vision.geometry import Geometry
from edge.vision.settings import Direction
from models.parts import View

DefectKind = Literal["scratch", "chip", "burr"]
_HEADINGS_DEG = {"right": 0, "down": 90, "left": 180, "up": 270}


@dataclass(frozen=True)
class Placed:
    """A part that is put on the belt by script."""

    kind: str
    travel_mm: float
    """The belt's travel when its centroid is on the datum line."""
    across_mm: float = 0.0
    """From the middle of the belt, to the right of its heading."""
    angle_deg: float = 0.0
    defect: DefectKind | None = None
    hidden_s: tuple[float, float] = (0.0, 0.0)
    """The camera does not see it between these times."""


@dataclass(frozen=True)
class Mishap:
    kind: Literal["dead_lamp", "covered", "defocused", "frozen", "stalled"]
    """A stalled camera loses its frames; a frozen one repeats the last."""
    start_s: float
    end_s: float = math.inf


@dataclass(frozen=True)
class Scene:
    seed: int = 0
    count: int | None = None
    """The clip ends when so many parts have passed through the view."""
    run_out_mm: float = 0.0
    """Empty belt after the last part has left the view, so that it reaches its gate within the clip."""
    seconds: float | None = None
    """The clip ends after this long, whatever `count` says."""

    # The camera
    size: tuple[int, int] = (1280, 720)
    mm_per_px: float = 0.25
    fps: float = 30.0
    grey: bool = False
    noise: float = 2.0
    """Standard deviation, in grey levels."""
    exposure_ms: float = 0.5
    tilt: float = 0.0
    """How much larger things look at the downstream end of the view than on the datum line, as a share."""
    dropped: float = 0.0
    """The share of frames that are lost."""
    encoder: bool = False
    mishaps: Sequence[Mishap] = ()

    # The belt
    belt: Belt = "rubber"
    worn: bool = False
    """A seam, stains and dust come round with it."""
    rails_mm: float = 0.0
    """A rail of this width stands still along each side."""
    machinery: bool = False
    """The rails are cluttered with brackets and bolts."""
    direction: Direction = "right"
    skew_deg: float = 0.0
    speed_mm_s: float = 180.0
    speeds: Sequence[tuple[float, float]] = ((0.0, 1.0),)
    """(seconds, multiple of `speed_mm_s`) from 0 s on, joined by ramps. The last speed holds."""
    repeat_speeds: bool = False

    # The light
    brightness: float = 1.0
    vignetting: float = 0.1
    """How much darker the corners are."""
    shadow: float = 0.15
    """How dark cast shadows are. Darker ones are longer too."""
    glints: float = 0.0
    drift: float = 0.0
    flicker: float = 0.0
    bands: float = 0.0
    """The depth of the bands that mains light draws under a rolling shutter."""
    step: float = 0.0
    """The light drops by this share, and comes back, once in each `light_period_s`."""
    colour_shift: float = 0.0
    light_period_s: float = 20.0

    # The parts
    kinds: Sequence[str] = ("screw", "nut", "key", "coin")
    """Drawn with equal chances. `edge.sim.shapes.design` explains the names."""
    cutouts: Mapping[str, Sequence[View]] = field(default_factory=dict)
    """Real parts by label. A kind that is named here is pasted, not drawn."""
    script: Sequence[Placed] | None = None
    """These parts and no others."""
    in_view: float = 8.0
    """The mean number of parts in view, if so many fit."""
    gap_mm: float = 4.0
    """The least clearance between parts that do not touch."""
    single_file_mm: float = 0.0
    """The least clearance along the belt, so that a gate can take one part at a time; 0 for none."""
    loaded: bool = False
    """Parts are in view in the first frame."""
    individuals: int | None = None
    """Reuse so many looks, which is faster; by default no two parts are alike."""
    defects: Sequence[DefectKind] = ("scratch", "chip", "burr")
    defective: float = 0.0
    """This and the next four are shares of the parts."""
    touching: float = 0.0
    rolling: float = 0.0
    edge_cut: float = 0.0
    overlong: float = 0.0

    @property
    def view_px(self) -> tuple[int, int]:
        """Along and across the belt."""
        return self.size if self.direction in ("left", "right") else self.size[::-1]

    @property
    def view_mm(self) -> tuple[float, float]:
        return self.view_px[0] * self.mm_per_px, self.view_px[1] * self.mm_per_px

    @property
    def heading_deg(self) -> float:
        """Clockwise in the picture, from the right."""
        return _HEADINGS_DEG[self.direction] + self.skew_deg

    @property
    def geometry(self) -> Geometry:
        """What a calibration would find."""
        return Geometry(direction=self.direction, mm_per_px=self.mm_per_px)

    def to_frame(self, along_mm: float, across_mm: float) -> tuple[float, float]:
        """The pixel that shows a place, given from the middle of the view."""
        cos, sin = math.cos(math.radians(self.heading_deg)), math.sin(math.radians(self.heading_deg))
        return (
            (self.size[0] - 1) / 2 + (along_mm * cos - across_mm * sin) / self.mm_per_px,
            (self.size[1] - 1) / 2 + (along_mm * sin + across_mm * cos) / self.mm_per_px,
        )
