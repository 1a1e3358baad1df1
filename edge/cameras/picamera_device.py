"""Our calls to picamera2. They run in a `Helper`: keep to Python 3.10, and import nothing of beltsort."""

import os
from typing import Any


class PiDevice:
    def __init__(self) -> None:
        # Each attempt at a lost camera is a new process, whose greeting would fill the log.
        os.environ.setdefault("LIBCAMERA_LOG_LEVELS", "*:WARN")
        from picamera2 import Picamera2

        self._cameras = Picamera2

    def attached(self) -> list[tuple[str, str]]:
        """The model and the place of each camera."""
        return [(info["Model"], info["Id"]) for info in self._cameras.global_camera_info()]

    def open(self, number: int) -> None:
        self._camera = self._cameras(number)

    def start(self, size: list[int], controls: dict[str, Any]) -> list[str]:
        """Returns the names of the camera's controls."""
        main = {"size": tuple(size), "format": "RGB888"}  # which is blue first in memory
        self._camera.configure(self._camera.create_video_configuration(main=main, controls=controls))
        self._camera.start()
        return list(self._camera.camera_controls)

    def range_of(self, control: str) -> list[float]:
        return [float(end) for end in self._camera.camera_controls[control][:2]]

    def set_controls(self, values: dict[str, Any]) -> None:
        self._camera.set_controls(
            {name: tuple(v) if isinstance(v, list) else v for name, v in values.items()}
        )

    def reading(self, name: str, timeout_s: float) -> Any:
        """One entry of the next frame's metadata."""
        return self._camera.wait(self._camera.capture_metadata(wait=False), timeout=timeout_s).get(name)

    def frame(self, timeout_s: float) -> tuple[Any, int]:
        """The next picture, and the sensor's time of it in nanoseconds."""
        job = self._camera.capture_arrays(["main"], wait=False)
        (image,), metadata = self._camera.wait(job, timeout=timeout_s)
        return image, metadata["SensorTimestamp"]

    def close(self) -> None:
        self._camera.close()
