"""A lesson: the parts that are taught under one label in one go, wherever they come from."""

import logging
import queue
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edge.parts import SortedPart, Step
from models.base.errors import BeltsortError
from models.base.pictures import Picture, write_picture
from models.geometry import measure
from models.parts import Sample, View
from models.samples.sheet import contact_sheet
from models.samples.store import SampleStore

log = logging.getLogger(__name__)
SKIPPED = {
    "partial": "cut off by the edge",
    "touching": "touching another part",
    "fault": "seen during a fault",
    "empty": "with no part in the photo",
}
IDLE_LIMIT_S = 120.0
"""A lesson that was forgotten must not take the next shift's parts."""
MOST_WAITING = 32
STOP_PATIENCE_S = 5.0
LEAST_PARTS = 5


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

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if error and self._taught:
            log.warning("%d parts of %s are stored, from before the failure.", self.parts, self.label)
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

    def add(self, views: Sequence[View], reason: str | None = None, origin: str = "part") -> None:
        """The one way in: from a camera, photos, the running line or a reject in the journal."""
        if reason in SKIPPED or not views:
            self.skipped[reason if reason in SKIPPED else "partial"] += 1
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


def sheet_file(store: SampleStore, label: str | None) -> Path:
    return store.folder.with_name("sheets") / f"{label or 'all kinds'}.jpg"


class LiveLesson:
    """Teaches from the running line, which owns the camera. It stores the parts on a thread of its own."""

    def __init__(self, samples_dir: Path, label: str, count: int, since_t: float) -> None:
        self.teaching = True
        self._lesson = Lesson(SampleStore(samples_dir), label, count)
        self._since_t = since_t
        self._error: str | None = None
        self._waiting: queue.SimpleQueue[SortedPart | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._learn, name="lesson", daemon=True)
        self._thread.start()

    def take(self, step: Step) -> None:
        for part in step.parts:
            # Records come late: parts that had passed the camera before the lesson are of other kinds.
            if self.teaching and part.record.t >= self._since_t and self._waiting.qsize() < MOST_WAITING:
                self._waiting.put(part)

    def stop(self) -> None:
        self._waiting.put(None)
        self._thread.join(STOP_PATIENCE_S)

    def progress(self) -> dict[str, Any]:
        teaching, lesson = self.teaching, self._lesson
        return {
            "teaching": teaching,
            "label": lesson.label,
            "count": lesson.count,
            "parts": lesson.parts,
            "skipped": lesson.skipped.total(),
            "names": [] if teaching else lesson.names,
            "failure": self._error,
        }

    def _learn(self) -> None:
        try:
            with self._lesson as lesson, suppress(queue.Empty):
                taught_t = time.monotonic()
                while not lesson.complete and (left_s := taught_t + IDLE_LIMIT_S - time.monotonic()) > 0:
                    if not (part := self._waiting.get(timeout=left_s)):
                        break
                    before = lesson.parts
                    lesson.add(part.views, part.record.reason, f"line-{part.record.id}")
                    if lesson.parts > before:
                        taught_t = time.monotonic()
        except (BeltsortError, OSError) as error:
            self._error = str(error)
        finally:
            self.teaching = False


def proportions(mask: Picture) -> tuple[float, float, float]:
    """Its area with holes filled, that as a share of its convex hull, and its length over its width."""
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    area, (length, width) = max(sum(map(cv2.contourArea, contours)), 1), measure(mask)
    return (
        area,
        area / max(cv2.contourArea(cv2.convexHull(np.concatenate(contours))), 1),
        (length + 1) / (width + 1),
    )


def clumps_among(parts: dict[str, tuple[float, float, float]]) -> list[str]:
    """Those that are too large and of another shape. A larger size of the same shape is no clump."""
    if len(parts) < LEAST_PARTS:
        return []
    table = np.array(list(parts.values()))
    area, solidity, slenderness = (table / np.median(table, axis=0)).T
    clumps = (area > 1.3) & (solidity < 0.7)
    if np.mean(np.abs(area - 1) < 0.12) > 0.6:  # a kind of one size
        clumps |= (area > 1.6) & ((np.abs(solidity - 1) > 0.1) | (np.abs(slenderness - 1) > 0.15))
    return [name for name, clump in zip(parts, clumps, strict=True) if clump]
