"""Takes frames in real time, on a thread, so that capture never waits on processing."""

import contextlib
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from edge.cameras.camera import Camera, Frame
from edge.cameras.sources import frames
from edge.faults import Fault
from edge.ownership import InUse
from models.base.errors import BeltsortError

QUEUE_BYTES = 64_000_000
QUEUE_FRAMES = 256
RETRY_S = 0.5
RECORDING_LAG_S = 2.0
"""A recording can wait for room in the queue, so it loses no frame until it is this far behind."""
HUNG_S, HOPELESS_S = 2.0, 60.0
"""How long a driver may overrun its own timeout before that is a fault, and before the process gives up."""
HUNG = Fault("camera_lost", "The camera's driver has hung.", "Unplug the camera, plug it in, and restart.")


class Capture:
    """Keeps a camera open and queues its frames. When the queue is full, the oldest is dropped and counted.

    `open_source` must give frames on `time.monotonic()`: wrap a recording in `Paced`. If the source is
    `live`, a failure is a fault and it is opened again; otherwise `take` raises the failure. Within
    `timeout_s`, a live source must give its next frame or fail.
    """

    def __init__(self, open_source: Callable[[], Camera], *, live: bool, timeout_s: float = math.inf) -> None:
        self.fault: Fault | None = None
        """Why there are no frames. It clears with the next frame."""
        self._open_source = open_source
        self._live = live
        self._queue: deque[Frame] = deque()
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._over = False
        self._error: Exception | None = None
        self._had_frames = False
        self._timeout_s = timeout_s if live else math.inf
        self._answered_t = time.monotonic()
        self._thread = threading.Thread(target=self._work, name="capture", daemon=True)
        self._thread.start()

    @property
    def ended(self) -> bool:
        """The recording is over, and its last frame was taken."""
        return self._over and not self._queue and self._error is None

    def take(self, timeout_s: float) -> Frame | None:
        """The oldest frame that waits, or None if none comes in time."""
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._over, timeout_s)
            if self._queue:
                self._changed.notify_all()
                return self._queue.popleft()
            overrun_s = time.monotonic() - self._answered_t - self._timeout_s
            if overrun_s > HOPELESS_S:
                raise BeltsortError(HUNG.cause, HUNG.remedy)  # only a new process gets out of that call
            if overrun_s > HUNG_S and self._had_frames:
                self.fault = self.fault or HUNG
        if self._error:
            raise self._error
        return None

    def close(self) -> None:
        with self._changed:
            self._closing.set()
            self._changed.notify_all()
        self._thread.join(timeout=2.0)  # a driver that hangs must not hold up the exit

    def _work(self) -> None:
        while not self._closing.is_set():
            try:
                self._stream()
                break
            except Exception as error:  # drivers raise what they like
                if not self._live or (isinstance(error, InUse) and not self._had_frames):
                    self._error = error
                    break
                self.fault, self._answered_t = _fault_for(error), time.monotonic()
                self._closing.wait(RETRY_S)
        with self._changed:
            self._over = True
            self._changed.notify_all()

    def _stream(self) -> None:
        camera = self._open_source()
        try:
            for frame in frames(camera):
                if self._closing.is_set():
                    return
                self.fault, self._had_frames, self._answered_t = None, True, time.monotonic()
                self._put(frame)
        finally:
            with contextlib.suppress(Exception):  # a lost camera may also fail to close
                camera.close()

    def _put(self, frame: Frame) -> None:
        room = max(3, min(QUEUE_FRAMES, QUEUE_BYTES // frame.image.nbytes))
        with self._changed:
            if not self._live:
                patience_s = frame.t + RECORDING_LAG_S - time.monotonic()
                self._changed.wait_for(lambda: len(self._queue) < room or self._closing.is_set(), patience_s)
            self._queue.append(frame)
            while len(self._queue) > room:
                lost = self._queue.popleft()
                self._queue[0] = replace(self._queue[0], dropped=self._queue[0].dropped + lost.dropped + 1)
            self._changed.notify_all()


def _fault_for(error: Exception) -> Fault:
    if isinstance(error, BeltsortError):
        return Fault("camera_lost", error.cause, error.remedy)
    return Fault("camera_lost", f"The camera failed: {error!r}.", "Check its cable and power.")


class Paced:
    """Hands each frame over when it is due, with its time moved onto `time.monotonic()`."""

    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        self.offset_s: float | None = None
        """Add it to the source's own clock to get `time.monotonic()`. Known from the first frame."""

    def read(self) -> Frame | None:
        frame = self._camera.read()
        if frame is None:
            return None
        if self.offset_s is None:
            self.offset_s = time.monotonic() - frame.t
        due = frame.t + self.offset_s
        time.sleep(max(0.0, due - time.monotonic()))
        return replace(frame, t=due)

    def close(self) -> None:
        self._camera.close()
