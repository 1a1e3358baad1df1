"""The edges that a frame shows along narrow lanes of the belt, and how far they moved between two frames."""

import math
from typing import NamedTuple

import cv2
import numba
import numpy as np

from edge.vision.geometry import Box
from edge.vision.heading import MOST_SLOPE, Heading
from models.base.pictures import Picture

LANES = 36
SAMPLES_ALONG = 600
STRETCHES = 12
"""Each lane gives its strongest edge from each of this many stretches, so that the whole belt has a say."""
NOISE_ENERGY = 250.0
PATTERN_SUPPORT = 7.0
"""With more, the belt itself has edges all over."""
STAIN_WEIGHT = 3.0
SURE_GRAIN = 0.78
"""Links that fit at a wrong shift leave the grain less alike than this."""


class Edges(NamedTuple):
    raw: np.ndarray
    moving: np.ndarray


class LaneMatch(NamedTuple):
    shift: float
    """In samples."""
    agreement: float
    """The share of the edges' energy that the shift explains."""
    support: float
    """In standard deviations above chance."""


class Lanes:
    """Where in the frame the lanes lie. Under a tilted camera they converge, and are first laid straight."""

    def __init__(self, roi: Box, heading: Heading) -> None:
        self.slope, self._roi, self._vertical = heading.slope, roi, heading.vertical
        self._step = max(round(roi[2 + heading.vertical] / SAMPLES_ALONG), 1)
        self.step_px = heading.sign * self._step * math.hypot(1, heading.slope)
        """The travel from one sample to the next."""
        self._places: np.ndarray | None = None
        if heading.tilted or abs(heading.slope) > MOST_SLOPE:
            tail, head, low, high = heading.extent(roi)
            length = min(head - tail, 2 * roi[2 + heading.vertical])
            tail = min(max(tail, -length / 2), head - length)
            self.step_px = length / min(SAMPLES_ALONG, length)
            pasts, sides = np.arange(tail, tail + length, self.step_px / 2), np.linspace(low, high, 3 * LANES)
            places = np.array(
                [heading.to_frame(past, side) for side in sides[[0, -1]] for past in pasts[[0, -1]]]
            )
            corners = np.array([(x, y) for y in (0, len(sides) - 1) for x in (0, len(pasts) - 1)], np.float32)
            homography = cv2.getPerspectiveTransform(corners, (places - 0.5 - roi[:2]).astype(np.float32))
            strip = np.indices((len(sides), len(pasts)), np.float32)[::-1].transpose(1, 2, 0)
            self._places = cv2.perspectiveTransform(np.ascontiguousarray(strip), homography)

    def along(self, mask: Picture) -> Picture:
        """A mask of the ROI, of any size, with the lanes as its rows."""
        if self._places is None:
            return cv2.transpose(mask) if self._vertical else mask
        return cv2.remap(cv2.resize(mask, self._roi[2:]), self._places, None, cv2.INTER_NEAREST)

    def edges(self, frame: Picture) -> np.ndarray:
        """The change of brightness along each lane: lanes × samples."""
        (x, y, w, h), vertical, step, slope = self._roi, self._vertical, self._step, self.slope
        if self._places is not None:
            frame = cv2.remap(frame[y : y + h, x : x + w], self._places, None, cv2.INTER_LINEAR)
            (x, y, h, w), vertical, step, slope = (0, 0, *frame.shape[:2]), False, 2, 0.0
        channels = 1 if frame.ndim == 2 else 3
        strides, (length, width) = (channels, frame.shape[1] * channels), (h, w) if vertical else (w, h)
        edges = np.zeros((LANES, length // step), np.float32)
        green = x * strides[0] + y * strides[1] + channels // 2
        _read_edges(
            frame.reshape(-1), green, strides[vertical], strides[not vertical], step, width, slope, edges
        )
        return edges


@numba.njit(cache=True, nogil=True, fastmath=True)
def _read_edges(
    pixels: np.ndarray,
    first: int,
    along: int,
    across: int,
    step: int,
    width: int,
    slope: float,
    edges: np.ndarray,
) -> None:
    lanes, samples = edges.shape
    levels = np.zeros((lanes, samples), np.int32)
    stride, partner = np.uint64(step * along), np.uint64(step // 2 * along)
    level_lanes = along < across
    # The samples in which a lane drifts by a pixel.
    block = int(min(max(1 / (abs(slope) * step + 1e-9), 4), samples if level_lanes else 32))
    summed = np.empty(block * step * along if level_lanes else 0, np.uint16)
    blocks = -(-samples // block)
    for turn in range(lanes * blocks):
        # In the order of memory: a frame is never in the cache, and jumping about in it costs fourfold.
        lane, number = (turn // blocks, turn % blocks) if level_lanes else (turn % lanes, turn // lanes)
        start = number * block
        drift = slope * step * (start + (block - samples) / 2)
        out, at = levels[lane, start : start + block], first + start * step * along
        # Uneven rows, so that they do not all meet the same thread of a weave.
        upper = np.uint64(at + min(max(int((lane + 0.2) * width / lanes + drift), 0), width - 1) * across)
        middle = np.uint64(at + min(max(int((lane + 0.42) * width / lanes + drift), 0), width - 1) * across)
        lower = np.uint64(at + min(max(int((lane + 0.74) * width / lanes + drift), 0), width - 1) * across)
        if level_lanes:  # adding whole rows vectorises
            one, two, three = pixels[upper:], pixels[middle:], pixels[lower:]
            for i in range((len(out) - 1) * step * along + step // 2 * along + 1):
                summed[i] = one[i] + two[i] + three[i]
            for i in range(np.uint64(len(out))):
                out[i] = summed[i * stride] + summed[i * stride + partner]
            continue
        for i in range(np.uint64(len(out))):
            near, far = i * stride, i * stride + partner
            level = pixels[upper + near] + pixels[middle + near] + pixels[lower + near]
            out[i] = level + (
                pixels[upper + far] + pixels[middle + far] + pixels[lower + far] if partner else level
            )
    scale = np.float32(1 / 12)
    for lane in range(lanes):
        level, edge = levels[lane], edges[lane, 2:]
        for i in range(samples - 4):
            edge[i] = np.float32(level[i + 4] + level[i + 3] - level[i + 1] - level[i]) * scale


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def moving_edges(edges: np.ndarray, still: np.ndarray, barred: np.ndarray) -> np.ndarray:
    """Without noise and the edges that stand still, and with glaring ones subdued."""
    moving = np.empty_like(edges)
    for lane in range(edges.shape[0]):
        for i in range(edges.shape[1]):
            size = max(
                abs(edges[lane, i]) - np.float32(1.5) * still[lane, i] - barred[lane, i] - np.float32(1),
                np.float32(0),
            )
            size /= np.float32(1) + size * np.float32(1 / 40)
            moving[lane, i] = size if edges[lane, i] > 0 else -size
    return moving


@numba.njit(cache=True, nogil=True, fastmath=True)
def follow_still_edges(still: np.ndarray, edges: np.ndarray) -> None:
    """Settles on a low quantile of each place's edges, which passing parts hardly move."""
    for lane in range(edges.shape[0]):
        for i in range(edges.shape[1]):
            level = still[lane, i]
            raised = np.float32(1.1) * level + np.float32(0.1)
            still[lane, i] = np.float32(0.94) * (raised if abs(edges[lane, i]) > level else level)


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _score_shifts(edges: np.ndarray, before: np.ndarray, least: int, most: int) -> np.ndarray:
    """Agreement and support for each shift from `most` down to `least`."""
    lanes, samples = edges.shape
    count = most - least + 1
    product, spread, energy = (
        np.zeros(count, np.float32),
        np.zeros(count, np.float32),
        np.zeros(count, np.float32),
    )
    for lane in range(lanes):
        bits = edges[lane].view(np.uint32)
        for stretch in range(STRETCHES):
            start = stretch * samples // STRETCHES
            part = bits[start : (stretch + 1) * samples // STRETCHES]
            # The place rides in the low bits of the size, so that the search is a plain maximum.
            best = np.uint32(0)
            for i in range(len(part)):
                best = max(best, np.uint32(part[i] & np.uint32(0x7FFFFF00) | np.uint32(i)))
            place = start + (best & 0xFF)
            edge = edges[lane, place]
            if edge == 0:
                continue
            low, high = max(most - place + 2, 0), min(most - place + samples - 2, count)
            if high <= low:
                continue
            earlier = before[lane, place - most + low :]
            products, spreads, energies = product[low:high], spread[low:high], energy[low:high]
            for i in range(high - low):
                both = edge * earlier[i]
                products[i] += both
                spreads[i] += both * both
                energies[i] += edge * edge + earlier[i] * earlier[i]
    scores = np.empty((2, count), np.float32)
    for i in range(count):
        scores[0, i] = 2 * product[i] / (energy[i] + NOISE_ENERGY)
        scores[1, i] = product[i] / np.sqrt(spread[i] + 1)
    return scores


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def grain_likeness(edges: np.ndarray, before: np.ndarray, shift: float) -> float:
    """A correlation in which the faintest grain counts nearly as much as a hinge."""
    whole = int(np.floor(shift))
    part = np.float32(shift - whole)
    first, last = max(whole + 3, 2), edges.shape[1] - 2 + min(whole, 0)
    product = power = power_before = np.float32(1e-3)
    for lane in range(edges.shape[0]):
        now, near, far = edges[lane, first:], before[lane, first - whole :], before[lane, first - whole - 1 :]
        for i in range(last - first):
            edge, earlier = now[i], near[i] + part * (far[i] - near[i])
            edge /= abs(edge) + np.float32(1.5)
            earlier /= abs(earlier) + np.float32(1.5)
            product += edge * earlier
            power += edge * edge
            power_before += earlier * earlier
    return product / np.sqrt(power * power_before)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _blurred(edges: np.ndarray) -> np.ndarray:
    """Every fourth sample, without a fine weave. Stains and parts still fit where a lane is a little off."""
    blurred = np.zeros((edges.shape[0], edges.shape[1] // 4), np.float32)
    weights = np.array([(9 - abs(offset - 8)) / 40 for offset in range(16)], np.float32)
    for lane in range(edges.shape[0]):
        for i in range(2, blurred.shape[1] - 2):
            near, total = edges[lane, 4 * i - 8 :], np.float32(0)
            for offset in range(16):
                total += weights[offset] * near[offset]
            blurred[lane, i] = total
    return blurred


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _best_peak(
    scores: np.ndarray, most: int, expected: float, edges: Edges, before: Edges
) -> tuple[float, float, float]:
    highest = 1 + scores[0, 1:-1].argmax()
    top, patterned = scores[0, highest], scores[1, highest] > PATTERN_SUPPORT
    # A pattern also fits a link or a thread further on, and even better if the lanes are a little off.
    peaks, high = [], max((0.3 if patterned else 0.75) * top, 0.1)
    for i in range(1, scores.shape[1] - 1):
        left, here, right = scores[0, i - 1], scores[0, i], scores[0, i + 1]
        if here >= high and here > left and here >= right:
            offset = 0.5 * (left - right) / (left - 2 * here + right)
            peaks.append((most - i - offset, here - 0.25 * (left - right) * offset, float(scores[1, i])))
    for peak in peaks:
        foreseen = abs(peak[0] - expected) < 1 and peak[1] > 0.9 * top
        if len(peaks) == 1 or (foreseen and grain_likeness(edges.raw, before.raw, peak[0]) > SURE_GRAIN):
            return peak
    best, least_doubt = (expected, 0.0, 0.0), np.inf
    surprise_weight, grain_weight = (0.4, 0.5) if patterned else (0.1, 1.5)
    stains, stains_before = (
        (_blurred(edges.moving), _blurred(before.moving)) if patterned else (edges.raw, before.raw)
    )
    for peak in peaks:
        # The belt's grain and stains fit at the true shift alone, and a surprise must be clearly better
        # than what was expected.
        miss = abs(peak[0] - expected)
        doubt = surprise_weight * miss / (miss + 4) - peak[1]
        if patterned:
            doubt -= STAIN_WEIGHT * grain_likeness(stains, stains_before, peak[0] / 4)
        if doubt - grain_weight < least_doubt:
            doubt -= grain_weight * grain_likeness(edges.raw, before.raw, peak[0])
        if doubt < least_doubt:
            best, least_doubt = peak, doubt
    return best


def find_shift(edges: Edges, before: Edges, expected: float, reach: int) -> LaneMatch | None:
    """How far the edges moved, within `reach` samples of what was expected; None if nothing shows it."""
    limit = int(0.7 * edges.raw.shape[1])
    least, most = max(round(expected) - reach, -limit), min(round(expected) + reach, limit)
    if most - least < 2:
        return None
    scores = _score_shifts(edges.moving, before.moving, least, most)
    match = LaneMatch(*_best_peak(scores, most, float(expected), edges, before))
    surprise = abs(match.shift - expected) > 4
    if match.agreement > 0.4 + 0.15 * surprise or (match.support > 5 + surprise and match.agreement > 0.15):
        return match
    return None
