"""Data sets in YOLO text format: read, drawn on for training, and written from the samples."""

import functools
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml

from models.base.errors import BeltsortError
from models.base.pictures import Picture, as_colour, list_pictures, read_picture, write_picture
from models.base.progress import progress
from models.detectors.detections import shapes_of_boxes
from models.detectors.scenes import ComposedScenes, TrainingScene, relit, turning, zoomed
from models.geometry import relative_scale, usual_scale
from models.parts import Sample, View
from models.samples.store import check_label

HELD_OUT_FOLDERS = {"val", "valid", "validation", "test"}
MOST_PICTURES = 200_000
PICTURES_IN_MEMORY = 2000
MOST_BOXES = 255

VALIDATION_SHARE = 0.1
LARGEST_PX = 1280


@dataclass(frozen=True, slots=True, eq=False)
class BoxedPhoto:
    path: Path
    classes: np.ndarray
    boxes: np.ndarray
    """Left, top, right, bottom, as shares of the picture's width and height."""
    held_out: bool


def class_names(names: Any) -> list[str]:
    """From a list, or from a mapping of the numbers 0, 1, 2..."""
    if isinstance(names, dict):
        numbered = {str(number): name for number, name in names.items()}
        names = [numbered.get(str(number)) for number in range(len(names))]
    if not isinstance(names, list) or not names or None in names:
        raise BeltsortError("The class names are not a list that is numbered from 0.", "Name every class.")
    labels = [check_label(str(name)) for name in names]
    if len(set(labels)) < len(labels):
        raise BeltsortError("Two classes have the same name.", "Give each class a name of its own.")
    return labels


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", errors="replace")


def _read_names(folder: Path, files: dict[str, Path]) -> list[str]:
    for path in sorted(files.values(), key=lambda path: (len(path.parts), path.suffix.lower() == ".txt")):
        if path.suffix.lower() in (".yaml", ".yml"):
            try:
                content = yaml.load(_text(path), yaml.BaseLoader)  # all text, so that `no` and `08` are names
            except yaml.YAMLError as error:
                raise BeltsortError(f"{path} is not YAML: {error}", "Mend that line.") from error
            if isinstance(content, dict) and "names" in content:
                return class_names(content["names"])
        elif path.name.lower() in ("classes.txt", "obj.names"):
            return class_names([line for line in _text(path).splitlines() if line.strip()])
    raise BeltsortError(
        f"{folder} names no classes.", "Add a data.yaml with `names:`, or a classes.txt with a name a line."
    )


def _read_boxes(path: Path | None, classes: int) -> np.ndarray:
    """Rows of class, left, top, right, bottom. An outline counts as its box."""
    rows = []
    for number, line in enumerate(_text(path).splitlines() if path else (), 1):
        if not line.strip():
            continue
        try:
            kind, *values = map(float, line.split())
            points = np.array(values).reshape(-1, 2)
            if len(points) < 2 or not (np.abs(points - 0.5) <= 0.55).all():
                raise ValueError
        except ValueError as error:
            raise BeltsortError(
                f"{path}, line {number}: {line[:80]!r} is not a box.",
                "Write `class x y width height`, the last four from 0 to 1, with decimal points.",
            ) from error
        if kind not in range(classes):
            raise BeltsortError(
                f"{path}, line {number}: there is no class {kind:g}.",
                f"The data set names {classes} classes, numbered from 0.",
            )
        if len(points) == 2:
            points = points[0] + np.outer((-0.5, 0.5), points[1])
        rows.append([kind, *points.min(0), *points.max(0)])
    return np.array(rows).reshape(-1, 5)


