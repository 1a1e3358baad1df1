"""Carries each piece from look to look by its own motion, and lets the looks near the datum line vote on it.

Parts may roll, queue, overlap and lean, so nothing here assumes that they lie still on the belt. All
lengths are in pixels of the small picture.
"""

import itertools
import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from edge.vision.finder import Finding, Piece
from edge.vision.flow import Flow

PROBES = 60
LEAST_OVERLAP = 0.15
SAME_SIZE = 0.2


@dataclass(eq=False)
class Trail:
    number: int
    piece: Piece
    """As it was last found."""
    polled_from: float
    """Where the vote begins, past the datum line. In view but not yet found, it counts as missed."""
    shift: np.ndarray = field(default_factory=lambda: np.zeros(2))
    """Since it was last found."""
    move: np.ndarray = field(default_factory=lambda: np.zeros(2))
    """From the last look to this one."""
    cruise: np.ndarray = field(default_factory=lambda: np.zeros(2))
    """Its usual move in a frame."""
    found: bool = True
    covered: bool = False
    """Something lies where it should be, if no piece of its own."""
    found_for: float = 0.0
    """This and the next two are stretches of its way through the zone."""
    missed_for: float = 0.0
    bulk: float = 0.0
    """The stretch over which it was found, times its size there."""
    standing: float = 0.0
    """Rises with the way over which it is found, and falls where it is not."""
    lost_for: float = 0.0
    support: float | None = None
    """Once the vote is over: the share of its way through the zone over which it was found."""

    @property
    def centre(self) -> np.ndarray:
        return self.piece.centre + self.shift


