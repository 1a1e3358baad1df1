import time

import numpy as np
import pytest

from calibration.lighting import lighting_findings, lock_exposure
from calibration.meters import picture_findings
from calibration.survey import survey
from edge.cameras.camera import Frame
from edge.cameras.settings import Exposure
from edge.sim.camera import SimCamera
from edge.sim.scene import Mishap, Scene
from edge.vision.settings import SegmentationSettings

SMALL = {"size": (480, 270), "mm_per_px": 0.4, "seconds": 1.5, "loaded": True, "in_view": 4, "individuals": 6}


def failed(findings):
    assert all(finding.advice for finding in findings if finding.verdict == "fail")
    return {finding.name for finding in findings if finding.verdict != "pass"}


@pytest.mark.parametrize(
    ("keys", "names"),
    [
        ({}, set()),
        ({"in_view": 14, "grey": True}, set()),
        ({"noise": 8}, {"noise"}),
        ({"flicker": 0.1}, {"flicker"}),
        ({"vignetting": 0.7}, {"evenness"}),
        ({"exposure_ms": 14}, {"motion blur"}),
        ({"brightness": 0.25}, {"brightness", "contrast"}),
        ({"brightness": 3.5, "kinds": ("key", "washer")}, {"clipping", "glare"}),
        ({"mishaps": [Mishap("defocused", 0)], "kinds": ("key", "coin")}, {"focus"}),
        ({"script": ()}, {"parts"}),
    ],
)
def test_each_fault_of_the_light_fails_its_own_meter_and_no_other(keys, names):
    scene = Scene(**SMALL | keys)
    found = survey(SimCamera(scene), scene.geometry, SegmentationSettings(), live=False)
    assert failed(lighting_findings(found, None)) == names


def test_one_picture_is_judged_within_its_roi():
    picture = np.full((90, 160), 255, np.uint8)
    picture[:40] = 100
    assert failed(picture_findings(picture, (0, 0, 160, 40))) == set()
    assert failed(picture_findings(picture)) == {"brightness", "clipping", "evenness"}


class LitCamera:
    """Sees a belt with a part three times as bright. It has a gamma, and steps and limits."""

    def __init__(self, light, controls=("exposure_us", "gain", "white_balance_k")):
        self.light = light
        self.values = {"exposure_us": 20_000, "gain": 10, "white_balance_k": 4600}
        self.controls = controls

    def adjust(self, key, value=None):
        if key not in self.controls:
            return None
        if value is not None:
            self.values[key] = min(round(value), 24) if key == "gain" else max(round(value, -1), 10)
        return self.values[key]

    def read(self):
        scene = np.ones((80, 80))
        scene[:16, :16] = 3
        signal = scene * self.light * self.values["exposure_us"] / 1000 * 10 ** (self.values["gain"] / 20)
        return Frame(np.uint8(255 * signal.clip(0, 1) ** 0.7), time.monotonic())


@pytest.mark.parametrize(
    ("light", "short", "sharp", "gained"),
    [(2.0, True, True, False), (0.06, False, True, True), (0.004, False, False, True)],
)
def test_light_is_taken_from_time_then_gain_then_blur(light, short, sharp, gained):
    camera = LitCamera(light)
    locks = lock_exposure(camera, None, 750, 30, Exposure())
    assert 200 < camera.read().image.max() < 255
    assert (locks.exposure_us < 2000, locks.exposure_us <= 2000, locks.gain > 0) == (short, sharp, gained)
    assert locks == Exposure(**camera.values)


def test_what_the_config_gives_or_the_camera_lacks_is_left_alone():
    camera = LitCamera(0.1, controls=["exposure_us", "gain"])
    locks = lock_exposure(camera, None, 750, 30, Exposure(gain=10))
    assert (camera.values["gain"], locks.gain, locks.white_balance_k) == (10, None, None)
    assert lock_exposure(LitCamera(0.1, controls=[]), None, 750, 30, Exposure()) == Exposure()
