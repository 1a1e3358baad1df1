"""Trains the deep back ends: what each network is shown, at what scale, and whether its int8 holds.

The networks themselves are in `train/`, which alone imports torch.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from models.base.errors import BeltsortError, import_extra
from models.base.files import Bundle
from models.base.pictures import as_colour, read_picture
from models.base.progress import progress
from models.classifiers import recogniser as classic
from models.classifiers.classifier import UNTESTED_SHARPNESS, fit_classifier
from models.classifiers.limits import fit_limits
from models.detectors.cnn import FEATURES, PATCH_PX, outputs_of, patch_of, resized
from models.detectors.dataset import BoxedPhoto, DatasetScenes, read_dataset
from models.detectors.detections import boxes_of, overlaps
from models.detectors.finders import LEAST_PART_SCORE, Finder, YoloFinder
from models.detectors.scenes import ComposedScenes, Scenes, TrainingScene, relit
from models.geometry import Pose, find_pose, measure, relative_scale, usual_scale
from models.networks.runtime import Network, open_network
from models.parts import Sample, View, is_surface
from models.settings import ClassifierSettings, DeepSettings

USUAL_PART_PX, LONGEST_PART_PX = 64, 160
"""How long parts are to the network, which sees 90 px each way."""
LARGEST_FRAME_PX = 1280
CHECKED_SCENES, CALIBRATION_SCENES, CHECK_PX = 100, 24, 192

CNN_STEPS = 1500
PATCHES_A_STEP, MOST_PATCHES = 16, 100_000
MOST_SVM_ROWS = 12_000
CHECKED_PATCHES, CALIBRATION_PATCHES = 1000, 64
ROUND = 0.85
"""A part this wide for its length has no axis to speak of."""


def _zoom_for(lengths: Sequence[float] | np.ndarray) -> float:
    return float(min(USUAL_PART_PX / np.median(lengths), LONGEST_PART_PX / np.percentile(lengths, 98)))


def _found(finder: Finder, scene: TrainingScene) -> np.ndarray:
    """For each part that lies wholly in the scene: is there a detection of its class on it?"""
    whole = ((scene.boxes >= 0) & (scene.boxes <= CHECK_PX)).all(1)
    found = [each for each in finder.find(scene.image) if each.score >= LEAST_PART_SCORE]
    boxes = boxes_of(np.array([each.shape for each in found]).reshape(-1, 5))
    same_class = scene.classes[:, None] == np.array([each.probabilities.argmax() for each in found])
    return ((overlaps(boxes_of(scene.shapes), boxes) >= 0.5) & same_class).any(1)[whole]


def _train(backend: str, scenes: Scenes, settings: DeepSettings) -> Bundle:
    if backend == "faster-rcnn":
        rcnn = import_extra("models.detectors.train.rcnn", "train")
        return Bundle({}, {"onnx": rcnn.train_rcnn(scenes, settings.steps, settings.pretrained)})
    conversion = import_extra("models.detectors.train.fitting", "train")
    network = import_extra("models.detectors.train.yolo", "train").train_yolo(scenes, settings.steps)
    random = np.random.default_rng(1)
    fresh = [scenes.draw(CHECK_PX, CHECK_PX, random) for _ in range(CALIBRATION_SCENES + CHECKED_SCENES)]
    examples = np.stack([scene.image for scene in fresh[:CALIBRATION_SCENES]])
    files = conversion.convert(network, examples, any_size=True)

    def right(network: Network) -> np.ndarray:
        return np.concatenate([_found(YoloFinder(network), scene) for scene in fresh[CALIBRATION_SCENES:]])

    return Bundle({"notes": [conversion.check_int8(files, right, "parts in new training scenes")]}, files)


def _train_on_samples(
    backend: str, samples: Sequence[Sample], belts: Sequence[View], settings: DeepSettings
) -> Bundle:
    if all(is_surface(sample.views[0]) for sample in samples):
        raise BeltsortError(
            f"{backend} finds parts on a belt, and these pictures show no belt around the parts.",
            "Choose svm or cnn for them.",
        )
    mm_per_px = usual_scale(samples)
    views = [sample.views[0] for sample in samples]
    zoom = _zoom_for([measure(view.mask)[0] * relative_scale(view, mm_per_px) for view in views])
    bundle = _train(backend, ComposedScenes(samples, belts, zoom, mm_per_px), settings)
    bundle.meta |= {"zoom": zoom, "mm_per_px": mm_per_px}
    bundle.children["limits"] = fit_limits(samples).bundle()
    return bundle


def train_on_photos(
    backend: str, labels: list[str], photos: Sequence[BoxedPhoto], settings: DeepSettings
) -> Bundle:
    boxes = np.concatenate([photo.boxes for photo in photos])
    native_px = max(read_picture(photos[0].path).shape)
    frame_px = min(_zoom_for((boxes[:, 2:] - boxes[:, :2]).max(1)), native_px, LARGEST_FRAME_PX)
    frame_px = 32 * max(2, round(frame_px / 32))
    bundle = _train(backend, DatasetScenes(labels, photos, frame_px), settings)
    bundle.meta |= {"frame_px": frame_px, "labels": labels}
    return bundle


def train_detector(
    samples: Sequence[Sample], belts: Sequence[View], settings: ClassifierSettings
) -> tuple[Bundle, None]:
    if settings.deep.dataset:
        labels, photos = read_dataset(settings.deep.dataset)
        taught = [photo for photo in photos if not photo.held_out]
        return train_on_photos(settings.backend, labels, taught, settings.deep), None
    return _train_on_samples(settings.backend, samples, belts, settings.deep), None


def train_hybrid(
    samples: Sequence[Sample], belts: Sequence[View], settings: ClassifierSettings
) -> tuple[Bundle, None]:
    bundle = _train_on_samples("hybrid", samples, belts, settings.deep)
    bundle.children["classic"] = classic.train(samples, belts, settings)[0]
    return bundle, None


def train_cnn(
    samples: Sequence[Sample], belts: Sequence[View], settings: ClassifierSettings
) -> tuple[Bundle, None]:
    bundle = _train_cnn(settings.backend, samples, settings.deep)
    bundle.children["limits"] = fit_limits(samples).bundle()
    return bundle, None


def _train_cnn(backend: str, samples: Sequence[Sample], settings: DeepSettings) -> Bundle:
    """Crops are learnt as they are. Parts are straightened and varied, every kind as often as every other."""
    kinds = np.unique([sample.label for sample in samples], return_inverse=True)[1]
    views = [view for sample in samples for view in sample.views]
    groups = np.repeat(np.arange(len(samples)), [len(sample.views) for sample in samples])
    if all(map(is_surface, views)):
        height, width, channels = np.atleast_3d(views[0].image).shape
        shape = [min(max(side, 8), PATCH_PX) for side in (height, width)] + [channels]
        patches = np.stack([resized(view, shape) for view in views])
        bundle = fit_patches(patches, kinds[groups], groups, backend, settings)
        bundle.meta["crop_shape"] = shape
        return bundle
    steps, random = settings.steps or CNN_STEPS, np.random.default_rng(0)
    owns = [np.flatnonzero(kinds[groups] == kind) for kind in range(kinds.max() + 1)]
    each = PATCHES_A_STEP * min(steps, MOST_PATCHES // PATCHES_A_STEP) // len(owns)
    rows = np.concatenate([np.resize(own, max(each, len(own))) for own in owns])
    poses = [find_pose(view.mask) for view in views]
    patches = np.stack([_varied_patch(views[row], poses[row], random) for row in progress(rows, "Varying")])
    settings = settings.model_copy(update={"steps": steps})
    return fit_patches(patches, kinds[groups[rows]], groups[rows], backend, settings)


def _varied_patch(view: View, pose: Pose, random: np.random.Generator) -> np.ndarray:
    """As the part might be seen another time: its axis a little off, or its other end first."""
    slimness = pose.width_px / pose.length_px
    turn = random.uniform(0, 2 * np.pi) if slimness > ROUND else random.normal(0, 0.1 * slimness)
    turn += np.pi * (random.random() < 0.15)
    longer, wider = np.exp(random.normal(0, 0.04, 2))
    pose = replace(
        pose, angle=pose.angle + turn, length_px=pose.length_px * longer, width_px=pose.width_px * wider
    )
    return patch_of(replace(view, image=relit(as_colour(view.image), random, 0.25)), pose)


def fit_patches(
    patches: np.ndarray, classes: np.ndarray, groups: np.ndarray, backend: str, settings: DeepSettings
) -> Bundle:
    """`patches` is uint8, count × height × width × channels. A group is the patches of one physical part."""
    training = import_extra("models.detectors.train.cnn", "train")
    conversion = import_extra("models.detectors.train.fitting", "train")
    network = training.train_cnn(patches, classes, settings.cnn_layers, settings.steps)
    order = np.random.default_rng(0).permutation(len(patches))
    files = conversion.convert(network, patches[order[:CALIBRATION_PATCHES]], any_size=False)
    checked = order[-CHECKED_PATCHES:]

    def right(network: Network) -> np.ndarray:
        return outputs_of(network, patches[checked])[:, FEATURES:].argmax(1) == classes[checked]

    bundle = Bundle({"notes": [conversion.check_int8(files, right, "training pictures")]}, files)
    return with_svm(bundle, patches, classes, groups) if backend == "cnn-svm" else bundle


def with_svm(network: Bundle, patches: np.ndarray, classes: np.ndarray, groups: np.ndarray) -> Bundle:
    """Adds an SVM on the fully connected layer of the int8 network."""
    order = np.random.default_rng(0).permutation(len(patches))
    rows = np.union1d(order[:MOST_SVM_ROWS], np.unique(classes, return_index=True)[1])
    features = outputs_of(open_network(network, DeepSettings()), patches[rows])[:, :FEATURES]
    svm = fit_classifier(features, classes[rows], groups[rows]).classifier
    # The network has seen these parts, so cross-validating only the SVM makes it too sure.
    svm.sharpness = min(svm.sharpness, UNTESTED_SHARPNESS)
    return replace(network, children={"svm": svm.bundle()})
