"""Writes the samples as a data set in YOLO text format, for training other detectors."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml

from models.base.errors import BeltsortError
from models.base.pictures import write_picture
from models.base.progress import progress
from models.detectors.scenes import ComposedScenes, Scene, relative_scale, usual_scale
from models.parts import Sample, View

VALIDATION_SHARE = 0.1
LARGEST_PX = 1280


def _split(samples: Sequence[Sample]) -> dict[str, list[Sample]]:
    """By physical part. Only a kind that has a single part is on both sides."""
    splits: dict[str, list[Sample]] = {"train": [], "val": []}
    step = round(1 / VALIDATION_SHARE)
    for label in sorted({sample.label for sample in samples}):
        parts = [sample for sample in samples if sample.label == label]
        splits["val"] += parts[::step]
        splits["train"] += [part for number, part in enumerate(parts) if number % step] or parts
    return splits


def _box_lines(scene: Scene) -> str:
    size = np.tile(scene.image.shape[1::-1], 2)
    boxes = np.clip(scene.boxes / size, 0, 1)
    rows = np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])
    return "".join(
        f"{kind} {' '.join(f'{value:.5f}' for value in row)}\n"
        for kind, row in zip(scene.classes, rows, strict=True)
    )


def export_dataset(samples: Sequence[Sample], belts: Sequence[View], folder: Path, pictures: int) -> None:
    """Scenes as large as the camera's view of the belt. The folder appears whole, or not at all."""
    if not samples:
        raise BeltsortError("There are no samples to export.", "Teach some: beltsort teach LABEL SOURCE")
    if folder.exists() and any(folder.iterdir()):
        raise BeltsortError(f"{folder} is not empty.", "Name a new folder.")
    mm_per_px, random = usual_scale(samples), np.random.default_rng(0)
    size = np.array(belts[0].mask.shape[::-1]) * relative_scale(belts[0], mm_per_px) if belts else (640, 640)
    zoom = min(1.0, LARGEST_PX / max(size))
    width, height = (round(side * zoom) for side in size)
    validated = max(1, round(pictures * VALIDATION_SHARE))
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        draft = Path(scratch, "dataset")
        for split, parts in _split(samples).items():
            scenes = ComposedScenes(parts, belts, zoom, mm_per_px)
            (draft / "labels" / split).mkdir(parents=True)
            count = validated if split == "val" else pictures - validated
            for number in progress(range(count), f"Composing {split}"):
                scene = scenes.draw(width, height, random)
                write_picture(draft / "images" / split / f"{number:06}.jpg", scene.image)
                (draft / "labels" / split / f"{number:06}.txt").write_text(_box_lines(scene))
        description = {"train": "images/train", "val": "images/val", "names": dict(enumerate(scenes.labels))}
        (draft / "data.yaml").write_text(yaml.safe_dump(description, allow_unicode=True), "utf-8")
        if folder.exists():  # it may be the working directory, which must stay the same folder
            for entry in draft.iterdir():
                entry.rename(folder / entry.name)
        else:
            draft.rename(folder)
