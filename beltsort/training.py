"""Teaching and training under a config, for the commands and the page alike."""

import logging
from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from beltsort.config import Config
from beltsort.wiring import load_geometry, open_source
from calibration.teach import Lesson
from calibration.teach_photos import read_cases
from edge.cameras.settings import kind_of
from models.base.errors import BeltsortError
from models.base.pictures import is_picture
from models.evaluation.scores import LabelledPhotos
from models.evaluation.training import TrainingReport
from models.model import train_model
from models.samples.store import SampleStore, list_parts

CAMERA_PARTS = 30
VIDEO_SUFFIXES = (".avi", ".gif", ".m4v", ".mkv", ".mov", ".mp4", ".webm")

log = logging.getLogger(__name__)


def teach_from(config: Config, label: str, sources: Sequence[str], count: int | None, whole: bool) -> Lesson:
    """With no source, from the configured camera. Ctrl-C ends the lesson and keeps its parts."""
    sources = [each for source in sources or [config.camera.source] for each in _with_its_videos(source)]
    files = [Path(source) for source in sources if kind_of(source) == "file"]
    if missing := [str(path) for path in files if not path.exists()]:
        raise BeltsortError(f"There is no {', '.join(missing)}.", "Name videos, photos or folders of photos.")
    photos = [path for path in files if path.is_dir() or is_picture(path)]
    if whole and len(photos) < len(sources):
        raise BeltsortError("--whole is for photos.", "Leave it out: a camera's parts are cut from the belt.")
    if len(files) < len(sources):
        count = count or CAMERA_PARTS
        log.info(
            "Feed %d parts of %s, apart and lying every way they can. Ctrl-C stops sooner.", count, label
        )
    geometry = load_geometry(config)
    with Lesson(SampleStore(config.samples_dir), label, count) as lesson, suppress(KeyboardInterrupt):
        if photos:
            # An empty belt looks like a steel sheet, so only an inspected label is a surface unasked.
            may_be_surface = None if lesson.label in config.inspection else False
            lesson.look_at(photos, geometry, config.segmentation, whole or may_be_surface)
        for source in sources:
            if Path(source) not in photos and not lesson.complete:
                with closing(open_source(config, source)) as camera:
                    origin = Path(source).stem if Path(source) in files else None
                    lesson.watch(camera, geometry, config.segmentation, origin)
    if not lesson.parts:
        raise BeltsortError(
            f"No whole, single part was seen. {lesson}",
            "Show parts apart and fully inside the ROI. If a sheet or board fills the photos, add --whole.",
        )
    return lesson


def _with_its_videos(source: str) -> list[str]:
    folder = Path(source)
    if kind_of(source) != "file" or not folder.is_dir():
        return [source]
    videos = [str(path) for path in sorted(folder.glob("[!.]*")) if path.suffix.lower() in VIDEO_SUFFIXES]
    return [*videos, source] if list_parts(folder) or not videos else videos


def train_from(config: Config) -> TrainingReport:
    mm_per_px, marked_dir = load_geometry(config).mm_per_px, config.recipe_dir / "marked"
    return train_model(
        config.samples_dir, config.model_file, config.classifier, config.inspection, mm_per_px, marked_dir
    )


def read_labelled(
    config: Config, folder: Path, whole: bool, taught: Collection[str] | None = None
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
