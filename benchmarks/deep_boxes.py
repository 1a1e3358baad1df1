"""mAP50 on `nuts_bolts`, trained from its YOLO text labels and tested on scenes that it never saw."""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.sparse.csgraph import connected_components

from models.base.pictures import natural_order, read_picture
from models.detectors.dataset import BoxedPhoto, read_dataset
from models.detectors.detections import boxes_of, overlaps
from models.detectors.finders import OnFrame
from models.detectors.recognisers import open_detector
from models.detectors.training import train_on_photos
from models.settings import DeepSettings


def same_scene(one: BoxedPhoto, other: BoxedPhoto) -> bool:
    """Most of the parts of each lie where the other has a part of their class."""
    near = (overlaps(one.boxes, other.boxes) > 0.3) & (one.classes[:, None] == other.classes)
    return near.size > 0 and min(near.any(0).mean(), near.any(1).mean()) > 0.5


def split_by_scene(photos: Sequence[BoxedPhoto]) -> tuple[list[BoxedPhoto], list[BoxedPhoto]]:
    """The author's split has near copies on both sides. Here every fourth scene is for testing."""
    photos = sorted(photos, key=lambda photo: natural_order(Path(photo.path.name)))
    alike = [
        [first < second and same_scene(a, b) for second, b in enumerate(photos)]
        for first, a in enumerate(photos)
    ]
    count, scenes = connected_components(np.array(alike), directed=False)
    train = [photo for photo, scene in zip(photos, scenes, strict=True) if scene % 4]
    test = [photo for photo in photos if photo not in train]
    print(f"{count} scenes; {len(train)} photos to train, {len(test)} to test")
    return train, test


def average_precisions(detector: OnFrame, photos: Sequence[BoxedPhoto], classes: int) -> list[float]:
    """For each class, the area under the precision envelope at IoU 0.5."""
    trials = []
    for photo in photos:
        picture = read_picture(photo.path)
        truth, free = photo.boxes * np.tile(picture.shape[1::-1], 2), np.ones(len(photo.boxes), bool)
        ranked = [(each.score * each.probabilities.max(), each) for each in detector.find(picture)]
        for score, detection in sorted(ranked, key=lambda pair: -pair[0]):
            kind = detection.probabilities.argmax()
            shared = overlaps(boxes_of(detection.shape[None]), truth)[0] * (free & (photo.classes == kind))
            if hit := shared.max(initial=0) >= 0.5:
                free[shared.argmax()] = False
            trials.append((score, kind, hit))
    _, kinds, hits = np.array(sorted(trials, reverse=True)).reshape(-1, 3).T
    parts = np.bincount(np.concatenate([photo.classes for photo in photos]))
    results = []
    for kind in range(classes):
        own = hits[kinds == kind]
        precision = np.cumsum(own) / np.arange(1, len(own) + 1)
        results.append(float(np.maximum.accumulate(precision[::-1])[::-1] @ own / parts[kind]))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds nuts_bolts/")
    parser.add_argument("--backend", choices=("yolo", "faster-rcnn"), default="yolo")
    arguments = parser.parse_args()
    labels, photos = read_dataset(arguments.data / "nuts_bolts")
    train, test = split_by_scene(photos)
    print(f"{sum(len(photo.boxes) for photo in test)} boxes to find")
    started = time.process_time()
    bundle = train_on_photos(arguments.backend, labels, train, DeepSettings())
    print(f"Trained at {bundle.meta['frame_px']} px in {time.process_time() - started:.0f} s of CPU")
    for name, provider in [("int8", None), ("float", "cpu")][arguments.backend != "yolo" :]:
        detector = open_detector(bundle, len(labels), DeepSettings(provider=provider))
        precisions = average_precisions(detector, test, len(labels))
        each = ", ".join(f"{label} {value:.3f}" for label, value in zip(labels, precisions, strict=True))
        print(f"{name}: mAP50 {np.mean(precisions):.3f} ({each})")


if __name__ == "__main__":
    main()
