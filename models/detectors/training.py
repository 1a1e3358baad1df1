"""Trains a detector on samples or on a data set, at the scale that suits their parts."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from models.base.errors import import_extra
from models.base.files import Bundle
from models.base.pictures import read_picture
from models.detectors.dataset import DatasetScenes, Photo, read_dataset
from models.detectors.finders import LEAST_PART_SCORE, Finder, YoloFinder
from models.detectors.runtime import Network
from models.detectors.scenes import ComposedScenes, Scene, Scenes, relative_scale, usual_scale
from models.detectors.settings import DeepSettings
from models.detectors.shapes import boxes_of, overlaps
from models.outline import measure
from models.parts import Sample, View

USUAL_PART_PX, LONGEST_PART_PX = 64, 160
"""How long parts are to the network, which sees 90 px each way."""
LARGEST_FRAME_PX = 1280
CHECKED_SCENES, CALIBRATION_SCENES, CHECK_PX = 100, 24, 192


def _zoom_for(lengths: Sequence[float] | np.ndarray) -> float:
    return float(min(USUAL_PART_PX / np.median(lengths), LONGEST_PART_PX / np.percentile(lengths, 98)))


def _found(finder: Finder, scene: Scene) -> np.ndarray:
    """For each part that lies wholly in the scene: is there a detection of its class on it?"""
    whole = ((scene.boxes >= 0) & (scene.boxes <= CHECK_PX)).all(1)
    found = [each for each in finder.find(scene.image) if each.score >= LEAST_PART_SCORE]
    boxes = boxes_of(np.array([each.shape for each in found]).reshape(-1, 5))
    same_class = scene.classes[:, None] == np.array([each.probabilities.argmax() for each in found])
    return ((overlaps(boxes_of(scene.shapes), boxes) >= 0.5) & same_class).any(1)[whole]


def _train(backend: str, scenes: Scenes, settings: DeepSettings) -> Bundle:
    if backend == "faster-rcnn":
        rcnn = import_extra("models.detectors.rcnn_training", "train")
        return Bundle({}, {"onnx": rcnn.train_rcnn(scenes, settings.steps, settings.pretrained)})
    conversion = import_extra("models.detectors.conversion", "train")
    network = import_extra("models.detectors.yolo_training", "train").train_yolo(scenes, settings.steps)
    random = np.random.default_rng(1)
    fresh = [scenes.draw(CHECK_PX, CHECK_PX, random) for _ in range(CALIBRATION_SCENES + CHECKED_SCENES)]
    examples = np.stack([scene.image for scene in fresh[:CALIBRATION_SCENES]])
    files = conversion.convert(network, examples, any_size=True)

    def right(network: Network) -> np.ndarray:
        return np.concatenate([_found(YoloFinder(network), scene) for scene in fresh[CALIBRATION_SCENES:]])

    return Bundle({"notes": [conversion.check_int8(files, right, "parts in new training scenes")]}, files)


def train_on_samples(
    backend: str, samples: Sequence[Sample], belts: Sequence[View], settings: DeepSettings
) -> Bundle:
    mm_per_px = usual_scale(samples)
    views = [sample.views[0] for sample in samples]
    zoom = _zoom_for([measure(view.mask)[0] * relative_scale(view, mm_per_px) for view in views])
    bundle = _train(backend, ComposedScenes(samples, belts, zoom, mm_per_px), settings)
    bundle.meta |= {"zoom": zoom, "mm_per_px": mm_per_px}
    return bundle


def train_on_photos(
    backend: str, labels: list[str], photos: Sequence[Photo], settings: DeepSettings
) -> Bundle:
    boxes = np.concatenate([photo.boxes for photo in photos])
    native_px = max(read_picture(photos[0].path).shape)
    frame_px = min(_zoom_for((boxes[:, 2:] - boxes[:, :2]).max(1)), native_px, LARGEST_FRAME_PX)
    frame_px = 32 * max(2, round(frame_px / 32))
    bundle = _train(backend, DatasetScenes(labels, photos, frame_px), settings)
    bundle.meta |= {"frame_px": frame_px, "labels": labels}
    return bundle


def train_on_dataset(backend: str, folder: Path, settings: DeepSettings) -> Bundle:
    labels, photos = read_dataset(folder)
    return train_on_photos(backend, labels, [photo for photo in photos if not photo.held_out], settings)
