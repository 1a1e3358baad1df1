"""Measures how far the belt carries a part from the datum line to a gate."""

from edge.cameras.camera import Frame
from edge.parts import Footprint, SeenPart
from edge.vision.pipeline import Vision
from models.base.errors import BeltsortError

STANDING_PX = 1.0
"""A belt that moves less than this in a frame has stopped."""
MOST_GUESSED = 0.01
"""Of the travel."""


class Jog:
    """Follows the first whole part that passes, by the travel of the belt."""

    def __init__(self, vision: Vision) -> None:
        self.vision = vision
        self.part: SeenPart | None = None
        self.passed: list[Footprint] = []
        self._guessed_px = 0.0
        self._travel_px = 0.0

    def see(self, frame: Frame) -> None:
        parts, belt = self.vision.see(frame).parts, self.vision.snapshot()
        self.passed += [part.footprint for part in parts]
        self.part = self.part or next((part for part in parts if not part.flaw), None)
        if self.part and belt.coasting:
            self._guessed_px += abs(belt.travel_px - self._travel_px)
        self._travel_px = belt.travel_px

    def travel_px(self) -> float:
        """Since the part was on the datum line."""
        belt = self.vision.snapshot()
        if belt.learning or self.part is None:
            raise BeltsortError(
                "No whole part has passed the camera.",
                "Put one part on the belt upstream of the picture, and run it through to the gate.",
            )
        own = self.part.footprint
        if sum(abs(other.travel_mm - own.travel_mm) < 3 * own.length_mm for other in self.passed) > 1:
            raise BeltsortError(
                "Several parts passed together, so it is unclear which one is at the gate.",
                "Start again with one part, of a plain shape.",
            )
        travel_px = belt.travel_px - self.part.crossing_px
        if self._guessed_px > MOST_GUESSED * abs(travel_px):
            raise BeltsortError(
                "The belt's travel could not be measured all the way: it is too smooth, or was hidden.",
                "Lay a strip of printed paper along it behind the part, or fit an encoder.",
            )
        if abs(belt.speed_px_s) * belt.frame_period_s > STANDING_PX:
            raise BeltsortError(
                "The belt is still moving.", "Stop it with the middle of the part at the gate."
            )
        if travel_px <= 0:
            raise BeltsortError("The part has not passed the datum line.", "Run it on to the gate.")
        return travel_px
