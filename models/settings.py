"""The `classifier` section of the config."""

from typing import Literal

from pydantic import Field

from models.base.settings import Settings
from models.detectors.settings import DeepSettings

Backend = Literal["svm", "knn", "bayes", "cnn", "cnn-svm", "yolo", "hybrid", "faster-rcnn"]


class ClassifierSettings(Settings):
    backend: Backend = "svm"
    """What `train` trains."""
    deep: DeepSettings = Field(default_factory=DeepSettings)
