"""Takes a clump of plump, convex parts apart at its necks."""

from typing import NamedTuple

import cv2
import numpy as np

from edge.vision.closeup import Closeup
from edge.vision.morphology import grow
from models.base.pictures import Picture

CONVEX = 0.88
"""A convex part fills at least this share of its hull."""
NECK = 0.87
"""Two parts meet where the clump is at most this share of the narrower one's width."""
SLIM_NECK = 0.5
"""For a piece much narrower than the widest, which could as well be a tooth of a key."""
PLUMP = 2.1
"""A plump part's area is at most this many times that of the largest disc in it."""
CREASE = 0.09
"""A step of this share of the brightness, within three pixels, can be where two parts meet."""
NOTCH = 0.58
"""Around a notch, more than this share is part."""
WORKING_RADIUS = 12


class Piece(NamedTuple):
    mask: Picture
    single: bool
    """It looks like one part."""
    split: bool = True
    faint: bool = False


Core = tuple[int, int, float]
"""The centre and radius of a thick place."""


def split_clump(mask: Picture, outline: np.ndarray, closeup: Closeup) -> list[Piece]:
    """The pieces of a clump; or the whole mask, if it shows no clear signs of being one."""
    whole = [Piece(mask, single=True, split=False)]
    area = cv2.contourArea(outline)
    solidity = area / max(cv2.contourArea(cv2.convexHull(outline)), 1)
    if solidity > 0.95 or closeup.blur_px > 3:
        return whole
    solid = _with_bores_filled(mask)
    depth = cv2.distanceTransform(solid, cv2.DIST_L2, 3)
    radius = float(depth.max())
    discs = area / (np.pi * radius**2)
    if radius < 6 or discs < 1.4:
        return whole
    cores = _cores(depth, radius)
    pieces = _pieces(mask, solid, cores, PLUMP)
    if not (pieces and all(piece.single for piece in pieces)) and (len(cores) > 1 or solidity > 0.8):
        # Parts in a heap leave no gaps, but smooth ones still show creases where they meet.
        level = cv2.convertScaleAbs(closeup.pixels[..., closeup.pixels.shape[2] // 2], alpha=CREASE, beta=2)
        depth = cv2.distanceTransform(
            solid & cv2.compare(closeup.steepness, level, cv2.CMP_LE), cv2.DIST_L2, 3
        )
        smooth_cores = _cores(depth, float(depth.max())) if depth.max() > max(0.25 * radius, 6) else []
        smooth_cores = _without_pockets(smooth_cores, level)
        if len(smooth_cores) > max(len(cores), 2) or len(smooth_cores) == len(cores):
            pieces = _pieces(mask, solid, smooth_cores, 1.6 * PLUMP) or pieces
    return pieces or whole


def _without_pockets(cores: list[Core], level: Picture) -> list[Core]:
    """A shadow that parts enclose is smooth too, but smaller and darker than they are."""
    if len(cores) < 3:
        return cores
    radii, levels = np.array([(radius, level[y, x]) for x, y, radius in cores]).T
    pockets = (radii < 0.75 * radii.max()) & (levels < 0.8 * np.median(levels))
    return [core for core, pocket in zip(cores, pockets, strict=True) if not pocket]


def _pieces(mask: Picture, solid: Picture, cores: list[Core], plump: float) -> list[Piece]:
    if len(cores) < 2:
        return []
    owners = _nearest_core(solid, cores)
    notched = _notched_share(owners, solid, min(radius for _, _, radius in cores))
    if notched < 0.35:
        return []
    pieces, single_areas = [], []
    for number, (_, _, radius) in enumerate(cores):
        share = cv2.compare(owners, number + 1, cv2.CMP_EQ)
        edge = max(
            cv2.findContours(share, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea
        )
        area = cv2.contourArea(edge)
        single = CONVEX * cv2.contourArea(cv2.convexHull(edge)) < area < plump * np.pi * radius**2
        piece = cv2.drawContours(np.zeros_like(mask), [edge], -1, 255, cv2.FILLED) & mask
        pieces += [Piece(piece, single)] if cv2.countNonZero(piece) else []
        single_areas += [area] if single else []
    # A screw with a glint across its neck has one plump piece; a clump has several.
    convincing = len(single_areas) > (1 if notched > 0.65 else 3) and sum(
        single_areas
    ) > 0.3 * cv2.countNonZero(solid)
    return pieces if convincing else []


def _notched_share(owners: Picture, solid: Picture, radius: float) -> float:
    """Where two convex parts meet, the outline turns inwards. A line drawn across one part finds no notch."""
    outline = np.concatenate(cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0])[:, 0]
    along = owners[outline[:, 1], outline[:, 0]]
    reach = max(round(0.8 * radius), 3)
    padded = np.pad(solid, reach)
    filled = [
        cv2.countNonZero(padded[y : y + 2 * reach + 1, x : x + 2 * reach + 1]) / (2 * reach + 1) ** 2
        for x, y in outline[along != np.roll(along, 1)].tolist()
    ]
    return sum(share > NOTCH for share in filled) / max(len(filled), 1)


def _with_bores_filled(mask: Picture) -> Picture:
    """A nut's bore is convex; the gap between three eggs is not."""
    solid = mask.copy()
    contours, tree = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    for hole, (_, _, _, parent) in zip(contours, tree[0], strict=True):
        if parent >= 0 and cv2.contourArea(hole) > 0.85 * cv2.contourArea(cv2.convexHull(hole)):
            cv2.drawContours(solid, [hole], -1, 255, cv2.FILLED)
    return solid


def _cores(depth: np.ndarray, radius: float) -> list[Core]:
    """The centre and radius of each thick place that a neck parts from all thicker ones."""
    step = max(1, int(radius / WORKING_RADIUS))
    depth = np.ascontiguousarray(depth[::step, ::step])
    ys, xs = np.nonzero((depth >= grow(depth, 5)) & (depth > 0.4 * radius))
    cores: list[Core] = []
    while len(ys):
        highest = depth[ys, xs].argmax()
        x, y = int(xs[highest]), int(ys[highest])
        height = float(depth[y, x])
        joined = np.zeros((depth.shape[0] + 2, depth.shape[1] + 2), np.uint8)
        neck = NECK if height > 0.65 * radius else SLIM_NECK
        flags = 8 | cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY
        cv2.floodFill(depth, joined, (x, y), 0, max((1 - neck) * height, 1.5), radius, flags)
        if not any(joined[cy // step + 1, cx // step + 1] for cx, cy, _ in cores):
            cores.append((x * step, y * step, height))
        apart = (joined[ys + 1, xs + 1] == 0) & (np.hypot(xs - x, ys - y) * step >= height)
        ys, xs = ys[apart], xs[apart]
    return cores


def _nearest_core(solid: Picture, cores: list[Core]) -> Picture:
    """Each pixel's core, from 1, by power distance: that draws the border through the neck."""
    ys, xs = (np.arange(size, dtype=np.float32) for size in solid.shape)
    nearest = np.full(solid.shape, np.inf, np.float32)
    owners = np.zeros(solid.shape, np.int32)
    for number, (x, y, radius) in enumerate(cores):
        power = ((ys - y) ** 2 - radius**2)[:, None] + (xs - x) ** 2
        owners[power < nearest] = number + 1
        np.minimum(nearest, power, out=nearest)
    owners[solid == 0] = 0
    return owners
