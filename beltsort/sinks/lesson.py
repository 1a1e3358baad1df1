"""A lesson: the parts that are taught under one label in one go, wherever they come from."""

import logging
import queue
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

from edge.parts import SortedPart, Step
from models.base.errors import BeltsortError
from models.base.pictures import write_picture
from models.clumps import clumps_among
from models.geometry import shrunk
from models.parts import Sample, View
from models.samples.sheet import MAX_TILES, contact_sheet
from models.samples.store import SampleStore

log = logging.getLogger(__name__)
SKIPPED = {
    "partial": "cut off by the edge",
    "touching": "touching another part",
    "fault": "seen during a fault",
    "empty": "with no part in the photo",
    "unreadable": "that could not be read",
    "defect": "that the inspection rejected",
    "size": "out of tolerance",
}
IDLE_LIMIT_S = 120.0
"""A lesson that was forgotten must not take the next shift's parts."""
MOST_WAITING = 32
STOP_PATIENCE_S = 5.0
MOST_NAMED = 5


class Lesson:
    """The parts taught under a label in one go. Each is stored at once; the end writes a contact sheet."""

    def __init__(self, store: SampleStore, label: str, count: int | None = None) -> None:
        self.store, self.label, self.count = store, store.spelt_as_stored(label), count
        self.skipped: Counter[str] = Counter()
        self.sheet: Path | None = None
        self.skipped_sheet: Path | None = None
        self._taught: dict[str, tuple[View, int, str]] = {}
        """Each part's first view, how many it has, and where it came from."""
        self._left_out: list[Sample] = []
        """Each under its reason."""

    def __enter__(self) -> Lesson:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if error and self._taught:
            log.warning("%d parts of %s are stored, from before the failure.", self.parts, self.label)
        self._drop_clumps()
        if self._taught:
            self.sheet = sheet_file(self.store, self.label)
            samples = [Sample(self.label, name, [view]) for name, (view, _, _) in self._taught.items()]
            write_picture(self.sheet, contact_sheet(samples))
        if shown := [each for each in self._left_out if each.views]:
            self.skipped_sheet = sheet_file(self.store, self.label).parent / "skipped" / f"{self.label}.jpg"
            write_picture(self.skipped_sheet, contact_sheet(shown))

    def __str__(self) -> str:
        lines = [f"Taught {self.label}: {self.parts} parts, {self.views} views."]
        for why, count in self.skipped.items():
            origins = list(dict.fromkeys(each.part for each in self._left_out if each.label == SKIPPED[why]))
            named = ", ".join(origins[:MOST_NAMED]) + " and more" * (len(origins) > MOST_NAMED)
            lines.append(f"Skipped {count} {SKIPPED[why]}" + (f", from {named}." if named else "."))
        lines += [f"See those, with their outlines, in {self.skipped_sheet}"] if self.skipped_sheet else []
        return "\n".join(lines + ([f"Check what was taught in {self.sheet}"] if self.sheet else []))

    @property
    def names(self) -> list[str]:
        return list(self._taught)

    @property
    def parts(self) -> int:
        return len(self._taught)

    @property
    def views(self) -> int:
        return sum(count for _, count, _ in self._taught.values())

    @property
    def complete(self) -> bool:
        return self.count is not None and self.parts >= self.count

    def add(self, views: Sequence[View], reason: str | None = None, origin: str = "part") -> None:
        """The one way in: from a camera, photos, the running line or a reject in the journal."""
        if reason in SKIPPED or not views:
            self._skip(reason if reason in SKIPPED else "partial", origin, views)
        elif not self.complete:
            name = self.store.add(self.label, views, origin)
            self._taught[name] = replace(views[0], frame=None), len(views), origin
            if self.complete:
                self._drop_clumps()

    def _skip(self, reason: str, origin: str, views: Sequence[View]) -> None:
        self.skipped[reason] += 1
        if len(self._left_out) < MAX_TILES:
            self._left_out.append(
                Sample(SKIPPED[reason], origin, [View(*shrunk(view)[:2]) for view in views[:1]])
            )

    def _drop_clumps(self) -> None:
        for name in list(
            compress(self._taught, clumps_among([view for view, _, _ in self._taught.values()]))
        ):
            self.store.remove(self.label, name)
            view, _, origin = self._taught.pop(name)
            self._skip("touching", origin, [view])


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
                    lesson.add(part.views, part.flaw, f"line-{part.record.id}")
                    if lesson.parts > before:
                        taught_t = time.monotonic()
        except (BeltsortError, OSError) as error:
            self._error = str(error)
        finally:
            self.teaching = False
