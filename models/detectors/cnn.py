"""The `cnn` and `cnn-svm` back ends: a network that is shown each part, straightened, on its own."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from models.base.errors import import_extra
from models.base.files import Bundle
from models.base.pictures import as_colour, as_grey
from models.base.progress import progress
from models.classifiers.choice import UNTESTED_SHARPNESS, Classifier, fit_classifier, softmax
from models.classifiers.envelope import Envelope
from models.detectors.runtime import Network, open_network
from models.detectors.scenes import relit
from models.detectors.settings import DeepSettings
from models.features.pose import Pose, find_pose, straighten
from models.parts import Recognition, Sample, View

FEATURES = 128
"""The width of the fully connected layer."""
PATCH_PX = 40
STEPS = 1500
PATCHES_A_STEP, MOST_PATCHES = 16, 100_000
MOST_SVM_ROWS = 12_000
CHECKED_PATCHES, CALIBRATION_PATCHES = 1000, 64
ROUND = 0.85
"""A part this wide for its length has no axis to speak of."""


def _patch(view: View, pose: Pose) -> np.ndarray:
    image = as_colour(view.image)
    return straighten(cv2.bitwise_and(image, image, mask=view.mask), pose, (PATCH_PX, PATCH_PX))


def _varied_patch(view: View, pose: Pose, random: np.random.Generator) -> np.ndarray:
    """As the part might be seen another time: its axis a little off, or its other end first."""
    slimness = pose.width_px / pose.length_px
    turn = random.uniform(0, 2 * np.pi) if slimness > ROUND else random.normal(0, 0.1 * slimness)
    turn += np.pi * (random.random() < 0.15)
    longer, wider = np.exp(random.normal(0, 0.04, 2))
    pose = replace(
        pose, angle=pose.angle + turn, length_px=pose.length_px * longer, width_px=pose.width_px * wider
    )
    return _patch(replace(view, image=relit(as_colour(view.image), random, 0.25)), pose)


def _outputs(network: Network, patches: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    return np.vstack([network.run(patch)[0] for patch in patches])


def fit_patches(
    patches: np.ndarray, classes: np.ndarray, groups: np.ndarray, backend: str, settings: DeepSettings
) -> Bundle:
    """`patches` is uint8, count × height × width × channels. A group is the patches of one physical part."""
    training = import_extra("models.detectors.cnn_training", "train")
    conversion = import_extra("models.detectors.conversion", "train")
    network = training.train_cnn(patches, classes, settings.cnn_layers, settings.steps)
    order = np.random.default_rng(0).permutation(len(patches))
    files = conversion.convert(network, patches[order[:CALIBRATION_PATCHES]], any_size=False)
    checked = order[-CHECKED_PATCHES:]

    def right(network: Network) -> np.ndarray:
        return _outputs(network, patches[checked])[:, FEATURES:].argmax(1) == classes[checked]

    bundle = Bundle({"notes": [conversion.check_int8(files, right, "training pictures")]}, files)
    return with_svm(bundle, patches, classes, groups) if backend == "cnn-svm" else bundle


def with_svm(network: Bundle, patches: np.ndarray, classes: np.ndarray, groups: np.ndarray) -> Bundle:
    """Adds an SVM on the fully connected layer of the int8 network."""
    order = np.random.default_rng(0).permutation(len(patches))
    rows = np.union1d(order[:MOST_SVM_ROWS], np.unique(classes, return_index=True)[1])
    features = _outputs(open_network(network, DeepSettings()), patches[rows])[:, :FEATURES]
    svm = fit_classifier(features, classes[rows], groups[rows]).classifier
    # The network has seen these parts, so cross-validating only the SVM makes it too sure.
    svm.sharpness = min(svm.sharpness, UNTESTED_SHARPNESS)
    return replace(network, children={"svm": svm.bundle()})


def _resized(view: View, shape: Sequence[int]) -> np.ndarray:
    image = as_colour(view.image) if shape[2] == 3 else as_grey(view.image)
    return cv2.resize(image, (shape[1], shape[0]), interpolation=cv2.INTER_AREA).reshape(shape)


def train(backend: str, samples: Sequence[Sample], settings: DeepSettings, *, crops: bool) -> Bundle:
    """Crops are learnt as they are. Parts are straightened and varied, every kind as often as every other."""
    kinds = np.unique([sample.label for sample in samples], return_inverse=True)[1]
    views = [view for sample in samples for view in sample.views]
    groups = np.repeat(np.arange(len(samples)), [len(sample.views) for sample in samples])
    if crops:
        height, width, channels = np.atleast_3d(views[0].image).shape
        shape = [min(max(side, 8), PATCH_PX) for side in (height, width)] + [channels]
        patches = np.stack([_resized(view, shape) for view in views])
        bundle = fit_patches(patches, kinds[groups], groups, backend, settings)
        bundle.meta["crop_shape"] = shape
        return bundle
    steps, random = settings.steps or STEPS, np.random.default_rng(0)
    owns = [np.flatnonzero(kinds[groups] == kind) for kind in range(kinds.max() + 1)]
    each = PATCHES_A_STEP * min(steps, MOST_PATCHES // PATCHES_A_STEP) // len(owns)
    rows = np.concatenate([np.resize(own, max(each, len(own))) for own in owns])
    poses = [find_pose(view.mask) for view in views]
    patches = np.stack([_varied_patch(views[row], poses[row], random) for row in progress(rows, "Varying")])
    settings = settings.model_copy(update={"steps": steps})
    return fit_patches(patches, kinds[groups[rows]], groups[rows], backend, settings)


class PatchClassifier:
    def __init__(self, bundle: Bundle, settings: DeepSettings) -> None:
        self._network = open_network(bundle, settings)
        self._svm = Classifier.load(bundle.children["svm"]) if "svm" in bundle.children else None

    def probabilities(self, patches: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """Patches × classes."""
        outputs = _outputs(self._network, patches)
        return self._svm.probabilities(outputs[:, :FEATURES]) if self._svm else softmax(outputs[:, FEATURES:])


class CnnRecogniser:
    def __init__(self, bundle: Bundle, settings: DeepSettings, envelope: Envelope, strictness: float) -> None:
        self.labels = envelope.labels
        self._classifier, self._crop_shape = PatchClassifier(bundle, settings), bundle.meta.get("crop_shape")
        self._envelope, self._strictness = envelope, strictness

    def recognise(self, views: Sequence[View]) -> list[Recognition]:
        shape = self._crop_shape
        patches = [_resized(view, shape) if shape else _patch(view, find_pose(view.mask)) for view in views]
        probabilities = self._classifier.probabilities(patches).mean(0)
        return [self._envelope.judge(views, probabilities, self._strictness)]
