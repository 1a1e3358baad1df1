import threading
import time

import numpy as np
import pytest

from beltsort.service import station
from edge.cameras import capture
from edge.cameras.camera import Frame
from edge.faults import FaultBoard
from edge.parts import Step
from models.base.errors import BeltsortError
from tests.running_line import until

PICTURE = np.zeros((4, 4), np.uint8)


class HangingCamera:
    def __init__(self):
        self.permits = threading.Semaphore(1)

    def read(self):
        self.permits.acquire()
        return Frame(PICTURE, time.monotonic())

    def close(self):
        pass


def test_a_driver_that_hangs_is_a_fault_and_in_the_end_an_exit(monkeypatch):
    monkeypatch.setattr(capture, "HUNG_S", 0.0)
    camera = HangingCamera()
    frames = capture.Capture(lambda: camera, live=True, timeout_s=0.1)
    until(lambda: frames.take(0.01))
    assert until(lambda: frames.take(0.01) or frames.fault) == capture.HUNG

    camera.permits.release()
    until(lambda: frames.take(0.01))
    assert frames.fault is None

    monkeypatch.setattr(capture, "HOPELESS_S", 0.0)
    with pytest.raises(BeltsortError, match="hung"):
        until(lambda: frames.take(0.01))
    camera.permits.release(1000)
    frames.close()


def test_lasting_lag_is_a_warning_and_a_hiccup_is_not(monkeypatch):
    faults, now = FaultBoard(), 1.0
    alarm = station.LagAlarm(faults)
    monkeypatch.setattr(station.time, "monotonic", lambda: now)
    for age_s, seconds, warned in (0, 5, False), (1, 2, False), (0, 20, False), (1, 20, True), (0, 20, False):
        for _ in range(10 * seconds):
            now += 0.1
            alarm.take(Step(frame=Frame(PICTURE, now - age_s)))
        assert bool(faults.active) == warned
