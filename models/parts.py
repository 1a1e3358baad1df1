"""What the models are shown, and what they answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np

from models.base.pictures import Picture


@dataclass(frozen=True, slots=True, eq=False)
class View:
    """One look at one part, or at a clump of parts, at full resolution."""

    image: Picture
    """The part with a margin of belt around it."""
    mask: Picture
    """255 on the part, 0 on the belt, in its holes and on its neighbours."""
    mm_per_px: float | None = None
    origin: tuple[int, int] = (0, 0)
    """Where the top left corner of `image` lies in the whole frame: x, y."""
    frame: Picture | None = None
    """The whole frame, for detectors that were trained on whole frames. Stored samples have none."""


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """The taught views of one physical part."""

    label: str
    part: str
    views: Sequence[View]


@dataclass(frozen=True, slots=True)
class Recognition:
    label: str | None
    """None unless positively recognised."""
    best_guess: str | None = None
    """The likeliest label, before any rejection."""
    confidence: float | None = None
    touching: bool = False
    """There is no label because this looks like several parts."""
    piece: View | None = None
    """Where a clump was taken apart: this part alone, cut from the frame of the first view."""
    rivals: Sequence[str] = ()
    """Where the only doubt is between taught kinds: those of which it surely is one."""
    oversize: float | None = None
    """If it looks like its best guess, and that comes in one size: the logarithm of its length over that."""


class Recogniser(Protocol):
    @property
    def labels(self) -> Sequence[str]: ...

    def recognise(self, views: Sequence[View]) -> list[Recognition]:
        """One answer for the views of one blob, or one for each piece of it. Never empty."""


@dataclass(frozen=True, slots=True)
class Defect:
    """A box in pixels of the whole frame or photo."""

    x: int
    y: int
    w: int
    h: int
    kind: str
    score: float
    length_mm: float | None = None


@dataclass(frozen=True, slots=True)
class Inspection:
    reason: Literal["size", "defect"] | None = None
    defects: list[Defect] = field(default_factory=list)
    view: View | None = None
    """The view in which the defects were found."""


class Inspector(Protocol):
    def inspect(self, label: str, views: Sequence[View]) -> Inspection: ...


def whole_view(picture: Picture, mm_per_px: float | None = None) -> View:
    """A photo that its subject fills."""
    return View(picture, np.full(picture.shape[:2], 255, np.uint8), mm_per_px)


def is_surface(view: View) -> bool:
    return bool(view.mask.all())
