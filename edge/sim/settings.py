"""The `sim` section of the config: the belt that `camera.source: sim` shows."""

from typing import Annotated, Literal

from pydantic import Field

from models.base.settings import ConfigPath, Settings

Belt = Literal["rubber", "white", "woven", "modular", "green", "smooth"]
Side = Annotated[int, Field(ge=120, le=5000)]


class SimSettings(Settings):
    kinds: tuple[str, ...] = Field(("screw", "nut", "key", "coin"), min_length=1, max_length=100)
    """What it carries: screw, bolt, nut, washer, key, coin, or variants such as `nut-m8-brass`."""
    photos: ConfigPath | None = None
    """Carry cut-outs of the photos in `FOLDER/<label>/` instead."""
    parts: int | None = Field(None, ge=0, le=1_000_000_000)
    """End after so many parts; by default it never ends."""
    in_view: float = Field(3, gt=0, le=200)
    """The mean number of parts in view, if so many fit."""
    single_file_mm: float = Field(30, ge=0, le=10_000)
    """The least clearance between parts along the belt; 0 lets them lie side by side."""
    defective: float = Field(0, ge=0, le=1)
    """The share of parts that are scratched, chipped or burred."""
    belt: Belt = "rubber"
    """What the belt is made of."""
    condition: str = "plain"
    """A trouble to add, by its name in docs/simulator.md."""
    speed_mm_s: float = Field(180, ge=0, le=10_000)
    """The belt's speed."""
    size: tuple[Side, Side] = (1280, 720)
    """The frame's width and height."""
    mm_per_px: float = Field(0.25, ge=0.05, le=2)
    """The true scale."""
    fps: float = Field(30, ge=1, le=1000)
    """Frames a second."""
    grey: bool = False
    """A grey camera."""
    seed: int = Field(0, ge=0, le=2**32)
    """The same seed gives the same parts."""
