"""Chooses the outline of a part in a photo, where no motion helps and no one threshold serves.

The backdrop is subtracted, and what is left is cut at several levels, opened and closed. Of the outlines that
this gives, the best runs along sharp edges, holds much that is no backdrop, and leaves no sharp edge out.
A shadow has soft edges and the backdrop's colour, so it stays out. A pale half has edges, so it comes in.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import cv2
import numba
import numpy as np

from models.base.pictures import Picture

BACKDROP, SHADOW, DARK, FOREIGN = 0, 1, 2, 3
"""What a pixel looks like. A grey part on a white belt looks like shadow too."""
DEEPEST_SHADOW = 0.42
"""The share of the light that a shadow takes. Beyond it, a pixel is DARK: it may be either."""
LEAST_NOISE = 5.0
"""Grey levels, over all three channels."""

# What counts against an outline, beside the logarithm of its size.
SOFT_EDGES, EDGES_LEFT_OUT, RAGGEDNESS, CUT_OFF = 1.9, 2.0, 1.2, 0.3
COLOUR_LEFT_OUT, PADDING = 1.5, 2.5
HULL, OPENED = 0.2, 0.03


@dataclass(frozen=True, eq=False)
class Trace:
    points: np.ndarray
    merit: float
    sharpness: float
    """0 to 1: how well it runs along sharp edges."""
    cut: float
    """The share of it that is the picture's edge."""
    held: float
    """The share of the sharp edges about it that lie within it."""
    contrast: float
    """Of what it holds, as a multiple of the backdrop's own variation."""

    def mask(self, shape: tuple[int, ...]) -> Picture:
        return _filled([self.points], shape)


@cache
def disc(side_px: int) -> Picture:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side_px, side_px))


def length_of(colours: np.ndarray) -> np.ndarray:
    return cv2.sqrt(_dot(colours, colours))


def rim_of(usable: Picture, width_px: int = 1) -> np.ndarray:
    return cv2.erode(usable, np.ones((2 * width_px + 1,) * 2, np.uint8), borderValue=0) == 0


