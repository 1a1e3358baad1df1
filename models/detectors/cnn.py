"""The `cnn` and `cnn-svm` back ends: a network that is shown each part, straightened, on its own."""

from collections.abc import Sequence

import cv2
import numpy as np

from models.base.files import Bundle
from models.base.pictures import as_colour, as_grey
from models.classifiers.classifier import Classifier, softmax
from models.classifiers.limits import KindLimits
from models.geometry import Pose, find_pose, straighten
from models.networks.runtime import Network, open_network
from models.parts import Recognition, View
from models.settings import ClassifierSettings, DeepSettings

FEATURES = 128
"""The width of the fully connected layer."""
PATCH_PX = 40


def patch_of(view: View, pose: Pose) -> np.ndarray:
    image = as_colour(view.image)
    return straighten(cv2.bitwise_and(image, image, mask=view.mask), pose, (PATCH_PX, PATCH_PX))


def outputs_of(network: Network, patches: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    return np.vstack([network.run(patch)[0] for patch in patches])


def resized(view: View, shape: Sequence[int]) -> np.ndarray:
    image = as_colour(view.image) if shape[2] == 3 else as_grey(view.image)
    return cv2.resize(image, (shape[1], shape[0]), interpolation=cv2.INTER_AREA).reshape(shape)


class PatchClassifier:
    def __init__(self, bundle: Bundle, settings: DeepSettings) -> None:
        self._network = open_network(bundle, settings)
        self._svm = Classifier.load(bundle.children["svm"]) if "svm" in bundle.children else None

    def probabilities(self, patches: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """Patches × classes."""
        outputs = outputs_of(self._network, patches)
        return self._svm.probabilities(outputs[:, :FEATURES]) if self._svm else softmax(outputs[:, FEATURES:])


class CnnRecogniser:
    def __init__(self, bundle: Bundle, settings: ClassifierSettings) -> None:
        self._classifier, self._crop_shape = (
            PatchClassifier(bundle, settings.deep),
            bundle.meta.get("crop_shape"),
        )
        self._limits, self._strictness = KindLimits.load(bundle.children["limits"]), settings.strictness
        self.labels = self._limits.labels

    def recognise(self, views: Sequence[View]) -> list[Recognition]:
        shape = self._crop_shape
        patches = [resized(view, shape) if shape else patch_of(view, find_pose(view.mask)) for view in views]
        probabilities = self._classifier.probabilities(patches).mean(0)
        return [self._limits.judge(views, probabilities, self._strictness)]
