"""The samples as a table, a row for each view; and views of them that were never taken."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from models.base.pictures import Picture
from models.base.progress import progress
from models.features.describe import Describer
from models.features.network import NetworkFeatures
from models.geometry import shrunk, usual_scale
from models.parts import Sample, View
from models.settings import FeatureSettings


@dataclass(frozen=True, eq=False)
class SampleTable:
    labels: list[str]
    describe: Describer
    views: list[View]
    classes: np.ndarray
    groups: np.ndarray
    """The place of each view's part among the samples."""
    features: np.ndarray
    blocks: dict[str, slice]
    readings: np.ndarray
    cut_off: bool
    """Many reach beyond their photos. Their readings then have no size."""
    grey: bool
    """Some were taught in grey."""


def describe_samples(
    samples: Sequence[Sample],
    settings: FeatureSettings,
    colours: bool = False,
    network: NetworkFeatures | None = None,
) -> SampleTable:
    labels = sorted({sample.label for sample in samples})
    views = [view for sample in samples for view in sample.views]
    groups = np.repeat(np.arange(len(samples)), [len(sample.views) for sample in samples])
    classes = np.searchsorted(labels, [sample.label for sample in samples])[groups]
    describe = Describer(settings, usual_scale(samples), colours, network)
    first = describe(views[0])
    ends = np.cumsum([len(block) for block in first.blocks.values()]).tolist()
    blocks = {
        name: slice(end - len(block), end)
        for (name, block), end in zip(first.blocks.items(), ends, strict=True)
    }
    features = np.zeros((len(views), ends[-1]), np.float32)
    readings, grey = np.zeros((len(views), len(first.readings))), np.zeros(len(views), bool)
    cut = np.zeros(len(views), bool)
    for row, description in enumerate(map(describe, progress(views, "Describing"))):
        features[row], readings[row], grey[row] = description.features, description.readings, description.grey
        cut[row] = description.cut
    if cut_off := bool(0.05 < cut.mean() < 1):
        readings[cut, :2] = np.nan
    return SampleTable(
        labels, describe, views, classes, groups, features, blocks, readings, cut_off, bool(grey.mean() > 0.2)
    )


def relit(view: View, random: np.random.Generator) -> View:
    """Under a lamp that is a little brighter or dimmer, and of another tint."""
    tint = random.normal(0, 0.02, 3) if view.image.ndim == 3 else np.zeros(1)
    return replace(view, image=cv2.transform(view.image, np.diag(np.exp(random.normal(0, 0.08) + tint))))


def varied(view: View, random: np.random.Generator) -> View:
    """Turned, a little blurred, with its outline found a little further in or out. Its size is not kept."""
    image, mask, _ = shrunk(view)
    if mask.all():
        image = cv2.flip(image, int(random.integers(-1, 2)))
    else:
        angle = random.uniform(0, 2 * math.pi)
        image, soft = turned(image, angle, border=cv2.BORDER_REPLICATE), turned(mask, angle)
        soft = cv2.GaussianBlur(soft, (0, 0), random.uniform(0.6, 1.6))
        mask = cv2.compare(soft, random.uniform(0.2, 0.8) * int(soft.max()), cv2.CMP_GT)
    return View(cv2.GaussianBlur(image, (0, 0), random.uniform(0.2, 0.9)), mask)


def turned(picture: Picture, angle: float, zoom: float = 1.0, border: int = cv2.BORDER_CONSTANT) -> Picture:
    height, width = picture.shape[:2]
    cos, sin = zoom * abs(math.cos(angle)), zoom * abs(math.sin(angle))
    size = int(width * cos + height * sin) + 2, int(width * sin + height * cos) + 2
    turn = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), -math.degrees(angle), zoom)
    turn[:, 2] += (size[0] - width) / 2, (size[1] - height) / 2
    return cv2.warpAffine(picture, turn, size, borderMode=border)
