"""Through a real GenTL producer: the simulated one that ships inside the `genicam` wheel."""

import signal
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from edge.cameras import genicam
from edge.cameras.settings import CameraSettings
from edge.cameras.sources import open_camera
from edge.ownership import InUse
from models.base.errors import BeltsortError

core = pytest.importorskip("harvesters.core")
PRODUCER = Path(pytest.importorskip("genicam").__file__).with_name("viky.cti")


def viky(**keys):
    settings = {"source": "genicam:0", "producer": PRODUCER, "timeout_s": 20, **keys}
    return closing(open_camera(CameraSettings(**settings)))


@pytest.mark.parametrize(("pixel_format", "shape"), [("Mono8", (120, 160)), ("RGBa8", (120, 160, 3))])
def test_frames_come_in_the_size_and_format_asked_for(pixel_format, shape):
    start = time.monotonic()
    with viky(size=(160, 120), pixel_format=pixel_format, fps=100) as camera:
        first = camera.read()
        kept = first.image.copy()
        rest = [camera.read() for _ in range(40)]
    assert first.image.shape == shape
    assert np.array_equal(first.image, kept), "a buffer that was filled again shows through"
    assert any(not np.array_equal(frame.image, kept) for frame in rest)
    assert (np.diff([start, first.t, *(frame.t for frame in rest), time.monotonic()]) > 0).all()


def test_the_serial_number_chooses_the_camera():
    brightest = []
    for serial in "012":
        with viky(source=f"genicam:{serial}") as camera:
            brightest.append(camera.read().image.sum((0, 1)).argmax())
    assert brightest == [2, 1, 0]  # red, green, blue


def test_any_node_can_be_set():
    areas = []
    for size in (10, 40):
        with viky(
            pixel_format="Mono8", nodes={"BouncingBallSize": size, "ChunkModeActive": "False"}
        ) as camera:
            image = camera.read().image
            areas.append((image != np.median(image)).sum())
    assert areas[1] > 4 * areas[0] > 0


def test_frames_that_piled_up_in_a_stall_are_counted_and_never_passed_off_as_fresh():
    with viky(fps=100) as camera:
        before = [camera.read() for _ in range(5)][-1]
        time.sleep(0.5)
        after = camera.read()
    assert after.t - before.t >= 0.5
    assert after.dropped >= 4


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"size": (1600, 120)}, r"size \[1600, 120\], and reads back \[800, 120\]"),
        ({"fps": 500}, "fps 500, and reads back 200"),
        ({"exposure_us": 800}, "exposure_us 800, and reads back nothing"),
        ({"pixel_format": "BayerRG8"}, "(?s)reads back RGBa8.*offers: RGBa8, Mono8"),
        ({"trigger": "Line1"}, "trigger Line1"),
        ({"nodes": {"Gama": "1"}}, "no node Gama"),
        ({"nodes": {"BouncingBallSize": "900"}}, "refuses BouncingBallSize: 900"),
        ({"nodes": {"BouncingBallSize": "large"}}, "refuses BouncingBallSize: large"),
        ({"source": "genicam:77"}, "found are: 0, 1, 2"),
        ({"producer": "missing.cti"}, "no GenTL producer"),
        ({"producer": np._core._multiarray_umath.__file__}, "no GenTL producer"),
    ],
)
def test_what_the_camera_cannot_do_is_named_and_leaves_it_free(keys, message):
    with pytest.raises(BeltsortError, match=message):
        viky(**keys)
    with viky() as camera:
        assert camera.read()


def test_the_camera_opens_after_a_start_and_its_clean_up_both_failed(monkeypatch):
    failure, stop = pytest.importorskip("genicam.gentl").GenericException, core.ImageAcquirer.stop

    def fail(acquirer):
        raise failure("no")

    with monkeypatch.context() as broken:
        broken.setattr(core.ImageAcquirer, "start", fail)
        broken.setattr(core.ImageAcquirer, "stop", fail)
        with pytest.raises(BeltsortError, match="does not start"):
            viky()
    assert core.ImageAcquirer.stop is stop
    with viky() as camera:
        assert camera.read()


def test_the_stream_goes_on_after_20_incomplete_buffers(monkeypatch):
    with viky(fps=200) as camera:
        camera.read()
        verdicts = iter([False] * 20)
        monkeypatch.setattr("genicam.gentl.Buffer.is_complete", lambda buffer: next(verdicts, True))
        assert camera.read().dropped >= 20


def test_a_silent_camera_is_lost():
    with viky(timeout_s=0.2, fps=100) as camera:
        camera.read()
        camera._acquirer.remote_device.node_map.AcquisitionStop.execute()
        with pytest.raises(BeltsortError, match="no whole frame"):
            for _ in range(100):
                camera.read()


def test_one_owner_and_ctrl_c_stays_ours():
    handler = signal.getsignal(signal.SIGINT)
    with viky():
        assert signal.getsignal(signal.SIGINT) is handler
        with pytest.raises(InUse, match="genicam:0 is in use by process"):
            viky()


def test_producers_are_found_on_the_standard_path(monkeypatch):
    monkeypatch.setenv("GENICAM_GENTL64_PATH", f":{PRODUCER.parent}:{PRODUCER.parent}")
    assert [found.source for found in genicam.GenicamCamera.attached(CameraSettings())] == [
        "genicam:0",
        "genicam:1",
        "genicam:2",
    ]
