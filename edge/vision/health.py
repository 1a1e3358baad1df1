"""Notices a dead lamp, a covered or defocused lens, and a frozen picture."""

import statistics
from collections import deque

import cv2
import numpy as np

from edge.faults import Fault
from edge.vision.morphology import square
from models.base.pictures import Picture, as_grey
from models.parts import View

NO_LIGHT = Fault(
    "no_light",
    "The belt is dark: the lamp is off, or the lens is covered.",
    "Check the lamp and the lens. Sorting goes on when the belt shows again.",
)
BELT_HIDDEN = Fault(
    "belt_hidden",
    "The camera no longer sees the belt that it learnt: the lens is covered, or the camera has moved.",
    "Clear the lens and the view. If the belt or the camera was changed, calibrate and restart.",
)
FROZEN = Fault(
    "frozen_picture",
    "The camera sends the same picture again and again.",
    "Unplug the camera and plug it in again.",
)
DEFOCUSED = Fault(
    "defocused",
    "The picture is far less sharp than it was at the start.",
    "Clean the lens, then run: beltsort calibrate focus",
    warning=True,
)
BACKWARDS = Fault(
    "belt_backwards",
    "Since the start, the belt has only moved against its direction: was the camera turned?",
    "Run the belt forwards. If the camera was turned, mend belt.direction and run: beltsort calibrate",
)
ENCODER_WRONG = Fault(
    "encoder_wrong",
    "The encoder and the picture disagree on how far the belt moves.",
    "Check the encoder's wheel and wires, sorter.encoder_mm_per_count and its sign, and the scale.",
)

DARK_GAIN = 0.25
DARK_LEVEL = 12
COVER_GAIN = 0.65
"""A cover over a smooth belt looks just like the empty belt, but for such a sudden loss of light."""
GAIN_MEMORY_S = 5.0
PATIENCE_S = 0.4
CLEAR_GRAIN = 0.8
"""Grey levels between neighbouring cells, above which a belt has a texture that can go missing."""
JUDGED_PARTS = 9


def is_dark(picture: Picture) -> bool:
    """For a belt that has not been learnt yet."""
    return bool(np.quantile(picture[::16, ::16], 0.999) < DARK_LEVEL)


class FreezeDetector:
    """A sensor's noise never repeats itself."""

    def __init__(self) -> None:
        self._picture: Picture | None = None
        self._changed_t = 0.0

    def is_frozen(self, picture: Picture, t: float) -> bool:
        before, self._picture = self._picture, picture
        middle = len(picture) // 2
        if before is None or not (
            np.array_equal(before[middle], picture[middle]) and np.array_equal(before, picture)
        ):
            self._changed_t = t
        return t - self._changed_t > PATIENCE_S


class EncoderCheck:
    """A broken wire or a slipping wheel would otherwise pass for a stopped belt."""

    def __init__(self, stretch_px: float) -> None:
        self.fault: Fault | None = None
        self._stretch_px = stretch_px
        self._seen_px = self._counted_px = 0.0

    def compare(self, seen_px: float, counted_px: float) -> None:
        self._seen_px += seen_px
        self._counted_px += counted_px
        if max(abs(self._seen_px), abs(self._counted_px)) > self._stretch_px:
            self.fault = (
                ENCODER_WRONG if abs(self._seen_px - self._counted_px) > self._stretch_px / 4 else None
            )
            self._seen_px = self._counted_px = 0.0


class Health:
    def __init__(self, cells: Picture, usable: Picture) -> None:
        self.fault: Fault | None = None
        self.blind = False
        """The latest look did not show the belt; it becomes a fault if it lasts."""
        self._grain = _grain(cells)
        self.grainy = self._grain > CLEAR_GRAIN
        self._belt_cells = cv2.countNonZero(usable)
        self._seen_t = 0.0
        self._usual_gain = 1.0
        self._first_edges: list[float] = []
        self._edges: deque[float] = deque(maxlen=JUDGED_PARTS)
        self._sharp_t = self._edge_t = -np.inf
        self._soft_belt = False

    @property
    def warning(self) -> Fault | None:
        judged = len(self._edges) == JUDGED_PARTS
        soft_parts = judged and max(self._edges) < 0.7 * statistics.median(self._first_edges)
        return DEFOCUSED if soft_parts or self._soft_belt else None

    def check(
        self, cells: Picture, usable: Picture, mask: Picture, gain: float, t: float, coasting: bool
    ) -> None:
        """`coasting`: nothing in the picture shows how the belt moves."""
        trouble, shown_cells = None, cv2.countNonZero(mask)
        bare_cells = cv2.countNonZero(usable) - shown_cells
        dimmed = coasting and not shown_cells and gain < COVER_GAIN * min(self._usual_gain, 1)
        kept = _grain(cells) / (self._grain * gain) if self._grain * gain > CLEAR_GRAIN else 1.0
        if gain < DARK_GAIN:
            trouble = NO_LIGHT
        elif dimmed or bare_cells < 0.1 * self._belt_cells or (kept < 0.45 and _contrast(cells) < 4):
            trouble = BELT_HIDDEN
        self.blind = trouble is not None
        if not self.blind:
            share = 1 if shown_cells else min((t - self._seen_t) / GAIN_MEMORY_S, 1)
            self._usual_gain += share * (gain - self._usual_gain)
            self._seen_t = t
        self.fault = trouble if t - self._seen_t > PATIENCE_S else None
        if kept > 0.5 or self.blind or self._grain < 3 * CLEAR_GRAIN:
            self._sharp_t = t
        self._soft_belt = t - self._sharp_t > 5 * PATIENCE_S

    def check_part(self, view: View, t: float) -> None:
        if t - self._edge_t > PATIENCE_S:
            self._edge_t = t
            full = len(self._first_edges) == JUDGED_PARTS
            (self._edges if full else self._first_edges).append(_edge_sharpness(view))


def _grain(cells: Picture) -> float:
    """The belt's texture, by a measure that parts hardly touch."""
    green = cells[..., cells.shape[2] // 2]
    steps = np.sort(cv2.absdiff(green[:-1:7, :-1:7], green[1::7, 1::7]), axis=None, kind="stable")
    return float(cv2.mean(steps[: len(steps) * 4 // 5, None])[0])


def _contrast(cells: Picture) -> float:
    return float(cv2.absdiff(cells[:-2:4, :-2:4], cells[2::4, 2::4]).std())


def _edge_sharpness(view: View) -> float:
    """How much of the step at a part's rim lies within three pixels."""
    grey = as_grey(view.image)
    rim = cv2.morphologyEx(view.mask, cv2.MORPH_GRADIENT, square(5))
    near, wide = (
        cv2.mean(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, square(size)), rim)[0] for size in (3, 13)
    )
    return near / (wide + 1)
