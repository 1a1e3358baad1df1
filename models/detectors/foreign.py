"""Users' own YOLO exports, `.tflite` and `.onnx`, in the layouts that Ultralytics has written."""

import io
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml

from models.base.errors import BeltsortError
from models.base.pictures import Picture
from models.detectors.dataset import class_names
from models.detectors.detections import Detection, merge_boxes
from models.networks.runtime import LiteNetwork, Network, OnnxNetwork, channels_first
from models.settings import DeepSettings

MOST_BYTES = 2**30
MOST_METADATA_BYTES = 2**20
COARSEST_SCORE_STEP = 0.05
MOST_NORMALISED = 4.0
"""Boxes that are given as shares of the picture reach about 2; boxes in pixels reach its size."""
EXPORT_AGAIN = "Export a detection model again: yolo export model=best.pt format=onnx (or format=tflite)"

Layout = Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]
"""From an output and the number of classes to rows of corners, and rows of class scores."""


def _corners(centres_and_sizes: np.ndarray) -> np.ndarray:
    centres, halves = centres_and_sizes[:, :2], centres_and_sizes[:, 2:4] / 2
    return np.hstack([centres - halves, centres + halves])


def _anchor_free(output: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    return _corners(output.T), output[4:].T


def _classic_v5(output: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    return _corners(output), output[:, 5:] * output[:, 4:5]


def _end_to_end(output: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    return output[:, :4], (np.rint(output[:, 5:]) == np.arange(classes)) * output[:, 4:5]


def _layout(shape: tuple[int, ...], classes: int, size: tuple[int, int]) -> Layout:
    finest_grid = size[0] * size[1] // 64
    anchors = (finest_grid * 63 // 16, finest_grid * 255 // 64)  # three a cell, on three or four grids
    match shape:
        case (1, values, boxes) if values == 4 + classes and boxes >= finest_grid // 4:
            return _anchor_free
        case (1, boxes, values) if values == 5 + classes and boxes in anchors:
            return _classic_v5
        case (1, boxes, 6) if boxes <= 1000:
            return _end_to_end
    raise ValueError(f"its output of {' × '.join(map(str, shape))} is no known layout for {classes} classes")


class ForeignFinder:
    def __init__(self, network: Network, metadata: dict[str, Any], labels: list[str] | None) -> None:
        """Raises ValueError, with the cause, for a network that it cannot read."""
        if metadata.get("task", "detect") != "detect":
            raise ValueError(f"its task is {metadata['task']}, not detect")
        if not labels and not metadata.get("names"):
            raise BeltsortError(
                "The model file holds no class names.", "List them, in order, in classifier.deep.labels."
            )
        self.labels = class_names(labels or metadata["names"])
        self._network, shape = network, network.input_shape
        if len(shape) != 4 or shape[0] > 1 or not {shape[1], shape[3]} & {1, 3}:
            raise ValueError(f"its input of {' × '.join(map(str, shape))} is not one picture")
        channels, height, width = shape[1:] if channels_first(shape) else (shape[3], *shape[1:3])
        if not height * width:
            height, width = metadata.get("imgsz", (640, 640))
        self.size = (int(width), int(height))
        self._colours = cv2.COLOR_BGR2RGB if channels == 3 else cv2.COLOR_BGR2GRAY
        if len(network.output_steps) != 1:
            raise ValueError(f"it has {len(network.output_steps)} outputs, where a YOLO detector has one")
        if network.output_steps[0] > COARSEST_SCORE_STEP:
            raise ValueError(
                f"its output is quantized in steps of {network.output_steps[0]:.2g}, too coarse for a "
                "score from 0 to 1; this happens when boxes in pixels share one int8 scale with the scores"
            )
        output = self._run(np.full((height, width, 3), 114, np.uint8))
        self._layout = _layout(output.shape, len(self.labels), self.size)
        scores = self._layout(output[0], len(self.labels))[1]
        if not np.isfinite(output).all() or scores.min() < -0.1 or scores.max() > 1.1:
            raise ValueError("its scores do not lie between 0 and 1")
        if self._layout is _end_to_end and output[0, :, 5].max() > len(self.labels) - 0.5:
            raise ValueError(f"it has more classes than the {len(self.labels)} that are named")

    def _run(self, image: Picture) -> np.ndarray:
        return self._network.run(np.atleast_3d(cv2.cvtColor(image, self._colours)))[0]

    def find(self, image: Picture, blob: Picture | None = None) -> list[Detection]:
        boxes, scores = self._layout(self._run(image)[0], len(self.labels))
        if boxes.max() < MOST_NORMALISED:
            boxes = boxes * np.tile(self.size, 2)
        return merge_boxes(boxes, np.clip(scores, 0, 1))


def _zipped_metadata(content: bytes) -> dict[str, Any]:
    """Exports append a zip with one text: JSON, or in older ones a Python dict. YAML reads both."""
    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in archive.namelist():
                if "meta" in name.lower():
                    with archive.open(name) as file:
                        return dict(yaml.safe_load(file.read(MOST_METADATA_BYTES)))
    return {}


def open_foreign(path: Path, settings: DeepSettings) -> ForeignFinder:
    if not path.is_file():
        raise BeltsortError(f"There is no model file {path}.", "Correct classifier.deep.model.")
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ValueError("it is larger than 1 GiB")
        content = path.read_bytes()
        if content[4:8] == b"TFL3":
            return ForeignFinder(LiteNetwork(content, settings), _zipped_metadata(content), settings.labels)
        if path.suffix.lower() != ".onnx":
            raise ValueError("it is neither a LiteRT nor an ONNX file")
        network = OnnxNetwork(content, settings)
        keys = network.metadata.keys() & {"task", "names", "imgsz"}
        return ForeignFinder(network, {k: yaml.safe_load(network.metadata[k]) for k in keys}, settings.labels)
    except BeltsortError:
        raise
    except Exception as error:  # ONNX Runtime's errors have no narrower base
        raise BeltsortError(f"{path} cannot be used: {str(error).strip(' .')}.", EXPORT_AGAIN) from error
