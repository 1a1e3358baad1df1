"""Cameras as their makers describe them, in doubles that are as strict."""

import time
from contextlib import closing
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from calibration.focus import find_focus
from edge.cameras import genicam, host_limits
from edge.cameras.camera import Frame
from edge.cameras.jpeg import whole_jpeg
from edge.cameras.pixels import to_picture
from edge.cameras.settings import CameraSettings
from edge.cameras.sources import open_camera
from edge.cameras.v4l2 import V4l2Camera
from models.base.errors import BeltsortError

SCENE = cv2.resize(
    np.random.default_rng(0).integers(0, 255, (30, 40, 3), np.uint8), (320, 240), interpolation=0
)
JPEG = cv2.imencode(".jpg", SCENE)[1].tobytes()


class Node:
    def __init__(self, value, choices=(), is_locked=lambda: False):
        self.value, self.symbolics, self.min, self.max, self.inc = value, choices, 0, 10**10, 1
        self.get_access_mode = lambda: 3 if is_locked() else 4


class TriggerMode:
    """It has a value for each selector."""

    def __init__(self, selector):
        self._selector, self.modes = selector, dict.fromkeys(selector.symbolics, "On")
        self.get_access_mode = lambda: 4

    @property
    def value(self):
        return self.modes[self._selector.value]

    @value.setter
    def value(self, mode):
        self.modes[self._selector.value] = mode


class Industrial:
    """An older FLIR whose triggers were left on. It stands for harvesters' acquirer too."""

    Events = SimpleNamespace(INCOMPLETE_BUFFER="incomplete")
    min_num_buffers = 1

    def __init__(self, transport="GEV", payload_bytes=256, link_bytes=9000):
        selector = Node("AcquisitionStart", ("AcquisitionStart", "FrameBurstStart", "FrameStart"))
        mode, enabled, automatic = TriggerMode(selector), Node(False), Node("Continuous")
        self.nodes = SimpleNamespace(
            TriggerSelector=selector,
            TriggerMode=mode,
            TriggerSource=Node("Software", ("Software", "Line1"), lambda: mode.value == "On"),
            TriggerActivation=Node("RisingEdge", is_locked=lambda: mode.value == "On"),
            AcquisitionFrameRateEnabled=enabled,
            AcquisitionFrameRateAuto=automatic,
            AcquisitionFrameRate=Node(7, is_locked=lambda: not enabled.value or automatic.value != "Off"),
            PayloadSize=Node(payload_bytes),
            PixelFormat=Node("Mono8"),
            Width=Node(16),
            Height=Node(16),
        )
        if transport == "GEV":
            self.nodes.GevSCPSPacketSize, self.nodes.GevCurrentIPAddress = Node(8192), Node(0x7F000001)
        self.property_dict = {"serial_number": "1", "tl_type": transport}
        self.remote_device, self.device = SimpleNamespace(node_map=self.nodes), None
        self.link_bytes = link_bytes
        self.start = self.stop = self.destroy = self.queue_buffer = lambda *_: None

    def add_callback(self, event, callback):
        self._on_incomplete = callback

    def try_fetch(self, timeout, is_raw):
        time.sleep(0.005)
        if "On" in self.nodes.TriggerMode.modes.values():
            return None
        if getattr(self.nodes, "GevSCPSPacketSize", Node(0)).value > self.link_bytes:
            return self._on_incomplete.emit(context=self)
        return SimpleNamespace(raw_buffer=bytes(256), parent=self, timestamp_ns=time.monotonic_ns())


@pytest.fixture
def plug(monkeypatch):
    pytest.importorskip("harvesters")

    def plug(device, **keys):
        harvester = SimpleNamespace(device_info_list=[device], create=lambda _: device)
        monkeypatch.setattr(genicam, "discover", lambda *_: harvester)
        monkeypatch.setattr("edge.cameras.live.FIRST_FRAME_S", 0.3)
        return closing(open_camera(CameraSettings(source="genicam:1", timeout_s=0.3, **keys)))

    return plug


def test_triggers_that_were_left_on_are_cleared_and_the_rate_is_set(plug):
    with plug(device := Industrial(), fps=20) as camera:
        assert camera.read() and device.nodes.AcquisitionFrameRate.value == 20


def test_a_trigger_is_turned_on_last_and_its_silence_is_named(plug):
    with plug(device := Industrial(), trigger="Line1", nodes={"TriggerActivation": "FallingEdge"}) as camera:
        assert device.nodes.TriggerSource.value == "Line1"
        assert [name for name, mode in device.nodes.TriggerMode.modes.items() if mode == "On"] == [
            "FrameStart"
        ]
        with pytest.raises(BeltsortError, match="no pulse on Line1"):
            camera.read()


