"""Makes a recording, or the simulator, behave like a live camera."""

import time
from dataclasses import replace

from edge.cameras.camera import Camera, Frame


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
