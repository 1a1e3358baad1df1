"""Trains, stores and loads a model, whichever back end it has. One file holds all of it."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import cast, get_args

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from models.base.errors import BeltsortError
from models.base.files import Bundle, load_bundle, save_bundle, write_atomic
from models.classifiers.recogniser import ClassicRecogniser, fit_classic
from models.defects.settings import InspectionSettings
from models.parts import Inspector, Recogniser, Sample, View
from models.samples import SampleStore
from models.settings import Classic, ClassifierSettings
from models.training_report import TrainingReport, report_training

VERSION = 1
MOST_KINDS = 200
MOST_VIEWS = 100_000

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    backend: str
    recogniser: Recogniser
    inspector: Inspector | None = None
    surfaces: bool = False
    """It was taught from whole photos, not from parts cut out of them."""

    @property
    def labels(self) -> Sequence[str]:
        return self.recogniser.labels


def fit_recogniser(
    samples: Sequence[Sample], belts: Sequence[View], settings: ClassifierSettings, *, crops: bool = False
) -> tuple[Bundle, TrainingReport]:
    """With `crops`, the views are whole pictures with no outline to go by."""
    validation = None
    if settings.backend in get_args(Classic):
        import scipy.linalg  # noqa: F401 (it brings a BLAS of its own, which has to be there to be limited)

        with threadpool_limits(1):  # on matrices this small, more threads only spin
            bundle, validation = fit_classic(samples, cast(Classic, settings.backend), settings)
    else:
        from models.detectors import backend as deep

        bundle = deep.train(settings.backend, samples, belts, settings, crops=crops)
    bundle.meta["backend"] = settings.backend
    report = report_training(settings.backend, samples, validation)
    report.advice += bundle.meta.get("notes", [])
    return bundle, report


def load_recogniser(bundle: Bundle, settings: ClassifierSettings) -> Recogniser:
    if bundle.meta["backend"] in get_args(Classic):
        return ClassicRecogniser(bundle, settings.strictness)
    from models.detectors import backend as deep

    return deep.load(bundle, settings)


def train_model(
    samples_dir: Path,
    model_file: Path,
    settings: ClassifierSettings,
    inspection: InspectionSettings | None = None,
    mm_per_px: float | None = None,
    marked_dir: Path | None = None,
) -> TrainingReport:
    """Samples that were taught before the line had a scale are taken to be at `mm_per_px`."""
    store = SampleStore(samples_dir)
    _check_store(store)
    samples = [_at_scale(sample, mm_per_px) for sample in store.load()]
    if not samples and not (settings.deep.dataset and settings.backend in ("yolo", "faster-rcnn")):
        raise BeltsortError(
            f"There are no samples in {samples_dir}.", "Teach each kind: beltsort teach LABEL"
        )
    belts = [] if settings.backend in get_args(Classic) else store.belts()
    recogniser, report = fit_recogniser(samples, belts, settings)
    model = Bundle(children={"recogniser": recogniser})
    if inspection:
        from models.defects import backend as defects

        model.children["inspector"] = defects.train(samples, inspection, marked_dir, settings)
    now = datetime.now(UTC)
    report.model = (
        f"{settings.backend}-{now:%Y%m%d-%H%M%S}-{hashlib.sha256(str(now).encode()).hexdigest()[:4]}"
    )
    surfaces = bool(samples) and all(sample.views[0].mask.all() for sample in samples)
    model.meta = {"name": report.model, "surfaces": surfaces}
    _keep_previous(model_file)
    save_bundle(model_file, model, "model", VERSION)
    return report


def has_model(model_file: Path, settings: ClassifierSettings) -> bool:
    return settings.deep.model is not None or model_file.exists()


def read_model(model_file: Path) -> Bundle:
    if not model_file.exists():
        raise BeltsortError(
            f"There is no model {model_file}.",
            "Run `beltsort teach LABEL` for each kind, then `beltsort train`.",
        )
    return load_bundle(model_file, "model", VERSION)


def load_model(
    model_file: Path, settings: ClassifierSettings, inspection: InspectionSettings | None = None
) -> Model:
    """Compiled and warm, so that the first part is no slower than the rest."""
    if own := settings.deep.model:
        from models.detectors import backend as deep

        stored = read_model(model_file) if inspection else Bundle()
        model = Model(own.name, "yolo", deep.load_own(settings))
    else:
        stored = read_model(model_file)
        backend = stored.children["recogniser"].meta["backend"]
        if backend != settings.backend:
            log.warning(
                "The model is %s; classifier.backend: %s takes a new `beltsort train`.",
                backend,
                settings.backend,
            )
        recogniser = load_recogniser(stored.children["recogniser"], settings)
        model = Model(stored.meta["name"], backend, recogniser, surfaces=stored.meta["surfaces"])
    disc = cv2.circle(np.zeros((64, 64), np.uint8), (32, 32), 20, 255, -1)
    model.recogniser.recognise([View(cv2.merge([disc] * 3), disc)])
    if not inspection:
        return model
    from models.defects import backend as defects

    learnt = stored.children.get("inspector", Bundle())
    return replace(model, inspector=defects.load(learnt, inspection, model.labels))


def restore_model(model_file: Path) -> str:
    """Swap the model with the previous one, and give the name of the one now in use."""
    previous = _previous(model_file)
    if not previous.exists():
        raise BeltsortError(
            f"There is no previous model {previous}.", "One is kept from the second `train` on."
        )
    name, content = read_model(previous).meta["name"], previous.read_bytes()
    replaced = model_file.read_bytes() if model_file.exists() else content
    write_atomic(model_file, content)
    write_atomic(previous, replaced)
    return name


def _previous(model_file: Path) -> Path:
    return model_file.with_suffix(f".previous{model_file.suffix}")


def _keep_previous(model_file: Path) -> None:
    try:
        read_model(model_file)
    except BeltsortError:
        return  # a missing or damaged model must not push a good one out
    write_atomic(_previous(model_file), model_file.read_bytes())


def _check_store(store: SampleStore) -> None:
    kinds = store.index()
    for label in kinds:  # people make folders by hand too
        store.spelt_as_stored(label)
    views = sum(len(paths) for parts in kinds.values() for paths in parts.values())
    if len(kinds) > MOST_KINDS or views > MOST_VIEWS:
        raise BeltsortError(
            f"{views} views of {len(kinds)} kinds is too many: the limits are {MOST_VIEWS} and {MOST_KINDS}.",
            "Remove some with `beltsort samples remove`, or give each product its own recipe.",
        )


def _at_scale(sample: Sample, mm_per_px: float | None) -> Sample:
    return replace(
        sample, views=[replace(view, mm_per_px=view.mm_per_px or mm_per_px) for view in sample.views]
    )
