"""Finds by cross-validation which features a job needs, and how much each family of them should count.

A part's form always counts. Its grain, colours, shade and size count only where they plainly help, so bricks
of any colour are not told by their colour, and the line spends no time on what says nothing.
"""

from collections.abc import Mapping

import numpy as np

from models.classifiers.classifier import calibrate
from models.classifiers.scorers import squared_distances
from models.features.describe import FAMILIES

COLOURED = ("colour", "network")
"""These families mean nothing in a grey picture."""
SHARES = (0.0, 0.1, 0.3, 0.9, 2.7)
"""What a family may count for, where form counts 1."""
NETWORK_SHARES = (0.9, 2.7, 8.0)
MOST_ROWS = 900
LEAST_GAIN, LEAST_GAIN_SHARE = 0.025, 0.03
"""By how much the log loss has to fall for a change to be more than chance."""
EASY = 0.1
"""Below this loss, a family that can be spared is left out. Above it, a little of each is the safer guess."""


def balance(features: np.ndarray, blocks: Mapping[str, slice]) -> np.ndarray:
    """A factor for each feature, which gives each family a variance of 1 however long it is."""
    spreads = features[:: 1 + len(features) // 5000].std(axis=0)
    weights = np.zeros_like(spreads)
    assert set(blocks) <= set().union(*FAMILIES.values()), "A block in no family would count for nothing."
    for family, shares in FAMILIES.items():
        present = {name: share for name, share in shares.items() if name in blocks}
        for name, share in present.items():
            own = spreads[blocks[name]]
            # The bins of a histogram share one unit. Other measures do not, so each gets its own.
            unit = (
                np.ones_like(own) if family == "form" or name == "palette" else own + 0.3 * own.mean() + 1e-3
            )
            variance = np.square(own / unit).sum() + 1e-4
            weights[blocks[name]] = np.sqrt(share / sum(present.values()) / variance) / unit
    return weights


def choose_shares(
    families: Mapping[str, np.ndarray], classes: np.ndarray, groups: np.ndarray
) -> dict[str, float]:
    """From each family's balanced rows. The rows of a group, one part, are held out together."""
    shares = {name: {"form": 1.0, "network": 2.7}.get(name, 0.0) for name in families}
    rows = _some_rows(classes, groups)
    if len(shares) > 1 and len(np.unique(classes[rows])) > 1:
        distances = {name: squared_distances(each[rows], each[rows]) for name, each in families.items()}

        def loss(shares: dict[str, float]) -> float:
            mixed = sum(share / sum(shares.values()) * distances[name] for name, share in shares.items())
            return calibrate(
                _held_out(np.asarray(mixed), classes[rows], groups[rows]), classes[rows], groups[rows]
            )[0]

        least = loss(shares)
        together = {name: share or SHARES[2] for name, share in shares.items()}
        if _better(tried := loss(together), least):  # they may help where none does alone
            least, shares = tried, together
        for _ in range(6):
            steps = [
                shares | {name: share}
                for name in shares
                if name != "form"
                for share in _beside(name, shares[name])
            ]
            losses = [loss(step) for step in steps]
            if not _better(min(losses), least):
                break
            least, shares = min(losses), steps[int(np.argmin(losses))]
        for name in [name for name in shares if name not in ("form", "network")] if least < EASY else ():
            if shares[name] and not _better(least, loss(shares | {name: 0})):
                shares[name] = 0
    return {name: share for name, share in shares.items() if share}


def _better(loss: float, than: float) -> bool:
    return loss < than - max(LEAST_GAIN, LEAST_GAIN_SHARE * than)


def _beside(family: str, share: float) -> list[float]:
    ladder = NETWORK_SHARES if family == "network" else SHARES
    place = ladder.index(share)
    return [ladder[each] for each in (place - 1, place + 1) if 0 <= each < len(ladder)] if share else [0.3]


def _some_rows(classes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Of the kinds that have a part to hold out, evenly."""
    random = np.random.default_rng(0)
    kinds = [np.flatnonzero(classes == kind) for kind in range(classes.max() + 1)]
    each = max(MOST_ROWS // len(kinds), 6)
    chosen = [random.permutation(rows)[:each] for rows in kinds]
    return np.concatenate([np.zeros(0, int), *(rows for rows in chosen if np.ptp(groups[rows]))])


def _held_out(distances: np.ndarray, classes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each row's scores without its group. A least-squares SVM gives them all from one inverse."""
    inverse = np.linalg.inv(np.exp(-distances / 2) + 1 + 0.05 * np.eye(len(classes), dtype=np.float32))
    scores = np.eye(classes.max() + 1, dtype=np.float32)[classes]
    duals = inverse @ scores
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)[groups]
    for size in np.unique(sizes):
        rows = order[sizes[order] == size].reshape(-1, size)
        scores[rows] -= np.linalg.solve(inverse[rows[:, :, None], rows[:, None, :]], duals[rows])
    return scores
