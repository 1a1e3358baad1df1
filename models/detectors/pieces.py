"""Shares a blob out among the parts that were detected in it. Whatever is left over is a piece too."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from models.base.pictures import Picture
from models.detectors.detections import Detection, axes_of
from models.detectors.scenes import zoomed
from models.geometry import measure
from models.parts import View

LEAST_PIECE = 0.15
"""Of the smallest detected part's area. Less than that is a ragged outline, not a thing."""
LEAST_CLAIM = 0.05
MARGIN_PX = 8
PLUMP = 1.5
WORKING_AREA_PX = 2500
"""A blob is shared out at about this size, so that it costs the same on any camera."""


@dataclass(frozen=True, slots=True, eq=False)
class ClumpPiece:
    view: View
    detection: Detection | None
    """None where no detection explains it."""


def _reach(detection: Detection, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each point: 0 at the centre of the box and 1 on its sides; and whether it is near the box."""
    directions, halves = axes_of(detection.shape)
    offsets = np.abs(directions @ (points - detection.shape[:2]).T)
    room = halves + 0.15 * halves.max() + 2  # for a bolt's head, and for error
    if detection.claim is not None:  # its votes tell, and a key's tip lies far beyond the box of its mass
        room += 0.5 * halves
    return np.maximum(*offsets / halves[:, None]), np.logical_and(*offsets < room[:, None])


def _is_fragment(weaker: Detection, stronger: Detection, covered: np.ndarray) -> bool:
    """Detectors that give only boxes often add one for a part's head or end, inside the part's own."""
    alike = weaker.probabilities.argmax() == stronger.probabilities.argmax()
    return weaker.claim is None and weaker.score < (0.9 if alike else 0.5) and covered.mean() > 0.9


def _patches(mask: Picture, least_area_px: float) -> list[Picture]:
    if cv2.countNonZero(mask) < least_area_px:
        return []
    count, numbers, stats, _ = cv2.connectedComponentsWithStats(mask)
    large = [number for number in range(1, count) if stats[number, cv2.CC_STAT_AREA] >= least_area_px]
    return [cv2.compare(numbers, number, cv2.CMP_EQ) for number in large]


def _with_smooth_seams(mask: Picture, blob: Picture) -> Picture:
    """Takes off the bumps where a piece meets its neighbours, which would make it unlike its kind."""
    length_px, width_px = measure(mask)
    if length_px > PLUMP * width_px:  # it would lose its tip
        return mask
    depth_px = cv2.distanceTransform(mask, cv2.DIST_L2, 3).max()
    side = 2 * int(np.clip(depth_px, 1, 1 + 0.15 * width_px)) + 1
    at_seam = cv2.dilate(blob & ~mask, np.ones((side + 2, side + 2), np.uint8))
    majority = cv2.compare(cv2.blur(mask, (side, side)), 127, cv2.CMP_GT)
    smooth = cv2.copyTo(majority, at_seam, mask.copy())
    return smooth if smooth.any() else mask


def _cut(view: View, share: Picture, step_px: int) -> View:
    """The view of one share of the coarse mask, with the blob's own outline at full resolution."""
    x, y, width, height = cv2.boundingRect(share)
    margin = MARGIN_PX // step_px + 1
    left, top = max(x - margin, 0), max(y - margin, 0)
    share = share[top : y + height + margin, left : x + width + margin]
    share = cv2.resize(share, None, None, step_px, step_px, cv2.INTER_NEAREST)
    left, top = left * step_px, top * step_px
    window = np.s_[top : top + share.shape[0], left : left + share.shape[1]]
    blob = view.mask[window]
    mask = _with_smooth_seams(blob & share[: blob.shape[0], : blob.shape[1]], blob)
    origin = (view.origin[0] + left, view.origin[1] + top)
    return replace(view, image=view.image[window].copy(), mask=mask, origin=origin)


def _owners(found: list[Detection], coarse: Picture, step_px: float) -> tuple[list[Detection], np.ndarray]:
    """The detections that keep a share, and for each pixel of the coarse mask its owner's number from 1."""
    rows, columns = np.nonzero(coarse)
    places = (np.column_stack([columns, rows]).astype(np.float32) + 0.5) * step_px
    found = sorted(found, key=lambda detection: -detection.score)
    reaches, near = map(np.array, zip(*(_reach(detection, places) for detection in found), strict=True))
    claims = near * [
        1 / (1 + reach) if each.claim is None else cv2.resize(each.claim, coarse.shape[::-1])[rows, columns]
        for each, reach in zip(found, reaches, strict=True)
    ]
    for number in reversed(range(len(found))):
        inside = reaches[number] <= 1
        # A detection that loses most of what it covers to others is a second sight of their parts.
        won = (claims[number] >= np.maximum(claims.max(0), LEAST_CLAIM)).sum()
        stronger = zip(found[:number], near[:number, inside], strict=True)
        if won <= 0.3 * inside.sum() or any(_is_fragment(found[number], *other) for other in stronger):
            claims[number] = 0
    kept = np.flatnonzero(claims.any(1))
    owners = np.zeros(coarse.shape, np.uint16)
    owners[rows, columns] = np.vstack([np.full(len(rows), LEAST_CLAIM), claims[kept]]).argmax(0)
    return [found[number] for number in kept], owners


def share_out(view: View, found: list[Detection]) -> list[ClumpPiece]:
    """The pieces of a blob, largest first. A blob that is one piece keeps its view."""
    if not found:
        return [ClumpPiece(view, None)]
    step_px = max(1, round((cv2.countNonZero(view.mask) / WORKING_AREA_PX) ** 0.5))
    beyond = [-side % step_px for side in view.mask.shape]
    coarse = zoomed(
        cv2.copyMakeBorder(view.mask, 0, beyond[0], 0, beyond[1], cv2.BORDER_CONSTANT), 1 / step_px
    )
    coarse = cv2.compare(coarse, 0, cv2.CMP_GT)
    found, owners = _owners(found, coarse, step_px)
    if not found:
        return [ClumpPiece(view, None)]
    shares = [coarse & cv2.compare(owners, number, cv2.CMP_EQ) for number in range(len(found) + 1)]
    areas_px = [cv2.countNonZero(share) for share in shares]
    left_over = _patches(shares[0], LEAST_PIECE * min(areas_px[1:]))
    if len(found) == 1 and not left_over:
        return [ClumpPiece(view, found[0])]
    pieces = [ClumpPiece(_cut(view, share, step_px), None) for share in left_over]
    for detection, share, area_px in zip(found, shares[1:], areas_px[1:], strict=True):
        patches = _patches(share, LEAST_PIECE * area_px) or [share]  # no crumbs of its neighbours
        pieces.append(ClumpPiece(_cut(view, np.bitwise_or.reduce(patches), step_px), detection))
    return sorted(pieces, key=lambda piece: -cv2.countNonZero(piece.view.mask))
