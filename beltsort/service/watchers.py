"""What follows the loop without being part of it."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from beltsort.calibrating import pin_frame_size
from beltsort.config import Config
from beltsort.parts_file import PartsFile
from beltsort.service.status_text import headline
from beltsort.service.systemd import notify
from edge.cameras.camera import Frame
from edge.faults import Fault, FaultBoard
from edge.line import Step
from edge.parts import SortedPart

FEED_EVERY_S = 1.0
MOST_WAITING = 50_000
CLOSING_PATIENCE_S = 10.0
STALE_S, LAG_WINDOW_S = 0.25, 10.0
FALLING_BEHIND = Fault(
    "falling_behind",
    "Most frames are late or follow lost ones, so good parts may be rejected.",
    "Stop other work on this machine, lower camera.fps, narrow the ROI, or choose a faster back end.",
    warning=True,
)


class Watchdog:
    """Only a loop that turns feeds it. A named fault is no reason for a restart."""

    def __init__(self, status: Callable[[], dict[str, Any]]) -> None:
        self._status = status
        self._due_t = 0.0

    def __call__(self, frame: Frame | None, step: Step) -> None:
        if (now := time.monotonic()) >= self._due_t:
            self._due_t = now + FEED_EVERY_S
            notify(f"READY=1\nWATCHDOG=1\nSTATUS={headline(self._status())[:1000]}")


class LagAlarm:
    """Names the cause when a machine that cannot keep up would show only as a rise in rejects."""

    def __init__(self, faults: FaultBoard) -> None:
        self._faults = faults
        self._due_t = self._balance = 0.0

    def __call__(self, frame: Frame | None, step: Step) -> None:
        now = time.monotonic()
        if frame:
            self._balance += 1 if frame.dropped or now - frame.t > STALE_S else -1
        if now >= self._due_t:
            self._faults.follow("lag", [FALLING_BEHIND] if self._due_t and self._balance > 0 else [])
            self._due_t, self._balance = now + LAG_WINDOW_S, 0


class FrameSizeKeeper:
    """Stores the camera's frame size once, so that another size is refused and misplaces no gate."""

    def __init__(self, config: Config) -> None:
        self._config, self._kept = config, False

    def __call__(self, frame: Frame | None, step: Step) -> None:
        if frame and not self._kept:
            self._kept = True
            threading.Thread(target=self._keep, args=frame.image.shape[:2], name="frame size").start()

    def _keep(self, height: int, width: int) -> None:
        with suppress(OSError):  # the journal tells of a disk that fails
            pin_frame_size(self._config, (width, height))


class PartsWriter:
    """Writes from a thread, so that a slow disk or a pipe that no one reads cannot hold up a gate."""

    def __init__(self, path: Path, faults: FaultBoard) -> None:
        self._path, self._file, self._faults = path, PartsFile(path), faults
        self._waiting: queue.SimpleQueue[SortedPart | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._write, name="parts", daemon=True)
        self._thread.start()

    def __call__(self, frame: Frame | None, step: Step) -> None:
        for part in step.parts:
            if self._waiting.qsize() < MOST_WAITING:
                self._waiting.put(SortedPart(part.record, views=()))
            else:
                self._warn("it takes records too slowly")

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join(CLOSING_PATIENCE_S)

    def _write(self) -> None:
        while part := self._waiting.get():
            try:
                self._file.add([part])
            except OSError as error:
                self._warn(str(error))
        with suppress(OSError):  # it has been reported
            self._file.close()

    def _warn(self, why: str) -> None:
        cause = f"Records are missing from {self._path}: {why}."
        self._faults.report(Fault("parts_file_incomplete", cause, "The journal has them.", warning=True))
