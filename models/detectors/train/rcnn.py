"""torchvision's Faster R-CNN on the first three stages of a ResNet-18, and its training."""

import numpy as np
import timm
import torch
from torch import nn
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection._utils import BoxCoder
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.ops import MultiScaleRoIAlign, nms, roi_align

from models.base.errors import BeltsortError
from models.detectors.finders import RCNN_PX
from models.detectors.scenes import Scenes, TrainingScene
from models.detectors.train.fitting import DEVICE, as_batch, convolution, fit, to_onnx

BACKBONE = "resnet18.a1_in1k"
BATCH = 4
STEPS = 4000
WIDTH, POOLED, STRIDE_PX = 64, 5, 8
PROPOSALS, KEPT_PROPOSALS = 600, 100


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


class Exportable(nn.Module):
    """The network's own way through one picture, less the branches on counts that `torch.export` refuses."""

    def __init__(self, network: FasterRCNN) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, ...]:
        rpn, heads = self.network.rpn, self.network.roi_heads
        height, width = image.shape[2:]
        features = self.network.backbone(self.network.transform.normalize(image[0])[None])

        def boxes_from(coder: BoxCoder, changes: torch.Tensor, anchors: torch.Tensor) -> torch.Tensor:
            corners = coder.decode_single(changes, anchors).reshape(-1, 2, 2).clamp(min=0)
            return torch.stack(
                [corners[..., 0].clamp(max=width), corners[..., 1].clamp(max=height)], 2
            ).flatten(1)

        [objectness], [changes] = rpn.head([features])
        y, x = torch.meshgrid(*(STRIDE_PX * torch.arange(side) for side in features.shape[2:]), indexing="ij")
        anchors = torch.stack([x, y, x, y], 2)[:, :, None] + rpn.anchor_generator.cell_anchors[0]
        objectness, best = objectness.permute(0, 2, 3, 1).flatten().topk(PROPOSALS)
        changes = changes.permute(0, 2, 3, 1).reshape(-1, 4)
        proposals = boxes_from(rpn.box_coder, changes[best], anchors.reshape(-1, 4)[best])
        kept = nms(proposals, objectness.sigmoid(), rpn.nms_thresh)
        proposals = proposals[
            torch.cat([kept, torch.zeros(KEPT_PROPOSALS, dtype=torch.long)])[:KEPT_PROPOSALS]
        ]

        regions = nn.functional.pad(proposals, (1, 0))
        pooled = roi_align(features, regions, POOLED, 1 / STRIDE_PX, sampling_ratio=2)
        logits, changes = heads.box_predictor(heads.box_head(pooled))
        boxes, scores = (
            boxes_from(heads.box_coder, changes[:, 4:], proposals),
            logits.softmax(1)[:, 1:].flatten(),
        )
        classes = torch.arange(logits.shape[1] - 1).repeat(KEPT_PROPOSALS)
        kept = nms(boxes + classes[:, None] * (height + width), scores, heads.nms_thresh)  # each class apart
        return boxes[kept], classes[kept], scores[kept]


def _target(scene: TrainingScene) -> dict[str, torch.Tensor]:
    boxes = np.clip(scene.boxes, 0, RCNN_PX)
    shown = (boxes[:, 2:] - boxes[:, :2]).min(1) >= 2
    return {
        "boxes": torch.tensor(boxes[shown], dtype=torch.float32, device=DEVICE),
        "labels": torch.tensor(scene.classes[shown] + 1, dtype=torch.int64, device=DEVICE),
    }


def faster_rcnn(classes: int, pretrained: bool) -> FasterRCNN:
    return FasterRCNN(
        _Backbone(pretrained),
        image_mean=[0.406, 0.456, 0.485],
        image_std=[0.225, 0.224, 0.229],
        rpn_anchor_generator=AnchorGenerator(((16, 32, 56, 96),), ((0.2, 0.5, 1.0, 2.0, 5.0),)),
        rpn_pre_nms_top_n_train=300,
        rpn_post_nms_top_n_train=100,
        rpn_pre_nms_top_n_test=PROPOSALS,
        rpn_post_nms_top_n_test=KEPT_PROPOSALS,
        rpn_batch_size_per_image=128,
        box_roi_pool=MultiScaleRoIAlign(["0"], POOLED, 2),
        box_head=TwoMLPHead(WIDTH * POOLED**2, 256),
        box_predictor=FastRCNNPredictor(256, classes + 1),
        box_batch_size_per_image=48,
        _skip_resize=True,
    )


def train_rcnn(scenes: Scenes, steps: int | None, pretrained: bool) -> np.ndarray:
    """Gives an ONNX file that takes BGR of any size, and answers with boxes, classes and scores."""
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    network = faster_rcnn(len(scenes.labels), pretrained)

    def next_loss() -> torch.Tensor:
        batch = [scenes.draw(RCNN_PX, RCNN_PX, random) for _ in range(BATCH)]
        images = as_batch(np.stack([scene.image for scene in batch]))
        return sum(network(list(images), [_target(scene) for scene in batch]).values())

    fit(network, next_loss, steps or STEPS, rate=1e-3)
    example = as_batch(scenes.draw(RCNN_PX, RCNN_PX, random).image[None], torch.device("cpu"))
    return to_onnx(Exportable(network), example.contiguous(), any_size=True)
