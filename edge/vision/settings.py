"""The `belt` and `segmentation` sections of the config."""

from typing import Literal

from pydantic import Field

from models.base.settings import Settings

Direction = Literal["left", "right", "up", "down"]


class BeltSettings(Settings):
    direction: Literal["auto", "left", "right", "up", "down"] = "auto"
    """Which way the belt moves in the picture."""
    mm_per_px: float | None = Field(None, gt=0.0005, le=50)
    """The scale. `beltsort calibrate scale` measures it."""
    datum_px: float | None = Field(None, ge=0, le=20_000)
    """The line across the belt that gate distances start from; by default the middle of the frame."""


class SegmentationSettings(Settings):
    method: Literal["belt", "mog2"] = "belt"
    """`belt` learns what the moving belt looks like; `mog2` is OpenCV's model of a still background."""
    min_area_px: int | None = Field(None, ge=4, le=10_000_000)
    """The area of the smallest part, in frame pixels; by default it follows the size of the picture."""
    open_px: int | None = Field(None, ge=0, le=200)
    """The opening removes specks narrower than this; by default it follows the size of the picture."""
    close_px: int | None = Field(None, ge=0, le=200)
    """The closing fills gaps narrower than this; by default it follows the size of the picture."""
    hole_px: int | None = Field(None, ge=0, le=500)
    """The width of the belt's perforations, or 0 for none; by default found if they lie close in rows."""
