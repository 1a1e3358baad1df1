"""Reads the output of our detector, in which every 4 px cell on a part votes for that part.

A cell's vote is: how good the vote is (a logit), the way to the part's centre, the rest of its shape,
and a logit for each class. Votes that agree are one part. So no anchors are needed, a washer is found
though its centre is belt, and the voters of a part are its share of a clump.
"""

import numpy as np

from models.classifiers.classifier import softmax
from models.detectors.detections import MOST_PARTS, Detection, axes_of, shape_of

CELL_PX = 4
QUALITY, SHAPE, CLASSES = 0, slice(1, 6), slice(6, None)
# One int8 scale serves all channels, so these units give each about the range of a logit.
SHAPE_UNITS = np.array([8, 8, 0.25, 0.25, 0.25], np.float32)
USUAL_SHAPE = np.array([0, 0, 2.5, 0, 0], np.float32)
SLACK_PX = 2.0
"""Added to a part's half sides, so that the place of a thin part need not be exact."""
LEAST_QUALITY = 0.15
LEAST_VOTES = 2
AGREEMENT = 0.8
"""Votes closer than this are for one part. 1 is a shift by half its length, or by half its width."""


def as_cells(output: np.ndarray) -> np.ndarray:
    """Each place in the network's output holds 2×2 cells: lay them out. Takes torch tensors too."""
    count, rows, columns, _ = output.shape
    return (
        output.reshape(count, rows, columns, 2, -1).swapaxes(2, 3).reshape(count, 2 * rows, 2 * columns, -1)
    )


def whitening(shapes: np.ndarray) -> np.ndarray:
    """The 2×2 matrices that measure a shift in half sides of each shape."""
    directions, halves = axes_of(shapes)
    return directions / (halves[..., None] + SLACK_PX)


def _disagreement(votes: np.ndarray, shape: np.ndarray, to_half_sides: np.ndarray) -> np.ndarray:
    """Squared."""
    difference = votes - shape
    difference[:, :2] = difference[:, :2] @ to_half_sides.T
    return np.einsum("ij,ij->i", difference, difference)


def _joined(shape: np.ndarray, other: np.ndarray) -> np.ndarray | None:
    """The two ends of a long part may not see each other, and then vote for two that overlap in a line."""
    ((along, across), (other_along, _)), (halves, other_halves) = axes_of(np.array([shape, other]))
    offset, in_line = other[:2] - shape[:2], abs(along @ other_along) > 0.96
    ends = (-halves[0], halves[0], offset @ along - other_halves[0], offset @ along + other_halves[0])
    shared = min(ends[1], ends[3]) - max(ends[0], ends[2])
    slim = halves[0] > 2.5 * halves[1] and other_halves[0] > 2 * other_halves[1]
    if not (slim and in_line and abs(offset @ across) < halves[1] and shared > 0.6 * other_halves[0]):
        return None
    variances = np.square([(max(ends) - min(ends)) / 2, halves[1]]) / 3
    spread = variances[0] * np.outer(along, along) + variances[1] * np.outer(across, across)
    return shape_of(shape[:2] + along * (max(ends) + min(ends)) / 2, spread)


def count_votes(cells: np.ndarray, voters: np.ndarray | None = None) -> list[Detection]:
    """The parts in rows × columns of cells. If `voters` marks some, only they vote, and parts have claims."""
    least_logit = np.log(LEAST_QUALITY / (1 - LEAST_QUALITY))
    rows, columns = np.nonzero(cells[..., QUALITY] > least_logit if voters is None else voters)
    chosen = cells[rows, columns]
    quality = 1 / (1 + np.exp(-chosen[:, QUALITY]))
    places = (np.column_stack([columns, rows]).astype(np.float32) + 0.5) * CELL_PX
    votes = chosen[:, SHAPE] * SHAPE_UNITS + USUAL_SHAPE
    votes[:, :2] += places
    probabilities = softmax(chosen[:, CLASSES])

    free = np.argsort(-quality)[: np.count_nonzero(quality > LEAST_QUALITY)]
    parts: list[Detection] = []
    while len(free) and len(parts) < MOST_PARTS:
        agree = _disagreement(votes[free], votes[free[0]], whitening(votes[free[0]])) < AGREEMENT**2
        party, free = free[agree], free[~agree]
        if len(party) < LEAST_VOTES:
            continue
        weights = quality[party] ** 3
        weights /= weights.sum()
        shape = weights @ votes[party]
        to_half_sides = whitening(shape)
        # A true part has most of the votes that are cast within its box; stray votes have few.
        along, across = np.abs(to_half_sides @ (places - shape[:2]).T)
        turnout = min(1.0, 1.5 * len(party) / max(int((np.maximum(along, across) < 1).sum()), 6))
        claim = None
        if voters is not None:
            claim = np.zeros(voters.shape, np.float32)
            claim[rows, columns] = 1 / (1 + _disagreement(votes, shape, to_half_sides))
        score = float(weights @ quality[party]) * turnout
        parts.append(Detection(shape, score, weights @ probabilities[party], claim))
    return parts if voters is None else _with_ends_joined(parts)


def _with_ends_joined(parts: list[Detection]) -> list[Detection]:
    whole: list[Detection] = []
    for part in sorted((part for part in parts if part.score > LEAST_QUALITY), key=lambda part: -part.score):
        for place, first in enumerate(whole):
            alike = part.probabilities.argmax() == first.probabilities.argmax()
            if alike and (shape := _joined(first.shape, part.shape)) is not None:
                odds = first.score * first.probabilities + part.score * part.probabilities
                assert first.claim is not None and part.claim is not None
                claim = np.maximum(first.claim, part.claim)
                whole[place] = Detection(shape, first.score, odds / odds.sum(), claim)
                break
        else:
            whole.append(part)
    return whole
