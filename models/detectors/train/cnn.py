"""The two networks of Greeshma and Gripsy, and their training."""

import cv2
import numpy as np
import torch
from torch import nn

from models.detectors.cnn import FEATURES
from models.detectors.train.fitting import DEVICE, as_batch, convolution, fit, lay_out_convolution, weights_of
from models.networks.graph import Graph

BATCH = 64
EPOCHS = 12
LEAST_STEPS = 800


class Cnn(nn.Module):
    """Answers with its fully connected layer, and after that the scores of the classes."""

    def __init__(self, layers: int, shape: tuple[int, ...], classes: int) -> None:
        super().__init__()
        height, width, channels = shape
        stages: list[nn.Module] = []
        for filters in (32, 64):
            for _ in range(layers // 2):
                stages.append(convolution(channels, filters))
                channels = filters
            stages.append(nn.MaxPool2d(2))
        self.features = nn.Sequential(
            *stages,
            nn.Flatten(),
            nn.Dropout(0.2),
            nn.Linear(channels * (height // 4) * (width // 4), FEATURES, bias=False),
            nn.BatchNorm1d(FEATURES),
            nn.ReLU6(),
        )
        self.scores = nn.Sequential(nn.Dropout(0.2), nn.Linear(FEATURES, classes))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        features = self.features(images)
        return torch.cat([features, self.scores(features)], 1)

    def lay_out(self, graph: Graph) -> None:
        *stages, _, _, dense, norm, _ = self.features
        picture = 0
        for stage in stages:
            pools = isinstance(stage, nn.MaxPool2d)
            picture = graph.halve(picture) if pools else lay_out_convolution(graph, picture, stage)
        weights, bias = weights_of(dense, norm)
        by_pixel = weights.reshape(FEATURES, graph.shape(picture)[3], -1).swapaxes(
            1, 2
        )  # torch's is by channel
        features = graph.dense(picture, by_pixel.reshape(FEATURES, -1), bias, "RELU6")
        graph.join(features, graph.dense(features, *weights_of(self.scores[1])))


def _shifted(patch: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Moved by up to a pixel, since no outline is found twice in quite the same place."""
    height, width = patch.shape[:2]
    x, y = random.choice(3, 2, p=(0.25, 0.5, 0.25))
    padded = cv2.copyMakeBorder(patch, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    return padded[y : y + height, x : x + width].reshape(patch.shape)


def train_cnn(patches: np.ndarray, classes: np.ndarray, layers: int, steps: int | None) -> Cnn:
    """`patches` is uint8, count × height × width × channels."""
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    network = Cnn(layers, patches.shape[1:], int(classes.max()) + 1)
    steps = steps or max(LEAST_STEPS, EPOCHS * len(patches) // BATCH)
    epochs = [random.permutation(len(patches)) for _ in range(steps * BATCH // len(patches) + 1)]
    batches = iter(np.concatenate(epochs)[: steps * BATCH].reshape(steps, BATCH))

    def next_loss() -> torch.Tensor:
        chosen = next(batches)
        output = network(as_batch(np.stack([_shifted(patch, random) for patch in patches[chosen]])))
        wanted = torch.from_numpy(classes[chosen]).long().to(DEVICE)
        return nn.functional.cross_entropy(output[:, FEATURES:].float(), wanted, label_smoothing=0.05)

    fit(network, next_loss, steps, rate=4e-3)
    return network
