"""Training under a config, for the command and the page alike; and the photos that score a model."""

import logging
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from beltsort.config import Config
from beltsort.jobs.photos import read_cases
from beltsort.wiring import load_geometry, unknown_scale
from models.evaluation.scores import LabelledPhotos
from models.evaluation.training import TrainingReport
from models.model import train_model
from models.samples.store import SampleStore

log = logging.getLogger(__name__)


def train_from(config: Config, same_position: bool = False) -> TrainingReport:
    """`same_position` says that samples with no scale were taken at the line's."""
    store, mm_per_px = SampleStore(config.samples_dir), load_geometry(config).mm_per_px
    if mm_per_px and (unscaled := store.without_scale()):
        if not same_position:
            raise unknown_scale(f"{len(unscaled)} pictures, such as {unscaled[0]}, were")
        store.give_scale(mm_per_px)
    marked_dir = config.recipe_dir / "marked"
    return train_model(
        config.samples_dir, config.model_file, config.classifier, config.inspection, marked_dir
    )


def read_labelled(
    config: Config, folder: Path, whole: bool | None, taught: Collection[str] | None = None
) -> list[LabelledPhotos]:
    deep = config.classifier.deep
    keep_frames = bool(deep.model or deep.dataset)  # these detectors look at whole frames
    cases = read_cases(folder, load_geometry(config), config.segmentation, whole, keep_frames)
    if taught is None:
        return cases
    spellings = {label.casefold(): label for label in taught} | {label: label for label in taught}
    cases = [
        replace(case, label=spellings.get(case.label) or spellings.get(case.label.casefold(), case.label))
        for case in cases
    ]
    if untaught := sorted({case.label for case in cases} - set(taught)):
        log.warning("Not taught, so never right, and best left unlabelled: %s", ", ".join(untaught))
    return cases
