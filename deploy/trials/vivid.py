"""What vivid.sh runs in its guest: the V4L2 camera through a stall and an unplug."""

import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from edge.cameras.capture import Capture
from edge.cameras.settings import CameraSettings
from edge.cameras.sources import open_camera
from edge.cameras.v4l2 import V4l2Camera
from models.base.errors import BeltsortError

DRIVER = Path("/sys/bus/platform/drivers/vivid")
SETTINGS = CameraSettings(source="usb:0", size=(320, 180), fps=10, pixel_format="YUYV")


def passed(what: str, condition: object) -> None:
    assert condition, what
    print(f"vivid: {what}", flush=True)


def control(setting: str) -> None:
    subprocess.run(["v4l2-ctl", "-d", "/dev/video0", "-c", setting], check=False, capture_output=True)


def refusal(**keys: object) -> str:
    try:
        with closing(open_camera(SETTINGS.model_copy(update=keys))) as camera:
            camera.read()
    except BeltsortError as error:
        return error.cause
    return "nothing was refused"


def seconds_until(condition: Callable[[], object]) -> float:
    start = time.monotonic()
    while not condition():
        assert time.monotonic() < start + 30, "it never happened"
        time.sleep(0.01)
    return time.monotonic() - start


def try_settings() -> None:
    listed = V4l2Camera.attached(CameraSettings())[0]
    passed(f"listed {listed}", listed.source == "usb:0")
    passed(cause := refusal(size=(333, 222)), "333, 222" in cause)
    passed(cause := refusal(exposure_us=500), "exposure_us 500" in cause)
    passed(cause := refusal(pixel_format="MJPG"), "MJPG" in cause)
    with closing(open_camera(SETTINGS.model_copy(update={"pixel_format": "GREY", "gain": 50}))) as camera:
        passed("grey frames have one channel", camera.read().image.shape == (180, 320))


def try_stale_frames() -> None:
    with closing(open_camera(SETTINGS)) as camera:
        before = [camera.read() for _ in range(10)][-1]
        passed(cause := refusal(), "in use by process" in cause)
        time.sleep(2)
        resumed = time.monotonic()
        after = [camera.read() for _ in range(15)]
    age_s, dropped = resumed - after[0].t, sum(frame.dropped for frame in after)
    passed(f"after a pause of 2 s, the first frame is known to be {age_s:.2f} s old", age_s > 1.5)
    missing = round((after[-1].t - before.t) * 10) - len(after)
    passed(f"{dropped} frames counted as dropped, of {missing} missing", dropped == missing > 0)


def try_stall_and_unplug() -> None:
    with closing(Capture(lambda: open_camera(SETTINGS), live=True)) as capture:
        passed("the capture thread gets frames", capture.take(30))
        control("percentage_of_dropped_buffers=100")
        passed(f"a stall is a fault after {seconds_until(lambda: capture.fault):.1f} s", capture.fault)
        control("percentage_of_dropped_buffers=0")
        passed(f"and is over {seconds_until(lambda: not capture.fault):.1f} s after it ends", True)
        control("disconnect=1")
        passed(f"an unplug is a fault after {seconds_until(lambda: capture.fault):.1f} s", capture.fault)
        time.sleep(2)
        (DRIVER / "unbind").write_text("vivid.0")
        time.sleep(30)
        passed(f"30 s later: {capture.fault}", capture.fault)
        (DRIVER / "bind").write_text("vivid.0")
        passed(f"frames come {seconds_until(lambda: not capture.fault):.1f} s after the replug", True)


if __name__ == "__main__":
    try_settings()
    try_stale_frames()
    try_stall_and_unplug()
    print("vivid: all passed")
