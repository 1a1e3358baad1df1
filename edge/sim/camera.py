"""The camera over the simulated belt."""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from edge.cameras.camera import Frame
from edge.parts import Flaw, Footprint
from edge.sim.feed import Feed, Lying
from edge.sim.motion import Motion
from edge.sim.painter import Painter
from edge.sim.scene import Scene
from edge.sim.truth import TruePart
from models.base.pictures import Picture

PARTS_KEPT = 20_000
OUT_OF_SIGHT_MM = 30.0
"""Beyond each end of the view, with room for shadows and rolling."""


class SimCamera:
    """A recording whose clock starts at 0. `edge.cameras.paced.Paced` plays it in real time."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.parts: deque[TruePart] = deque(maxlen=PARTS_KEPT)
        """The ground truth. A part is added just before it comes into view."""
        self._motion = Motion(scene)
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
        reach_mm = self.scene.view_mm[0] / 2 + OUT_OF_SIGHT_MM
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
