"""The scale, from parts of a known length."""

import statistics
from collections.abc import Sequence

from models.base.errors import BeltsortError
from models.geometry import measure
from models.parts import View

ALIKE = 0.04


def length_px(parts: Sequence[Sequence[View]]) -> float:
    """The common length of these parts, each given by its views."""
    if not parts:
        raise BeltsortError(
            "No whole part was seen.", "Let the part ride through the picture, or lay it in the middle."
        )
    lengths = [statistics.fmean(measure(view.mask)[0] for view in views) for views in parts]
    middle = statistics.median_low(lengths)
    alike = [length for length in lengths if abs(length - middle) <= max(ALIKE * middle, 2)]
    if len(alike) < 0.75 * len(lengths):
        raise BeltsortError(
            f"The {len(lengths)} parts seen are from {min(lengths):.0f} to {max(lengths):.0f} pixels long.",
            "Put only the known part, or several like it, on the belt.",
        )
    return statistics.fmean(alike)
