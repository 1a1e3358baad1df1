"""Lays parts on the belt, in order of travel and for ever."""

import itertools
import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial

import cv2
import numpy as np

from edge.sim.scene import DefectKind, Placed, Scene
from edge.sim.sprites import Sprite, make_sprite

EDGE_CLEARANCE_MM = 3.0
MAX_LOOKS_KEPT = 256
_RING = np.array([(math.cos(a), math.sin(a)) for a in np.arange(8) * math.pi / 4], np.float32)


@dataclass(eq=False)
class Lying:
    """A part on the belt."""

    label: str
    defect: DefectKind | None
    sprite: Sprite
    place_mm: np.ndarray = field(default_factory=lambda: np.zeros(2))
    """Along and across the belt from the middle of the view, at a travel of 0."""
    touching: bool = False
    roll: tuple[float, float, float] | None = None
    """How it lies on entering the view, from where it comes to rest: along, across, and degrees."""
    hidden_s: tuple[float, float] = (0.0, 0.0)

    @property
    def outline_mm(self) -> np.ndarray:
        return self.sprite.outline_mm + self.place_mm


class Feed:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._rng = np.random.default_rng([scene.seed, 0, 2])
        self._looks = itertools.count(1)
        self._sprite = lru_cache(MAX_LOOKS_KEPT if scene.individuals else 0)(partial(make_sprite, scene))

    def __iter__(self) -> Iterator[list[Lying]]:
        """Groups of parts that touch, most of them of one part, by the travel of their leading edge."""
        if self._scene.script is None:
            return self._scatter()
        parts = [self._scripted(placed) for placed in self._scene.script]
        for one, other in itertools.combinations(parts, 2):
            if _touch(one, other, self._scene.mm_per_px) or _touch(other, one, self._scene.mm_per_px):
                one.touching = other.touching = True
        return ([part] for part in sorted(parts, key=lambda part: -part.outline_mm[:, 0].max()))

    def _scripted(self, placed: Placed) -> Lying:
        sprite = self._sprite(placed.kind, next(self._looks), placed.angle_deg, placed.defect)
        place_mm = np.array([-placed.travel_mm, placed.across_mm])
        return Lying(placed.kind, placed.defect, sprite, place_mm, hidden_s=placed.hidden_s)

    def _scatter(self) -> Iterator[list[Lying]]:
        scene, rng = self._scene, self._rng
        view_mm = scene.view_mm[0]
        due_mm = front_mm = view_mm * (0.45 if scene.loaded else -0.55)
        left = math.inf if scene.count is None else scene.count
        behind: deque[tuple[np.ndarray, float]] = deque()
        while left > 0:
            group = self._group(left)
            left -= len(group)
            hull = self._clearance(group)
            front_mm = min(front_mm, due_mm)
            if scene.single_file_mm and behind:
                front_mm = min(front_mm, behind[-1][1] + scene.gap_mm - scene.single_file_mm)
            behind = deque(other for other in behind if other[1] < front_mm)
            shift = self._find_room(hull, front_mm, [other for other, _ in behind], len(group) == 1)
            for part in group:
                part.place_mm += shift
            hull = hull + shift
            front_mm = float(hull[:, 0].max())
            behind.append((hull, float(hull[:, 0].min())))
            # A backlog is made up later, so that the mean holds, but never in one long rush.
            spacing_mm = view_mm / scene.in_view * len(group) * rng.gamma(4, 1 / 4)
            due_mm = min(due_mm, front_mm + view_mm / 4) - spacing_mm
            yield group

    def _group(self, most: float) -> list[Lying]:
        scene, rng = self._scene, self._rng
        if rng.random() < scene.overlong:
            kind = f"rod-{round(scene.view_mm[0] * rng.uniform(1.1, 1.6))}"
            return [Lying("rod", None, self._sprite(kind, next(self._looks), rng.uniform(-2, 2), None))]
        group = [self._any_part()]
        clump_chance = scene.touching / (2.25 - 1.25 * scene.touching)  # a clump holds 2.25 parts on average
        if rng.random() < clump_chance:
            while len(group) < min(most, 3) and (len(group) == 1 or rng.random() < 0.25):
                self._lean_on(group, self._any_part())
        elif rng.random() < scene.rolling:
            bearing, distance_mm = rng.uniform(0, 2 * math.pi), rng.uniform(6, 16)
            turn_deg = rng.uniform(-60, 60)
            group[0].roll = (distance_mm * math.cos(bearing), distance_mm * math.sin(bearing), turn_deg)
        return group

    def _any_part(self) -> Lying:
        scene = self._scene
        look = int(self._rng.integers(scene.individuals)) + 1 if scene.individuals else next(self._looks)
        rng = np.random.default_rng([scene.seed, look, 3])
        kind = scene.kinds[int(rng.integers(len(scene.kinds)))]
        defect = None
        if rng.random() < scene.defective and kind not in scene.cutouts:
            defect = scene.defects[int(rng.integers(len(scene.defects)))]
        return Lying(kind, defect, self._sprite(kind, look, rng.uniform(0, 360), defect))

    def _lean_on(self, group: list[Lying], part: Lying) -> None:
        """Slide a part towards the group until it touches."""
        mm_per_px = self._scene.mm_per_px
        bearing = self._rng.uniform(0, 2 * math.pi)
        outward = np.array([math.cos(bearing), math.sin(bearing)])
        clear_mm = max((other.outline_mm @ outward).max() for other in group)
        for distance_mm in np.arange(clear_mm - (part.sprite.outline_mm @ outward).min(), 0, -mm_per_px):
            part.place_mm = distance_mm * outward
            if any(_touch(part, other, mm_per_px) for other in group):
                break
        group.append(part)
        for each in group:
            each.touching = True

    def _clearance(self, group: list[Lying]) -> np.ndarray:
        """The convex piece of belt that a group keeps to itself."""
        points = np.concatenate([part.outline_mm for part in group])
        if roll := group[0].roll:
            circle = _RING * 1.09 * np.hypot(*points.T).max()
            points = np.concatenate([circle, circle + roll[:2]])
        corners = cv2.convexHull(points.astype(np.float32))
        return cv2.convexHull((corners + _RING * self._scene.gap_mm / 2).reshape(-1, 2))[:, 0]

    def _find_room(
        self, hull: np.ndarray, front_mm: float, others: list[np.ndarray], alone: bool
    ) -> np.ndarray:
        scene, rng = self._scene, self._rng
        (_, low), (nose, high) = hull.min(axis=0), hull.max(axis=0)
        edge_mm = scene.view_mm[1] / 2 - scene.rails_mm
        wander_mm = abs(math.tan(math.radians(scene.skew_deg))) * scene.view_mm[0] / 2
        room_mm = max(edge_mm - EDGE_CLEARANCE_MM - wander_mm - (high - low - scene.gap_mm) / 2, 0)
        cut = alone and rng.random() < scene.edge_cut
        while True:
            if cut:
                across_mm = rng.choice((-1, 1)) * (
                    edge_mm - rng.uniform(0, 0.2) * (high - low - scene.gap_mm)
                )
            else:
                across_mm = rng.uniform(-room_mm, room_mm)
            shift = np.array([front_mm - nose, across_mm - (low + high) / 2])
            # Single precision is too coarse for kilometres of belt, so compare near the origin.
            if not any(_overlap(hull, (other - shift).astype(np.float32)) for other in others):
                return shift
            front_mm -= 0.1


def _overlap(hull: np.ndarray, other: np.ndarray) -> bool:
    if other[:, 1].min() > hull[:, 1].max() or other[:, 1].max() < hull[:, 1].min():
        return False
    return cv2.intersectConvexConvex(hull, other)[0] > 0


def _touch(one: Lying, other: Lying, mm_per_px: float) -> bool:
    if math.dist(one.place_mm, other.place_mm) > one.sprite.length_mm + other.sprite.length_mm:
        return False
    mask = other.sprite.mask
    x, y = np.rint((one.outline_mm - other.place_mm) / mm_per_px + other.sprite.centroid).astype(int).T
    return bool(mask[y.clip(0, mask.shape[0] - 1), x.clip(0, mask.shape[1] - 1)].any())
