"""Finds the parts in photos: first roughly in the whole photo, then each in a close-up, by `tracing`.

A photo's backdrop is the smooth surface that most of it shows, and its border above all. Photos from a fixed
camera also share what they show of it, such as rails and machinery.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice

import cv2
import numpy as np

from edge.parts import Flaw
from edge.vision.appearance import BLACK_LEVEL, LEAST_SPREAD, NOVEL, tones_of
from edge.vision.blobs import find_blobs
from edge.vision.geometry import Box, Geometry, checked_roi
from edge.vision.grid import Grid
from edge.vision.segmenter import Segmenter
from edge.vision.settings import SegmentationSettings
from edge.vision.tracing import Trace, Tracer, disc, length_of, rim_of
from models.base.errors import BeltsortError
from models.base.pictures import Picture, as_colour
from models.geometry import centroid
from models.parts import View

WHOLE_PX, CLOSE_UP_PX = 50_000, 30_000
"""The areas at which a photo is searched, and a part outlined."""
LEAST_SHARED, MOST_SHARED = 5, 24
LEAST_CONTRAST, LEAST_SHARPNESS = 1.1, 0.15
MOST_PARTS = 200
MARKS = 0.06
CRISP = 0.78
"""An outline as sharp as this leaves no doubt."""
ALIKE, FILLS = 0.75, 0.45


@dataclass(frozen=True, slots=True, eq=False)
class PhotoPart:
    view: View
    flaw: Flaw | None
    x: float
    """The centroid in the whole photo, whose top left corner is 0, 0."""
    y: float
    area_px: int
    fills: bool
    """It takes up so much of the photo that too little backdrop is left to outline it by."""
    alone: bool
    """Its surroundings are plainer than it is, as those of a track on a circuit board are not."""


def find_parts(
    picture: Picture,
    geometry: Geometry | None = None,
    settings: SegmentationSettings | None = None,
    backdrop: Picture | None = None,
    *,
    alike: bool = False,
) -> list[PhotoPart]:
    """The part that the photo is of, then the others that show as plainly. `backdrop` is a shared one.

    With `alike`, the others are only the whole ones of about its size.
    """
    geometry, settings = geometry or Geometry(), settings or SegmentationSettings()
    picture = geometry.prepare(picture)
    x, y, width, height = roi = checked_roi(picture, geometry.roi)
    belt, usable = picture[y : y + height, x : x + width], np.full((height, width), 255, np.uint8)
    if geometry.belt_mask is not None:
        usable = geometry.belt_mask[y : y + height, x : x + width]
    photo = _Photo(belt, usable, backdrop)
    if photo.hinged and (parts := as_on_the_line(picture, geometry, settings)):
        sized = [
            part
            for part in parts[1:]
            if not part.flaw and ALIKE < part.area_px / parts[0].area_px < 1 / ALIKE
        ]
        return [parts[0], *sized] if alike else parts
    photo, traces = _search(photo, belt, usable, settings.min_area_px or max(100, width * height / 2500))
    if alike and traces:
        first = cv2.contourArea(traces[0].points)
        traces[1:] = [
            each
            for each in traces[1:]
            if not each.cut
            and each.sharpness > 0.9 * traces[0].sharpness
            and ALIKE < cv2.contourArea(each.points) / first < 1 / ALIKE
        ]
    taken, rim, parts = np.zeros((height, width), bool), rim_of(usable), []
    for trace, mask, (left, top) in photo.close_ups(traces):
        window = np.s_[top : top + mask.shape[0], left : left + mask.shape[1]]
        if mask.any() and taken[window][mask > 0].mean() < 0.5:
            taken[window] |= mask > 0
            view, within = (
                _cut_out(picture, mask, (x + left, y + top), roi, geometry.mm_per_px),
                centroid(mask),
            )
            flaw: Flaw | None = "partial" if rim[window][mask > 0].any() else None
            place = x + left + within[0], y + top + within[1]
            parts.append(
                PhotoPart(view, flaw, *place, cv2.countNonZero(mask), photo.filled, trace.held > 0.5)
            )
    return parts


def as_on_the_line(picture: Picture, geometry: Geometry, settings: SegmentationSettings) -> list[PhotoPart]:
    """By the line's own outliner: it measures as the line will, and knows hinges and weave."""
    grid = Grid.over(picture, geometry.roi, settings)
    segmenter = Segmenter([picture], grid, geometry)
    blobs = find_blobs(segmenter.find_mask(grid.shrink(picture)), grid)
    found = [each for blob in blobs for each in segmenter.outliner.outline(picture, blob)]
    found.sort(key=lambda each: -each.area_px * (0.2 if each.flaw == "partial" else 1))
    return [PhotoPart(each.view, each.flaw, each.x, each.y, int(each.area_px), False, True) for each in found]


