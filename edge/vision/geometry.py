"""Where the belt lies in the frame."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from edge.vision.settings import Direction
from models.base.errors import BeltsortError
from models.base.pictures import Picture

MIN_ROI_PX = 32
MAX_FRAME_PIXELS = 64_000_000
if TYPE_CHECKING:
    from edge.vision.scene import Scene

Box = tuple[int, int, int, int]
"""x, y, width, height."""


class Lens(Protocol):
    """Takes lens distortion and camera tilt out of a frame, keeping its size."""

    def straighten(self, image: Picture) -> Picture: ...

    def to_frame(self, x: float, y: float) -> tuple[float, float]:
        """Where a point of the straightened picture lies in the camera's frame."""

    def from_frame(self, x: float, y: float) -> tuple[float, float]: ...


@dataclass(frozen=True, eq=False)
class Geometry:
    """What the config and the calibration know. With a lens, all of it is in the straightened picture."""

    roi: Box | None = None
    direction: Direction | None = None
    mm_per_px: float | None = None
    datum_px: float | None = None
    belt_mask: Picture | None = None
    """Frame-sized; 0 on rails and whatever else is not belt."""
    lens: Lens | None = None
    frame_size: tuple[int, int] | None = None
    """The width and height at which it was measured. Other frames are refused."""
    scene: Scene | None = None
    """What a study of this view found, if it needed one."""

    def datum_within(self, length_px: int) -> float:
        """The datum line in a frame that is so long along the belt."""
        return length_px / 2 if self.datum_px is None else self.datum_px

    def datum_in(self, picture: Picture, *, vertical: bool) -> float:
        length = picture.shape[not vertical]
        if (datum_px := self.datum_within(length)) > length:
            raise BeltsortError(
                f"The datum line at {datum_px:g} px lies outside the frame, {length} px along the belt.",
                "Mend belt.datum_px.",
            )
        return datum_px

    def straightened(self, box: Box) -> Box:
        """Where a box of the camera's frame lies in the straightened picture."""
        if not self.lens:
            return box
        x, y, w, h = box
        rim = (x, y + h / 2), (x + w, y + h / 2), (x + w / 2, y), (x + w / 2, y + h)
        xs, ys = zip(*(self.lens.from_frame(*point) for point in rim), strict=True)
        return round(min(xs)), round(min(ys)), round(max(xs) - min(xs)), round(max(ys) - min(ys))

    def prepare(self, picture: Picture) -> Picture:
        """The picture that the rest of this geometry describes."""
        size = picture.shape[1], picture.shape[0]
        if self.frame_size not in (None, size):
            raise BeltsortError(
                "The picture is {}×{}, but the line was calibrated at {}×{}.".format(
                    *size, *self.frame_size or ()
                ),
                "Set the camera back to that size, or run: beltsort calibrate",
            )
        return self.lens.straighten(picture) if self.lens else picture


def checked_roi(picture: Picture, roi: Box | None) -> Box:
    """The ROI, or the whole picture; refused if no belt can be watched in it."""
    height, width = picture.shape[:2]
    x, y, w, h = roi or (0, 0, width, height)
    if width * height > MAX_FRAME_PIXELS:
        raise BeltsortError(
            f"The picture is {width}×{height}, over the limit of 64 megapixels.", "Make it smaller."
        )
    if x + w > width or y + h > height:
        raise BeltsortError(
            f"The ROI {[x, y, w, h]} reaches outside the {width}×{height} frame.",
            "Mend camera.roi (x, y, width, height), or run: beltsort calibrate roi",
        )
    if min(w, h) < MIN_ROI_PX:
        raise BeltsortError(
            f"The belt is seen in only {w}×{h} pixels.",
            f"Use a picture and ROI of at least {MIN_ROI_PX} pixels each way.",
        )
    return x, y, w, h
