import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from edge.cameras import capture as capturing
from edge.cameras.camera import Frame
from edge.cameras.capture import Capture, Paced
from edge.ownership import InUse, claim
from models.base.errors import BeltsortError

LOST = BeltsortError("The camera is not there.", "Plug it in.")


class Scripted:
    """Gives these frame times, raises these errors and waits at these events."""

    def __init__(self, *script):
        self.script = iter(script)
        self.closed = False

    def read(self):
        for step in self.script:
            if isinstance(step, Exception):
                raise step
            if isinstance(step, threading.Event):
                assert step.wait(30)
            else:
                return Frame(np.zeros((4, 4), np.uint8), step)
        return None

    def close(self):
        self.closed = True
        raise OSError("closing fails too")


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def drain(capture):
    return list(iter(lambda: capture.take(30), None))


@pytest.fixture(autouse=True)
def quick_and_small(monkeypatch):
    monkeypatch.setattr(capturing, "RETRY_S", 0.002)
    monkeypatch.setattr(capturing, "QUEUE_FRAMES", 5)


def test_capture_goes_on_while_processing_stalls_and_counts_every_drop():
    camera = Scripted(*range(100))
    capture = Capture(lambda: camera, live=True)
    until(lambda: camera.closed)
    assert [(frame.t, frame.dropped) for frame in drain(capture)] == [
        (95, 95),
        (96, 0),
        (97, 0),
        (98, 0),
        (99, 0),
    ]


def test_a_camera_that_appears_late_is_waited_for():
    plugged, attempts = threading.Event(), []

    def open_camera():
        attempts.append(1)
        if not plugged.is_set():
            raise LOST
        return Scripted(1.0)

    capture = Capture(open_camera, live=True)
    until(lambda: len(attempts) > 60)
    assert (capture.take(0), capture.ended, capture.fault.cause) == (None, False, LOST.cause)
    plugged.set()
    assert (capture.take(30).t, capture.fault) == (1.0, None)


@pytest.mark.parametrize("failure", [LOST, RuntimeError("from the driver")])
def test_a_lost_camera_is_a_fault_until_its_frames_come_again(failure):
    back = threading.Event()
    first, second = Scripted(1.0, failure), Scripted(back, 2.0)
    capture = Capture(iter([first, second]).__next__, live=True)
    until(lambda: capture.fault)
    assert (capture.fault.name, first.closed) == ("camera_lost", True)
    back.set()
    assert [frame.t for frame in drain(capture)] == [1.0, 2.0]
    assert capture.fault is None


def test_a_recording_plays_on_the_monotonic_clock_and_loses_nothing_to_a_short_stall(monkeypatch):
    monkeypatch.setattr(capturing, "RECORDING_LAG_S", 60)
    times = 7 + np.arange(40) * 0.002
    start, paced = time.monotonic(), Paced(Scripted(*times))
    capture = Capture(lambda: paced, live=False)
    time.sleep(0.05)
    played = [frame.t for frame in drain(capture)]
    assert played == pytest.approx(times + paced.offset_s, abs=1e-9)
    assert start <= played[0] < played[-1] <= time.monotonic()
    assert capture.ended


def test_a_bad_file_is_an_error_after_its_good_frames():
    capture = Capture(lambda: Scripted(time.monotonic(), LOST), live=False)
    assert capture.take(30)
    with pytest.raises(BeltsortError):
        capture.take(30)
    assert not capture.ended


def test_the_owner_of_a_device_is_named_until_it_dies(tmp_path):
    (tmp_path / "by-id").symlink_to(tmp_path / "video0")
    hold = (
        "import sys; from edge.ownership import claim; held = claim(sys.argv[1]); print(flush=True); input()"
    )
    command = [sys.executable, "-c", hold, tmp_path / "video0"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        owner.stdout.readline()
        with pytest.raises(InUse, match=f"by-id is in use by process {owner.pid} .*video0"):
            Capture(lambda: claim(str(tmp_path / "by-id")), live=True).take(30)
        owner.kill()
    claim(str(tmp_path / "by-id")).close()
