"""`teach`: turns a camera, videos or photos of one kind of part into samples."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from beltsort.config import Config
from beltsort.jobs.photos import SURFACE_PROBES, Photos, photos_by_part
from beltsort.sinks.lesson import Lesson
from beltsort.wiring import load_geometry, open_source
from calibration.meters import crop
from edge.cameras.camera import Camera
from edge.cameras.sources import frame_count, frames, kind_of
from edge.parts import SeenPart
from edge.vision.geometry import Geometry
from edge.vision.pipeline import Vision
from edge.vision.settings import SegmentationSettings
from edge.vision.stills import PhotoPart, find_parts
from models.base.errors import BeltsortError
from models.base.pictures import Picture, is_picture, is_video, read_picture
from models.base.progress import progress
from models.parts import View
from models.samples.store import SampleStore, list_parts

CAMERA_PARTS = 30
BELTS_A_SOURCE = 3
OVERRUNNING, LEAST_OVERRUNNING = 0.1, 4
"""Where this share and number of the parts reach beyond their photos, that is how such parts are shown."""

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
    videos = [str(path) for path in sorted(folder.glob("[!.]*")) if is_video(path)]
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
    photos = Photos([paths[0] for _, paths in parts], geometry, segmentation)
    if whole is None:
        whole = photos.show_surfaces()
    elif not whole and len(parts) > SURFACE_PROBES:
        whole = photos.are_filled()
    cut: list[tuple[str, list[View]]] = []
    empty: list[tuple[str, Path]] = []
    filling, outlined = 0, []
    for name, paths in progress(parts, f"Teaching {lesson.label}"):
        if lesson.complete:
            break
        pictures = list(_readable(lesson, paths))
        if not pictures:
            continue
        if whole:
            lesson.add([photos.whole(picture) for _, picture in pictures], origin=name)
            continue
        found = {path: photos.parts_in(path, picture) for path, picture in pictures}
        filling += any(each and each[0].fills for each in found.values())
        if good := [each for each in found.values() if each and not each[0].flaw]:
            outlined.append(pictures[0][0])
            _teach_found(lesson, name, found, good)
        elif seen := [replace(each[0].view, frame=None) for each in found.values() if each]:
            cut.append((name, seen))
        else:
            empty.append((name, pictures[0][0]))
    overrun = len(cut) + filling >= max(OVERRUNNING * len(parts), LEAST_OVERRUNNING)
    if overrun and cut:
        log.info("%d of %d parts reach beyond the photo, so such parts are taught too.", len(cut), len(parts))
    for name, views in cut:
        lesson.add(views, None if overrun else "partial", name)
    for name, path in empty:
        lesson.add([photos.whole(read_picture(path))], None if overrun and filling else "empty", name)
    for path in outlined[:: len(outlined) // BELTS_A_SOURCE + 1]:
        _keep_belt(lesson, geometry.prepare(read_picture(path)), replace(geometry, lens=None), segmentation)


def _readable(lesson: Lesson, paths: Sequence[Path]) -> Iterator[tuple[Path, Picture]]:
    for path in paths:
        try:
            yield path, read_picture(path)
        except BeltsortError as error:
            log.warning("%s %s", error.cause, error.remedy)
            lesson.add([], "unreadable", path.name)


def _teach_found(
    lesson: Lesson, name: str, found: dict[Path, list[PhotoPart]], good: list[list[PhotoPart]]
) -> None:
    """Several photos are views of one part. One photo may show several parts."""
    if len(found) == 1:
        for part in good[0]:
            lesson.add([part.view], part.flaw, name)
        return
    lesson.add([each[0].view for each in good], origin=name)
    for path, each in found.items():
        if not each or each[0].flaw:
            lesson.add(
                [part.view for part in each[:1]], "partial" if each else "empty", f"{name}/{path.name}"
            )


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
    for part in find_parts(frame, geometry, segmentation):
        (x, y), (height, width) = part.view.origin, part.view.mask.shape
        parts[y : y + height, x : x + width] |= part.view.mask
    lesson.store.add_belt(crop(frame, geometry.roi), crop(parts, geometry.roi), geometry.mm_per_px)
