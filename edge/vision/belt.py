"""What every way of following a belt has to show."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edge.cameras.camera import Frame
from edge.faults import Fault
from edge.vision.doubt import Doubt
from edge.vision.geometry import Box
from edge.vision.heading import Heading
from edge.vision.health import BACKWARDS, Health
from edge.vision.track import DecidedTrack, Spot
from edge.vision.travel import Travel
from models.base.pictures import Picture


class InView(NamedTuple):
    number: int | None
    """That of its track, if it has one."""
    centre: tuple[float, float]
    contour: np.ndarray | None
    """n × (x, y) in the frame; None if the last look did not show it."""


class Belt(ABC):
    """Measures the travel in every frame, and looks for parts each time enough new belt has come."""

    roi: Box
    heading: Heading
    travel: Travel
    health: Health
    doubt: Doubt
    view: tuple[float, float]
    """Where the searched stretch begins and ends, in pixels past the datum line."""
    decision_px: float
    """Where parts are due to be decided."""
    undecided: list[Spot]
    debris: Sequence[Spot] = ()
    dragged_px = 0.0
    """A running total of how far a hand, or its like, may have led the travel astray."""
    on_stages: Callable[[Frame, dict[str, Picture]], None] | None = None

    @abstractmethod
    def see(self, frame: Frame, *, every_view: bool) -> list[DecidedTrack]: ...

    @abstractmethod
    def finish(self) -> list[DecidedTrack]: ...

    @abstractmethod
    def in_view(self) -> Iterator[InView]:
        """Only reads, so another thread may call it."""

    @abstractmethod
    def numbers(self) -> set[int]:
        """Of the tracks in view."""

    @property
    def fault(self) -> Fault | None:
        backwards = self.travel.furthest_px < self.roi[2 + self.heading.vertical] < -self.travel.px
        return self.travel.encoder_check.fault or (BACKWARDS if backwards else self.doubt.fault)