class Tracer:
    def __init__(
        self,
        picture: Picture,
        backdrop: np.ndarray,
        trust: np.ndarray,
        usable: Picture,
        bare: np.ndarray,
        part: np.ndarray | None = None,
    ) -> None:
        """`backdrop` is BGR, and `trust` is below 1 where it has edges of its own.

        `bare` marks pixels that surely show it, and `part` roughly those of the part, once that is known.
        """
        off = cv2.GaussianBlur(picture.astype(np.float32), (3, 3), 0.7) - backdrop
        bare, own = _some(bare), _some(np.ones_like(bare) if part is None else part, 4000)

        def noise(values: np.ndarray, share: float, least: float) -> float:
            return max(_quantile(values.ravel()[bare], share), least)

        def peak(values: np.ndarray) -> float:
            return _quantile(values.ravel()[own], 0.997 if part is None else 0.9)

        differs = length_of(off) * trust
        light = _dot(backdrop, backdrop) + 100
        shade = np.clip(-_dot(off, backdrop) / light, 0, 1)
        tinted = length_of(off + cv2.merge([shade] * 3) * backdrop) - 0.05 * shade * np.sqrt(light)
        tinted = np.maximum(tinted, 0) * trust / np.maximum(1 - shade, 0.4)
        # Where the backdrop has hinges or a weave, thin marks of its own colour are more of those.
        broad = cv2.morphologyEx(differs, cv2.MORPH_OPEN, disc(3 if part is None else 7))
        self._marked = noise(differs - broad, 0.98, 0) > 2.5 * LEAST_NOISE
        if self._marked:
            kept = np.minimum(np.maximum(broad, 3 * tinted) / (differs + 1e-3), 1)
            off *= cv2.merge([kept] * 3)
            differs *= kept
        self._across, self._down = _slopes(off, bare)
        slope = cv2.magnitude(length_of(self._across), length_of(self._down))
        edges = (slope - 0.9 * cv2.morphologyEx(slope, cv2.MORPH_OPEN, np.ones((9, 9), np.uint8))) * trust

        usual, usual_tint = noise(differs, 0.93, LEAST_NOISE), noise(tinted, 0.95, LEAST_NOISE)
        most, sharpest = peak(differs), peak(edges)
        self._plain_edge = max(noise(edges, 0.95, 2.0), 0.12 * sharpest)
        self._sharp = edges / (slope + 1e-3)
        self._usable, self._rim, self._differs = usable, rim_of(usable), differs
        walls = _walls(cv2.morphologyEx(edges, cv2.MORPH_CLOSE, disc(7)), self._rim & (differs < 3 * usual))
        rare, rare_tint = noise(differs, 0.99, LEAST_NOISE), noise(tinted, 0.99, LEAST_NOISE)
        self._contrast = np.maximum(differs / rare, tinted / rare_tint)
        if not self._marked:  # of a part as pale as the backdrop, only the edges show
            self._contrast = np.maximum(self._contrast, walls / self._plain_edge)
        # Steel on a coloured belt shows by its tint, but for its darkest necks.
        either = cv2.morphologyEx(np.maximum(tinted / usual_tint, differs / rare), cv2.MORPH_CLOSE, disc(7))
        self._maps = [
            (either, 0.7, peak(either) / 2),
            (differs, usual, most),
            (tinted, usual_tint, peak(tinted)),
            (walls, 0.7 * self._plain_edge, peak(walls)),
            (cv2.morphologyEx(edges, cv2.MORPH_CLOSE, disc(9)), 0.7 * self._plain_edge, sharpest / 2),
        ]
        shady = (shade > 0.04) & (tinted < np.maximum(1.3 * usual_tint, 0.15 * differs))
        self._looks = np.where(shady, SHADOW + (shade > DEEPEST_SHADOW).view(np.uint8), np.uint8(FOREIGN))
        self._looks *= differs > max(1.3 * usual, 0.1 * most)
        self._level = np.minimum(differs / max(most, 3 * usual), 1)
        self._vivid = bool(np.ptp(colour := cv2.mean(backdrop)[:3]) > 0.3 * max(colour) + 15)
        self._belt_like = max(1.5 * usual, 0.25 * most)

        # Beside a part that plainly has a colour of its own, whatever looks like shadow is shadow.
        looks = self._looks.ravel()[own][differs.ravel()[own] > (0.5 * most if part is None else 0)]
        foreign = int((looks == FOREIGN).sum()) / max(int((looks > 0).sum()), 1)
        self._coloured = min(max(4 * (foreign - 0.3), 0), 0.6 if part is None else 1)
        self._spilling = 1.5 if part is None else 0.5
        self._level *= np.array([1, 1 - self._coloured, 1, 1], np.float32)[self._looks]
        self._inside = np.array([0.5, 1 - 0.7 * self._coloured, 1, 1], np.float32)[self._looks]
        counted = np.array([1, 1 - 0.6 * self._coloured, 1, 1], np.float32)[self._looks]
        self._edges = np.clip(edges / max(self._plain_edge, noise(edges, 0.985, 0)) - 1, 0, 1) * counted

    def outlines(self, least_area_px: float, levels: int) -> Iterator[np.ndarray]:
        for values, noise, peak in self._maps:
            for level in np.geomspace(max(1.2 * noise, 0.06 * peak), max(0.65 * peak, 1.5 * noise), levels):
                over = cv2.compare(values, float(level), cv2.CMP_GT) & self._usable
                over = cv2.morphologyEx(over, cv2.MORPH_CLOSE, disc(3))
                if large := _outlines(over, least_area_px):
                    opened = cv2.morphologyEx(_filled(large, over.shape), cv2.MORPH_OPEN, disc(3))
                    yield from _outlines(opened & self._usable, least_area_px)

    def best(self, outlines: list[np.ndarray]) -> Trace:
        """Of these, or of the best of them made convex or rid of thin arms."""
        traces = sorted(map(self.trace, outlines), key=lambda trace: -trace.merit)
        rivals = [(traces[0].merit, traces[0])]
        for place, trace in enumerate(traces[:5]):
            hull = _filled([cv2.convexHull(trace.points)], self._usable.shape) & self._usable
            forms = [(HULL, hull)] + [
                (OPENED, cv2.morphologyEx(trace.mask(hull.shape), cv2.MORPH_OPEN, disc(side_px)))
                for side_px in ((5, 9) if place < 3 else ())
            ]
            for cost, mask in forms:
                rivals += [(each.merit - cost, each) for each in map(self.trace, _outlines(mask, 4))]
        return max(rivals, key=lambda rival: rival[0])[1]

    def trace(self, points: np.ndarray) -> Trace:
        cues = self._across, self._down, self._sharp, self._inside, self._level, self._rim
        softness, cut, spill = _follow(points.reshape(-1, 2), *cues, self._plain_edge)
        x, y, width, height = cv2.boundingRect(points)
        reach = max(width, height) // 2 + 4
        left, top = max(x - reach, 0), max(y - reach, 0)
        near = np.s_[top : y + height + reach, left : x + width + reach]
        edges = self._edges[near]
        mask = _filled([points - np.array([left, top], np.int32)], edges.shape)
        plain, shady, dark, foreign = (
            cv2.calcHist([self._looks[near]], [0], mask, [4], [0, 4]).ravel().tolist()
        )
        size = foreign + 0.8 * dark + (0.8 - 0.9 * self._coloured) * shady + 0.1 * plain
        found = (foreign + 1) / (np.count_nonzero(self._looks[near] == FOREIGN) + 1)
        padding = (plain + self._coloured * shady) / (plain + shady + dark + foreign)
        within = cv2.norm(edges, cv2.NORM_L1, cv2.dilate(mask, None, iterations=3))
        held = (within + 1) / (cv2.norm(edges, cv2.NORM_L1) + 1)
        raggedness = len(points) / max(cv2.arcLength(cv2.convexHull(points), True), 1)
        merit = (
            0.5 * math.log(max(size, 1))
            - (SOFT_EDGES * softness / 2 + PADDING * padding if self._marked else SOFT_EDGES * softness)
            - COLOUR_LEFT_OUT * self._coloured * (1 - found)
            - EDGES_LEFT_OUT * (1 - held)
            - RAGGEDNESS * math.log(max(raggedness, 0.95))
            - CUT_OFF * cut
            - self._spilling * spill
        )
        return Trace(
            points, merit, math.exp(-softness) - 0.1, cut, held, cv2.mean(self._contrast[near], mask)[0]
        )

    def with_holes(self, trace: Trace) -> Picture:
        """Its mask. A hole shows the backdrop and, unlike a glint, has a plain shape and a wall."""
        mask = trace.mask(self._usable.shape)
        within, least_area_px = cv2.erode(mask, None, borderValue=0), 0.004 * cv2.countNonZero(mask) + 6
        belt = self._differs < self._belt_like
        shaded = [
            belt | np.isin(self._looks, looks)
            for looks in ((SHADOW, DARK), (SHADOW,))
            if self._coloured > 0.3
        ]
        forms = (
            cv2.morphologyEx(each.view(np.uint8) * mask, cv2.MORPH_OPEN, disc(5)) for each in (*shaded, belt)
        )
        for points in [points for form in forms for points in _outlines(form, least_area_px)]:
            hole, area_px = _filled([points], mask.shape), cv2.contourArea(points)
            plain = area_px > 0.85 * cv2.contourArea(cv2.convexHull(points))
            wall = cv2.dilate(hole, None, iterations=4) & mask & ~hole
            walled = cv2.mean(self._differs, wall)[0] > max(
                1.5 * cv2.mean(self._differs, hole)[0], self._belt_like
            )
            # Nothing on a part has the very hue of a coloured belt, however deep in shadow.
            walled |= self._vivid and (self._looks[hole > 0] <= SHADOW).mean() > 0.4
            if plain and walled and not (hole & ~within).any():
                mask &= ~hole
        return mask


