"""A part as a pretrained network sees it: MobileNetV2, trained on ImageNet, in int8 on LiteRT.

Its weights are read and converted with NumPy alone, so a station can do this itself.
"""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from models.base.errors import BeltsortError, import_extra
from models.base.pictures import Picture, as_colour
from models.geometry import Pose, find_pose, shrunk
from models.networks.graph import Activation, Graph, to_int8, with_norm_folded
from models.networks.runtime import LiteNetwork
from models.parts import View
from models.settings import DeepSettings

WEIGHTS, WEIGHTS_FILE = "timm/mobilenetv2_100.ra_in1k", "model.safetensors"
"""By Ross Wightman, under the Apache 2.0 licence."""
STAGES = ((1, 1), (2, 2), (3, 2), (4, 2), (3, 1), (3, 2), (1, 1))
"""The blocks of each stage, and its stride."""
TAPPED_STAGES = (1, 2, 4, 6)
"""The last at each scale. The early ones see colour and texture, and the late ones shape."""
MEAN_RGB, SPREAD_RGB = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
PATCH_PX, MARGIN = 160, 1.15
CALIBRATION_VIEWS = 32


class NetworkFeatures:
    def __init__(self, tflite: np.ndarray, settings: DeepSettings) -> None:
        self.tflite, self._network = tflite, LiteNetwork(tflite.tobytes(), settings)

    def blocks(self, image: Picture, mask: Picture, pose: Pose) -> dict[str, np.ndarray]:
        maps = self._network.run(_patch(image, mask, pose))
        return {
            f"network {stage}": cv2.reduce(values.reshape(-1, values.shape[-1]), 0, cv2.REDUCE_AVG)[0]
            for stage, values in zip(TAPPED_STAGES, maps, strict=True)
        }


def pretrained_features(views: Sequence[View], settings: DeepSettings) -> NetworkFeatures:
    """Quantized for pictures like these."""
    file = _weights_file(settings.weights)
    safetensors = import_extra("safetensors", "pretrained")
    try:
        graph = mobilenet(import_extra("safetensors.numpy", "pretrained").load_file(file))
    except (KeyError, safetensors.SafetensorError) as error:
        raise BeltsortError(
            f"{file} does not hold the weights of {WEIGHTS}: {error}.",
            f"Fetch {WEIGHTS_FILE} again from https://huggingface.co/{WEIGHTS}",
        ) from error
    some = map(shrunk, views[:: math.ceil(len(views) / CALIBRATION_VIEWS)])
    return NetworkFeatures(
        to_int8(graph, (_patch(image, mask, find_pose(mask)) for image, mask, _ in some)), settings
    )


def mobilenet(tensors: dict[str, np.ndarray]) -> Graph:
    """From timm's names. It takes BGR from 0 to 1, and answers with the map of each tapped stage."""
    graph = Graph((1, PATCH_PX, PATCH_PX, 3))

    def layer(name: str, norm: str) -> tuple[np.ndarray, np.ndarray]:
        parts = (tensors[f"{norm}.{each}"] for each in ("running_mean", "running_var", "weight", "bias"))
        return with_norm_folded(tensors[f"{name}.weight"], *parts)

    weights, bias = layer("conv_stem", "bn1")
    weights = weights / SPREAD_RGB[:, None, None]
    top = graph.convolve(
        0, weights[:, ::-1], bias - weights.sum(axis=(2, 3)) @ MEAN_RGB, 2, activation="RELU6"
    )
    for stage, (blocks, stride) in enumerate(STAGES):
        for block in range(blocks):
            start, prefix = top, f"blocks.{stage}.{block}"
            names = ("conv_pw", "conv_dw", "conv_pwl") if stage else ("conv_dw", "conv_pw")
            for number, name in enumerate(names, 1):
                step = stride if name == "conv_dw" and not block else 1
                activation: Activation = "RELU6" if number < len(names) else "NONE"
                top = graph.convolve(
                    top, *layer(f"{prefix}.{name}", f"{prefix}.bn{number}"), step, 1, activation
                )
            if block:
                top = graph.add(start, top)
        if stage in TAPPED_STAGES:
            graph.outputs.append(top)
    return graph


def _weights_file(folder: Path | None) -> Path:
    if folder:
        file = folder / WEIGHTS_FILE if folder.is_dir() else folder
        if not file.is_file():
            raise BeltsortError(
                f"There is no {WEIGHTS_FILE} at {folder}.",
                f"Put it there from https://huggingface.co/{WEIGHTS}, or remove classifier.deep.weights.",
            )
        return file
    hub = import_extra("huggingface_hub", "pretrained")
    if isinstance(kept := hub.try_to_load_from_cache(WEIGHTS, WEIGHTS_FILE), str):
        return Path(kept)
    try:
        return Path(hub.hf_hub_download(WEIGHTS, WEIGHTS_FILE))
    except Exception as error:  # those of its HTTP client have no narrower base
        raise BeltsortError(
            f"The weights {WEIGHTS} did not download: {error}",
            f"Train once with access to huggingface.co; or copy that model's {WEIGHTS_FILE} into a folder, "
            "and name the folder in classifier.deep.weights.",
        ) from error


def _patch(image: Picture, mask: Picture, pose: Pose) -> Picture:
    """The part lying level on grey, with a soft fringe in case its outline is a little tight."""
    image, size = as_colour(image), (PATCH_PX, PATCH_PX)
    if cv2.countNonZero(mask) == mask.size:
        return cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    step, middle = MARGIN * max(pose.length_px, pose.width_px) / PATCH_PX, (PATCH_PX - 1) / 2
    cos, sin = step * math.cos(pose.angle), step * math.sin(pose.angle)
    to_view = np.array(
        [[cos, -sin, pose.x - middle * (cos - sin)], [sin, cos, pose.y - middle * (sin + cos)]]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    patch = cv2.warpAffine(image, to_view, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    shown = cv2.blur(cv2.dilate(cv2.warpAffine(mask, to_view, size, flags=flags), None, iterations=3), (7, 7))
    shown = cv2.merge([shown] * 3)
    return cv2.add(cv2.multiply(patch, shown, scale=1 / 255), ~shown >> 1)
