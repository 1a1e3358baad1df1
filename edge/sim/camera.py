"""The camera over the simulated belt, and the truth about what it sees."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from edge.cameras.camera import Frame
from edge.parts import Flaw, Footprint
from edge.sim.conditions import under
from edge.sim.feed import Feed, Lying
from edge.sim.painter import Painter
from edge.sim.scene import DefectKind, Scene
from edge.sim.settings import SimSettings
from edge.sim.shapes import design
from models.base.errors import BeltsortError
from models.base.pictures import Picture
from models.parts import View

PARTS_KEPT = 20_000
OUT_OF_SIGHT_MM = 30.0
"""Beyond each end of the view, with room for shadows and rolling."""
LEAST_PART_PX, MOST_PART_PX = 4, 3000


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


class BeltDrive:
    """Times are seconds after the first frame."""

    def __init__(self, scene: Scene) -> None:
        self._times = [t for t, _ in scene.speeds]
        self._speeds = [multiple * scene.speed_mm_s for _, multiple in scene.speeds]
        self._repeats = scene.repeat_speeds
        self._travels = [0.0]
        self._ramps = []
        self._farthest_mm = 0.0
        for (t0, v0), (t1, v1) in pairwise(zip(self._times, self._speeds, strict=True)):
            if v0 > 0 > v1:  # it turns back on this leg
                turn_mm = self._travels[-1] + v0**2 / (v0 - v1) * (t1 - t0) / 2
                self._farthest_mm = max(self._farthest_mm, turn_mm)
            self._travels.append(self._travels[-1] + (v0 + v1) / 2 * (t1 - t0))
            self._ramps.append((v1 - v0) / (t1 - t0) if t1 > t0 else 0.0)
        self._ramps.append(0.0)
        self._farthest_mm = max(self._farthest_mm, *self._travels)

    def travel_mm(self, t: float) -> float:
        if t <= 0:
            return self._speeds[0] * t
        rounds, t = divmod(t, self._times[-1]) if self._repeats else (0, t)
        leg = bisect_right(self._times, t) - 1
        t -= self._times[leg]
        on_leg_mm = (self._speeds[leg] + self._ramps[leg] * t / 2) * t
        return rounds * self._travels[-1] + self._travels[leg] + on_leg_mm

    def time_at(self, travel_mm: float) -> float:
        """When the belt first reaches this travel; infinite if it never does."""
        if travel_mm <= 0:
            return travel_mm / self._speeds[0] if self._speeds[0] > 0 else -math.inf
        rounds = 0
        if self._repeats and self._travels[-1] > 0:
            rounds = max(0, math.ceil((travel_mm - self._farthest_mm) / self._travels[-1]))
            travel_mm -= rounds * self._travels[-1]
        legs = zip(self._times, self._speeds, self._ramps, self._travels, strict=True)
        for (t, speed, ramp, start_mm), end in zip(legs, [*self._times[1:], math.inf], strict=True):
            left_mm = travel_mm - start_mm
            square = speed**2 + 2 * ramp * left_mm
            mean_speed = (speed + math.sqrt(square)) / 2 if square >= 0 else 0
            if mean_speed > 0 and t + left_mm / mean_speed <= end + 1e-9:
                return rounds * self._times[-1] + t + left_mm / mean_speed
        return math.inf


class SimCamera:
    """A recording whose clock starts at 0. `edge.cameras.paced.Paced` plays it in real time."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.parts: deque[TruePart] = deque(maxlen=PARTS_KEPT)
        """The ground truth. A part is added just before it comes into view."""
        self._motion = BeltDrive(scene)
        self._painter = Painter(scene)
        self._rng = np.random.default_rng([scene.seed, 0, 5])
        self._feed = iter(Feed(scene))
        self._coming = next(self._feed, None)
        self._lying: list[tuple[Lying, float]] = []
        self._laid = 0
        self._index = -1
        self._image: Picture | None = None

    @property
    def t(self) -> float:
        """The time of the latest frame."""
        return self._index / self.scene.fps

    def travel_mm(self, t: float) -> float:
        """The belt's exact travel at any time on the clock of the frames."""
        return self._motion.travel_mm(t)

    def position(self, part: TruePart, t: float) -> tuple[float, float]:
        """The pixel where a part that does not roll has its centroid."""
        x, y = self.scene.to_frame(self.travel_mm(t) - part.footprint.travel_mm, 0)
        middle_x, middle_y = self.scene.to_frame(0, 0)
        return part.x + x - middle_x, part.y + y - middle_y

    def read(self) -> Frame | None:
        scene, previous = self.scene, self._index
        index = self._next_index()
        t = index / scene.fps
        travel_mm = self._motion.travel_mm(t)
        self._lay_parts(travel_mm)
        if not (self._coming or self._lying) if scene.seconds is None else t >= scene.seconds:
            return None
        self._index = index
        mishaps = self._mishaps(t)
        if self._image is None or "frozen" not in mishaps:
            blur_mm = abs(self._motion.travel_mm(t + scene.exposure_ms / 1000) - travel_mm)
            self._image = self._painter.paint(
                (part for part, _ in self._lying), t, travel_mm, blur_mm, mishaps
            )
        return Frame(self._image, t, index - previous - 1, travel_mm if scene.encoder else None)

    def close(self) -> None:
        """There is nothing to release."""

    def __iter__(self) -> Iterator[Frame]:
        return iter(self.read, None)

    def _mishaps(self, t: float) -> set[str]:
        return {mishap.kind for mishap in self.scene.mishaps if mishap.start_s <= t < mishap.end_s}

    def _next_index(self) -> int:
        scene = self.scene
        if self._index < 0:
            return 0
        index = self._index + int(self._rng.geometric(1 - scene.dropped))
        for stall in scene.mishaps:
            if stall.kind == "stalled" and stall.start_s <= index / scene.fps < stall.end_s:
                index = math.ceil(stall.end_s * scene.fps)
        return index

    def _lay_parts(self, travel_mm: float) -> None:
        reach_mm = self.scene.view_mm[0] / 2 / (1 - abs(self.scene.tilt)) + OUT_OF_SIGHT_MM
        while self._coming and max(p.outline_mm[:, 0].max() for p in self._coming) + travel_mm > -reach_mm:
            for part in self._coming:
                self.parts.append(self._truth(part))
                self._lying.append((part, float(part.outline_mm[:, 0].min())))
            self._coming = next(self._feed, None)
        # A jog backwards can bring a part into view again, so keep it for a while.
        gone_mm = reach_mm + (self.scene.view_mm[0] if self._coming else self.scene.run_out_mm)
        self._lying = [(part, tail_mm) for part, tail_mm in self._lying if tail_mm + travel_mm < gone_mm]

    def _truth(self, part: Lying) -> TruePart:
        scene, sprite = self.scene, part.sprite
        (tail, low), (nose, high) = sprite.outline_mm.min(0).tolist(), sprite.outline_mm.max(0).tolist()
        along_mm, across_mm = part.place_mm.tolist()
        # The datum line is square to the frame, so it meets a skewed belt at a slant.
        slant_mm = across_mm * math.tan(math.radians(scene.skew_deg))
        travel_mm = slant_mm - along_mm
        axis = 1 if scene.direction in ("left", "right") else 0
        sides = sorted(
            scene.to_frame(slant_mm, across_mm + side)[axis] * scene.mm_per_px for side in (low, high)
        )
        flaw: Flaw | None = "touching" if part.touching else None
        off_belt = max(across_mm + high, -across_mm - low) > scene.view_mm[1] / 2 - scene.rails_mm
        if off_belt or nose - tail > scene.view_mm[0]:
            flaw = "partial"
        self._laid += 1
        return TruePart(
            self._laid,
            part.label,
            part.defect,
            flaw,
            Footprint(travel_mm, nose, -tail, (sides[0], sides[1])),
            self._motion.time_at(travel_mm),
            *scene.to_frame(slant_mm, across_mm),
            sprite.length_mm,
            sprite.width_mm,
        )


def open_sim(settings: SimSettings, cutouts: Mapping[str, Sequence[View]] | None = None) -> SimCamera:
    """`cutouts` are the parts in `settings.photos`, by label."""
    scene = Scene(
        kinds=sorted(cutouts) if cutouts else settings.kinds,
        cutouts=cutouts or {},
        count=settings.parts,
        **settings.model_dump(exclude={"kinds", "photos", "parts", "condition"}),
    )
    scene = under(scene, settings.condition)
    for kind in set(scene.kinds) - set(scene.cutouts):
        _check_size(kind, scene.mm_per_px)
    return SimCamera(scene)


def _check_size(kind: str, mm_per_px: float) -> None:
    plan = design(kind)
    length_px, width_px = (plan.size_mm * side / mm_per_px for side in (plan.length, plan.width))
    if width_px < LEAST_PART_PX or length_px > MOST_PART_PX:
        raise BeltsortError(
            f"A `{kind}` would be {length_px:.0f} by {width_px:.0f} pixels, and the simulator draws parts "
            f"from {LEAST_PART_PX} wide to {MOST_PART_PX} long.",
            "Change its size, or sim.mm_per_px.",
        )
