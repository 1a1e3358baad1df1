"""GigE Vision, USB3 Vision and other GenICam cameras, through harvesters and a GenTL producer."""

import contextlib
import ctypes
import os
import signal
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from edge.cameras.camera import Frame
from edge.cameras.live import Attached, DeviceClock, LiveCamera
from edge.cameras.pixels import to_picture
from edge.cameras.settings import CameraSettings
from models.base.errors import BeltsortError, import_extra

BUFFER_BYTES = 48_000_000
POLL_S = 0.05
WRITABLE = (2, 4)
"""GenApi's access modes: write only, read and write."""
CONTROLS = {
    "exposure_us": ("ExposureAuto", ["ExposureTime", "ExposureTimeAbs"]),
    "gain": ("GainAuto", ["Gain", "GainRaw"]),
}
"""The node that makes it automatic, and its names in the standard and in older cameras."""
FPS = ["AcquisitionFrameRate", "AcquisitionFrameRateAbs"]


class GenicamCamera(LiveCamera):
    fetch_wait_s = 2 * POLL_S

    @staticmethod
    def attached(settings: CameraSettings) -> list[Attached]:
        with ExitStack() as cleanup:
            return [
                Attached(f"genicam:{info['serial_number']}", f"{info['vendor']} {info['model']}")
                for info in (device.property_dict for device in discover(settings, cleanup).device_info_list)
            ]

    def adjust(self, key: str, value: Any = None) -> Any:
        if key in CONTROLS:
            automatic, names = CONTROLS[key]
            return self._set(names, value) if self._set([automatic], "Off") in ("Off", None) else None
        if key != "white_balance" or self._set(["BalanceWhiteAuto"], "Off") not in ("Off", None):
            return None
        ratios = tuple(
            self._set(["BalanceRatio", "BalanceRatioAbs"], ratio)
            for colour, ratio in zip(("Red", "Blue"), value or (None, None), strict=True)
            if self._set(["BalanceRatioSelector"], colour) == colour
        )
        return ratios if len(ratios) == 2 and None not in ratios else None

    def _start(self) -> None:
        self._errors = (
            import_extra("genicam.gentl", "genicam").GenericException,
            import_extra("genicam.genapi", "genicam").GenericException,
        )
        self._format_names = import_extra("harvesters.util.pfnc", "genicam").dict_by_ints
        try:
            self._connect()
            self._configure()
            payload_bytes = self._set(["PayloadSize"]) or BUFFER_BYTES
            wanted = min(max(BUFFER_BYTES // payload_bytes, 4), 32)
            self._acquirer.num_buffers = max(wanted, self._acquirer.min_num_buffers)
            self._acquirer.start()
        except self._errors as error:
            raise self._lost(f"does not start, or another program uses it: {error}") from error
        self._clock = DeviceClock()
        self._last_id: int | None = None
        self._arrived = time.monotonic()
        self._step_s = 0.0

    def _connect(self) -> None:
        harvester = discover(self._settings, self._cleanup)
        serial = self.name.partition(":")[2].strip()
        serials = [device.property_dict["serial_number"] for device in harvester.device_info_list]
        if serial not in serials:
            raise self._lost(f"is not there; the serial numbers found are: {', '.join(serials) or 'none'}")
        on_interrupt = signal.getsignal(signal.SIGINT)
        self._acquirer = harvester.create(serials.index(serial))
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, on_interrupt)  # harvesters took Ctrl-C for itself
        self._cleanup.callback(self._disconnect)
        self._acquirer.timeout_period_on_client_fetch_call = POLL_S
        self._acquirer.timeout_period_on_update_event_data_call = (
            10  # ms; the default wakes 1,000 times a second
        )

    def _disconnect(self) -> None:
        try:
            self._acquirer.destroy()
        except self._errors:
            # An unplugged camera cannot be stopped. harvesters would try again at every later step, and so
            # never close the producer, which then shows no cameras until the process ends.
            self._acquirer._is_valid = False
            for module in (*self._acquirer.data_streams, self._acquirer.device):
                with contextlib.suppress(*self._errors):
                    module.close()

    def _configure(self) -> None:
        settings = self._settings
        self._set(["AcquisitionMode"], "Continuous")
        self._set(["TriggerSelector"], "FrameStart")
        self._set(["TriggerMode"], "On" if settings.trigger else "Off")
        if settings.trigger:
            self._confirm("trigger", settings.trigger, self._set(["TriggerSource"], settings.trigger))
        for name, text in settings.nodes.items():
            self._set_text(name, text)
        if settings.pixel_format:
            got = self._set(["PixelFormat"], settings.pixel_format)
            offered = ", ".join(getattr(self._node(["PixelFormat"]), "symbolics", ()))
            self._confirm("pixel_format", settings.pixel_format, got, f"It offers: {offered}.")
        if settings.sensor_offset:
            self._set_pair("OffsetX", "OffsetY", (0, 0))  # or the old offset would limit the new size
        if settings.size:
            self._confirm("size", settings.size, self._set_pair("Width", "Height", settings.size))
        if offset := settings.sensor_offset:
            self._confirm("sensor_offset", offset, self._set_pair("OffsetX", "OffsetY", offset))
        if settings.exposure_us:
            self.adjust("exposure_us", settings.exposure_us)  # a long one limits the frame rate
        if settings.fps:
            self._set(["AcquisitionFrameRateEnable"], True)
        self._fps = self._set(FPS, settings.fps)
        self._tick_hz = self._set(["GevTimestampTickFrequency"]) or self._ask(
            self._acquirer.device, "timestamp_frequency"
        )

    def _fetch(self) -> Frame | None:
        try:
            buffer = self._acquirer.try_fetch(timeout=POLL_S, is_raw=True)
            if buffer is None:  # nothing yet, or an incomplete one
                return None
            try:
                return self._frame_of(buffer)
            finally:
                buffer.parent.queue_buffer(buffer)
        except self._errors as error:
            raise self._lost(f"stopped: {error}") from error

    def _frame_of(self, buffer: Any) -> Frame | None:
        arrived = time.monotonic()
        t = self._clock.to_host(self._device_time(buffer), arrived)
        step_s, self._arrived = arrived - self._arrived, arrived
        paused, self._step_s = step_s > 1.5 * self._step_s, step_s
        if t is None and paused and self._discard_backlog():
            return None
        raw = np.frombuffer(buffer.raw_buffer, np.uint8, offset=self._ask(buffer, "image_offset") or 0)
        image = to_picture(
            raw,
            self._format_names.get(self._ask(buffer, "pixel_format")) or self._set(["PixelFormat"]),
            self._ask(buffer, "width") or self._set(["Width"]),
            self._ask(buffer, "height") or self._set(["Height"]),
            self._ask(buffer, "padding_x") or 0,
        )
        return Frame(image, arrived if t is None else t, self._dropped_before(self._ask(buffer, "frame_id")))

    def _discard_backlog(self) -> bool:
        """With no timestamps, nobody knows how old the frames are that piled up during a pause."""
        backlog: list[Any] = []
        while len(backlog) < self._acquirer.num_buffers and (
            waiting := self._acquirer.try_fetch(timeout=0.001, is_raw=True)
        ):
            backlog.append(waiting)
        for buffer in backlog:
            buffer.parent.queue_buffer(buffer)
        return bool(backlog)

    def _device_time(self, buffer: Any) -> float:
        if nanoseconds := self._ask(buffer, "timestamp_ns"):
            return float(nanoseconds / 1e9)
        return float((self._ask(buffer, "timestamp") or 0) / self._tick_hz) if self._tick_hz else 0.0

    def _dropped_before(self, frame_id: int | None) -> int:
        last_id, self._last_id = self._last_id, frame_id
        if last_id is None or frame_id is None or frame_id == last_id:
            return 0
        if frame_id < last_id:  # GigE Vision 1 counts from 1 to 65,535; anything else has started again
            return (frame_id - last_id - 1) % 65_535 if 60_000 < last_id <= 65_535 else 0
        return frame_id - last_id - 1

    def _ask(self, module: Any, name: str) -> Any:
        """Most of what GenTL can tell is optional."""
        with contextlib.suppress(AttributeError, *self._errors):
            return getattr(module, name)

    def _node(self, names: list[str]) -> Any:
        nodes = (self._ask(self._acquirer.remote_device.node_map, name) for name in names)
        return next((node for node in nodes if node is not None and node.get_access_mode() >= 2), None)

    def _set(self, names: list[str], value: Any = None) -> Any:
        """Write the nearest value that the first of these nodes takes, and read it back."""
        node = self._node(names)
        if node is not None and value is not None and node.get_access_mode() in WRITABLE:
            if not isinstance(value, str | bool):
                value = min(max(value, node.min), node.max)
                whole = isinstance(node.min, int)
                value = node.min + int(value - node.min) // node.inc * node.inc if whole else float(value)
            with contextlib.suppress(*self._errors):
                node.value = value
        return self._ask(node, "value")

    def _set_pair(self, first: str, second: str, values: tuple[int, int]) -> tuple[Any, Any]:
        return self._set([first], values[0]), self._set([second], values[1])

    def _set_text(self, name: str, text: str) -> None:
        advice = "Mend camera.nodes: the maker's viewer shows each node's name and values."
        node = self._node([name])
        if node is None:
            raise BeltsortError(f"{self.name} has no node {name}, or not in this mode.", advice)
        try:
            if hasattr(node, "execute"):
                node.execute()
                return
            kind = type(node.value)
            asked = {"true": True, "false": False}[text.lower()] if kind is bool else kind(text)
            node.value = asked
        except (ValueError, KeyError, *self._errors) as error:
            raise BeltsortError(f"{self.name} refuses {name}: {text} ({error}).", advice) from error
        self._confirm(name, asked, node.value, advice)


def producers(settings: CameraSettings) -> list[Path]:
    if settings.producer:
        return [settings.producer]
    folders = filter(None, os.environ.get("GENICAM_GENTL64_PATH", "").split(os.pathsep))
    return list(
        dict.fromkeys(file.resolve() for name in folders for file in sorted(Path(name).glob("*.cti")))
    )


def discover(settings: CameraSettings, cleanup: ExitStack) -> Any:
    """A Harvester that knows every camera. Each opening has its own, since an update closes its cameras."""
    files = producers(settings)
    if not files:
        raise BeltsortError(
            "There is no GenTL producer, the driver that a GenICam camera needs.",
            "Install the one from the camera's maker, and set camera.producer to its .cti file.",
        )
    harvester = import_extra("harvesters.core", "genicam").Harvester()
    cleanup.callback(harvester.reset)
    for file in files:
        try:  # harvesters would crash on a library that is no producer
            ctypes.CDLL(str(file.absolute())).GCInitLib  # noqa: B018
        except (OSError, AttributeError) as error:
            raise BeltsortError(
                f"{file} is no GenTL producer for this machine: {error}.",
                "Set camera.producer to the .cti file from the camera's maker.",
            ) from error
        harvester.add_file(str(file.absolute()))
    harvester.update()
    return harvester
