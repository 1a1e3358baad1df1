"""The samples as arrays, a row for each view."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.base.progress import progress
from models.features.describe import describe
from models.parts import Sample, View
from models.settings import FeatureSettings


@dataclass(frozen=True, eq=False)
class Taught:
    labels: list[str]
    settings: FeatureSettings
    mm_per_px: float | None
    views: list[View]
    classes: np.ndarray
    groups: np.ndarray
    """The place of each view's part among the samples."""
    features: np.ndarray
    blocks: dict[str, slice]
    readings: np.ndarray
    """Size and colour, with sizes in pixels of `mm_per_px`."""


def describe_samples(samples: Sequence[Sample], settings: FeatureSettings) -> Taught:
    labels = sorted({sample.label for sample in samples})
    views = [view for sample in samples for view in sample.views]
    groups = np.repeat(np.arange(len(samples)), [len(sample.views) for sample in samples])
    classes = np.searchsorted(labels, [sample.label for sample in samples])[groups]
    scales = sorted(view.mm_per_px for view in views if view.mm_per_px)
    mm_per_px = scales[len(scales) // 2] if scales else None
    first = describe(views[0], settings)
    ends = np.cumsum([len(block) for block in first.blocks.values()]).tolist()
    blocks = {
        name: slice(end - len(block), end)
        for (name, block), end in zip(first.blocks.items(), ends, strict=True)
    }
    features = np.zeros((len(views), ends[-1]), np.float32)
    readings = np.zeros((len(views), len(first.gauges)))
    for row, view in enumerate(progress(views, "Describing")):
        description = describe(view, settings)
        features[row], readings[row] = description.features, description.gauges
        readings[row, :2] += log_zoom(view, mm_per_px)
    return Taught(labels, settings, mm_per_px, views, classes, groups, features, blocks, readings)


def log_zoom(view: View, mm_per_px: float | None) -> float:
    """From the view's pixels to those of a scale. If either is unknown, they count as the same."""
    return math.log(view.mm_per_px / mm_per_px) if view.mm_per_px and mm_per_px else 0.0
