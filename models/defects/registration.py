"""Lays a golden picture over a photo: at any shift and angle, then following slight stretch and light."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from models.base.pictures import Picture, as_grey
from models.defects.evidence import Affine, onto_view, size_of

COARSE_PX = 200
"""Pictures are halved until they are smaller than this."""
GOOD_FIT = 0.9
SEARCH_STEP_DEG = 5
ANGLES_REFINED = 6
LEAST_OVERLAP = 0.5
SETTLING_SPANS = (40, 16, 8, 5, 4, 4)
"""In coarse pixels. The last is far wider than a defect, so the golden cannot bend to hide one."""
FINE_STEP, FINE_SPANS = 4, (12, 8)
"""A large photo settles once more, at a quarter of its size."""
GAINS = (0.5, 2.0)
"""Beyond these a photo is wrong, not just lit otherwise."""


@dataclass(frozen=True, eq=False)
class Registration:
    correlation: float
    to_photo: Affine


class Coarse:
    """A picture at about a hundred pixels, where searching is cheap."""

    def __init__(self, picture: Picture, step: int | None = None) -> None:
        grey, self.step = as_grey(picture), 1
        while self.step < step if step else max(grey.shape) > COARSE_PX:
            grey, self.step = cv2.pyrDown(grey), 2 * self.step
        self.grey = grey.astype(np.float32)


def find_fit(golden: Picture, photo: Coarse) -> Registration:
    """The rigid motion that takes the golden onto the photo. Other angles are tried only if need be."""
    moving, fixed = Coarse(golden, photo.step).grey, photo.grey
    best = _refine(moving, fixed, _centred(moving, fixed, 0))
    if best.correlation < GOOD_FIT:
        best = max(best, _refine(moving, fixed, _shifted(moving, fixed, 0).to_photo), key=_merit)
    if best.correlation < GOOD_FIT:
        small, angles = (cv2.pyrDown(moving), cv2.pyrDown(fixed)), np.arange(0, 360, SEARCH_STEP_DEG)
        fits = np.array([_shifted(*small, angle).correlation for angle in angles.tolist()])
        peaks = fits * (fits >= np.maximum(np.roll(fits, 1), np.roll(fits, -1)))
        starts = [
            _shifted(moving, fixed, angle) for angle in angles[np.argsort(-peaks)[:ANGLES_REFINED]].tolist()
        ]
        turned = max((_refine(moving, fixed, start.to_photo, 20) for start in starts), key=_merit)
        # A symmetric picture stays as it lies, unless turning it is clearly better.
        best = turned if 1 - turned.correlation < 0.8 * (1 - best.correlation) else best
    return Registration(best.correlation, best.to_photo * [1, 1, photo.step])


def _merit(fit: Registration) -> float:
    return fit.correlation


def _detail(grey: np.ndarray) -> np.ndarray:
    return grey - cv2.blur(grey, (9, 9))


def _centred(moving: np.ndarray, fixed: np.ndarray, angle_deg: float) -> Affine:
    centre = (np.array(size_of(moving)) - 1) / 2
    motion = cv2.getRotationMatrix2D(centre.tolist(), angle_deg, 1)
    motion[:, 2] += (np.array(size_of(fixed)) - 1) / 2 - centre
    return motion


def _shifted(moving: np.ndarray, fixed: np.ndarray, angle_deg: float) -> Registration:
    """The best shift at one angle, by the correlation of the pictures' detail."""
    motion = _centred(moving, fixed, angle_deg)
    size = np.array([cv2.getOptimalDFTSize(side * 5 // 4) for side in size_of(fixed)])
    padded = cv2.warpAffine(_detail(fixed), np.eye(2, 3), size.tolist())
    turned = cv2.warpAffine(_detail(moving), motion, size.tolist())
    fits = cv2.idft(
        cv2.mulSpectrums(cv2.dft(padded), cv2.dft(turned), 0, conjB=True), flags=cv2.DFT_REAL_OUTPUT
    )
    _, best, _, place = cv2.minMaxLoc(fits)
    motion[:, 2] += (place + size // 2) % size - size // 2
    return Registration(best / (cv2.norm(turned) + 1), motion)


def _refine(moving: np.ndarray, fixed: np.ndarray, start: Affine, steps: int = 8) -> Registration:
    """Judged by the detail, since the outline of a board fits as well upside down."""
    until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, steps, 5e-4)
    # Turned beforehand, since OpenCV's ECC loses its way beyond a quarter turn.
    turned, back = onto_view(moving, start, size_of(fixed)), np.eye(2, 3, dtype=np.float32)
    try:
        back = cv2.findTransformECC(fixed, turned, back, cv2.MOTION_EUCLIDEAN, until, None, 3)[1]
    except cv2.error:  # blank, or nothing alike
        return Registration(0.0, start)
    motion = cv2.invertAffineTransform(back) @ np.vstack([start, [0, 0, 1]])
    shared = cv2.warpAffine(np.ones(moving.shape, np.uint8), motion, size_of(fixed))
    if cv2.countNonZero(shared) < LEAST_OVERLAP * min(moving.size, fixed.size):
        return Registration(0.0, start)
    laid, seen = (_detail(each) * shared for each in (onto_view(moving, motion, size_of(fixed)), fixed))
    return Registration(float(np.vdot(laid, seen)) / (cv2.norm(laid) * cv2.norm(seen) + 1), motion)


def lay_over(golden: Picture, photo: Picture, coarse: Coarse, to_photo: Affine) -> tuple[Picture, Picture]:
    """The golden as the photo would show it, and a mask of where it reaches."""
    size = size_of(photo)
    laid = onto_view(golden, to_photo, size)
    reach = cv2.warpAffine(np.full(golden.shape[:2], 255, np.uint8), to_photo, size, flags=cv2.INTER_NEAREST)
    flow = _settle(Coarse(laid, coarse.step).grey, coarse.grey, SETTLING_SPANS) * coarse.step
    flow = cv2.resize(flow, size)
    if coarse.step > FINE_STEP:
        nearly, fine = Coarse(_follow(laid, flow), FINE_STEP), Coarse(photo, FINE_STEP)
        flow += cv2.resize(_settle(nearly.grey, fine.grey, FINE_SPANS) * FINE_STEP, size)
    laid = _follow(laid, flow)
    reach = cv2.remap(reach, flow, None, cv2.INTER_NEAREST | cv2.WARP_RELATIVE_MAP)
    return _relight(laid, photo), cv2.erode(reach, None, iterations=2)


def _follow(picture: np.ndarray, flow: np.ndarray) -> np.ndarray:
    return cv2.remap(
        picture, flow, None, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP, None, cv2.BORDER_REPLICATE
    )


def _settle(moving: np.ndarray, fixed: np.ndarray, spans: Sequence[int]) -> np.ndarray:
    """A smooth flow, by Lucas and Kanade's method with weights that ignore defects."""
    (mean, spread), (fixed_mean, fixed_spread) = (
        np.ravel(cv2.meanStdDev(p)).tolist() for p in (moving, fixed)
    )
    unit = 100 / max(fixed_spread, 20)
    moving = (moving - mean) * (unit * min(max(fixed_spread / (spread + 1e-3), GAINS[0]), GAINS[1]))
    fixed = (fixed - fixed_mean) * unit
    flow, grid = np.zeros((*fixed.shape, 2), np.float32), [max(side // 4, 1) for side in size_of(fixed)]
    for span in spans:
        laid = _follow(moving, flow)
        across, down = (cv2.Sobel(laid, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
        error = fixed - laid
        error -= cv2.blur(np.clip(error, -30, 30), (31, 31))  # uneven light is no movement
        trust = np.square(3600 / (3600 + error * error))
        x, y = trust * across, trust * down
        xx, xy, yy, x_error, y_error = (
            cv2.GaussianBlur(cv2.resize(product, grid, interpolation=cv2.INTER_AREA), (0, 0), span / 4)
            for product in (x * across, x * down, y * down, x * error, y * error)
        )
        xx, yy = xx + 2, yy + 2
        step = np.dstack([yy * x_error - xy * y_error, xx * y_error - xy * x_error])
        flow += cv2.resize(step / (xx * yy - xy * xy)[..., None], size_of(fixed))
    return flow


def _relight(golden: Picture, photo: Picture) -> Picture:
    """Matches the photo's gain, black level and slope of light, in each channel."""
    if golden.ndim == 3:
        return cv2.merge([_relight(*pair) for pair in zip(cv2.split(golden), cv2.split(photo), strict=True)])
    stride = max(round(golden.size**0.5 / 48), 1)
    down, across = (np.linspace(-1, 1, side, dtype=np.float32) for side in golden.shape)
    given, wanted = (picture[::stride, ::stride].astype(np.float32) for picture in (golden, photo))
    x, y = np.meshgrid(across[::stride], down[::stride])
    terms = np.stack([given, np.full_like(x, 64), given * x, given * y, given * (x * x + y * y)]).reshape(
        5, -1
    )
    change, trust = (wanted - given).ravel(), np.ones(given.size)
    for _ in range(4):
        weighted = terms * trust
        fitted = np.linalg.solve(
            weighted @ terms.T + given.size * np.diag([1, 20, 20, 20, 20]), weighted @ change
        )
        error = np.abs(change - fitted @ terms)
        trust = 1 / (1 + (error / (3 * np.median(error) + 2)) ** 2)
    if np.abs(fitted @ terms).max() < 3:
        return golden
    gain, black, slope_x, slope_y, bowl = fitted.tolist()
    gains = (1 + gain + slope_x * across + bowl * across**2) + (slope_y * down + bowl * down**2)[:, None]
    return np.clip(golden * np.clip(gains, *GAINS) + min(max(64 * black, -64), 64), 0, 255).astype(np.uint8)
