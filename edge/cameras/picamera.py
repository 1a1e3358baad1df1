"""A Raspberry Pi camera, through picamera2."""

import time
from typing import Any

import numpy as np

from edge.cameras.camera import Frame
from edge.cameras.live import Attached, LiveCamera
from edge.cameras.timing import GapCounter, kernel_time
from models.base.errors import BeltsortError

DEFAULT_SIZE = (1280, 720)
CONTROL_DELAY_FRAMES = 8
"""A new setting shows in the frames only after those already on their way."""
CONTROLS = {"exposure_us": "ExposureTime", "gain": "AnalogueGain", "white_balance": "ColourGains"}


class PiCamera(LiveCamera):
    def adjust(self, key: str, value: Any = None) -> Any:
        control = CONTROLS.get(key, "")
        if control not in self._device.camera_controls:
            return None
        value = value if value is not None else self._metadata().get(control)
        if value is None:
            return None
        # Giving a value turns its automatic off; 0 would turn it on.
        self._device.set_controls({control: round(value) if key == "exposure_us" else value or 1.0})
        got = [self._metadata() for _ in range(CONTROL_DELAY_FRAMES)][-1].get(control)
        return tuple(got) if key == "white_balance" and got else got

    def _start(self) -> None:
        cameras, number = _picamera2(), self.name.partition(":")[2].strip()
        if not number.isdecimal() or int(number) >= len(cameras.global_camera_info()):
            raise self._lost("is not there")
        try:
            device = self._device = cameras(int(number))
        except RuntimeError as error:
            raise self._lost(f"does not open, or another program uses it: {error}") from error
        self._cleanup.callback(device.close)
        # libcamera's RGB888 is blue first in memory.
        main = {"size": self._settings.size or DEFAULT_SIZE, "format": "RGB888"}
        controls = {"FrameRate": self._settings.fps} if self._settings.fps else {}
        device.configure(device.create_video_configuration(main=main, controls=controls))
        device.start()
        self._fps = 1e6 / self._metadata()["FrameDuration"]
        self._gaps = GapCounter()

    def _fetch(self) -> Frame:
        (image,), metadata = self._wait_for(self._device.capture_arrays, ["main"])
        t = kernel_time(metadata["SensorTimestamp"] / 1e9, time.monotonic())
        return Frame(np.ascontiguousarray(image), t, self._gaps.dropped_before(t))

    def _metadata(self) -> dict[str, Any]:
        return dict(self._wait_for(self._device.capture_metadata))

    def _wait_for(self, capture: Any, *arguments: Any) -> Any:
        try:
            return self._device.wait(capture(*arguments, wait=False), timeout=self._patience_s)
        except TimeoutError as error:
            self._device.cancel_all_and_flush()
            raise self._lost(f"has sent no frame for {self._patience_s:g} s") from error


def attached() -> list[Attached]:
    cameras = enumerate(_picamera2().global_camera_info())
    return [Attached(f"picamera:{n}", info["Model"]) for n, info in cameras if "usb" not in info["Id"]]


def _picamera2() -> Any:
    try:
        from picamera2 import Picamera2
    except (ImportError, ValueError) as error:  # ValueError: it was built for another NumPy
        raise BeltsortError(
            f"A Pi camera needs picamera2, which did not load: {error}.",
            "Run `sudo apt install python3-picamera2`, and see docs/cameras.md.",
        ) from error
    return Picamera2
