"""Aligns a part, from any angle, to its kind's one pose: a fixture, in software.

A part's centroid fixes its place. Its angle is that at which its rings, the outline and the relief unrolled
about the centroid, best match one of the kind's faces. For a symmetric part any of the equal angles serves.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import cv2
import numpy as np

from models.base.pictures import Picture, as_grey
from models.defects.evidence import Affine, magnify, onto_aligned, size_of
from models.geometry import holes_of, long_axis, relative_scale
from models.parts import View, is_surface, whole_view
from models.stored import Stored

PART_AREA_PX = 8000
MOST_ZOOM = 1.34
"""Enlarging a small part further shows nothing new."""
MARGIN_PX = 14
MOST_HOLES = 200
RINGS, ANGLES = 28, 192
TURNS: tuple[Callable[[np.ndarray], np.ndarray], ...] = (np.flipud, np.fliplr, partial(np.rot90, k=2))
LEAST_FOR_A_MEAN, MOST_STRETCH = 10, 0.2
MOST_FACES, FACE_CANDIDATES = 6, 48
SLIM = 1.58
"""Above this ratio of axes, the long axis gives the angle better than the rings do."""


@dataclass(frozen=True, eq=False)
class Aligned:
    """A view, and the same turned into the fixture's pose."""

    view: View
    to_view: Affine
    image: Picture
    mask: Picture


def _usual_holes(views: Sequence[View]) -> int:
    """How many holes have much the same size in most views. Others are highlights as bright as the belt."""
    areas = np.zeros((len(views), MOST_HOLES))
    for row, view in zip(areas, views, strict=True):
        holes = holes_of(view.mask)[:MOST_HOLES]
        row[: len(holes)] = [cv2.contourArea(hole) / cv2.countNonZero(view.mask) for hole in holes]
    low, high = np.quantile(areas, [0.25, 0.75], axis=0)
    return int(np.cumprod(low > 0.75 * high).sum())


def _with_holes(view: View, count: int) -> View:
    extra = holes_of(view.mask)[count:]
    return (
        replace(view, mask=cv2.drawContours(view.mask.copy(), extra, -1, 255, cv2.FILLED)) if extra else view
    )


class _Shrunk:
    """A view halved until one more warp will not alias."""

    def __init__(self, view: View, zoom: float) -> None:
        self.view, self.image, self.mask, self.step = view, view.image, view.mask, 1
        while zoom * self.step < 0.6:
            self.image, self.mask, self.step = cv2.pyrDown(self.image), cv2.pyrDown(self.mask), 2 * self.step
        self.zoom = zoom * self.step
        moments = cv2.moments(self.mask)
        self.centre = np.array([moments["m10"], moments["m01"]]) / max(moments["m00"], 1)
        self.axis, self.elongation = long_axis(moments["mu20"], moments["mu11"], moments["mu02"])

    def rings(self, radius_px: float) -> np.ndarray:
        """The spectrum of each ring, scaled so that the correlation of two parts is at most 1."""
        grey = cv2.GaussianBlur(as_grey(self.image), (3, 3), 0)
        slope = cv2.magnitude(cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1))
        relief = cv2.sqrt(slope) * (cv2.erode(self.mask, None, iterations=3) > 250)
        layers = cv2.blur(cv2.merge([relief, self.mask * np.float32(0.03)]), (3, 3))
        flags = cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
        polar = cv2.warpPolar(layers, (RINGS, ANGLES), self.centre.tolist(), radius_px / self.zoom, flags)
        spectrum = np.fft.rfft(polar.reshape(ANGLES, -1), axis=0)
        spectrum[0] = 0
        spectrum[:3, ::2] = 0  # relief that is stronger along one axis shows the lamp, not the part
        return (spectrum * math.sqrt(ANGLES / 2) / (np.linalg.norm(spectrum) + 1e-6)).astype(np.complex64)


