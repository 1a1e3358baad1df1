"""Frames in, parts out."""

from collections.abc import Callable
from dataclasses import replace

from edge.cameras.camera import Frame
from edge.faults import Fault
from edge.vision.geometry import Geometry
from edge.vision.grid import Grid
from edge.vision.health import FROZEN, NO_LIGHT, FreezeDetector, is_dark
from edge.vision.moving_belt import MovingBelt
from edge.vision.second_opinion import SecondOpinion
from edge.vision.settings import Direction, SegmentationSettings
from edge.vision.start import Motion, Start
from edge.vision.track import SeenPart
from models.base.errors import BeltsortError
from models.base.pictures import Picture


class BeltWatcher:
    """Learns the belt from the first frames in which it moves, then follows it."""

    def __init__(self, geometry: Geometry, settings: SegmentationSettings, *, live: bool = False) -> None:
        """A `live` camera's picture always has some noise; a recording's may repeat."""
        self.geometry, self.settings, self.live = geometry, settings, live
        self.frame: Frame | None = None
        """The latest, straightened if there is a lens."""
        self.belt: MovingBelt | None = None
        self.faults: tuple[Fault | None, ...] = ()
        self.on_look: Callable[[Frame, Picture, Picture], None] | None = None
        """Told of each frame that is searched for parts, with its cells and their mask."""
        self._assumed = geometry
        self._start: Start | None = None
        self._freeze = FreezeDetector() if live else None

    @property
    def learning(self) -> bool:
        return self.belt is None

    @property
    def direction(self) -> Direction | None:
        return self.belt.heading.direction if self.belt else self.geometry.direction

    def see(self, frame: Frame, *, every_view: bool = True) -> list[SeenPart]:
        """The parts that are decided with this frame. Without `every_view`, two that agree are enough."""
        if self.frame and frame.image.shape != self.frame.image.shape:
            raise BeltsortError(
                f"The frames changed from {_describe(self.frame.image)} to {_describe(frame.image)}.",
                "Keep one size and colour format from start to end.",
            )
        frozen = self._freeze is not None and self._freeze.is_frozen(frame.image, frame.t)
        picture = self.geometry.prepare(frame.image)
        self.frame = frame = frame if picture is frame.image else replace(frame, image=picture)
        if self.belt:
            self.belt.tracker.every_view = every_view
        parts = self.belt.see(frame) if self.belt else self._learn(frame)
        if self.belt and self.belt.true_direction:
            self._assumed, self.belt = replace(self.geometry, direction=self.belt.true_direction), None
            parts = []
        if self.belt:
            health = self.belt.health
            picture_fault = health.fault or (FROZEN if frozen else None)
            self.faults = (
                picture_fault or self.belt.encoder_check.fault or self.belt.audit.fault,
                health.warning,
            )
        else:
            self.faults = (NO_LIGHT if is_dark(picture) else FROZEN if frozen else None,)
        return parts

    def finish(self) -> list[SeenPart]:
        """The parts still in view when the frames end."""
        parts = []
        if not self.belt and self._start and (motion := self._start.motion()):
            parts = self._begin(self._start, motion)
        return parts + self.belt.finish() if self.belt else []

    def _learn(self, frame: Frame) -> list[SeenPart]:
        if self._start is None:
            self.grid = Grid.over(frame.image, self.geometry.roi, self.settings)
            self._start = Start(self.grid.roi, self._assumed.direction)
        motion = self._start.hold(frame)
        return self._begin(self._start, motion) if motion else []

    def _begin(self, start: Start, motion: Motion) -> list[SeenPart]:
        self._start = None
        self.belt = belt = MovingBelt(start.frames, motion, self.grid, self._assumed, self.settings)
        if self.geometry.direction is None:
            belt.second_opinion = SecondOpinion(self.grid, belt.heading)
        belt.on_look = self.on_look
        return [part for frame in start.frames for part in belt.see(frame)]


def _describe(picture: Picture) -> str:
    return f"{picture.shape[1]}×{picture.shape[0]} {'grey' if picture.ndim == 2 else 'colour'}"
