"""USB and other V4L2 cameras, through OpenCV."""

import contextlib
import fcntl
import math
import os
import struct
import time
from pathlib import Path
from typing import Any

import cv2

from edge.cameras.camera import Frame
from edge.cameras.jpeg import whole_jpeg
from edge.cameras.live import Attached, GapCounter, LiveCamera, kernel_time
from edge.cameras.settings import CameraSettings
from models.base.errors import BeltsortError
from models.base.pictures import as_colour, as_grey

BUFFERS = 8
CONTROL_DELAY_S = 0.15
"""A new setting shows in the frames only after those already on their way."""
QUERYCAP, CAPABILITY = 0x80685600, struct.Struct("16s32s32sIII12x")
SET_CONTROL, AUTO_GAIN = 0xC008561C, 0x00980912
QUERY_CONTROL, CONTROL_RANGE, FOCUS = 0xC0445624, struct.Struct("II32siiiiI8x"), 0x009A090A
CAN_CAPTURE, NEEDS_MEDIA_CONTROLLER = 0x1001, 0x20000000
CONTROLS: dict[str, tuple[int, float, tuple[int, int] | None]] = {
    "exposure_us": (cv2.CAP_PROP_EXPOSURE, 100, (cv2.CAP_PROP_AUTO_EXPOSURE, 1)),
    "gain": (cv2.CAP_PROP_GAIN, 1, None),
    "white_balance_k": (cv2.CAP_PROP_WB_TEMPERATURE, 1, (cv2.CAP_PROP_AUTO_WB, 0)),
    "focus": (cv2.CAP_PROP_FOCUS, 1, None),
}
"""The property, the size of its step, and the switch that makes it manual."""


