"""A model as one file: its recogniser and its inspections, trained, stored and loaded."""

import hashlib
import logging
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

import cv2
import numpy as np

from models.backends import BACKENDS, fit_recogniser, load_recogniser
from models.base.attic import Attic
from models.base.errors import BeltsortError
from models.base.files import Bundle, bundle_bytes, load_bundle, write_together
from models.defects.settings import InspectionSettings
from models.evaluation.training import TrainingReport
from models.parts import Inspector, Recogniser, Recognition, View, is_surface
from models.samples.store import SampleStore
from models.settings import ClassifierSettings
from models.stored import upgraded

VERSION = 2
MOST_KINDS = 200
MOST_VIEWS = 100_000

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    backend: str
    recogniser: Recogniser
    inspector: Inspector | None = None
    surfaces: bool | None = False
    """It was taught from whole photos, not from parts cut out of them. None if it was taught from both."""
    unscaled: bool = False
    """It knows its kinds' sizes only in pixels."""
    weakly_inspected: Sequence[str] = ()
    bins: Mapping[str, Hashable] = field(default_factory=dict)
    """Where each kind goes. Doubt between kinds that go the same way is no reason to reject a part."""

    def recognise(self, views: Sequence[View]) -> list[Recognition]:
        answers = self.recogniser.recognise(views)
        return [
            replace(each, label=each.best_guess) if self._one_bin(each.rivals) else each for each in answers
        ]

    def _one_bin(self, labels: Sequence[str]) -> bool:
        return len({self.bins.get(label) for label in labels}) == 1 and labels[0] in self.bins

    @property
    def labels(self) -> Sequence[str]:
        return self.recogniser.labels


def train_model(
    samples_dir: Path,
    model_file: Path,
    settings: ClassifierSettings,
    inspection: InspectionSettings | None = None,
    marked_dir: Path | None = None,
) -> TrainingReport:
    store = SampleStore(samples_dir)
    _check_store(store)
    samples = store.load()
    if not samples and not (settings.deep.dataset and BACKENDS[settings.backend].takes_dataset):
        raise BeltsortError(
            f"There are no samples in {samples_dir}.", "Teach each kind: beltsort teach LABEL"
        )
    belts = store.belts() if BACKENDS[settings.backend].detects else []
    recogniser, report = fit_recogniser(samples, belts, settings)
    model = Bundle(children={"recogniser": recogniser})
    if inspection:
        from models.defects.learning import train_inspections

        model.children["inspector"] = train_inspections(samples, inspection, marked_dir, settings)
        inspected = model.children["inspector"].children
        report.inspections = {label: learnt.meta["scores"] for label, learnt in inspected.items()}
    now = datetime.now(UTC)
    report.model = (
        f"{settings.backend}-{now:%Y%m%d-%H%M%S}-{hashlib.sha256(str(now).encode()).hexdigest()[:4]}"
    )
    whole = {is_surface(sample.views[0]) for sample in samples}
    surfaces = None if len(whole) > 1 else True in whole
    model.meta = {"name": report.model, "surfaces": surfaces}
    _replace_model(model_file, bundle_bytes(model, "model", VERSION))
    return report


def has_model(model_file: Path, settings: ClassifierSettings) -> bool:
    return settings.deep.model is not None or model_file.exists()


def read_model(model_file: Path) -> Bundle:
    if not model_file.exists():
        raise BeltsortError(
            f"There is no model {model_file}.",
            "Run `beltsort teach LABEL` for each kind, then `beltsort train`.",
        )
    return upgraded(load_bundle(model_file, "model", VERSION))


def load_model(
    model_file: Path, settings: ClassifierSettings, inspection: InspectionSettings | None = None
) -> Model:
    """Compiled and warm, so that the first part is no slower than the rest."""
    if own := settings.deep.model:
        from models.detectors.recognisers import load_own

        stored = read_model(model_file) if inspection else Bundle()
        model = Model(own.name, "yolo", load_own(settings))
    else:
        stored = read_model(model_file)
        backend = stored.children["recogniser"].meta["backend"]
        if backend != settings.backend:
            log.warning(
                "The model is %s; classifier.backend: %s takes a new `beltsort train`.",
                backend,
                settings.backend,
            )
        limits = stored.children["recogniser"].children.get("limits")
        recogniser = load_recogniser(stored.children["recogniser"], settings)
        model = Model(
            stored.meta["name"],
            backend,
            recogniser,
            surfaces=stored.meta["surfaces"],
            unscaled=bool(limits and not limits.meta["mm_per_px"]),
        )
    disc = cv2.circle(np.zeros((64, 64), np.uint8), (32, 32), 20, 255, -1)
    model.recogniser.recognise([View(cv2.merge([disc] * 3), disc)])
    if not inspection:
        return model
    from models.defects.inspector import load_inspector

    learnt = stored.children.get("inspector", Bundle())
    inspector = load_inspector(learnt, inspection, model.labels)
    return replace(model, inspector=inspector, weakly_inspected=inspector.weak)


def restore_model(model_file: Path) -> str:
    """Swap the model with the previous one, and give the name of the one now in use."""
    previous = _previous(model_file)
    if not previous.exists():
        raise BeltsortError(
            f"There is no previous model {previous}.", "One is kept from the second `train` on."
        )
    name, content = read_model(previous).meta["name"], previous.read_bytes()
    replaced = model_file.read_bytes() if model_file.exists() else content
    Attic(model_file.parent).keep_copy(model_file)  # for a power cut between the two
    write_together({model_file: content, previous: replaced})
    return name


def _previous(model_file: Path) -> Path:
    return model_file.with_suffix(f".previous{model_file.suffix}")


def _replace_model(model_file: Path, content: bytes) -> None:
    attic, previous = Attic(model_file.parent), _previous(model_file)
    try:
        read_model(model_file)
    except BeltsortError:  # a missing or damaged model must not push a good one out
        attic.keep_copy(model_file)
        write_together({model_file: content})
    else:
        attic.keep_copy(previous)
        write_together({previous: model_file.read_bytes(), model_file: content})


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
