"""A Raspberry Pi camera, through picamera2, which Pi OS builds for its own Python alone."""

import sys
import time
from contextlib import closing, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from edge.cameras.camera import Frame
from edge.cameras.live import Attached, GapCounter, LiveCamera, kernel_time
from edge.cameras.picamera_device import PiDevice
from edge.cameras.settings import CameraSettings
from models.base.errors import BeltsortError
from models.base.helper import Helper, LibraryError, system_python

DEFAULT_SIZE = (1280, 720)
CONTROL_DELAY_FRAMES = 8
"""A new setting shows in the frames only after those already on their way."""
CONTROLS = {
    "exposure_us": "ExposureTime",
    "gain": "AnalogueGain",
    "white_balance": "ColourGains",
    "focus": "LensPosition",
}
MANUAL_FOCUS = 0
SET_UP_S = 15.0
ANSWER_S = 1.0
"""What the helper may take beyond the wait for a frame."""


class PiCamera(LiveCamera):
    @staticmethod
    def attached(settings: CameraSettings) -> list[Attached]:
        try:
            with closing(_picamera2()) as device:
                cameras = enumerate(device.call("attached", within_s=SET_UP_S))
        except LibraryError as error:
            raise BeltsortError(f"picamera2 lists no cameras: {error}.", "Try: rpicam-hello") from error
        except BeltsortError:
            if Path("/proc/device-tree/model").exists():
                raise
            return []  # no board of this kind has a Pi camera
        return [Attached(f"picamera:{n}", model) for n, (model, place) in cameras if "usb" not in place]

    def adjust(self, key: str, value: Any = None) -> Any:
        control = CONTROLS.get(key, "")
        if control not in self._controls:
            return None
        value = value if value is not None else self._wait_for("reading", control)
        if value is None:
            return None
        if key == "focus":
            self._ask("set_controls", {"AfMode": MANUAL_FOCUS, control: float(value)})
        else:  # giving a value turns its automatic off; 0 would turn it on
            self._ask("set_controls", {control: round(value) if key == "exposure_us" else value or 1.0})
        got = [self._wait_for("reading", control) for _ in range(CONTROL_DELAY_FRAMES)][-1]
        return tuple(got) if key == "white_balance" and got else got

    def _start(self) -> None:
        self._device = self._cleanup.enter_context(closing(_picamera2()))
        number = self.name.partition(":")[2].strip()
        if not number.isdecimal() or int(number) >= len(self._ask("attached")):
            raise self._lost("is not there")
        self._ask("open", int(number), failure="does not open, or another program uses it")
        self._cleanup.callback(self._stop)
        controls = {"FrameRate": self._settings.fps} if self._settings.fps else {}
        size = self._settings.size or DEFAULT_SIZE
        self._controls = self._ask("start", size, controls, failure="does not start")
        if "LensPosition" in self._controls:
            self.focus_range = tuple(self._ask("range_of", "LensPosition"))
        self._fps = 1e6 / self._wait_for("reading", "FrameDuration")
        self._gaps = GapCounter()

    def _stop(self) -> None:
        with suppress(BeltsortError, LibraryError):  # the end of its process frees the camera too
            self._device.call("close", within_s=ANSWER_S)

    def _fetch(self) -> Frame:
        image, taken_ns = self._wait_for("frame")
        t = kernel_time(taken_ns / 1e9, time.monotonic())
        return Frame(image, t, self._gaps.dropped_before(t))

    def _wait_for(self, method: str, *arguments: Any) -> Any:
        return self._ask(method, *arguments, self._patience_s, within_s=self._patience_s + ANSWER_S)

    def _ask(self, method: str, *arguments: Any, within_s: float = SET_UP_S, failure: str = "failed") -> Any:
        try:
            return self._device.call(method, *arguments, within_s=within_s)
        except LibraryError as error:
            if error.kind == "TimeoutError":
                raise self._lost(f"has sent no frame for {self._patience_s:g} s") from error
            raise self._lost(f"{failure}: {error}") from error


def _picamera2() -> Helper:
    python = sys.executable if find_spec("picamera2") else system_python()
    return Helper(PiDevice, python, "picamera2", "For a Pi camera, run: sudo apt install python3-picamera2")