@pytest.mark.parametrize(
    ("port", "link", "size"), [(9000, 9000, 8192), (1500, 1500, 1500), (9000, 1500, 1500)]
)
def test_packets_fit_the_port_and_the_switch(plug, monkeypatch, port, link, size):
    assert host_limits.largest_packet_bytes("127.0.0.1") >= 1500
    monkeypatch.setattr(genicam, "largest_packet_bytes", {"127.0.0.1": port}.get)
    with plug(device := Industrial(link_bytes=link)) as camera:
        assert camera.read() and device.nodes.GevSCPSPacketSize.value == size


def test_incomplete_frames_are_blamed_on_the_link(plug):
    with plug(Industrial(link_bytes=0)) as camera, pytest.raises(BeltsortError, match="link loses data"):
        camera.read()


def test_usb3_buffers_stay_within_the_kernels_limit(plug, monkeypatch, tmp_path):
    monkeypatch.setattr(host_limits, "USB_MEMORY_FILE", limit := tmp_path / "usbfs_memory_mb")
    for megabytes, buffers in (16, 6), (1000, 24), (0, 24):
        limit.write_text(f"{megabytes}\n")
        with plug(device := Industrial("U3V", 2_000_000)):
            assert device.num_buffers == buffers
    limit.write_text("16\n")
    with pytest.raises(BeltsortError, match=r"(?s)allows 16 MB.*usbfs_memory_mb"):
        plug(Industrial("U3V", 12_000_000))


@pytest.mark.parametrize("name", ["YUV422_8_UYVY", "YUV422Packed"])
def test_uyvy_has_its_colours(name):
    red = to_picture(np.tile(np.uint8([90, 81, 240, 81]), 8), name, 4, 4)
    assert np.abs(red.astype(int) - [0, 0, 255]).max() < 4


def test_a_jpeg_that_lost_its_end_or_its_middle_is_no_frame():
    third = len(JPEG) // 3
    assert whole_jpeg(JPEG + bytes(100)).shape == SCENE.shape  # some cameras pad
    assert whole_jpeg(cv2.imencode(".jpg", np.full_like(SCENE, 128))[1].tobytes()) is not None
    for torn in b"", JPEG[:third], JPEG[third:], JPEG[:third] + JPEG[third + 3000 :]:
        assert whole_jpeg(torn) is None


class Forgetful:
    """OpenCV on an MJPG camera whose driver resets the exposure as streaming starts, and skips a write of
    the value that it believes to be set. Every fourth frame is torn."""

    def __init__(self):
        self.values = {cv2.CAP_PROP_EXPOSURE: 10, cv2.CAP_PROP_FOURCC: int.from_bytes(b"MJPG", "little")}
        self.in_force, self.number, self.start = 10, 0, time.monotonic()
        self.isOpened = self.release = lambda: True

    def set(self, key, value):
        if key == cv2.CAP_PROP_EXPOSURE and value != self.values[key]:
            self.in_force = value
        self.values[key] = value

    def get(self, key):
        return self.values.get(key, -1)

    def grab(self):
        self.in_force, self.number = self.in_force if self.number else 156, self.number + 1
        self.values[cv2.CAP_PROP_POS_MSEC] = 1000 * (t := self.start + self.number / 100)
        time.sleep(max(0, t - time.monotonic()))
        return True

    def retrieve(self):
        assert self.values[cv2.CAP_PROP_CONVERT_RGB] == 0
        return True, np.frombuffer(JPEG[: None if self.number % 4 else 5000], np.uint8)


def test_usb_controls_hold_once_frames_flow_and_torn_frames_are_counted(monkeypatch, tmp_path):
    (tmp_path / "video0").touch()
    webcam = Forgetful()
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: webcam)
    with closing(V4l2Camera(str(tmp_path / "video0"), CameraSettings(exposure_us=1000))) as camera:
        assert sum(camera.read().dropped for _ in range(12)) == 4
    assert webcam.in_force == 10


class Lens:
    name, focus_range = "lens", (0, 255)

    def __init__(self, scene):
        self.scene, self.place = scene, 0

    def adjust(self, key, value):
        self.place = round(value / 5) * 5
        return self.place

    def read(self):
        return Frame(cv2.GaussianBlur(self.scene, (0, 0), 0.5 + abs(self.place - 95) / 20), 0)


def test_a_motorised_lens_is_left_at_its_sharpest_place():
    assert find_focus(lens := Lens(SCENE[:64, :64]), None) == lens.place == 95
    with pytest.raises(BeltsortError, match="clearly sharper"):
        find_focus(Lens(np.full((64, 64), 90, np.uint8)), None)
