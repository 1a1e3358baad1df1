"""Teaches a kind from the parts that the running line sees, since the line owns the camera."""

import queue
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from edge.parts import SortedPart
from models.base.errors import BeltsortError
from models.samples.store import SampleStore

IDLE_LIMIT_S = 120.0
"""A lesson that was forgotten must not take the next shift's parts."""
MOST_WAITING = 32
STOP_PATIENCE_S = 5.0


class LiveLesson:
    """Stores the parts on a thread of its own."""

    def __init__(self, samples_dir: Path, label: str, count: int, since_t: float) -> None:
        from calibration.teach import Lesson  # most runs never teach

        self.teaching = True
        self._lesson = Lesson(SampleStore(samples_dir), label, count)
        self._since_t = since_t
        self._error: str | None = None
        self._waiting: queue.SimpleQueue[SortedPart | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._learn, name="lesson", daemon=True)
        self._thread.start()

    def see(self, parts: Sequence[SortedPart]) -> None:
        for part in parts:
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
                    lesson.take(part.views, part.record.reason, f"line-{part.record.id}")
                    if lesson.parts > before:
                        taught_t = time.monotonic()
        except (BeltsortError, OSError) as error:
            self._error = str(error)
        finally:
            self.teaching = False
