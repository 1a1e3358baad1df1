"""Learns what a view's parts look like, from small pictures of it and a few boxes round parts.

The boxes give a first, stiff look. The parts that it finds all through the footage then teach the next.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from edge.vision.appearance import Backdrop, describe, learn_look, shaded, tones_of
from edge.vision.cores import Cutout, learn_cores
from edge.vision.examples import Example, Sample, followed, pick_examples, samples_of
from edge.vision.finder import Finder, Finding, Piece
from edge.vision.geometry import Box
from edge.vision.morphology import closed, grow, opened, share_of
from edge.vision.network import Network
from edge.vision.split import PLUMP, Shape, depth_of, solidity
from models.base.pictures import Picture

ROUNDS = 3
ROWS = 3000
"""Of cues, from each source of a lesson."""
SHADES = 0.15, 0.025, 0.04
"""How much lightness, red and yellow are taken to differ from part to part."""


Lone = list[tuple[np.ndarray, Piece]]
"""Plump parts that touch nothing, each with the tones of its picture."""


class Study:
    def __init__(self, pictures: Sequence[Picture]) -> None:
        self.pictures, self.shape = pictures, pictures[0].shape[:2]
        self.samples = samples_of(pictures)
        self.riders: list[tuple[Piece, np.ndarray]] = []
        """The moving parts of all samples, each with its motion."""
        self._ridden: list[Picture] = []
        self._rng = np.random.default_rng(0)
        self._backdrop = Backdrop.of([tones_of(pictures[sample.frame]) for sample in self.samples[::2]])
        self._tones = [self._lit(sample.frame) for sample in self.samples]
        self._backdrop = Backdrop.of(self._tones)

    def own_examples(self) -> list[Example]:
        return pick_examples(self.samples, self._tones, self._backdrop)

    def learn(self, given: Sequence[Example]) -> Finder:
        examples = [each for example in given for each in followed(self.pictures, example)]
        reach = max(round(0.3 * np.median([min(example.box[2:]) for example in given])), 3)
        shown = [self._lit(example.frame) for example in examples]
        ovals = [self._oval(example.box, 0.85) for example in examples]
        rings = [self._boxed(box, round(0.4 * min(box[2:]))) & ~self._boxed(box, 0) for _, box in examples]

        def cues_of(tones: Sequence[np.ndarray], *, novelty: bool = True) -> list[np.ndarray]:
            return [describe(each, self._backdrop if novelty else None, reach) for each in tones]

        # By colour alone at first: on a packed belt, the backdrop so far is the parts themselves.
        near, everywhere = cues_of(shown, novelty=False), cues_of(self._tones, novelty=False)
        look = self._first_look(self._rows(near, ovals), self._rows(near, rings), everywhere)
        self._backdrop = Backdrop.of(self._tones, [opened(_positive(look.odds(c)), 3) for c in everywhere])
        near = cues_of(shown)
        exact = [self._exact_body(cues, box) for cues, (_, box) in zip(near, examples, strict=True)]
        for number, body in enumerate(exact):
            if body is not None:
                ovals[number], rings[number] = body, rings[number] | (grow(body, 9) & ~grow(body, 3))
        look = self._first_look(self._rows(near, ovals), self._rows(near, rings), cues_of(self._tones))
        bodies = [
            self._body(look.odds(cues), box) if body is None else body
            for body, cues, (_, box) in zip(exact, near, examples, strict=True)
        ]
        shape = self._shape(bodies, exact, [])
        finder = Finder(self._backdrop, look, reach, shape, self._cores(shown, bodies, [], shape, 0.4))
        for turn in range(1, ROUNDS + 1):
            findings = [finder.find(self.pictures[sample.frame]) for sample in self.samples]
            parts, others, lone = self._sort_out(findings, finder.shape.thickness)
            self._tones = [finding.tones for finding in findings]
            self._backdrop = Backdrop.of(self._tones, [~mask for mask in others])
            found = [self._in_box(finder.find(self.pictures[frame]), box) for frame, box in examples]
            beside = [ring & ~neighbours for ring, (_, neighbours) in zip(rings, found, strict=True)]
            near, everywhere = cues_of(shown), cues_of(self._tones)
            inside = [self._rows(near, [body & oval for body, oval in zip(bodies, ovals, strict=True)])]
            inside = [
                self._in_other_shades(inside[0]),
                self._rows(near, ovals)[::3],
                self._rows(everywhere, parts),
            ]
            rest = self._rows(everywhere, others, 4 * ROWS)
            hardest = rest[np.argsort(finder.look.odds(rest))[-ROWS // 4 :]]
            rest = np.vstack([rest[::3], hardest, hardest, self._rows(near, beside)])
            look = learn_look(np.vstack(inside), rest, stiffness=0.003)
            boxed = [body if own is None else own for body, (own, _) in zip(bodies, found, strict=True)]
            shape = self._shape(boxed, exact, [piece for _, piece in lone])
            boxed = [
                own & self._oval(box, 1.15) if body is None else body
                for body, own, (_, box) in zip(exact, boxed, examples, strict=True)
            ]
            cores = self._cores(shown, boxed, lone, shape, 1) if turn == ROUNDS else finder.cores
            finder = Finder(self._backdrop, look, reach, shape, cores)
        return self._keeping_whole(finder, examples)

    def _cores(
        self, shown: Sequence[np.ndarray], boxed: Sequence[Picture], lone: Lone, shape: Shape, effort: float
    ) -> Network:
        singles = [(tones, _pixels(body)) for tones, body in zip(shown, boxed, strict=True)]
        singles += [(tones, piece.pixels) for tones, piece in lone if 0.4 < piece.size < 3]
        cutouts = [Cutout.of(tones, pixels, shape.area) for tones, pixels in singles]
        return learn_cores(cutouts, self._backdrop.usual.reshape(-1, 3), effort)

    def _keeping_whole(self, finder: Finder, examples: Sequence[Example]) -> Finder:
        """Whatever else was learnt, a boxed part is one part."""
        for _ in range(4):
            shares = []
            for frame, box in examples:
                counts = np.bincount(finder.find(self.pictures[frame]).numbers[self._oval(box, 0.9) > 0])[1:]
                shares.append(counts.max() / counts.sum() if counts.any() else 1)
            if np.quantile(shares, 0.25) > 0.7:
                break
            finder = replace(finder, shape=replace(finder.shape, most=finder.shape.most * 1.3))
        return finder

    def moving_pixels(self) -> list[tuple[Sample, np.ndarray]]:
        """Some pixels of the parts that move, in each sample that has any."""
        places = [cv2.findNonZero(mask) for mask in self._ridden]
        return [
            (sample, self._rng.choice(pixels.reshape(-1, 2), 100))
            for sample, pixels in zip(self.samples, places, strict=True)
            if pixels is not None
        ]

    def _first_look(
        self, inside: np.ndarray, beside: np.ndarray, everywhere: Sequence[np.ndarray]
    ) -> Network:
        """The examples against all else, then again without what is so like them that it is other parts."""
        anywhere = [np.full(self.shape, 255, np.uint8)] * len(everywhere)
        others = np.vstack([beside, self._rows(everywhere, anywhere, 2 * ROWS)])
        inside = self._in_other_shades(inside)
        look = learn_look(inside, others, stiffness=0.02)
        for _ in range(3):
            odds = look.odds(others)
            look = learn_look(inside, others[odds <= max(-0.5, np.quantile(odds, 0.2))], stiffness=0.01)
        return look

    def _in_other_shades(self, cues: np.ndarray) -> np.ndarray:
        """Other parts are a little lighter, darker or otherwise tinted than these."""
        shades = self._rng.normal(0, SHADES, (len(cues), 3)) * (self._rng.random((len(cues), 1)) < 0.6)
        return shaded(cues, shades.astype(np.float32) * (1 if self.pictures[0].ndim == 3 else (0.5, 0, 0)))

    def _sort_out(
        self, findings: Sequence[Finding], thickness: float
    ) -> tuple[list[Picture], list[Picture], Lone]:
        """Masks of what surely is part and of what is not, and the plump parts that lie alone."""
        parts, others, lone, self.riders, self._ridden = [], [], [], [], []
        for sample, finding in zip(self.samples, findings, strict=True):
            sure, perhaps, ridden = np.zeros((3, *self.shape), np.uint8)
            blobs = cv2.connectedComponents((finding.numbers > 0).astype(np.uint8))[1]
            blob_areas = np.bincount(blobs.ravel())
            for piece in [*finding.pieces, *finding.novel]:
                motion, cut = sample.motion_of(piece.pixels), piece.touches_edge(self.shape)
                if motion is not None or cut or not sample.moved.any():
                    perhaps[piece.where] = 255
                if motion is None:
                    continue
                plump = not cut and solidity(piece.pixels) > PLUMP
                # A plump thing of a part's size shows what other colours parts have.
                if 0.5 < piece.size < (2 if not piece.stranger else 1.4 * plump):
                    sure[piece.where] = 255
                if not piece.stranger:
                    self.riders.append((piece, motion))
                    ridden[piece.where] = 255
                    if plump and blob_areas[blobs[piece.where][0]] == len(piece.pixels):
                        lone.append((finding.tones, piece))
            parts.append(cv2.erode(sure, None, iterations=2))
            # What is half like a part and as thick may be one of another shade.
            perhaps |= opened(cv2.compare(finding.odds, -2.5, cv2.CMP_GT), round(thickness)) & sample.moved
            others.append(~grow(perhaps, 3))
            self._ridden.append(ridden & sample.moved)
        return parts, others, lone

    def _shape(
        self, bodies: Sequence[Picture], exact: Sequence[Picture | None], lone: Sequence[Piece]
    ) -> Shape:
        boxed, found = (
            [_pixels(body) for body in bodies],
            [piece.pixels for piece in lone if 0.35 < piece.size < 4],
        )
        weights = np.array([6 / len(boxed)] * len(boxed) + [min(12 / max(len(found), 1), 1)] * len(found))
        thickness = float(np.quantile([depth_of(np.pad(body, 1)).max() for body in bodies], 0.25))
        area, variety = _area_law(self.shape, boxed + found, weights)
        sizes = [len(pixels) / area[*pixels[len(pixels) // 2, ::-1]] for pixels in boxed]
        least, most = np.quantile(sizes, (0.15, 0.85)).tolist()
        outlines = np.array(
            [(size, solidity(pixels)) for size, pixels in zip(sizes, boxed, strict=True)], np.float32
        )
        ragged = outlines[(outlines[:, 1] < PLUMP) & [body is not None for body in exact]]
        return Shape(area, variety, thickness, min(1.15 * least, 1.0), max(most / 1.15, 1.0), ragged)

    def _exact_body(self, cues: np.ndarray, box: Box) -> Picture | None:
        """The part in a box, if subtracting the backdrop shows just one thing that fills it."""
        unlike = opened(closed(cv2.compare(cues[..., 3], 1.5, cv2.CMP_GT), 3), 2)
        for outline in cv2.findContours(unlike, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            _, _, w, h = cv2.boundingRect(outline)
            if w > 0.65 * box[2] and h > 0.65 * box[3]:
                body = cv2.drawContours(np.zeros_like(unlike), [outline], -1, 255, cv2.FILLED)
                if share_of(self._boxed(box, 1), body) > 0.93:
                    return body
        return None

    def _body(self, odds: np.ndarray, box: Box) -> Picture:
        """The part in a box."""
        body = closed(_positive(odds), 3) & self._boxed(box, 0)
        outlines = cv2.findContours(body, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        body = cv2.drawContours(body, outlines, -1, 255, cv2.FILLED)
        if cv2.countNonZero(body) > 0.8 * box[2] * box[3]:
            return self._oval(box, 1.05) & self._boxed(box, 0)  # the corners may be its neighbours'
        return body if cv2.countNonZero(body) > 0.2 * box[2] * box[3] else self._oval(box, 1)

    def _in_box(self, finding: Finding, box: Box) -> tuple[Picture | None, Picture]:
        """Masks of the boxed part, if it was found well, and of its neighbours."""
        inside, (own, neighbours) = self._boxed(box, 0), np.zeros((2, *self.shape), np.uint8)
        for piece in finding.pieces:
            (own if inside[piece.where].mean() > 128 else neighbours)[piece.where] = 255
        return own if 0.3 < cv2.countNonZero(own) / (box[2] * box[3]) < 1.3 else None, neighbours

    def _rows(self, cues: Sequence[np.ndarray], masks: Sequence[Picture], count: int = ROWS) -> np.ndarray:
        """Cues drawn at random from where the masks are set."""
        places = [np.flatnonzero(mask) for mask in masks]
        share = count / max(sum(map(len, places)), 1)
        return np.vstack(
            [
                each.reshape(-1, each.shape[2])[self._rng.choice(where, math.ceil(share * len(where)))]
                for each, where in zip(cues, places, strict=True)
            ]
        )

    def _lit(self, frame: int) -> np.ndarray:
        tones = tones_of(self.pictures[frame])
        return tones - self._backdrop.light(tones)

    def _oval(self, box: Box, share: float) -> Picture:
        x, y, w, h = box
        oval = (x + w / 2 - 0.5, y + h / 2 - 0.5), (share * w, share * h), 0
        return cv2.ellipse(np.zeros(self.shape, np.uint8), oval, 255, cv2.FILLED)

    def _boxed(self, box: Box, margin: int) -> Picture:
        x, y, w, h = box
        larger = x - margin, y - margin, w + 2 * margin, h + 2 * margin
        return cv2.rectangle(np.zeros(self.shape, np.uint8), larger, 255, cv2.FILLED)


def _area_law(
    shape: tuple[int, ...], parts: list[np.ndarray], weights: np.ndarray
) -> tuple[np.ndarray, float]:
    """A part's area at each pixel, as perspective makes it, and how much the logarithms stray from that."""
    centres = np.array([pixels.mean(axis=0) for pixels in parts])
    logs, middle = np.log([len(pixels) for pixels in parts]), np.average(centres, axis=0, weights=weights)
    places, trust = np.column_stack([np.ones(len(parts)), (centres - middle) / max(shape)]), weights
    for _ in range(5):
        law = np.linalg.solve(places.T * trust @ places + np.diag([0, 0.05, 0.05]), places.T * trust @ logs)
        off = logs - places @ law
        trust = weights / (1 + (off / 0.25) ** 2)
    ys, xs = np.indices(shape)
    field = law[0] + (law[1] * (xs - middle[0]) + law[2] * (ys - middle[1])) / max(shape)
    variety = float(np.clip(1.2 * np.average(np.abs(off), weights=weights) + 0.15, 0.3, 0.7))
    return np.exp(field.clip(logs.min() - 0.5, logs.max() + 0.5)).astype(np.float32), variety


def _pixels(mask: Picture) -> np.ndarray:
    return np.argwhere(mask)[:, ::-1].astype(np.int32)


def _positive(odds: np.ndarray) -> Picture:
    return cv2.compare(odds, 0, cv2.CMP_GT)
