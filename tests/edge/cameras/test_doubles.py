"""Controls that no simulated device offers, against doubles of OpenCV and harvesters."""

import time
from contextlib import closing
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from edge.cameras import genicam
from edge.cameras.settings import CameraSettings
from edge.cameras.sources import open_camera
from models.base.errors import BeltsortError


def opened(**keys):
    return closing(open_camera(CameraSettings(**keys)))


class Webcam:
    """Like OpenCV on V4L2, it answers True to whatever it ignores."""

    def __init__(self, ignores=()):
        self.values = {cv2.CAP_PROP_AUTO_EXPOSURE: 3, cv2.CAP_PROP_EXPOSURE: 156, cv2.CAP_PROP_FPS: 30}
        self.values |= {cv2.CAP_PROP_FRAME_WIDTH: 640, cv2.CAP_PROP_FRAME_HEIGHT: 480, cv2.CAP_PROP_FOURCC: 0}
        self.ignores = ignores
        self.start = time.monotonic() + 0.3
        self.numbers = iter([-6, 0, 1, 2, 3, 9])
        self.isOpened = self.release = lambda: True

    def set(self, key, value):
        manual = self.values[cv2.CAP_PROP_AUTO_EXPOSURE] == 1
        if key not in self.ignores and (manual or key != cv2.CAP_PROP_EXPOSURE):
            self.values[key] = value
        return True

    def get(self, key):
        return self.values.get(key, -1)

    def grab(self):
        number = next(self.numbers, None)
        self.values[cv2.CAP_PROP_POS_MSEC] = 1000 * (self.start + (number or 0) / 30)
        time.sleep(max(0, self.values[cv2.CAP_PROP_POS_MSEC] / 1000 - time.monotonic()))
        return number is not None

    def retrieve(self):
        height, width = self.get(cv2.CAP_PROP_FRAME_HEIGHT), self.get(cv2.CAP_PROP_FRAME_WIDTH)
        image = np.zeros((height, width, 3), np.uint8)
        return True, image if self.get(cv2.CAP_PROP_CONVERT_RGB) else cv2.imencode(".jpg", image)[1]


@pytest.fixture
def usb(monkeypatch, tmp_path):
    def plug(webcam, **keys):
        from edge.cameras.v4l2 import V4l2Camera

        (tmp_path / "video0").touch()
        monkeypatch.setattr(cv2, "VideoCapture", lambda *_: webcam)
        return closing(V4l2Camera(str(tmp_path / "video0"), CameraSettings(**keys)))

    return plug


def test_usb_frames_keep_the_kernels_times_until_the_unplug(usb):
    webcam = Webcam()
    with usb(webcam, exposure_us=1500, size=(320, 240), pixel_format="MJPG") as camera:
        taken = [camera.read() for _ in range(5)]
        with pytest.raises(BeltsortError, match="unplugged"):
            camera.read()
    assert [(frame.t - webcam.start) * 30 for frame in taken] == pytest.approx([0, 1, 2, 3, 9], abs=1e-3)
    assert [frame.dropped for frame in taken] == [0, 0, 0, 0, 5]
    assert webcam.values[cv2.CAP_PROP_EXPOSURE] == 15


@pytest.mark.parametrize(
    ("ignored", "message"),
    [
        (cv2.CAP_PROP_EXPOSURE, "exposure_us 1500, and reads back 15600"),
        (cv2.CAP_PROP_FRAME_WIDTH, r"size \[320, 240\], and reads back \[640, 240\]"),
    ],
)
def test_an_ignored_setting_is_named_with_both_values(usb, ignored, message):
    with (
        pytest.raises(BeltsortError, match=message),
        usb(Webcam([ignored]), exposure_us=1500, size=(320, 240)) as camera,
    ):
        camera.read()


def test_an_absent_usb_camera_is_named():
    with pytest.raises(BeltsortError, match="/dev/video977 is not there"):
        opened(source="usb:977")


def node(value, low=0, high=0, inc=1):
    return SimpleNamespace(value=value, min=low, max=high, inc=inc, get_access_mode=lambda: 4)


@pytest.fixture
def gige(monkeypatch):
    """An older GigE camera: Abs and Raw names, ticks for time, 16-bit frame ids, padded packed rows."""
    pytest.importorskip("harvesters")
    nodes = SimpleNamespace(
        ExposureAuto=node("Continuous"),
        ExposureTimeAbs=node(9000.0, 20.0, 1e6),
        GainRaw=node(300, 0, 500),
        TriggerMode=node("Off"),
        TriggerSource=node("Software"),
        PixelFormat=node("Mono8"),
        GevTimestampTickFrequency=node(125_000_000),
        **{name: node(640, 16, 640, 4) for name in ("Width", "Height")},
        **{name: node(0, 0, 600, 4) for name in ("OffsetX", "OffsetY")},
    )
    rows = np.tile(np.uint8([200, 0xFF, 200] * 8 + [7] * 4), 16).tobytes()
    buffers = iter(
        SimpleNamespace(
            raw_buffer=rows,
            padding_x=4,
            frame_id=frame_id,
            timestamp=125_000 * ms,
            parent=SimpleNamespace(queue_buffer=lambda buffer: None),
        )
        for frame_id, ms in [(65_533, 1000), (65_535, 1002), (1, 1003), (4, 1006)]
    )
    acquirer = SimpleNamespace(
        remote_device=SimpleNamespace(node_map=nodes),
        min_num_buffers=1,
        Events=SimpleNamespace(INCOMPLETE_BUFFER=0),
        add_callback=lambda *_: None,
        start=lambda: None,
        destroy=lambda: None,
        try_fetch=lambda **_: next(buffers),
    )
    device = SimpleNamespace(property_dict={"serial_number": "4711"})
    harvester = SimpleNamespace(device_info_list=[device], create=lambda _: acquirer)
    monkeypatch.setattr(genicam, "discover", lambda *_: harvester)
    return nodes


def test_genicam_settings_reach_their_nodes_and_stale_frames_keep_their_times(gige):
    keys = {"exposure_us": 400, "gain": 12, "size": (16, 16), "sensor_offset": (100, 40), "trigger": "Line1"}
    with opened(source="genicam:4711", pixel_format="Mono12Packed", **keys) as camera:
        taken = [camera.read()]
        time.sleep(0.05)
        taken += [camera.read() for _ in range(3)]
    names = [
        "ExposureAuto",
        "ExposureTimeAbs",
        "GainRaw",
        "OffsetX",
        "OffsetY",
        "TriggerMode",
        "TriggerSource",
    ]
    assert [getattr(gige, name).value for name in names] == ["Off", 400, 12, 100, 40, "On", "Line1"]
    assert (taken[0].image == 200).all()
    assert [frame.dropped for frame in taken] == [0, 1, 0, 2]
    assert [frame.t - taken[0].t for frame in taken] == pytest.approx([0, 0.002, 0.003, 0.006], abs=1e-5)


def test_a_sensor_window_between_the_cameras_steps_is_refused(gige):
    with pytest.raises(BeltsortError, match=r"sensor_offset \[101, 40\], and reads back \[100, 40\]"):
        opened(source="genicam:4711", sensor_offset=(101, 40))
