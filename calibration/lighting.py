"""Judges the light from a survey of the running belt, and locks a live camera's exposure."""

import time
from collections.abc import Sequence

import cv2
import numpy as np

from calibration.findings import Finding, judged
from calibration.meters import WHITE, brightest_channel, crop, level_findings
from calibration.survey import Survey
from edge.cameras.live import LiveCamera
from edge.cameras.settings import Exposure
from edge.vision.geometry import Box
from models.base.pictures import Picture, as_colour, as_grey
from models.parts import View

MOST_NOISE = 5.0
MOST_FLICKER = 0.05
LEAST_CONTRAST = 20
MOST_WHITE = 0.25
MOST_BLUR_PX = 3.0
WIDEST_EDGE_PX = 5.0
EDGE_REACH_PX = 12
BANDS = 6
BLUR_PX = 1.5
DARK_BELT, BRIGHT_BELT, HIGHLIGHTS = 30, 150, 240
CLOSE_ENOUGH = 0.08
ROUNDS = 8
SETTLE_FRAMES, LOOK_FRAMES = 4, 16


def lighting_findings(found: Survey, exposure_us: float | None) -> list[Finding]:
    levels = found.levels_on_belt()
    assert found.picture is not None
    noise_levels, swing = noise(crop(found.picture, found.snapshot.geometry.roi)), flicker(levels)
    findings = [
        *level_findings(levels),
        judged(
            "noise",
            f"{noise_levels:.1f} grey levels (aim: under {MOST_NOISE:g})",
            noise_levels < MOST_NOISE,
            "Add light, and lower the gain.",
        ),
        judged(
            "flicker",
            f"the brightness swings by {swing:.1%} (aim: under {MOST_FLICKER:.0%})",
            swing < MOST_FLICKER,
            "Lock the exposure, use an LED lamp on direct current, and shade the belt from other light.",
        ),
    ]
    views = [part.views[0] for part in found.parts]
    if not views:
        reading = "no whole part passed, so contrast, blur and focus are not known"
        return [*findings, Finding("parts", reading, "note", "Run this again with parts on the moving belt.")]
    return findings + _part_findings(views, found, exposure_us)


def _part_findings(views: Sequence[View], found: Survey, exposure_us: float | None) -> list[Finding]:
    faintest = float(np.quantile([contrast(view) for view in views], 0.1))
    white = float(np.median(found.white_shares))
    vertical = found.moving_belt.vertical
    along_px, across_px = edge_width_px(views, vertical), edge_width_px(views, not vertical)
    blur_px = np.sqrt(max(along_px**2 - across_px**2, 0))
    sharp_ms = 1000 * MOST_BLUR_PX / max(found.speed_px_s, 1)
    if exposure_us:
        blur_px = found.speed_px_s * exposure_us / 1e6
    return [
        judged(
            "contrast",
            f"the faintest parts differ from the belt by {faintest:.0f} levels (aim: over {LEAST_CONTRAST})",
            faintest > LEAST_CONTRAST,
            "Use a matt belt of a colour that no part has, or light the parts from the side or from below.",
        ),
        judged(
            "glare",
            f"{white:.0%} of a usual part is white (aim: under {MOST_WHITE:.0%})",
            white < MOST_WHITE,
            "Shorten the exposure, or diffuse the lamp: no mark or defect shows in white.",
        ),
        judged(
            "motion blur",
            f"{blur_px:.1f} px (aim: under {MOST_BLUR_PX:g})",
            blur_px < MOST_BLUR_PX,
            f"Add light, so that the exposure can be under {sharp_ms:.2g} ms; or slow the belt.",
        ),
        judged(
            "focus",
            f"edges are {across_px:.1f} px wide (aim: under {WIDEST_EDGE_PX:g})",
            across_px < WIDEST_EDGE_PX,
            "Clean the lens, and run: beltsort calibrate focus",
        ),
    ]


def noise(picture: Picture) -> float:
    """The standard deviation of the finest grain. A belt's own finest texture adds a little."""
    grain = cv2.sepFilter2D(
        as_colour(picture)[..., 1].copy(), cv2.CV_32F, np.array([1, -2, 1]), np.array([1, -2, 1])
    )
    spread = np.sort(np.abs(grain[::3, ::3]), axis=None)
    return float(spread[: len(spread) * 4 // 5].mean() / 0.558 / 6)  # as for a normal distribution


def flicker(levels: np.ndarray) -> float:
    """Half the swing of the belt's level. By bands, since a rolling shutter spreads flicker over rows."""
    swings = []
    for band in np.array_split(levels, BANDS, axis=1):
        values = band[:, ~np.isnan(band[0])]
        if values.size:
            usual = np.median(values) + 1
            level = np.full((len(values), 1), usual)
            for reach in (0.3, 0.2, 0.12, 0.12):  # closes in on the commonest level, whatever parts pass
                near = np.exp(-(((values - level) / (reach * usual)) ** 2)) + 1e-9
                level = (near * values).sum(axis=1, keepdims=True) / near.sum(axis=1, keepdims=True)
            least, most = np.quantile(level, [0.05, 0.95])
            swings.append((most - least) / (most + least + 1))
    return float(np.median(swings))


def contrast(view: View) -> float:
    image = as_colour(view.image)
    belt = np.median(image[view.mask == 0], axis=0).astype(np.uint8)
    return float(np.median(brightest_channel(cv2.absdiff(image, np.full_like(image, belt)))[view.mask > 0]))


def edge_width_px(views: Sequence[View], vertical: bool) -> float:
    """Of outlines that face along x, or y if `vertical`: a step's height over its steepest slope."""
    widths = []
    for view in views:
        grey, mask = as_grey(view.image).astype(np.float32), view.mask.astype(np.float32)
        grey, mask = (grey.T, mask.T) if vertical else (grey, mask)
        grey, mask = cv2.blur(grey, (1, 3)), cv2.GaussianBlur(mask, (0, 0), 2)
        slope_y, slope_x = np.abs(np.gradient(mask))
        facing = (np.abs(mask - 127) < 30) & (slope_x > 3 * slope_y)
        line = np.ones((1, 2 * EDGE_REACH_PX + 1), np.uint8)
        step = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, line)
        steepest = cv2.dilate(np.abs(np.diff(grey, append=grey[:, -1:])), line)
        widths += (step / (steepest + 1e-3))[facing].tolist()
    return float(np.median(widths)) if widths else 0.0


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
