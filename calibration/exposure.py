"""Finds an exposure, a gain and a white balance for a live camera, and locks them."""

import time

import cv2
import numpy as np

from calibration.meters import WHITE, brightest_channel, crop
from edge.cameras.live import LiveCamera
from edge.cameras.settings import Exposure
from edge.vision.geometry import Box

BLUR_PX = 1.5
DARK_BELT, BRIGHT_BELT, HIGHLIGHTS = 30, 150, 240
CLOSE_ENOUGH = 0.08
ROUNDS = 8
SETTLE_FRAMES, LOOK_FRAMES = 4, 16


class _Meter:
    """The belt is as bright as the parts allow: as brightly as any was ever seen, it must not clip."""

    def __init__(self, camera: LiveCamera, roi: Box | None) -> None:
        self._camera = camera
        self._roi = roi
        self._highlights = 1.0

    def shortfall(self) -> float:
        """By what factor the picture is too dark."""
        changed = time.monotonic()
        while self._camera.read().t < changed:
            pass
        pictures = (self._camera.read().image for _ in range(SETTLE_FRAMES + LOOK_FRAMES))
        levels = [brightest_channel(crop(picture, self._roi)[::4, ::4]).copy() for picture in pictures]
        belt = max(float(np.median(levels[SETTLE_FRAMES:])), 1.0)
        # Glints are narrower than parts, and may clip.
        top = max(np.quantile(cv2.erode(level, np.ones((2, 2))), 0.999) for level in levels[SETTLE_FRAMES:])
        if belt >= DARK_BELT / 2:  # below that, noise would pass for highlights
            self._highlights = max(self._highlights, top / belt)
        if top >= WHITE:  # nobody can tell by how much
            return 0.25 if belt >= WHITE else max(min(0.7, BRIGHT_BELT / belt), DARK_BELT / belt)
        return min(max(HIGHLIGHTS / self._highlights, DARK_BELT), BRIGHT_BELT) / belt


def lock_exposure(
    camera: LiveCamera, roi: Box | None, speed_px_s: float, fps: float, given: Exposure
) -> Exposure:
    """What the camera reads back at the end. What is `given` by the config is left alone.

    Light is taken first from the exposure, until parts blur; then from the gain; then from both.
    """
    found = {
        key: camera.adjust(key) for key in ("white_balance", "white_balance_k") if not getattr(given, key)
    }
    meter, frame_us = _Meter(camera, roi), 0.9e6 / fps
    sharp_us = min(1e6 * BLUR_PX / max(speed_px_s, 1), frame_us)
    sets_time = given.exposure_us is None and camera.adjust("exposure_us") is not None
    sets_gain = given.gain is None and camera.adjust("gain") is not None
    if sets_gain:
        most, least = camera.adjust("gain", 100_000), camera.adjust("gain", 0)
    shortfall = _tune_time(camera, meter, sharp_us) if sets_time else meter.shortfall()
    if sets_gain and shortfall > 1 + CLOSE_ENOUGH:
        shortfall = _tune_gain(camera, meter, least, (least + most) / 2)
    if sets_time and shortfall > 1.5:
        _tune_time(camera, meter, frame_us)
    found |= {
        key: camera.adjust(key) for key, sets in (("exposure_us", sets_time), ("gain", sets_gain)) if sets
    }
    return Exposure(**found)


def _tune_time(camera: LiveCamera, meter: _Meter, longest_us: float) -> float:
    exposure_us = camera.adjust("exposure_us", longest_us)
    for _ in range(ROUNDS):
        shortfall = meter.shortfall()
        if abs(shortfall - 1) < CLOSE_ENOUGH:
            break
        before_us, exposure_us = (
            exposure_us,
            camera.adjust("exposure_us", min(exposure_us * shortfall, longest_us)),
        )
        if exposure_us == before_us:
            break
    return shortfall


def _tune_gain(camera: LiveCamera, meter: _Meter, low: float, high: float) -> float:
    """By halving, since each maker has a unit of its own."""
    for _ in range(ROUNDS):
        middle = (low + high) / 2
        camera.adjust("gain", middle)
        shortfall = meter.shortfall()
        if abs(shortfall - 1) < CLOSE_ENOUGH:
            break
        low, high = (middle, high) if shortfall > 1 else (low, middle)
    return shortfall