class Trails:
    def __init__(self, axis: int, sign: int, datum: float, zone: float) -> None:
        """The vote runs from `zone` before the datum line to as far past it."""
        self.open: list[Trail] = []
        self.zone = zone
        self._axis, self._sign, self._datum = axis, sign, datum
        self._flow, self._numbers = Flow(), itertools.count(1)
        self._shown: np.ndarray | None = None
        self.field: np.ndarray | None = None
        """The flow from the last look to this one."""

    def past(self, trail: Trail) -> float:
        return float(self._sign * (trail.centre[self._axis] - self._datum))

    def look(self, finding: Finding, frames: int) -> list[Trail]:
        """The trails whose vote ends with this look, which comes so many frames after the last."""
        # With the odds in it, the flow follows a part's outline and not its spin, or a mark on the lens.
        shown = cv2.addWeighted(finding.tones[..., 0], 55, finding.odds.clip(-4, 4), 10, 110, dtype=cv2.CV_8U)
        first, before, self._shown = self._shown is None, self._shown, shown
        self.field = None if before is None else self._flow.between(before, shown)
        starts = [self.past(trail) for trail in self.open]
        owners, in_view = self._carry(finding, frames)
        ended, kept = [], []
        for trail, start, visible in zip(self.open, starts, in_view, strict=True):
            self._poll(trail, finding.pieces[owners[trail]] if trail in owners else None, start, frames)
            patience = min(1.5 * self.zone, max(trail.standing + trail.lost_for, 0) + self.zone / 10)
            over = not trail.found and (not visible or trail.lost_for > patience)
            if trail.support is None and (over or self.past(trail) > self.zone):
                ended.append(self._count_votes(trail, excused=not visible))
            elif trail.support is not None and self.past(trail) < -self.zone:  # it has gone back
                trail.support, trail.found_for, trail.missed_for, trail.bulk = None, 0, 0, 0
                trail.polled_from = -self.zone
            kept += [] if over else [trail]
        for number in sorted(set(range(len(finding.pieces))) - set(owners.values())):
            trail = Trail(next(self._numbers), finding.pieces[number], -self.zone)
            past = self.past(trail)
            if first or (past < 0 and trail.piece.touches_edge(shown.shape)):
                trail.polled_from = max(past, -self.zone)
            trail.support = 0.0 if past > self.zone else None
            kept.append(trail)
        self.open = kept
        return ended

    def finish(self) -> list[Trail]:
        trails, self.open = self.open, []
        return [self._count_votes(trail, excused=True) for trail in trails if trail.support is None]

    def _carry(self, finding: Finding, frames: int) -> tuple[dict[Trail, int], list[bool]]:
        """Moves each trail with the flow. Gives the piece that it then lies on, and whether it is in view."""
        numbers, pairs, in_view = finding.numbers, [], []
        size, taken_up = numbers.shape[::-1], numbers > 0
        for piece in finding.novel:
            taken_up[piece.where] = True
        for rank, trail in enumerate(self.open):
            assert self.field is not None
            area = len(trail.piece.pixels)
            probes = trail.piece.pixels[:: area // PROBES + 1] + trail.shift
            xs, ys = _within(probes, size)
            trail.move = np.sort(self.field[ys, xs], axis=0)[len(xs) // 2] if len(xs) else trail.move
            slowed = math.hypot(*trail.move) < frames * math.hypot(*trail.cruise) / 2
            if slowed and not trail.found and trail.standing + trail.lost_for > self.zone / 2:
                trail.move = frames * trail.cruise  # it is behind something that stands still
            trail.shift = trail.shift + trail.move
            xs, ys = _within(probes + trail.move, size)
            in_view.append(len(xs) >= 0.3 * len(probes))
            trail.covered = int(np.count_nonzero(taken_up[ys, xs])) > 0.3 * len(xs)
            for number, hits in enumerate(np.bincount(numbers[ys, xs])[1:].tolist()):
                if hits:
                    both = len(xs) - hits + len(finding.pieces[number].pixels) * len(probes) / area
                    if hits > LEAST_OVERLAP * both:
                        pairs.append((-hits / both * (1 + min(trail.standing / self.zone, 1)), rank, number))
        owners: dict[Trail, int] = {}
        taken = set()
        for _, rank, number in sorted(pairs):
            if self.open[rank] not in owners and number not in taken:
                owners[self.open[rank]] = number
                taken.add(number)
        return owners, in_view

    def _poll(self, trail: Trail, piece: Piece | None, start: float, frames: int) -> None:
        """Votes weigh by the way gone, so that a stop or a repeated frame has no say."""
        if piece is not None and trail.found:
            # The flow has little hold on a large, plain part. An outline that keeps its size says more.
            if abs(math.log(len(piece.pixels) / len(trail.piece.pixels))) < SAME_SIZE:
                trail.move = trail.move + piece.centre - trail.centre
            trail.cruise = trail.cruise + 0.1 * (trail.move / frames - trail.cruise)
        step, zone = self._sign * float(trail.move[self._axis]), self.zone
        polled = min(max(start + step, -zone), zone) - min(max(start, -zone), zone)
        trail.found = piece is not None
        if piece is not None:
            trail.piece, trail.shift, trail.lost_for = piece, np.zeros(2), 0.0
            trail.standing += step
            vote = 0.75 if piece.stranger and piece.size < 0.6 else 1  # a small stranger may be a glint
            trail.found_for += vote * polled
            trail.missed_for += (1 - vote) * polled
            trail.bulk += vote * polled * piece.size
        else:
            # Parts merge, but do not vanish: one that has come a long way has sooner grown faint.
            credit = 0 if trail.covered else 0.5 * min(max(trail.standing / zone, 0), 1)
            trail.found_for += credit * polled
            trail.bulk += credit * polled * trail.piece.size
            trail.lost_for += max(abs(step), zone / 30)
            trail.standing = min(trail.standing, 2 * zone) - abs(step)
            trail.missed_for += (1 - credit) * polled

    def _count_votes(self, trail: Trail, *, excused: bool) -> Trail:
        """It is `excused` the rest of the zone if the view or the footage ends before that."""
        end = min(self.past(trail), self.zone) if excused else self.zone
        way = max(end - trail.polled_from, trail.found_for + trail.missed_for, self.zone / 4)
        trail.support = max(trail.found_for / way, 0.0)
        return trail


def _within(points: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    cells = np.rint(points).astype(np.intp)
    return cells[(cells.view(np.uintp) < size).all(axis=1)].T