def _match(rings: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each face: how well it matches, and the angle by which the part is turned from it."""
    fits = np.fft.irfft(np.einsum("ar,far->fa", rings, faces.conj()), 4 * ANGLES)
    return 4 * fits.max(axis=1), fits.argmax(axis=1) * (2 * np.pi / (4 * ANGLES))


def _turned_back(rings: np.ndarray, angle: float) -> np.ndarray:
    return rings * np.exp(1j * angle * np.arange(len(rings)))[:, None].astype(np.complex64)


@dataclass(eq=False)
class Fixture(Stored):
    zoom: float
    """Aligned pixels for each pixel of the samples."""
    mm_per_px: float | None
    size: Sequence[int]
    centre: Sequence[float] = (0.0, 0.0)
    radius_px: float = 0.0
    elongated: bool = False
    holes: int = 0
    faces: np.ndarray | None = None
    """None for a surface that fills its photos, which is taken as it lies."""
    usual: np.ndarray | None = None
    """Where one thing fills the photos: their small, grey mean, onto which each is fitted."""
    turns: Sequence[int] = ()
    """Those of TURNS that leave that mean as it is."""

    @cached_property
    def width_height(self) -> tuple[int, int]:
        return self.size[0], self.size[1]

    def align(self, view: View) -> Aligned:
        size = self.width_height
        if self.faces is None:
            image, mask = (cv2.resize(p, size, interpolation=cv2.INTER_AREA) for p in (view.image, view.mask))
            if self.usual is not None:
                to_image = _onto(self.usual, image)
                image = onto_aligned(image, to_image[:2], size, cv2.BORDER_REPLICATE)
                return Aligned(
                    view, (magnify(*np.divide(size_of(view.mask), size)) @ to_image)[:2], image, mask
                )
            return Aligned(view, magnify(*np.divide(size_of(view.mask), size))[:2], image, mask)
        view = _with_holes(view, self.holes)
        part = _Shrunk(view, self.zoom * relative_scale(view, self.mm_per_px))
        turn = self._turn(part)
        to_part = np.column_stack([turn, part.centre - turn @ self.centre])
        image = onto_aligned(part.image, to_part, size, cv2.BORDER_REPLICATE)
        return Aligned(view, to_part * part.step, image, onto_aligned(part.mask, to_part, size))

    def turned(self, aligned: Aligned) -> list[Aligned]:
        """Further good parts, for nothing: a symmetric thing might as well have lain these ways."""
        return [self.align(_turned(aligned.image, turn)) for turn in self.turns]

    def _turn(self, part: _Shrunk) -> np.ndarray:
        assert self.faces is not None
        fits, angles = _match(part.rings(self.radius_px), self.faces)
        angle = angles[fits.argmax()]
        if self.elongated:
            angle = part.axis + np.pi * round((angle - part.axis) / np.pi)
        cos, sin = math.cos(angle), math.sin(angle)
        return np.array([[cos, -sin], [sin, cos]]) / part.zoom


def fit_fixture(views: Sequence[View], detail: float, compared: bool = True) -> Fixture:
    """`compared` says that parts will be compared place by place, so that surfaces are worth aligning too."""
    views = views[:: math.ceil(len(views) / FACE_CANDIDATES)]
    fixture = Fixture(1.0, next((view.mm_per_px for view in views if view.mm_per_px), None), (0, 0))
    fixture.holes = _usual_holes(views)
    views = [_with_holes(view, fixture.holes) for view in views]
    area_px = np.median(
        [cv2.countNonZero(view.mask) * relative_scale(view, fixture.mm_per_px) ** 2 for view in views]
    )
    if all(is_surface(view) for view in views):
        fixture.zoom = min(2 * detail * math.sqrt(PART_AREA_PX / area_px), 1.0)
        fixture.size = [max(round(side * fixture.zoom), 8) for side in size_of(views[0].mask)]
        if compared and len(views) >= LEAST_FOR_A_MEAN and min(fixture.size) >= 64:
            _find_usual(fixture, views)
        return fixture
    fixture.zoom = min(detail * math.sqrt(PART_AREA_PX / area_px), MOST_ZOOM)
    parts = [_Shrunk(view, fixture.zoom * relative_scale(view, fixture.mm_per_px)) for view in views]
    outlines = [cv2.findNonZero(part.view.mask).reshape(-1, 2) / part.step - part.centre for part in parts]
    reach = [np.hypot(*outline.T).max() * part.zoom for part, outline in zip(parts, outlines, strict=True)]
    fixture.radius_px = float(np.median(reach)) + 2
    fixture.elongated = bool(np.median([part.elongation for part in parts]) > SLIM)
    rings = np.array([part.rings(fixture.radius_px) for part in parts])
    fixture.faces = _fit_faces(rings, parts if fixture.elongated else None)
    turned = [
        outline @ fixture._turn(part) * part.zoom**2 for part, outline in zip(parts, outlines, strict=True)
    ]
    least = np.quantile([points.min(axis=0) for points in turned], 0.1, axis=0) - MARGIN_PX
    most = np.quantile([points.max(axis=0) for points in turned], 0.9, axis=0) + MARGIN_PX
    fixture.centre, fixture.size = (-least).tolist(), np.ceil(most - least).astype(int).tolist()
    return fixture


def _turned(image: Picture, turn: int) -> View:
    return whole_view(np.ascontiguousarray(TURNS[turn](image)))


def _small(image: Picture, size: tuple[int, int]) -> np.ndarray:
    """Its detail alone: shading follows the lamp, not the part."""
    grey = cv2.resize(as_grey(image), size, interpolation=cv2.INTER_AREA).astype(np.float32)
    return grey - cv2.blur(grey, (15, 15))


def _onto(usual: np.ndarray, image: Picture) -> np.ndarray:
    """3 × 3: the slight shift and stretch from the usual picture, at the image's size, to the image."""
    motion, until = (
        np.eye(2, 3, dtype=np.float32),
        (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3),
    )
    with suppress(cv2.error):  # nothing alike, which the checks will find too
        motion = cv2.findTransformECC(
            usual, _small(image, size_of(usual)), motion, cv2.MOTION_AFFINE, until, None, 3
        )[1]
    if not np.abs(motion[:, :2] - np.eye(2)).max() < MOST_STRETCH:
        return np.eye(3)
    zoom = magnify(*np.divide(size_of(image), size_of(usual)))
    return zoom @ np.vstack([motion, [0, 0, 1]]) @ np.linalg.inv(zoom)


def _find_usual(fixture: Fixture, views: Sequence[View]) -> None:
    """Leaves a plain or random surface as it lies: its photos have no detail in common."""
    size = (fixture.size[0] * 2 // 5, fixture.size[1] * 2 // 5)

    def details_of(views: Iterable[View]) -> np.ndarray:
        return np.array([_small(fixture.align(view).image, size) for view in views])

    for _ in range(3):
        details = details_of(views)
        fixture.usual = common = details.mean(axis=0)
    if common.var() < (0.2 + 2 / len(views)) * details.var():
        fixture.usual = None
        return
    images, spread = [fixture.align(view).image for view in views], cv2.blur(details.std(axis=0), (3, 3))
    for turn in range(len(TURNS)):
        turned = details_of(_turned(image, turn) for image in images).mean(axis=0)
        if (np.abs(turned - common) < 2 * spread + 2)[2:-2, 2:-2].all():
            fixture.turns = [*fixture.turns, turn]


def _fit_faces(rings: np.ndarray, elongated: Sequence[_Shrunk] | None) -> np.ndarray:
    """The few samples that between them match all the others best, each then averaged with its like.

    Each is turned to match those before it, so that two takes of the same face give the same pose.
    """
    fits = np.array([_match(each, rings)[0] for each in rings])
    np.fill_diagonal(fits, 0)  # so that an oddity cannot earn a place by matching itself
    first = int(fits.sum(axis=0).argmax())
    angle = 0.0
    if elongated:  # lying level, with its heavy end on the left
        part = elongated[first]
        points = cv2.findNonZero(part.mask).reshape(-1, 2) - part.centre
        angle = part.axis + np.pi * (np.sum((points @ [math.cos(part.axis), math.sin(part.axis)]) ** 3) < 0)
    faces, matched = _turned_back(rings[first], angle)[None], fits[:, first]
    for _ in range(min(MOST_FACES, len(rings)) - 1):
        chosen = np.maximum(fits, matched[:, None]).sum(axis=0).argmax()
        matched = np.maximum(matched, fits[:, chosen])
        fit, angles = _match(rings[chosen], faces)
        faces = np.concatenate([faces, _turned_back(rings[chosen], angles[fit.argmax()])[None]])
    for _ in range(3):
        sums = 0.01 * faces
        for each in rings:
            fit, angles = _match(each, faces)
            sums[fit.argmax()] += _turned_back(each, angles[fit.argmax()])
        faces = sums * math.sqrt(ANGLES / 2) / (np.linalg.norm(sums, axis=(1, 2), keepdims=True) + 1e-6)
    return faces
