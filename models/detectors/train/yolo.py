"""Our single-pass detector, and its training. `votes` says what its output means."""

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from models.detectors import votes
from models.detectors.scenes import Scenes, TrainingScene
from models.detectors.train.fitting import DEVICE, as_batch, convolution, fit, lay_out_convolution, weights_of
from models.networks.graph import Graph

SCENE_PX = 128
BATCH = 16
STEPS = 8000
WIDTH = 64


class Yolo(nn.Module):
    """Plain convolutions alone: they suit every int8 accelerator, and one file takes any picture size."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            convolution(3, 16, stride=2),
            convolution(16, 32, stride=2),
            convolution(32, 32),
            convolution(32, WIDTH, stride=2),
        )
        self.context = nn.ModuleList(convolution(WIDTH, WIDTH, dilation=gap) for gap in (1, 2, 4, 2, 1))
        self.head = nn.Conv2d(WIDTH, 4 * (votes.CLASSES.start + classes), 1)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        features = self.stem(images)
        for layer in self.context:
            features = features + layer(features)
        return self.head(features).permute(0, 2, 3, 1)

    def lay_out(self, graph: Graph) -> None:
        features = 0
        for layer in self.stem:
            features = lay_out_convolution(graph, features, layer)
        for layer in self.context:
            features = graph.add(features, lay_out_convolution(graph, features, layer))
        graph.convolve(features, *weights_of(self.head))


def _cell_owners(scene: TrainingScene) -> np.ndarray:
    """A cell that holds any of a part votes for it; at a seam, for the part at its middle."""
    middle = slice(votes.CELL_PX // 2, None, votes.CELL_PX)
    exact = scene.owners[middle, middle]
    near = cv2.dilate(scene.owners, np.ones((votes.CELL_PX, votes.CELL_PX), np.uint8))[middle, middle]
    return np.where(exact, exact, near)


def _loss(output: torch.Tensor, scenes: list[TrainingScene]) -> torch.Tensor:
    owners = np.stack([_cell_owners(scene) for scene in scenes])
    voters = np.flatnonzero(owners)
    number, rows, columns = np.unravel_index(voters, owners.shape)
    part = np.cumsum([0, *(len(scene.classes) for scene in scenes)])[number] + owners.flat[voters] - 1
    shapes = np.concatenate([scene.shapes for scene in scenes])
    wanted = shapes[part] - votes.USUAL_SHAPE
    wanted[:, :2] -= (np.column_stack([columns, rows]) + 0.5) * votes.CELL_PX
    weights = np.bincount(part)[part] ** -0.5  # or small parts would hardly count

    def tensor(values: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(
            values, device=DEVICE, dtype=torch.float32 if values.dtype.kind == "f" else None
        )

    cells = votes.as_cells(output.float()).reshape(owners.size, -1)
    cast = cells[tensor(voters)]
    error = cast[:, votes.SHAPE] * tensor(votes.SHAPE_UNITS) - tensor(wanted)
    shift = (tensor(votes.whitening(shapes)[part]) * error[:, None, :2]).sum(2)
    error = torch.cat([shift, error[:, 2:]], 1)
    misplaced = functional.smooth_l1_loss(error, torch.zeros_like(error), reduction="none", beta=0.1).sum(1)
    classes = tensor(np.concatenate([scene.classes for scene in scenes])[part])
    mistaken = functional.cross_entropy(
        cast[:, votes.CLASSES], classes, reduction="none", label_smoothing=0.01
    )
    quality = torch.zeros(owners.size, device=DEVICE)
    quality[tensor(voters)] = 1 / (1 + 4 * error.detach().square().sum(1))
    misjudged = functional.binary_cross_entropy_with_logits(cells[:, votes.QUALITY], quality, reduction="sum")
    on_parts = (tensor(weights / weights.sum()) * (misplaced + 2 * mistaken)).sum()
    return on_parts + misjudged / max(len(voters), owners.size // 20)


def train_yolo(scenes: Scenes, steps: int | None) -> Yolo:
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    network = Yolo(len(scenes.labels))

    def next_loss() -> torch.Tensor:
        batch = [scenes.draw(SCENE_PX, SCENE_PX, random) for _ in range(BATCH)]
        return _loss(network(as_batch(np.stack([scene.image for scene in batch]))), batch)

    fit(network, next_loss, steps or STEPS, rate=6e-3)
    return network
