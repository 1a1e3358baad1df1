"""The samples as a table, a row for each view; and views of them that were never taken."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from models.base.pictures import Picture
from models.base.progress import progress
from models.features.describe import describe
from models.geometry import relative_scale, shrunk, usual_scale
from models.parts import Sample, View
from models.settings import FeatureSettings


@dataclass(frozen=True, eq=False)
class SampleTable:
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


def describe_samples(samples: Sequence[Sample], settings: FeatureSettings) -> SampleTable:
    labels = sorted({sample.label for sample in samples})
    views = [view for sample in samples for view in sample.views]
    groups = np.repeat(np.arange(len(samples)), [len(sample.views) for sample in samples])
    classes = np.searchsorted(labels, [sample.label for sample in samples])[groups]
    mm_per_px = usual_scale(samples)
    first = describe(views[0], settings)
    ends = np.cumsum([len(block) for block in first.blocks.values()]).tolist()
    blocks = {
        name: slice(end - len(block), end)
        for (name, block), end in zip(first.blocks.items(), ends, strict=True)
    }
    features = np.zeros((len(views), ends[-1]), np.float32)
    readings = np.zeros((len(views), len(first.readings)))
    for row, view in enumerate(progress(views, "Describing")):
        description = describe(view, settings)
        features[row], readings[row] = description.features, description.readings
        readings[row, :2] += math.log(relative_scale(view, mm_per_px))
    return SampleTable(labels, settings, mm_per_px, views, classes, groups, features, blocks, readings)


def varied(view: View, random: np.random.Generator) -> View:
    """Turned, a little blurred, with its outline found a little further in or out. Its size is not kept."""
    image, mask, _ = shrunk(view)
    if not mask.all():
        angle = random.uniform(0, 2 * math.pi)
        image, soft = turned(image, angle), turned(mask, angle)
        soft = cv2.GaussianBlur(soft, (0, 0), random.uniform(0.6, 1.6))
        mask = cv2.compare(soft, random.uniform(0.2, 0.8) * int(soft.max()), cv2.CMP_GT)
    return View(cv2.GaussianBlur(image, (0, 0), random.uniform(0.2, 0.9)), mask)


def turned(picture: Picture, angle: float, zoom: float = 1.0) -> Picture:
    height, width = picture.shape[:2]
    cos, sin = zoom * abs(math.cos(angle)), zoom * abs(math.sin(angle))
    size = int(width * cos + height * sin) + 2, int(width * sin + height * cos) + 2
    turn = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), -math.degrees(angle), zoom)
    turn[:, 2] += (size[0] - width) / 2, (size[1] - height) / 2
    return cv2.warpAffine(picture, turn, size)
