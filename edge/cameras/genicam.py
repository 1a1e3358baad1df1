"""GigE Vision, USB3 Vision and other GenICam cameras, through harvesters and a GenTL producer."""

import contextlib
import ctypes
import ipaddress
import logging
import os
import signal
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from edge.cameras.camera import Frame
from edge.cameras.genicam_nodes import NODES_ADVICE, Nodes, genicam_errors, optional
from edge.cameras.host_limits import (
    MORE_USB_MEMORY,
    PLAIN_PACKET_BYTES,
    largest_packet_bytes,
    usb_memory_bytes,
)
from edge.cameras.live import Attached, DeviceClock, LiveCamera
from edge.cameras.pixels import to_picture
from edge.cameras.settings import CameraSettings
from models.base.errors import BeltsortError, import_extra

log = logging.getLogger(__name__)
BUFFER_BYTES = 48_000_000
USB_MEMORY_SHARE = 0.8
"""The rest is for the producer's own headers, and for other devices."""
POLL_S = 0.05
JUMBO_PATIENCE_S, JUMBO_INCOMPLETE = 2.0, 3
CONTROLS = {
    "exposure_us": ("ExposureAuto", ["ExposureTime", "ExposureTimeAbs"]),
    "gain": ("GainAuto", ["Gain", "GainRaw"]),
}
"""The node that makes it automatic, and its names in the standard and in older cameras."""
PACKET_SIZE = ("GevSCPSPacketSize", "DeviceStreamChannelPacketSize")
FRAME_TRIGGERS = ("FrameStart", "ExposureStart", "AcquisitionStart")
"""What starts one frame: in the standard, on IDS cameras, and on Basler's oldest."""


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
        nodes = self._nodes
        if key in CONTROLS:
            automatic, names = CONTROLS[key]
            return nodes.set(*names, to=value) if nodes.set(automatic, to="Off") in ("Off", None) else None
        if key != "white_balance" or nodes.set("BalanceWhiteAuto", to="Off") not in ("Off", None):
            return None
        ratios = tuple(
            nodes.set("BalanceRatio", "BalanceRatioAbs", to=ratio)
            for colour, ratio in zip(("Red", "Blue"), value or (None, None), strict=True)
            if nodes.set("BalanceRatioSelector", to=colour) == colour
        )
        return ratios if len(ratios) == 2 and None not in ratios else None

    def _start(self) -> None:
        self._errors = genicam_errors()
        self._format_names = import_extra("harvesters.util.pfnc", "genicam").dict_by_ints
        self._incomplete = 0
        """Buffers that lacked a part, since the last whole one."""
        try:
            self._connect()
        except self._errors as error:
            raise BeltsortError(
                f"The camera {self.name} does not open: {error}.",
                "Close the maker's viewer, which may hold it. A GigE camera needs an address in this "
                "machine's subnet, and a USB one the installer's udev rule.",
            ) from error
        try:
            self._configure()
            self._fit_packets()
            self._acquirer.num_buffers = self._buffer_count()
            self._acquirer.start()
        except self._errors as error:
            shared = f"If cameras share Linux's memory for USB, it may be too small. {MORE_USB_MEMORY}"
            raise BeltsortError(
                f"The camera {self.name} does not start: {error}.",
                shared if self._is_usb else "Try the same settings in the maker's viewer.",
            ) from error
        self._clock = DeviceClock()
        self._last_id: int | None = None
        self._arrived = time.monotonic()
        self._step_s = 0.0

    def _connect(self) -> None:
        harvester = discover(self._settings, self._cleanup)
        serial = self.name.partition(":")[2].strip()
        devices = [device.property_dict for device in harvester.device_info_list]
        serials = [device["serial_number"] for device in devices]
        if serial not in serials:
            raise self._lost(f"is not there; the serial numbers found are: {', '.join(serials) or 'none'}")
        self._is_usb = devices[serials.index(serial)].get("tl_type") in ("U3V", "USB3")
        on_interrupt = signal.getsignal(signal.SIGINT)
        acquirer = self._acquirer = harvester.create(serials.index(serial))
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, on_interrupt)  # harvesters took Ctrl-C for itself
        self._cleanup.callback(self._disconnect)
        self._nodes = Nodes(self.name, acquirer.remote_device.node_map)
        acquirer.timeout_period_on_client_fetch_call = POLL_S
        acquirer.timeout_period_on_update_event_data_call = 10  # ms; the default wakes 1,000 times a second
        counter = import_extra("harvesters.core", "genicam").Callback()
        counter.emit = self._count_incomplete
        acquirer.add_callback(acquirer.Events.INCOMPLETE_BUFFER, counter)

    def _count_incomplete(self, context: object = None) -> None:
        self._incomplete += 1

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
        settings, nodes = self._settings, self._nodes
        nodes.set("AcquisitionMode", to="Continuous")
        self._clear_triggers()
        for name, text in settings.nodes.items():
            self._confirm(name, *nodes.set_text(name, text), NODES_ADVICE)
        if settings.pixel_format:
            got = nodes.set("PixelFormat", to=settings.pixel_format)
            offered = ", ".join(nodes.choices("PixelFormat"))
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
            nodes.set("AcquisitionFrameRateAuto", to="Off")  # this and the second spelling are older FLIR's
            nodes.set("AcquisitionFrameRateEnable", "AcquisitionFrameRateEnabled", to=True)
        self._fps = nodes.set("AcquisitionFrameRate", "AcquisitionFrameRateAbs", to=settings.fps)
        if settings.trigger:
            self._arm_trigger(settings.trigger)
        self._tick_hz = nodes.get("GevTimestampTickFrequency") or optional(
            self._acquirer.device, "timestamp_frequency"
        )

    def _clear_triggers(self) -> None:
        """Any that another program left on would hold the camera up. The frame's own stays selected."""
        selectors = self._nodes.choices("TriggerSelector")
        self._frame_trigger = next((name for name in FRAME_TRIGGERS if name in selectors), None)
        for selector in (*selectors, self._frame_trigger):
            self._nodes.set("TriggerSelector", to=selector)
            self._nodes.set("TriggerMode", to="Off")

    def _arm_trigger(self, source: str) -> None:
        """Last of all, since many cameras lock a trigger's other nodes while it is on."""
        nodes = self._nodes
        nodes.set("TriggerSelector", to=self._frame_trigger)
        nodes.set("TriggerMode", to="Off")
        offered = f"It offers: {', '.join(nodes.choices('TriggerSource')) or 'none'}."
        self._confirm("trigger", source, nodes.set("TriggerSource", to=source), offered)
        self._confirm("TriggerMode", "On", nodes.set("TriggerMode", to="On"), "Remove camera.trigger.")

    def _set_pair(self, first: str, second: str, values: tuple[int, int]) -> tuple[Any, Any]:
        return self._nodes.set(first, to=values[0]), self._nodes.set(second, to=values[1])

    def _buffer_count(self) -> int:
        payload_bytes = self._nodes.get("PayloadSize") or BUFFER_BYTES // 4
        fewest = max(2, self._acquirer.min_num_buffers)
        wanted = max(min(BUFFER_BYTES // payload_bytes, 32), 4, fewest)
        if not (self._is_usb and (limit_bytes := usb_memory_bytes())):
            return int(wanted)
        room = int(USB_MEMORY_SHARE * limit_bytes // payload_bytes)
        if room < fewest:
            raise BeltsortError(
                f"{self.name} needs {fewest} buffers of {payload_bytes / 2**20:.1f} MB, and Linux allows "
                f"{limit_bytes // 2**20} MB for all of USB.",
                MORE_USB_MEMORY,
            )
        return int(min(wanted, room))

    def _fit_packets(self) -> None:
        """No larger than this machine's port carries. Whether the switches do shows once frames flow."""
        self._packet_bytes = self._nodes.get(*PACKET_SIZE)
        if self._packet_bytes:
            address = self._nodes.get("GevCurrentIPAddress")
            most = address and largest_packet_bytes(str(ipaddress.IPv4Address(address)))
            self._limit_packets(most or self._packet_bytes, "this machine's port carries no more")
        self._jumbo_untried = (self._packet_bytes or 0) > PLAIN_PACKET_BYTES

    def _limit_packets(self, most_bytes: int, why: str) -> None:
        if self._packet_bytes > most_bytes:
            self._packet_bytes = self._nodes.set(*PACKET_SIZE, to=most_bytes)
            log.info("%s now sends packets of %d bytes: %s.", self.name, self._packet_bytes, why)

    def _give_up_jumbo_if_lost(self) -> None:
        silent = not self._settings.trigger and time.monotonic() - self._arrived > JUMBO_PATIENCE_S
        if silent or self._incomplete >= JUMBO_INCOMPLETE:
            self._acquirer.stop()
            self._limit_packets(PLAIN_PACKET_BYTES, "larger ones did not arrive")
            self._jumbo_untried, self._incomplete = False, 0
            self._acquirer.start()

    def _silence(self) -> BeltsortError:
        if self._incomplete:
            network = (
                "Give it a gigabit port of its own, raise GevSCPD in camera.nodes, or lower camera.fps. "
                "`beltsort check` looks at this machine's receive buffers."
            )
            return BeltsortError(
                f"The camera {self.name} sends frames, but each lacks a part: its link loses data.",
                "Give it a USB 3 port with no hub, or lower camera.fps." if self._is_usb else network,
            )
        if trigger := self._settings.trigger:
            return BeltsortError(
                f"The camera {self.name} has had no pulse on {trigger} for {self._patience_s:g} s.",
                "Check its cable and trigger. If the pulses stop with the belt, raise camera.timeout_s.",
            )
        if self._packet_bytes and self._last_id is None:
            return BeltsortError(
                f"The camera {self.name} answers, but no whole frame of its stream has arrived.",
                "Let UDP from its address through this machine's firewall.",
            )
        return super()._silence()

    def _fetch(self) -> Frame | None:
        try:
            buffer = self._acquirer.try_fetch(timeout=POLL_S, is_raw=True)
            if buffer is None:  # nothing yet, or an incomplete one
                if self._jumbo_untried:
                    self._give_up_jumbo_if_lost()
                return None
            self._jumbo_untried, self._incomplete = False, 0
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
        raw = np.frombuffer(buffer.raw_buffer, np.uint8, offset=optional(buffer, "image_offset") or 0)
        image = to_picture(
            raw,
            self._format_names.get(optional(buffer, "pixel_format")) or self._nodes.get("PixelFormat"),
            optional(buffer, "width") or self._nodes.get("Width"),
            optional(buffer, "height") or self._nodes.get("Height"),
            optional(buffer, "padding_x") or 0,
        )
        return Frame(image, arrived if t is None else t, self._dropped_before(optional(buffer, "frame_id")))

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
        if nanoseconds := optional(buffer, "timestamp_ns"):
            return float(nanoseconds / 1e9)
        return float((optional(buffer, "timestamp") or 0) / self._tick_hz) if self._tick_hz else 0.0

    def _dropped_before(self, frame_id: int | None) -> int:
        last_id, self._last_id = self._last_id, frame_id
        if last_id is None or frame_id is None or frame_id == last_id:
            return 0
        if frame_id < last_id:  # GigE Vision 1 counts from 1 to 65,535; anything else has started again
            return (frame_id - last_id - 1) % 65_535 if 60_000 < last_id <= 65_535 else 0
        return frame_id - last_id - 1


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
