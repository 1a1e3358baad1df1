"""A Pi camera, against a double of picamera2 in the system's Python."""

import time
from contextlib import closing

import numpy as np
import pytest

from beltsort.config import Config
from beltsort.jobs.commission.picture import show_focus
from beltsort.wiring import open_source
from edge.calibration import load_calibration
from edge.cameras import picamera
from edge.cameras.capture import Capture
from edge.cameras.settings import CameraSettings
from edge.cameras.sources import open_camera
from models.base.errors import BeltsortError

PICAMERA2 = """
import os, time
from concurrent.futures import TimeoutError
import numpy as np

class Picamera2:
    camera_controls = dict.fromkeys(["ExposureTime", "AnalogueGain", "ColourGains"])
    camera_controls["LensPosition"] = (0.0, 15.0, 1.0)

    def __init__(self, number):
        if number == 1:
            raise RuntimeError("Device or resource busy")
        self.metadata = {"FrameDuration": 33_333, "ExposureTime": 20_000, "Other": object()}
        self.start = self.close = lambda: None
        self.frames = 0

    @staticmethod
    def global_camera_info():
        return [{"Model": "imx296", "Id": "/base/i2c/imx296"}, {"Model": "C270", "Id": "/base/usb"}]

    def create_video_configuration(self, main, controls):
        return main

    def configure(self, main):
        width, height = main["size"]
        self.image = np.zeros((height, width + 16, 3), np.uint8)[:, :width]  # rows are padded
        self.image[..., 0] = np.arange(width)

    def set_controls(self, controls):
        self.metadata |= controls

    def capture_metadata(self, wait):
        return self.metadata | {"SensorTimestamp": time.monotonic_ns() - 20_000_000}

    def capture_arrays(self, names, wait):
        self.frames += 1
        if self.metadata.get("AfMode") == 0:  # stripes, which are sharpest at 5 dioptres
            blur = 1 + abs(self.metadata["LensPosition"] - 5)
            self.image[..., 1] = 120 + (np.arange(self.image.shape[1]) // 4 % 2 - 0.5) * 200 / blur
        return [self.image], self.capture_metadata(wait)

    def wait(self, job, timeout):
        if self.frames == 2:
            SECOND_FRAME
        return job
"""


def opened(**keys):
    return closing(open_camera(CameraSettings(**keys)))


def test_it_is_listed_set_up_and_read(system_library):
    system_library("picamera2", PICAMERA2.replace("SECOND_FRAME", "pass"))
    assert [(each.source, each.description) for each in picamera.PiCamera.attached(CameraSettings())] == [
        ("picamera:0", "imx296")
    ]
    with opened(source="picamera:0", size=(64, 48), exposure_us=900, white_balance=(1.8, 1.5)) as camera:
        frame = camera.read()
        assert (frame.image.shape, camera.adjust("exposure_us")) == ((48, 64, 3), 900)
        assert frame.image.flags.c_contiguous and (frame.image[..., 0] == np.arange(64)).all()
        assert frame.t <= time.monotonic() - 0.02
    for number, cause in (1, "another program uses it: Device or resource busy"), (2, "is not there"):
        with pytest.raises(BeltsortError, match=f"picamera:{number} .*{cause}"):
            opened(source=f"picamera:{number}")


def test_calibrate_focus_finds_the_lenses_place_and_each_start_sets_it(system_library, tmp_path):
    system_library("picamera2", PICAMERA2.replace("SECOND_FRAME", "pass"))
    config = Config(data_dir=tmp_path, camera={"source": "picamera:0", "size": (64, 48)})
    show_focus(config, None, None)
    with closing(open_source(config)) as camera:
        assert camera.adjust("focus") == load_calibration(config.calibration_dir).focus == 5


@pytest.mark.parametrize(
    ("mishap", "cause"),
    [
        ("raise TimeoutError", "has sent no frame"),
        ("os.kill(os.getpid(), 9)", r"picamera2 has ended \(Killed\)"),
        ("time.sleep(600)", "picamera2 gave no answer"),
    ],
)
def test_its_loss_is_an_error(system_library, mishap, cause):
    system_library("picamera2", PICAMERA2.replace("SECOND_FRAME", mishap))
    with opened(source="picamera:0", timeout_s=0.2) as camera:
        camera.read()
        with pytest.raises(BeltsortError, match=cause):
            camera.read()


def test_a_line_takes_it_up_once_picamera2_is_installed_and_after_each_crash(system_library):
    system_library("picamera2", "raise ImportError('No module named picamera2')")
    with closing(Capture(lambda: open_camera(CameraSettings(source="picamera:0")), live=True)) as capture:
        while not capture.fault:
            assert capture.take(0.05) is None
        assert "apt install python3-picamera2" in capture.fault.remedy
        system_library("picamera2", PICAMERA2.replace("SECOND_FRAME", "os._exit(1)"))
        assert capture.take(30) and capture.take(30)
