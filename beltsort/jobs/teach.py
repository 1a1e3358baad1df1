"""`teach`: turns a camera, videos or photos of one kind of part into samples."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from beltsort.config import Config
from beltsort.jobs.photos import parts_in_photo, photos_by_part, shows_surfaces
from beltsort.sinks.lesson import Lesson
from beltsort.wiring import load_geometry, open_source
from calibration.meters import crop
from edge.cameras.camera import Camera
from edge.cameras.sources import frame_count, frames, kind_of
from edge.parts import SeenPart
from edge.vision.geometry import Geometry
from edge.vision.pipeline import Vision
from edge.vision.settings import SegmentationSettings
from edge.vision.stills import find_parts
from models.base.errors import BeltsortError
from models.base.pictures import Picture, is_picture, read_picture
from models.base.progress import progress
from models.parts import whole_view
from models.samples.store import SampleStore, list_parts

CAMERA_PARTS = 30
BELTS_A_SOURCE = 3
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
            teach_photos(lesson, photos, geometry, config.segmentation, whole or may_be_surface)
        for source in sources:
            if Path(source) not in photos and not lesson.complete:
                with closing(open_source(config, source)) as camera:
                    origin = Path(source).stem if Path(source) in files else None
                    teach_passing(lesson, camera, geometry, config.segmentation, origin)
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


def teach_camera(
    store: SampleStore,
    label: str,
    camera: Camera,
    geometry: Geometry,
    segmentation: SegmentationSettings,
    count: int | None = None,
) -> Lesson:
    with Lesson(store, label, count) as lesson:
        teach_passing(lesson, camera, geometry, segmentation)
    return lesson


def teach_passing(
    lesson: Lesson,
    camera: Camera,
    geometry: Geometry,
    segmentation: SegmentationSettings,
    origin: str | None = None,
) -> None:
    """Take the parts that pass a camera or a recording, until it ends or there are enough."""
    belts: list[Picture] = []
    try:
        for part in _passing(lesson, camera, Vision(geometry, segmentation)):
            lesson.add(part.views, part.reason, origin or time.strftime("%Y%m%d-%H%M%S"))
            if len(belts) < BELTS_A_SOURCE and part.number % 3 == 1:
                belts += [view.frame for view in part.views[:1] if view.frame is not None]
            if lesson.complete:
                break
    finally:
        for belt in belts:
            _keep_belt(lesson, belt, replace(geometry, lens=None), segmentation)


def teach_photos(
    lesson: Lesson,
    sources: Sequence[Path],
    geometry: Geometry,
    segmentation: SegmentationSettings,
    whole: bool | None = False,
) -> None:
    """Take the parts in photos, or each photo `whole`; with None, whole if they show no part."""
    parts = photos_by_part(sources)
    firsts = [paths[0] for _, paths in parts]
    if whole is None:
        whole = shows_surfaces(firsts, geometry, segmentation)
    for name, paths in progress(parts, f"Teaching {lesson.label}"):
        if lesson.complete:
            break
        if whole:
            lesson.add([whole_view(read_picture(path), geometry.mm_per_px) for path in paths], origin=name)
            continue
        photos = [parts_in_photo(path, geometry, segmentation) for path in paths]
        lesson.skipped.update(filter(None, (photo[0].flaw if photo else "empty" for photo in photos)))
        good = [photo for photo in photos if photo and not photo[0].flaw]
        if len(paths) == 1:
            for sighting in good[0] if good else ():
                lesson.add([sighting.view], sighting.flaw, name)
        elif good:
            lesson.add([photo[0].view for photo in good], origin=name)
    for path in [] if whole or not lesson.parts else firsts[:: len(firsts) // BELTS_A_SOURCE + 1]:
        _keep_belt(lesson, geometry.prepare(read_picture(path)), replace(geometry, lens=None), segmentation)


def _passing(lesson: Lesson, camera: Camera, vision: Vision) -> Iterator[SeenPart]:
    """A recording shows its progress in frames; a camera, which has no end, in parts."""
    total, told = frame_count(camera), set()
    for frame in progress(frames(camera), f"Teaching {lesson.label}", total) if total else frames(camera):
        seen = vision.see(frame)
        for part in seen.parts:
            yield part
            if not total and lesson.count:
                log.info("%d of %d parts, %d skipped", lesson.parts, lesson.count, lesson.skipped.total())
        for fault in {fault for fault in seen.faults if fault.name not in told}:
            told.add(fault.name)
            log.warning("%s %s", fault.cause, fault.remedy)
    yield from vision.finish().parts


def _keep_belt(
    lesson: Lesson, frame: Picture, geometry: Geometry, segmentation: SegmentationSettings
) -> None:
    parts = np.zeros(frame.shape[:2], np.uint8)
    for sighting in find_parts(frame, geometry, segmentation):
        (x, y), (height, width) = sighting.view.origin, sighting.view.mask.shape
        parts[y : y + height, x : x + width] |= sighting.view.mask
    lesson.store.add_belt(crop(frame, geometry.roi), crop(parts, geometry.roi), geometry.mm_per_px)
