"""torchvision's Faster R-CNN on the first three stages of a ResNet-18, and its training."""

import numpy as np
import timm
import torch
from torch import nn
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.ops import MultiScaleRoIAlign

from models.base.errors import BeltsortError
from models.detectors.finders import RCNN_PX
from models.detectors.fitting import DEVICE, as_batch, convolution, fit, to_onnx
from models.detectors.scenes import Scene, Scenes

BACKBONE = "resnet18.a1_in1k"
BATCH = 4
STEPS = 4000
WIDTH, POOLED = 64, 5


class _Backbone(nn.Module):
    """Stage three for context and stage two for detail, joined at a stride of 8 px."""

    out_channels = WIDTH

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        try:
            self.resnet = timm.create_model(BACKBONE, pretrained, features_only=True, out_indices=(2, 3))
        except (OSError, RuntimeError) as error:
            raise BeltsortError(
                f"The ImageNet weights timm/{BACKBONE} did not download: {error}",
                "Train once with access to huggingface.co, or set classifier.deep.pretrained to false.",
            ) from error
        if pretrained:
            for name in ("conv1", "bn1", "layer1"):
                self.resnet[name].requires_grad_(False)
        self.detail, self.context = nn.Conv2d(128, WIDTH, 1), nn.Conv2d(256, WIDTH, 1)
        self.blend = convolution(WIDTH, WIDTH)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        fine, coarse = self.resnet(images.flip(1))  # ImageNet is RGB
        context = nn.functional.interpolate(self.context(coarse), scale_factor=2.0)
        return self.blend(self.detail(fine) + context).float()


class _Exported(nn.Module):
    def __init__(self, network: FasterRCNN) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, ...]:
        found = self.network([image[0]])[0]
        return found["boxes"], found["labels"] - 1, found["scores"]


def _target(scene: Scene) -> dict[str, torch.Tensor]:
    boxes = np.clip(scene.boxes, 0, RCNN_PX)
    shown = (boxes[:, 2:] - boxes[:, :2]).min(1) >= 2
    return {
        "boxes": torch.tensor(boxes[shown], dtype=torch.float32, device=DEVICE),
        "labels": torch.tensor(scene.classes[shown] + 1, dtype=torch.int64, device=DEVICE),
    }


def train_rcnn(scenes: Scenes, steps: int | None, pretrained: bool) -> np.ndarray:
    """Gives an ONNX file that takes BGR of any size, and answers with boxes, classes and scores."""
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    network = FasterRCNN(
        _Backbone(pretrained),
        image_mean=[0.406, 0.456, 0.485],
        image_std=[0.225, 0.224, 0.229],
        rpn_anchor_generator=AnchorGenerator(((16, 32, 56, 96),), ((0.2, 0.5, 1.0, 2.0, 5.0),)),
        rpn_pre_nms_top_n_train=300,
        rpn_post_nms_top_n_train=100,
        rpn_pre_nms_top_n_test=600,
        rpn_post_nms_top_n_test=100,
        rpn_batch_size_per_image=128,
        box_roi_pool=MultiScaleRoIAlign(["0"], POOLED, 2),
        box_head=TwoMLPHead(WIDTH * POOLED**2, 256),
        box_predictor=FastRCNNPredictor(256, len(scenes.labels) + 1),
        box_batch_size_per_image=48,
        _skip_resize=True,
    )
    network.transform.min_size = (RCNN_PX,)

    def next_loss() -> torch.Tensor:
        batch = [scenes.draw(RCNN_PX, RCNN_PX, random) for _ in range(BATCH)]
        images = as_batch(np.stack([scene.image for scene in batch]))
        return sum(network(list(images), [_target(scene) for scene in batch]).values())

    fit(network, next_loss, steps or STEPS, rate=1e-3)
    example = as_batch(scenes.draw(RCNN_PX, RCNN_PX, random).image[None], torch.device("cpu"))
    return to_onnx(_Exported(network).eval(), example.contiguous(), any_size_axes=(2, 3))