def _dot(colours: np.ndarray, others: np.ndarray) -> np.ndarray:
    return cv2.transform(colours * others, np.ones((1, 3), np.float32))


def _some(marked: np.ndarray, count: int = 1500) -> np.ndarray:
    places = np.flatnonzero(marked)
    return places[:: len(places) // count + 1 | 1]


def _quantile(values: np.ndarray, share: float) -> float:
    return float(np.partition(values, rank := int(share * len(values)))[rank])


def _filled(outlines: list[np.ndarray], shape: tuple[int, ...]) -> Picture:
    return cv2.drawContours(np.zeros(shape[:2], np.uint8), outlines, -1, 255, cv2.FILLED)


def _outlines(mask: Picture, least_area_px: float) -> list[np.ndarray]:
    found = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    return [
        each for each in found if len(each) > least_area_px**0.5 and cv2.contourArea(each) > least_area_px
    ]


def _slopes(off: np.ndarray, bare: np.ndarray) -> list[np.ndarray]:
    """Across and down. A change of colour counts for less the more the backdrop's own texture has of it."""
    slopes = [cv2.Sobel(off, -1, *order, scale=0.25) for order in ((1, 0), (0, 1))]
    usual = np.vstack([each.reshape(-1, 3)[bare] for each in slopes])
    sizes = np.linalg.norm(usual, axis=1) + 1e-9
    usual *= np.minimum(_quantile(sizes, 0.98) / sizes, 1)[:, None]
    powers, axes = np.linalg.eigh(usual.T @ usual / len(usual) + 0.8 * np.eye(3))
    return [cv2.transform(each, (axes / np.sqrt(powers)).T) for each in slopes]


@numba.njit(cache=True, nogil=True)
def _walls(edges: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """For each pixel, the sharpest edge that has to be crossed on the easiest way there from outside."""
    height, width = edges.shape
    walls = np.where(outside, np.float32(0), edges.max())
    for way in (1, -1, 1, -1, 1, -1):
        for y in range(height) if way > 0 else range(height - 1, -1, -1):
            row, before = walls[y], walls[min(max(y - way, 0), height - 1)]
            last = row[0 if way > 0 else width - 1]
            for x in range(width) if way > 0 else range(width - 1, -1, -1):
                last = row[x] = min(row[x], max(min(before[x], last), edges[y, x]))
    return walls


@numba.njit(cache=True, nogil=True, fastmath=True)
def _follow(
    points: np.ndarray,
    across: np.ndarray,
    down: np.ndarray,
    sharp: np.ndarray,
    inside: np.ndarray,
    level: np.ndarray,
    rim: np.ndarray,
    plain_edge: float,
) -> tuple[float, float, float]:
    """How soft an outline's edges are, how much of it is the rim, and how unlike backdrop its outside is."""
    count, (height, width) = len(points), sharp.shape
    softness, spill, cut = 0.0, 0.0, 0
    rows, columns = np.zeros(5, np.int64), np.zeros(5, np.int64)
    for i in range(count):
        if rim[points[i, 1], points[i, 0]]:
            cut += 1
            continue
        ahead, behind = (i + 3) % count, (i - 3) % count
        out_x, out_y = (
            float(points[behind, 1] - points[ahead, 1]),
            float(points[ahead, 0] - points[behind, 0]),
        )
        length = math.hypot(out_x, out_y) + 1e-6
        out_x, out_y = out_x / length, out_y / length
        for place, step in enumerate((-1.5, -0.6, 0.4, 1.4, 4.0)):
            rows[place] = min(max(round(points[i, 1] + step * out_y), 0), height - 1)
            columns[place] = min(max(round(points[i, 0] + step * out_x), 0), width - 1)
        edge = 0.0
        for place in range(1, 4):
            y, x, power = rows[place], columns[place], 0.0
            for channel in range(3):
                power += (across[y, x, channel] * out_x + down[y, x, channel] * out_y) ** 2
            edge = max(edge, math.sqrt(power) * sharp[y, x] * (1 if place == 2 else 0.7))
        edge *= inside[rows[0], columns[0]]
        softness -= math.log(0.1 + edge / (edge + plain_edge))
        spill += level[rows[4], columns[4]]
    seen = max(count - cut, 1)
    return softness / seen if cut < count else 2.3, cut / count, spill / seen
