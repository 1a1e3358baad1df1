"""Turns footage of one kind of part into samples."""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from calibration.meters import crop
from calibration.teach_clumps import clumps_among, proportions
from calibration.teach_photos import parts_in_photo, photos_by_part, shows_surfaces
from edge.cameras.camera import Camera
from edge.cameras.sources import frame_count, frames
from edge.vision.geometry import Geometry
from edge.vision.settings import SegmentationSettings
from edge.vision.stills import find_parts
from edge.vision.track import SeenPart
from edge.vision.watcher import BeltWatcher
from models.base.pictures import Picture, read_picture, write_picture
from models.base.progress import progress
from models.parts import Sample, View, whole_view
from models.samples.sheet import contact_sheet
from models.samples.store import SampleStore

SKIPPED = {
    "partial": "cut off by the edge",
    "touching": "touching another part",
    "fault": "seen during a fault",
    "empty": "with no part in the photo",
}
BELTS_A_SOURCE = 3

log = logging.getLogger(__name__)


class Lesson:
    """The parts taught under a label in one go. Each is stored at once; the end writes a contact sheet."""

    def __init__(self, store: SampleStore, label: str, count: int | None = None) -> None:
        self.store, self.label, self.count = store, store.spelt_as_stored(label), count
        self.skipped: Counter[str] = Counter()
        self.sheet: Path | None = None
        self._taught: dict[str, tuple[View, int]] = {}
        """Each part's first view, and how many it has."""
        self._proportions: dict[str, tuple[float, float, float]] = {}

    def __enter__(self) -> Lesson:
        return self

    def __exit__(self, *_: object) -> None:
        self._drop_clumps()
        if self._taught:
            self.sheet = sheet_file(self.store, self.label)
            samples = [Sample(self.label, name, [view]) for name, (view, _) in self._taught.items()]
            write_picture(self.sheet, contact_sheet(samples))

    def __str__(self) -> str:
        lines = [f"Taught {self.label}: {self.parts} parts, {self.views} views."]
        lines += [f"Skipped {count} {SKIPPED[why]}." for why, count in self.skipped.items()]
        return "\n".join(lines + ([f"Check them in {self.sheet}"] if self.sheet else []))

    @property
    def names(self) -> list[str]:
        return list(self._taught)

    @property
    def parts(self) -> int:
        return len(self._taught)

    @property
    def views(self) -> int:
        return sum(count for _, count in self._taught.values())

    @property
    def complete(self) -> bool:
        return self.count is not None and self.parts >= self.count

    def take(self, views: Sequence[View], flaw: str | None = None, origin: str = "part") -> None:
        if flaw in SKIPPED or not views:
            self.skipped[flaw if flaw in SKIPPED else "partial"] += 1
        elif not self.complete:
            name = self.store.add(self.label, views, origin)
            self._taught[name] = replace(views[0], frame=None), len(views)
            self._proportions[name] = proportions(views[0].mask)
            if self.complete:
                self._drop_clumps()

    def _drop_clumps(self) -> None:
        for name in clumps_among(self._proportions):
            self.store.remove(self.label, name)
            del self._taught[name], self._proportions[name]
            self.skipped["touching"] += 1

    def watch(
        self,
        camera: Camera,
        geometry: Geometry,
        segmentation: SegmentationSettings,
        origin: str | None = None,
    ) -> None:
        """Take the parts that pass a camera or a recording, until it ends or there are enough."""
        belts: list[Picture] = []
        try:
            for part in self._passing(camera, BeltWatcher(geometry, segmentation)):
                flaw = "fault" if part.interrupted else part.flaw
                self.take(part.views, flaw, origin or time.strftime("%Y%m%d-%H%M%S"))
                if len(belts) < BELTS_A_SOURCE and part.number % 3 == 1:
                    belts += [view.frame for view in part.views[:1] if view.frame is not None]
                if self.complete:
                    break
        finally:
            for belt in belts:
                self._keep_belt(belt, replace(geometry, lens=None), segmentation)

    def look_at(
        self,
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
        for name, paths in progress(parts, f"Teaching {self.label}"):
            if self.complete:
                break
            if whole:
                self.take([whole_view(read_picture(path), geometry.mm_per_px) for path in paths], origin=name)
                continue
            photos = [parts_in_photo(path, geometry, segmentation) for path in paths]
            self.skipped.update(filter(None, (photo[0].flaw if photo else "empty" for photo in photos)))
            good = [photo for photo in photos if photo and not photo[0].flaw]
            if len(paths) == 1:
                for sighting in good[0] if good else ():
                    self.take([sighting.view], sighting.flaw, name)
            elif good:
                self.take([photo[0].view for photo in good], origin=name)
        for path in [] if whole or not self._taught else firsts[:: len(firsts) // BELTS_A_SOURCE + 1]:
            self._keep_belt(geometry.prepare(read_picture(path)), replace(geometry, lens=None), segmentation)

    def _passing(self, camera: Camera, watcher: BeltWatcher) -> Iterator[SeenPart]:
        """A recording shows its progress in frames; a camera, which has no end, in parts."""
        total, told = frame_count(camera), set()
        for frame in progress(frames(camera), f"Teaching {self.label}", total) if total else frames(camera):
            for part in watcher.see(frame):
                yield part
                if not total and self.count:
                    log.info("%d of %d parts, %d skipped", self.parts, self.count, self.skipped.total())
            for fault in {fault for fault in watcher.faults if fault and fault.name not in told}:
                told.add(fault.name)
                log.warning("%s %s", fault.cause, fault.remedy)
        yield from watcher.finish()

    def _keep_belt(self, frame: Picture, geometry: Geometry, segmentation: SegmentationSettings) -> None:
        parts = np.zeros(frame.shape[:2], np.uint8)
        for sighting in find_parts(frame, geometry, segmentation):
            (x, y), (height, width) = sighting.view.origin, sighting.view.mask.shape
            parts[y : y + height, x : x + width] |= sighting.view.mask
        self.store.add_belt(crop(frame, geometry.roi), crop(parts, geometry.roi), geometry.mm_per_px)


def sheet_file(store: SampleStore, label: str | None) -> Path:
    return store.folder.with_name("sheets") / f"{label or 'all kinds'}.jpg"


def teach_camera(
    store: SampleStore,
    label: str,
    camera: Camera,
    geometry: Geometry,
    segmentation: SegmentationSettings,
    count: int | None = None,
) -> Lesson:
    with Lesson(store, label, count) as lesson:
        lesson.watch(camera, geometry, segmentation)
    return lesson