def read_dataset(folder: Path) -> tuple[list[str], list[BoxedPhoto]]:
    """Boxes lie beside their picture, or under `labels` in place of `images`. No file means no parts."""
    if folder.suffix.lower() in (".yaml", ".yml") and folder.is_file():
        folder = folder.parent
    pictures = list_pictures(folder, deep=True) if folder.is_dir() else []
    if not 0 < len(pictures) <= MOST_PICTURES:
        raise BeltsortError(
            f"There are {len(pictures)} pictures in {folder}.",
            f"Set classifier.deep.dataset to a folder with 1 to {MOST_PICTURES} pictures in YOLO format.",
        )
    visible = (path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("."))
    files = {path.relative_to(folder).as_posix().casefold(): path for path in visible}
    labels, photos = _read_names(folder, files), []
    for picture in pictures:
        beside = picture.relative_to(folder).with_suffix(".txt").as_posix().casefold()
        apart = "/labels/".join(f"/{beside}".rsplit("/images/", 1))[1:]
        rows = _read_boxes(files.get(apart) or files.get(beside), len(labels))
        held_out = not HELD_OUT_FOLDERS.isdisjoint(beside.split("/"))
        photos.append(BoxedPhoto(picture, rows[:, 0].astype(int), rows[:, 1:], held_out))
    if not any(len(photo.boxes) and not photo.held_out for photo in photos):
        raise BeltsortError(
            f"No training picture in {folder} has a box.",
            "Put each picture's boxes in a .txt file of the same name, beside it or under labels/.",
        )
    return labels, photos


class DatasetScenes:
    """Windows on photos whose longer side is brought to `frame_px`, turned by quarters and relit."""

    def __init__(self, labels: list[str], photos: Sequence[BoxedPhoto], frame_px: int) -> None:
        self.labels, self._photos = labels, photos

        @functools.lru_cache(PICTURES_IN_MEMORY)
        def read(path: Path) -> Picture:
            picture = as_colour(read_picture(path))
            return zoomed(picture, frame_px / max(picture.shape))

        self._read = read

    def draw(self, width: int, height: int, random: np.random.Generator) -> TrainingScene:
        photo = self._photos[int(random.integers(len(self._photos)))]
        picture = self._read(photo.path)
        size, window = np.array(picture.shape[1::-1]), np.array([width, height])
        corners = photo.boxes.reshape(-1, 2, 2) * size
        centre = random.random(2) * size
        if len(corners) and random.random() < 0.85:
            centre = random.choice(corners).mean(0) + random.uniform(-0.35, 0.35, 2) * window
        sides = np.exp(random.uniform(-0.3, 0.3) + random.normal(0, 0.08, 2))
        warp = turning(random.integers(4) * np.pi / 2).round() * sides
        shift = window / 2 - warp @ centre
        matrix = np.column_stack([warp, shift + warp.sum(1) / 2 - 0.5])
        image = cv2.warpAffine(picture, matrix, (width, height), borderValue=(114, 114, 114))
        corners = np.sort(corners @ warp.T + shift, axis=1)
        shown = np.flatnonzero((corners[:, 1] > 0).all(1) & (corners[:, 0] < window).all(1))
        extents = corners[:, 1] - corners[:, 0]
        shown = shown[np.argsort(-extents[shown].prod(1))][:MOST_BOXES]
        owners = np.zeros((height, width), np.uint8)
        for number, part in enumerate(shown, 1):  # a box's corners are seldom on its part
            cv2.ellipse(owners, (corners[part].mean(0) - 0.5, 0.8 * extents[part], 0), number, cv2.FILLED)
        boxes = corners[shown].reshape(-1, 4)
        return TrainingScene(
            relit(image, random, 0.35), owners, photo.classes[shown], shapes_of_boxes(boxes), boxes
        )


def _split(samples: Sequence[Sample]) -> dict[str, list[Sample]]:
    """By physical part. Only a kind that has a single part is on both sides."""
    splits: dict[str, list[Sample]] = {"train": [], "val": []}
    step = round(1 / VALIDATION_SHARE)
    for label in sorted({sample.label for sample in samples}):
        parts = [sample for sample in samples if sample.label == label]
        splits["val"] += parts[::step]
        splits["train"] += [part for number, part in enumerate(parts) if number % step] or parts
    return splits


def _box_lines(scene: TrainingScene) -> str:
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
