"""The `classifier.deep` section of the config."""

from typing import Literal

from pydantic import Field, model_validator

from models.base.settings import ConfigPath, Settings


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