def _search(
    photo: _Photo, belt: Picture, usable: Picture, least_area_px: float
) -> tuple[_Photo, list[Trace]]:
    traces = photo.traces(least_area_px)
    if traces and traces[0].cut > 0.1:  # it may be no part, but the mat or dish that the part lies on
        inner = _Photo(belt, usable, None, border=0.05)
        on_it = inner.traces(least_area_px)
        if on_it and not on_it[0].cut and on_it[0].sharpness > max(traces[0].sharpness + 0.05, CRISP):
            return inner, on_it
    return photo, traces


def shared_backdrop(pictures: Iterable[Picture], geometry: Geometry) -> Picture | None:
    """What photos of one size usually show, less any part that lies in the same place in all of them."""
    smalls = []
    for picture in map(geometry.prepare, islice(pictures, MOST_SHARED)):
        x, y, width, height = checked_roi(picture, geometry.roi)
        smalls.append(_shrunk(as_colour(picture[y : y + height, x : x + width]), WHOLE_PX))
    smalls = [small for small in smalls if small.shape == smalls[0].shape]
    if len(smalls) < LEAST_SHARED:
        return None
    usual = np.median(smalls, axis=0).astype(np.uint8)
    everywhere = np.full(usual.shape[:2], 255, np.uint8)
    fixed = next(iter(_Photo(usual, everywhere, None).traces(0)), None)
    if fixed is None:
        return usual
    place = cv2.dilate(fixed.mask(usual.shape), disc(15))
    found = [next(iter(_Photo(small, everywhere, usual).traces(0)), None) for small in smalls[:LEAST_SHARED]]
    elsewhere = sum(
        trace is not None
        and trace.sharpness > 0.5 * fixed.sharpness
        and cv2.contourArea(trace.points) > 0.002 * place.size
        and place[trace.mask(usual.shape) > 0].mean() < 64
        for trace in found
    )
    if 2 * elsewhere > len(found):  # so the fixed thing is machinery
        return usual
    return cv2.inpaint(usual, place, 3, cv2.INPAINT_TELEA) if place.mean() < 64 else None