class V4l2Camera(LiveCamera):
    def __init__(self, source: str, settings: CameraSettings) -> None:
        super().__init__(source if source.startswith("/") else f"/dev/video{source[4:].strip()}", settings)

    @staticmethod
    def attached(settings: CameraSettings) -> list[Attached]:
        """By names that survive a replug, where there are any."""
        links = [*sorted(Path("/dev/v4l/by-path").glob("*")), *sorted(Path("/dev/v4l/by-id").glob("*"))]
        stable = {link.resolve(): link for link in links}
        found = []
        for node in sorted(Path("/dev").glob("video[0-9]*"), key=lambda node: (len(node.name), node)):
            try:
                with node.open("rb", buffering=0) as device:
                    _, card, _, _, _, can = CAPABILITY.unpack(
                        fcntl.ioctl(device, QUERYCAP, bytes(CAPABILITY.size))
                    )
            except OSError as error:
                found.append(Attached(str(node), f"{error.strerror}: is this user in the group `video`?"))
                continue
            if can & CAN_CAPTURE and not can & NEEDS_MEDIA_CONTROLLER:
                name = card.partition(b"\0")[0].decode(errors="replace")
                number = f"usb:{node.name.removeprefix('video')}"
                found.append(Attached(str(stable.get(node, number)), f"{name}, now {number}"))
        return found

    def adjust(self, key: str, value: Any = None) -> Any:
        if key not in CONTROLS:
            return None
        control, step, manual = CONTROLS[key]
        if manual:
            self._device.set(*manual)
            if self._device.get(manual[0]) != manual[1]:
                return None
        if key == "gain":
            self._stop_auto_gain()
        if value is not None:
            steps = max(round(value / step), int(value > 0))
            if self._device.get(control) == steps:  # the driver may skip what it believes to be set
                self._device.set(control, steps - 1 if steps > 1 else steps + 1)
            self._device.set(control, steps)
            self._adjusted_t = time.monotonic()
        got = self._device.get(control)
        return None if got < 0 else got * step

    def _stop_auto_gain(self) -> None:
        """OpenCV has no name for this switch. Most USB cameras lack it, and follow the exposure's."""
        with contextlib.suppress(OSError), Path(self.name).open("rb", buffering=0) as device:
            fcntl.ioctl(device, SET_CONTROL, struct.pack("Ii", AUTO_GAIN, 0))

    def _start(self) -> None:
        if not Path(self.name).exists():
            raise self._lost("is not there")
        if not os.access(self.name, os.R_OK | os.W_OK):
            raise BeltsortError(
                f"This user may not open {self.name}.", "Run: sudo usermod -aG video $USER, and log in again."
            )
        os.environ["OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT"] = "1"  # seconds; a stalled read otherwise takes 10
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # or each retry fills the log
        device = self._device = cv2.VideoCapture(self.name, cv2.CAP_V4L2)
        self._cleanup.callback(device.release)
        if not device.isOpened():
            raise self._lost("does not open: it is no camera, or another program uses it")
        settings = self._settings
        if settings.pixel_format:
            device.set(cv2.CAP_PROP_FOURCC, int.from_bytes(_fourcc(settings.pixel_format), "little"))
        if settings.size:
            device.set(cv2.CAP_PROP_FRAME_WIDTH, settings.size[0])
            device.set(cv2.CAP_PROP_FRAME_HEIGHT, settings.size[1])
        device.set(cv2.CAP_PROP_BUFFERSIZE, BUFFERS)
        if settings.fps:
            device.set(cv2.CAP_PROP_FPS, settings.fps)
        fourcc = (int(device.get(cv2.CAP_PROP_FOURCC)) & 0x7FFFFFFF).to_bytes(4, "little")
        if settings.pixel_format:
            self._confirm("pixel_format", settings.pixel_format.upper(), fourcc.decode("latin-1").strip())
        self._grey = fourcc in (b"GREY", b"Y10 ", b"Y12 ", b"Y16 ")
        self._fps = max(0.0, device.get(cv2.CAP_PROP_FPS)) or None
        self._is_jpeg = fourcc in (b"MJPG", b"JPEG")
        if self._is_jpeg:
            device.set(cv2.CAP_PROP_CONVERT_RGB, 0)  # OpenCV would pass the last frame off for a torn one
        self._gaps = GapCounter()
        self._adjusted_t = -math.inf
        self._await_stream()
        device.set(cv2.CAP_PROP_AUTOFOCUS, 0)  # hunting would blur parts and change the scale
        self.focus_range = self._range_of(FOCUS)

    def _await_stream(self) -> None:
        """Some drivers reset the controls as streaming starts, while they still read back as set."""
        give_up_t = time.monotonic() + self._patience_s
        while not self._grab():
            if time.monotonic() > give_up_t:
                raise self._silence()

    def _range_of(self, control: int) -> tuple[float, float] | None:
        with contextlib.suppress(OSError), Path(self.name).open("rb", buffering=0) as device:
            answer = fcntl.ioctl(device, QUERY_CONTROL, CONTROL_RANGE.pack(control, 0, b"", 0, 0, 0, 0, 0))
            least, most = CONTROL_RANGE.unpack(answer)[3:5]
            return (least, most) if 0 <= least < most else None
        return None

    def _grab(self) -> bool:
        asked = time.monotonic()
        grabbed = self._device.grab()
        if not grabbed and time.monotonic() - asked < 0.5:  # a stall takes the whole timeout
            raise BeltsortError(
                f"The camera {self.name} was unplugged, or refuses to stream.",
                "Check its cable. If another camera shares its USB bus, set camera.pixel_format: MJPG.",
            )
        return bool(grabbed)

    def _fetch(self) -> Frame | None:
        """A torn frame leaves a gap in the times, and so is counted."""
        if not self._grab():
            return None
        t = kernel_time(self._device.get(cv2.CAP_PROP_POS_MSEC) / 1000, time.monotonic())
        try:
            whole, image = self._device.retrieve()
        except cv2.error:  # an empty buffer
            return None
        if whole and self._is_jpeg:
            image = whole_jpeg(image.tobytes())
        if not whole or image is None:
            return None
        dropped = self._gaps.dropped_before(t)
        if t < self._adjusted_t + CONTROL_DELAY_S:
            return None
        return Frame(as_grey(image) if self._grey else as_colour(image), t, dropped)


def _fourcc(pixel_format: str) -> bytes:
    return pixel_format.upper().encode().ljust(4)[:4]
