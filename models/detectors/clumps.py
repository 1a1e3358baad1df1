"""Shares a blob out among the parts that were detected in it. Whatever is left over is a piece too."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from models.base.pictures import Picture
from models.detectors.shapes import Detection, axes_of
from models.parts import View

LEAST_PIECE = 0.15
"""Of the smallest detected part's area. Less than that is a ragged outline, not a thing."""
LEAST_CLAIM = 0.05
MARGIN_PX = 8


@dataclass(frozen=True, slots=True, eq=False)
class Piece:
    view: View
    detection: Detection | None
    """None where no detection explains it."""


def _reach(detection: Detection, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each point: 0 at the centre of the box and 1 on its sides; and whether it is near the box."""
    directions, halves = axes_of(detection.shape)
    offsets = np.abs(directions @ (points - detection.shape[:2]).T)
    room = halves + 0.15 * halves.max() + 2  # for a bolt's head, and for error
    return np.maximum(*offsets / halves[:, None]), np.logical_and(*offsets < room[:, None])


def _is_fragment(weaker: Detection, stronger: Detection, covered: np.ndarray) -> bool:
    """Detectors that give only boxes often add one for a part's head or end, inside the part's own."""
    alike = weaker.probabilities.argmax() == stronger.probabilities.argmax()
    return weaker.claim is None and weaker.score < (0.9 if alike else 0.5) and covered.mean() > 0.9


def _patches(mask: Picture, least_area_px: float) -> list[Picture]:
    count, numbers, stats, _ = cv2.connectedComponentsWithStats(mask)
    large = [number for number in range(1, count) if stats[number, cv2.CC_STAT_AREA] >= least_area_px]
    return [cv2.compare(numbers, number, cv2.CMP_EQ) for number in large]


def _cut(view: View, mask: Picture) -> View:
    x, y, width, height = cv2.boundingRect(mask)
    left, top = max(x - MARGIN_PX, 0), max(y - MARGIN_PX, 0)
    window = np.s_[top : y + height + MARGIN_PX, left : x + width + MARGIN_PX]
    origin = (view.origin[0] + left, view.origin[1] + top)
    return replace(view, image=view.image[window].copy(), mask=mask[window].copy(), origin=origin)


def share_out(view: View, found: list[Detection]) -> list[Piece]:
    """The pieces of a blob, largest first. A blob that is one piece keeps its view."""
    if not found:
        return [Piece(view, None)]
    points = cv2.findNonZero(view.mask).reshape(-1, 2)
    columns, rows = points.T
    places = points.astype(np.float32) + 0.5
    reaches, near = map(np.array, zip(*(_reach(detection, places) for detection in found), strict=True))
    claims = near * [
        1 / (1 + reach) if detection.claim is None else detection.claim[rows, columns]
        for detection, reach in zip(found, reaches, strict=True)
    ]
    owners = np.where(claims.max(0) < LEAST_CLAIM, -1, claims.argmax(0))
    areas_px = np.bincount(owners + 1, minlength=len(found) + 1)[1:]
    # A detection that loses most of what it covers to others is a second sight of their parts.
    by_score = sorted(range(len(found)), key=lambda number: found[number].score)
    for rank, number in enumerate(by_score):
        inside = reaches[number] <= 1
        if areas_px[number] <= 0.3 * inside.sum() or any(
            _is_fragment(found[number], found[other], near[other, inside]) for other in by_score[rank + 1 :]
        ):
            return share_out(view, found[:number] + found[number + 1 :])

    def share(owner: int) -> Picture:
        mask = np.zeros_like(view.mask)
        mask[rows[owners == owner], columns[owners == owner]] = 255
        return mask

    least_px = LEAST_PIECE * areas_px.min()
    left_over = _patches(share(-1), least_px) if np.count_nonzero(owners < 0) >= least_px else []
    if len(found) == 1 and not left_over:
        return [Piece(view, found[0])]
    pieces = [Piece(_cut(view, mask), None) for mask in left_over]
    for owner, detection in enumerate(found):
        mask = share(owner)
        patches = _patches(mask, LEAST_PIECE * areas_px[owner]) or [mask]  # no crumbs of its neighbours
        pieces.append(Piece(_cut(view, np.bitwise_or.reduce(patches)), detection))
    return sorted(pieces, key=lambda piece: -cv2.countNonZero(piece.view.mask))