class _Photo:
    def __init__(
        self, picture: Picture, usable: Picture, shared: Picture | None, border: float = 3.3
    ) -> None:
        """`border` is how much more the photo's border says of the backdrop than its middle does."""
        self._picture, self._small = picture, _shrunk(as_colour(picture), WHOLE_PX)
        size = self._small.shape[1::-1]
        self.filled = False
        """Whether its part fills it, as `traces` finds."""
        self._usable = cv2.compare(cv2.resize(usable, size, interpolation=cv2.INTER_AREA), 127, cv2.CMP_GT)
        if not self._usable.any():
            raise BeltsortError("The ROI holds none of the calibrated belt.", "Run: beltsort calibrate roi")
        tones = tones_of(self._small)
        ground, self._trust = _smooth_surface(tones, self._usable, border), np.ones(size[::-1], np.float32)
        novelty = length_of((tones - ground) / LEAST_SPREAD)
        if shared is not None and shared.shape == self._small.shape:
            usual = tones_of(shared)
            relit = usual + _smooth_surface(tones - usual, self._usable, border)
            left = length_of((tones - relit) / LEAST_SPREAD)
            if np.minimum(left, NOVEL).mean() < 0.8 * np.minimum(novelty, NOVEL).mean():
                ground, novelty = relit, left
                self._trust /= 1 + 4 * length_of(cv2.morphologyEx(usual, cv2.MORPH_GRADIENT, disc(5)))
        self._backdrop = _colours_of(ground)
        # Hinges, weave and specks are the backdrop's own. Anything broader may be a part.
        broad = cv2.morphologyEx(cv2.compare(novelty, 1.5 * NOVEL, cv2.CMP_GT), cv2.MORPH_OPEN, disc(5))
        outer = rim_of(self._usable, min(size) // 5) & (self._usable > 0)
        self._broad = cv2.dilate(broad, disc(7))
        bare = outer & (self._broad == 0) & (self._trust > 0.6 * self._trust.max())
        self._bare = bare if bare.sum() > 0.05 * outer.sum() else outer
        colour = cv2.mean(self._backdrop)[:3]
        marks = cv2.morphologyEx(tones[..., 0].copy(), cv2.MORPH_BLACKHAT, disc(5))[self._bare]
        self.hinged = max(colour) > 1.5 * min(colour) + 20 and np.quantile(marks, 0.97) > MARKS
        """It shows a coloured belt with dark marks of its own."""

    def traces(self, least_area_px: float) -> list[Trace]:
        """Rough outlines. A photo is of something whole and near its middle, rather than of its clutter."""
        tracer = Tracer(self._small, self._backdrop, self._trust, self._usable, self._bare)
        size = np.array(self._small.shape[1::-1])
        least_area_px = max(least_area_px * size.prod() / math.prod(self._picture.shape[:2]), 12)

        def thickness(trace: Trace) -> float:
            return min(cv2.contourArea(trace.points) / len(trace.points) / 2.5, 1)

        def rank(trace: Trace) -> float:
            off_centre = np.square(trace.points.mean(axis=(0, 1)) / size - 0.5).sum()
            plainness = (1.01 - trace.cut) ** 2 * thickness(trace) ** 3 * min(trace.contrast, 3) ** 0.7
            return trace.merit - 5 * off_centre + math.log(plainness)

        traces = [
            trace
            for trace in map(tracer.trace, tracer.outlines(least_area_px, levels=4))
            if trace.contrast * thickness(trace) > LEAST_CONTRAST and trace.sharpness > LEAST_SHARPNESS
        ]
        traces.sort(key=rank, reverse=True)
        # The plainest outline in a part that fills the photo is often that of a bore or a boss.
        for trace in traces[: None if traces and traces[0].held < 0.93 else 1]:
            hull, inner_px = cv2.convexHull(trace.points), cv2.contourArea(cv2.convexHull(traces[0].points))
            around = cv2.intersectConvexConvex(hull, cv2.convexHull(traces[0].points))[0] > 0.9 * inner_px
            self.filled |= bool(
                around and inner_px > FILLS / 3 * size.prod() and cv2.contourArea(hull) > FILLS * size.prod()
            )
        taken, apart = np.zeros(size[::-1], bool), list[Trace]()
        for trace in traces:
            plain = (
                trace.contrast > min(0.6 * traces[0].contrast, 4)
                and trace.sharpness > 0.75 * traces[0].sharpness
            )
            if plain and len(apart) < MOST_PARTS and not taken[mask := trace.mask(taken.shape) > 0].any():
                taken |= mask
                apart.append(trace)
        return apart

    def close_ups(self, traces: list[Trace]) -> Iterator[tuple[Trace, Picture, tuple[int, int]]]:
        for trace in traces:
            mask, origin = self._close_up(trace)
            yield from ((trace, piece, origin) for piece in _apart_at_necks(mask))

    def _close_up(self, trace: Trace, again: bool = True) -> tuple[Picture, tuple[int, int]]:
        """The part's mask at full resolution, and where its top left corner lies."""
        rough = trace.mask(self._usable.shape)
        x, y, width, height = cv2.boundingRect(rough)
        margin = int(0.35 * max(width, height)) + 10
        corners = np.clip(
            [[x - margin, y - margin], [x + width + margin, y + height + margin]], 0, rough.shape[::-1]
        )
        zoom = np.divide(self._picture.shape[1::-1], rough.shape[::-1])
        (left, top), (right, bottom) = np.rint(corners * zoom).astype(int).tolist()
        picture = as_colour(self._picture[top:bottom, left:right])
        near = _shrunk(picture, CLOSE_UP_PX)
        window = np.s_[corners[0, 1] : corners[1, 1], corners[0, 0] : corners[1, 0]]
        backdrop, trust, usable, part = (
            cv2.resize(each[window], near.shape[1::-1])
            for each in (self._backdrop, self._trust, self._usable, rough)
        )
        usable, part = (cv2.compare(each, 127, cv2.CMP_GT) for each in (usable, part))
        enlarged = len(near) / (corners[1, 1] - corners[0, 1])
        bare = (cv2.distanceTransform(~part, cv2.DIST_L2, 3) > 0.4 * margin * enlarged) & (usable > 0)
        bare &= cv2.resize(self._broad[window], near.shape[1::-1]) == 0
        if bare.sum() < 50:  # it fills the photo
            bare = cv2.resize(self._bare[window].view(np.uint8), near.shape[1::-1]) > 0
        if bare.any() and part.any():
            backdrop += np.median((near[bare] - backdrop[bare])[::7], axis=0)
            tracer = Tracer(near, backdrop, trust, usable, bare, part > 0)
            area_px = cv2.countNonZero(part)
            outlines = [each for each in tracer.outlines(0.3 * area_px, levels=6) if _overlaps(each, part)]
            if trace.sharpness > CRISP:
                outlines = [each for each in outlines if 0.7 < cv2.contourArea(each) / area_px < 1.3]
            best = tracer.best(
                [*outlines, *cv2.findContours(part, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]]
            )
            if again and cv2.contourArea(best.points) > 1.5 * area_px:  # only a piece of it showed from afar
                points = (best.points / enlarged + corners[0]).astype(np.int32)
                return self._close_up(replace(trace, points=points), again=False)
            part = tracer.with_holes(best)
        return _on_the_edge(picture, part, usable), (left, top)


def _apart_at_necks(mask: Picture) -> list[Picture]:
    """Round parts of one size that touch. Any other shape is left whole, since it may be one part."""
    outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if len(outlines) != 1 or cv2.contourArea(outlines[0]) > 0.93 * cv2.contourArea(
        cv2.convexHull(outlines[0])
    ):
        return [mask]
    solid = cv2.drawContours(np.zeros_like(mask), outlines, -1, 255, cv2.FILLED)
    depth = cv2.distanceTransform(np.pad(solid, 1), cv2.DIST_L2, 5)[1:-1, 1:-1]
    cores, radius_px = np.zeros_like(mask), float(depth.max())
    free = np.argwhere(depth > 0.92 * radius_px)
    while len(free):  # from the outside in, since the gap between three is as deep as they are
        y, x = free[np.square(free - free.mean(axis=0)).sum(axis=1).argmax()]
        cores[y, x], free = 255, free[np.hypot(*(free - (y, x)).T) > 1.6 * radius_px]
    owners = cv2.distanceTransformWithLabels(~cores, cv2.DIST_L2, 5)[1] * (solid > 0)
    areas = np.bincount(owners.ravel())[1:] / (np.pi * radius_px**2)
    if len(areas) < 2 or not (np.abs(areas - 1) < 0.2).all():
        return [mask]
    return [cv2.compare(owners, number, cv2.CMP_EQ) & mask for number in range(1, len(areas) + 1)]


def _overlaps(outline: np.ndarray, mask: Picture) -> bool:
    filled = cv2.drawContours(np.zeros_like(mask), [outline], -1, 255, cv2.FILLED)
    return cv2.countNonZero(filled & mask) > 0.25 * cv2.countNonZero(mask)


def _shrunk(picture: Picture, area_px: int) -> Picture:
    zoom = min(math.sqrt(area_px / math.prod(picture.shape[:2])), 1)
    size = [max(round(side * zoom), min(side, 16)) for side in picture.shape[1::-1]]
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


def _colours_of(tones: np.ndarray) -> np.ndarray:
    """The inverse of `tones_of`, by way of the tones of three known colours."""
    known = np.array([[[200, 50, 50], [50, 200, 50], [50, 50, 200]]], np.uint8)
    to_logarithms = np.linalg.solve(tones_of(known)[0], np.log((known[0] + float(BLACK_LEVEL)) / 128)).T
    return 128 * cv2.exp(cv2.transform(tones, to_logarithms)) - BLACK_LEVEL


@lru_cache(4)
def _terms(height: int, width: int) -> np.ndarray:
    x, y = np.meshgrid(*(np.linspace(-1, 1, side, dtype=np.float32) for side in (width, height)))
    return np.dstack([np.ones_like(x), x, y, x * x, x * y, y * y])


def _smooth_surface(tones: np.ndarray, usable: Picture, border: float) -> np.ndarray:
    """The quadratic that most pixels lie near, from the commonest tone on."""
    everywhere, step = _terms(*usable.shape), int((usable.size / 1200) ** 0.5) + 1
    terms, some = everywhere[::step, ::step].reshape(-1, 6), tones[::step, ::step].reshape(-1, 3)
    says = (
        np.where(np.abs(terms[:, 1:3]).max(axis=1) > 0.85, border, 1) * (usable[::step, ::step].ravel() > 0)
        + 1e-6
    )

    def weights(off: np.ndarray, slack: tuple[float, ...]) -> np.ndarray:
        return says / np.square(1 + np.square(off) @ np.power(slack, -2, dtype=np.float32))

    guesses = some[:: len(some) // 30 + 1]
    off = some - guesses[weights(some - guesses[:, None], (0.45, 0.1, 0.12)).sum(axis=1).argmax()]
    for _ in range(6):
        weighted = terms.T * weights(off, (0.15, 0.05, 0.06))
        stiffness = np.diag([0, 1, 1, 2, 2, 2]) * 0.002 * weighted[0].sum()
        factors = np.linalg.solve(weighted @ terms + stiffness, weighted @ some).astype(np.float32)
        off = some - terms @ factors
    return (everywhere.reshape(-1, 6) @ factors).reshape(tones.shape)


def _on_the_edge(picture: Picture, mask: Picture, usable: Picture) -> Picture:
    """Enlarges a mask to the picture, and moves its outline a little, to where the contrast is half."""
    size, reach = picture.shape[1::-1], round(1.5 * len(picture) / len(mask) + 0.5)
    mask, usable = (cv2.compare(cv2.resize(each, size), 127, cv2.CMP_GT) for each in (mask, usable))
    inner, outer = cv2.erode(mask, disc(2 * reach + 1)), cv2.dilate(mask, disc(2 * reach + 1))

    def mean_near(values: np.ndarray, among: Picture, near_px: int) -> np.ndarray:
        weights, window = among.astype(np.float32), (2 * near_px + 1,) * 2
        weights = weights if values.ndim == 2 else cv2.merge([weights] * 3)
        return cv2.blur(values * weights, window) / (cv2.blur(weights, window) + 1e-3)

    colours = cv2.GaussianBlur(picture, (3, 3), 0.5).astype(np.float32)
    contrast = length_of(colours - mean_near(colours, ~outer, 4 * reach + 3))
    full = mean_near(contrast, cv2.erode(mask, None) & cv2.dilate(~mask, disc(4 * reach + 3)), 2 * reach)
    # Where the part is nearly as the backdrop is, or narrower than this reach, the outline stays.
    moved = np.where(full > 25, cv2.compare(contrast, full / 2, cv2.CMP_GT), mask) & outer | inner
    moved = cv2.medianBlur(moved, 3) & usable
    count, numbers = cv2.connectedComponents(moved)
    areas_px = np.bincount(numbers.ravel(), minlength=2)[1:]
    whole = count > 1 and areas_px.max() > 0.9 * areas_px.sum()
    return cv2.compare(numbers, int(areas_px.argmax()) + 1, cv2.CMP_EQ) if whole else mask


def _cut_out(
    picture: Picture, mask: Picture, origin: tuple[int, int], roi: Box, mm_per_px: float | None
) -> View:
    """With a margin, as far as the ROI allows."""
    x, y, w, h = cv2.boundingRect(mask)
    mask, x, y, margin = mask[y : y + h, x : x + w], x + origin[0], y + origin[1], 6 + max(w, h) // 14
    left, top = max(x - margin, roi[0]), max(y - margin, roi[1])
    right, bottom = min(x + w + margin, roi[0] + roi[2]), min(y + h + margin, roi[1] + roi[3])
    framed = cv2.copyMakeBorder(mask, y - top, bottom - y - h, x - left, right - x - w, cv2.BORDER_CONSTANT)
    return View(picture[top:bottom, left:right].copy(), framed, mm_per_px, (left, top), picture)
