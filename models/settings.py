"""The `classifier` section of the config."""

from typing import Literal

from pydantic import Field, model_validator

from models.backends import Backend
from models.base.settings import ConfigPath, Settings

Classic = Literal["svm", "knn", "bayes"]
Distance = Literal["euclidean", "manhattan", "chebyshev", "cosine"]
FeatureKind = Literal["hog", "lbp", "gabor", "shape", "size", "colour"]
Reducer = Literal["pca", "random", "nmf", "none"]


class DeepSettings(Settings):
    model: ConfigPath | None = None
    """A YOLO export of your own, `.tflite` or `.onnx`, to use in place of a trained model."""
    labels: list[str] | None = Field(None, min_length=1, max_length=1000)
    """The labels of that model's classes, in their order; by default the names in its file."""
    dataset: ConfigPath | None = None
    """A folder in YOLO text format, on which `yolo` and `faster-rcnn` train in place of the samples."""
    steps: int | None = Field(None, ge=10, le=1_000_000)
    """How many batches training takes; by default a few minutes' worth."""
    cnn_layers: Literal[2, 4] = 4
    """How many convolutions `cnn` and `cnn-svm` have."""
    pretrained: bool = True
    """`faster-rcnn` starts from ImageNet weights, which its first training downloads."""
    weights: ConfigPath | None = None
    """A folder with the `model.safetensors` of `pretrained`; by default it is downloaded once."""
    threads: int = Field(1, ge=1, le=64)
    """The threads that run a network on the line."""
    delegate: str | None = Field(None, min_length=1, max_length=4096)
    """The library of a LiteRT delegate, such as `/usr/lib/libvx_delegate.so`."""
    delegate_options: dict[str, str] = Field(default_factory=dict, max_length=100)
    """Handed to that delegate."""
    provider: Literal["cpu", "cuda", "tensorrt"] | None = None
    """Runs the float network on this provider of ONNX Runtime, in place of the int8 one on LiteRT."""

    @model_validator(mode="after")
    def _one_runtime(self) -> DeepSettings:
        if self.delegate and self.provider:
            raise ValueError("a delegate is for LiteRT and a provider is for ONNX Runtime: set only one")
        return self


class FeatureSettings(Settings):
    use: tuple[FeatureKind, ...] = Field(("hog", "lbp", "shape", "size", "colour"), min_length=1)
    """What may describe a part. `train` finds how much `size` and `colour`, with grain, should count."""
    straighten: bool = True
    """Turn each part to its axis and take the belt away. Without it, the cut-out is described as it lies."""
    side_px: int = Field(64, ge=16, le=256)
    """Each part is stretched to a square of this side."""
    hog_cell_px: int = Field(8, ge=2, le=128)
    """The side of a HOG cell."""
    hog_bins: int = Field(9, ge=2, le=36)
    """The number of gradient directions."""
    hog_interpolate: bool = True
    """Share each pixel's vote between neighbouring directions and cells."""
    lbp_cell_px: int = Field(16, ge=4, le=256)
    """The side of an LBP cell."""
    lbp_mapping: Literal["plain", "uniform", "invariant"] = "uniform"
    """256, 59 or 10 patterns a cell; `invariant` does not change when the part turns."""
    square_root: bool = True
    """Take the square root of histograms, so that a few large counts do not rule the distances."""

    @model_validator(mode="after")
    def _cells_fit(self) -> FeatureSettings:
        if set(self.use) <= {"size", "colour"}:
            raise ValueError("`use` needs hog, lbp, gabor or shape")
        if not all(1 <= self.side_px // cell <= 16 for cell in (self.hog_cell_px, self.lbp_cell_px)):
            raise ValueError("side_px must hold 1 to 16 cells of hog_cell_px and of lbp_cell_px")
        if self.side_px < 2 * self.hog_cell_px:
            raise ValueError("side_px must hold a HOG block, which is two cells wide")
        return self


class MethodSettings(Settings):
    reduction: Reducer = "pca"
    """How features are made fewer: principal components, a random projection, or non-negative factors."""
    dimensions: int | None = Field(None, ge=2, le=1024)
    """How many features the reduction leaves; by default it grows with the number of samples."""
    neighbours: int | None = Field(None, ge=1, le=100)
    """The k of `knn`; by default cross-validation chooses it."""
    distance: Distance = "euclidean"
    """The distance of `knn`."""


class ClassifierSettings(MethodSettings):
    backend: Backend = "svm"
    """What `train` trains."""
    strictness: float = Field(0.5, ge=0, le=1)
    """Higher rejects more good parts and lets fewer wrong ones pass. It needs no new training."""
    features: FeatureSettings = Field(default_factory=FeatureSettings)
    """What `svm`, `knn`, `bayes` and `pretrained` see of a part. A model keeps those of its training."""
    deep: DeepSettings = Field(default_factory=DeepSettings)
    """The neural back ends."""

    @property
    def scorer(self) -> Classic:
        """What classifies features: an SVM, unless the back end names another."""
        return self.backend if self.backend in ("knn", "bayes") else "svm"
