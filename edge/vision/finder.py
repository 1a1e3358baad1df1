"""Finds the parts in a small picture of a studied view: subtracts, opens and closes, and splits."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import cv2
import numpy as np

from edge.vision.appearance import Backdrop, describe, novel, tones_of
from edge.vision.cores import coreness
from edge.vision.morphology import closed, grow, opened
from edge.vision.network import Network
from edge.vision.split import CONVEX, Shape, pixels_by_number, split
from models.base.pictures import Picture

RIM = 0.2
"""Of the odds nearby, below which a pixel is outside a part."""
CALM = 0.06
"""The spread of lightness of a plain belt."""
SMALLEST = 0.22
"""Of a part's area: less is a crumb or a glint."""


class Piece(NamedTuple):
    pixels: np.ndarray
    """n × (x, y)."""
    centre: np.ndarray
    size: float
    """Its area, as a multiple of a part's at that place."""
    stranger: bool
    """It is like neither the backdrop nor the known parts."""

    @property
    def where(self) -> tuple[np.ndarray, np.ndarray]:
        """An index into a picture."""
        return self.pixels[:, 1], self.pixels[:, 0]

    def touches_edge(self, shape: tuple[int, ...]) -> bool:
        x, y, w, h = cv2.boundingRect(self.pixels)
        return x == 0 or y == 0 or x + w == shape[1] or y + h == shape[0]


class Finding(NamedTuple):
    tones: np.ndarray
    """In the light of the backdrop."""
    light: np.ndarray
    novel: list[Piece]
    """All that is unlike the backdrop, whatever it looks like."""
    cues: np.ndarray
    odds: np.ndarray
    pieces: list[Piece]
    numbers: np.ndarray
    """Each pixel's piece, from 1."""

    def is_crowded(self, piece: Piece) -> bool:
        """It is one of three or more that touch, or it overlaps another."""
        own = np.zeros(self.odds.shape, np.uint8)
        own[piece.where] = 255
        # What only the closing has joined does not touch.
        found = cv2.compare(self.numbers, 0, cv2.CMP_GT) & cv2.compare(self.odds, 2, cv2.CMP_GT)
        blobs, area = cv2.connectedComponents(found)[1], len(piece.pixels)
        clump = int(np.count_nonzero(np.isin(blobs, blobs[piece.where]) & (found > 0)))
        return (
            clump * piece.size > 2.6 * area
            or cv2.countNonZero(grow(own & found, 3) & found & ~own) > 0.9 * area**0.5
        )

    def without_pieces(self) -> Finding:
        return self._replace(pieces=[], numbers=np.zeros_like(self.numbers))


@dataclass(eq=False)
class Finder:
    backdrop: Backdrop
    look: Network
    reach: int
    """Of the cues that the look was fitted to."""
    shape: Shape
    cores: Network

    def find(self, small: Picture) -> Finding:
        tones = tones_of(small)
        light = self.backdrop.light(tones)
        tones = cv2.subtract(tones, (*light.tolist(), 0))
        cues = describe(tones, self.backdrop, self.reach)
        odds = self.look.odds(cues)
        # Beside a plain part, what is only a little like one is its blur, its glow or its reflection.
        smooth = cv2.blur(odds, (3, 3))
        mask = self._clean(
            cv2.compare(smooth, (RIM * grow(smooth, 2 * self.reach + 1)).clip(0, 1.5), cv2.CMP_GT)
        )
        cores = coreness(self.cores, tones, mask, self.shape.area)
        known = self._pieces(split(mask, cores, tones, self.shape), stranger=False)
        # Of a faint stranger, specks and edges show; they are enough where they lie thick.
        unlike_pixels = novel(cues)
        specks = cv2.blur(unlike_pixels | self.backdrop.tinted(tones), (self.reach | 1, self.reach | 1))
        framed = np.pad(
            self._clean(cv2.compare(specks, 110, cv2.CMP_GT) | opened(unlike_pixels, 3)), 1
        )  # a belt's edge is no stranger
        broad = opened(framed, round(0.8 * self.shape.thickness))[1:-1, 1:-1]
        unlike = self._pieces(pixels_by_number(cv2.connectedComponents(broad)[1]), stranger=True)
        # Where the backdrop itself is restless, a small stranger is a glint.
        clear = [
            each for each in unlike if each.size > 0.6 or self.backdrop.spread[each.where][:, 0].mean() < CALM
        ]
        pieces = _joined(known, clear, _numbered(known, mask.shape))
        return Finding(tones, light, unlike, cues, odds, pieces, _numbered(pieces, mask.shape))

    def within(self, cells: tuple[slice, slice]) -> Self:
        """For a part of the view, with a backdrop of its own."""
        backdrop = Backdrop(self.backdrop.usual[cells].copy(), self.backdrop.spread[cells].copy())
        return replace(self, backdrop=backdrop, shape=replace(self.shape, area=self.shape.area[cells].copy()))

    def _clean(self, mask: Picture) -> Picture:
        """Opens and closes, and fills the holes of parts, but not the gaps within a clump of them."""
        mask = closed(opened(mask, 2), 3)
        contours, tree = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        for hole, parent in zip(contours, tree[0, :, 3] if contours else (), strict=True):
            if parent < 0:
                continue
            area, hull = (
                cv2.contourArea(each) for each in (contours[parent], cv2.convexHull(contours[parent]))
            )
            largest = self.shape.most * self.shape.area[*hole[0, 0, ::-1]]
            if area < (5 if area > CONVEX * hull else 2) * largest:
                cv2.drawContours(mask, [hole], -1, 255, cv2.FILLED)
        return opened(mask, round(0.5 * self.shape.thickness))

    def _pieces(self, groups: list[np.ndarray], *, stranger: bool) -> list[Piece]:
        centres = [np.array(cv2.mean(pixels[:, None])[:2]) for pixels in groups]
        pieces = [
            Piece(
                pixels, centre, len(pixels) / float(self.shape.area[int(centre[1]), int(centre[0])]), stranger
            )
            for pixels, centre in zip(groups, centres, strict=True)
        ]
        return [piece for piece in pieces if piece.size > SMALLEST * self.shape.least]


def _joined(known: list[Piece], unlike: list[Piece], numbers: np.ndarray) -> list[Piece]:
    """A novel thing that holds a known part is its side or its shadow. With only scraps, it is a part."""
    strangers, scraps = [], set()
    for piece in unlike:
        held = np.flatnonzero(np.bincount(numbers[piece.where])[1:]).tolist()
        if not held or (piece.size < 1.6 and all(known[number].size < 0.55 * piece.size for number in held)):
            strangers.append(piece)
            scraps.update(held)
    return [piece for number, piece in enumerate(known) if number not in scraps] + strangers


def _numbered(pieces: list[Piece], shape: tuple[int, ...]) -> np.ndarray:
    numbers = np.zeros(shape, np.int32)
    for number, piece in enumerate(pieces, 1):
        numbers[piece.where] = number
    return numbers
