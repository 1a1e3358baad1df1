"""Runs the product and the stock stack on the same frames, and scores both in the same way."""

import argparse
import itertools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import cv2
from threadpoolctl import threadpool_limits

from beltsort.config import Config
from beltsort.wiring import build_line
from edge.cameras.camera import Frame
from edge.parts import PartRecord
from edge.sim.camera import SimCamera
from edge.sim.scene import Scene
from edge.sim.score import Score, score
from tests.taught_line import (
    BEYOND_VIEW_MM,
    gates_of,
)

PRODUCT = "beltsort"
STOCK = ("stock", "tuned")
CHUNK_FRAMES = 32


class Contender(Protocol):
    def step(self, frame: Frame) -> list[PartRecord]: ...

    def finish(self) -> list[PartRecord]: ...


Stacks = Callable[[], dict[str, Contender]]
"""Makes the stock stack afresh, in both its settings."""


class Product:
    def __init__(self, config: Config) -> None:
        self._line = build_line(config)

    def step(self, frame: Frame) -> list[PartRecord]:
        return [part.record for part in self._line.step(frame).parts]

    def finish(self) -> list[PartRecord]:
        return [part.record for part in self._line.finish().parts]


@dataclass
class Result:
    records: list[PartRecord] = field(default_factory=list)
    cpu_s: float = 0.0
    frames: int = 0
    last_t: float = 0.0

    @property
    def frame_ms(self) -> float:
        return 1000 * self.cpu_s / self.frames


def race(
    frames: Iterable[Frame], contenders: Mapping[str, Contender], timed_from_s: float = 0
) -> dict[str, Result]:
    """They take turns at a second of frames, so that none finds a frame that another has just cached."""
    results = {name: Result() for name in contenders}
    frames = iter(frames)
    while chunk := list(itertools.islice(frames, CHUNK_FRAMES)):
        for name, contender in contenders.items():
            result, start = results[name], time.process_time()
            for frame in chunk:
                result.records += contender.step(frame)
            if chunk[0].t >= timed_from_s:
                result.cpu_s += time.process_time() - start
                result.frames += len(chunk)
            result.last_t = chunk[-1].t
    for name, contender in contenders.items():
        results[name].records += contender.finish()
    return results


def stock_stacks(scene: Scene, clips: Mapping[str, Scene]) -> Stacks:
    """Each learns from the crops that it cuts from `clips` itself."""
    from benchmarks.stock import SETTINGS, StockStack, train

    learners = {kind: {name: StockStack(SETTINGS[name], scene.geometry) for name in STOCK} for kind in clips}
    for kind, clip in clips.items():
        race(SimCamera(clip), learners[kind])
    classifiers = {name: train({kind: learners[kind][name].features for kind in clips}) for name in STOCK}
    return lambda: {
        name: StockStack(SETTINGS[name], scene.geometry, classifiers[name], gates_of(scene)) for name in STOCK
    }


def compare(
    scene: Scene, config: Config, stock_share: float, stock: Stacks | None = None
) -> dict[str, Score]:
    """The stock stack is slow, so it may be given only the first parts of the scene."""
    heats: list[tuple[Scene, Mapping[str, Contender]]] = [(scene, {PRODUCT: Product(config)})]
    if stock_count := round((scene.count or 0) * stock_share):
        heats.append((replace(scene, count=stock_count), (stock or stock_stacks(scene, {}))()))
    scores = {}
    for heat, contenders in heats:
        camera = SimCamera(replace(heat, run_out_mm=BEYOND_VIEW_MM))
        for name, result in race(camera, contenders).items():
            scores[name] = score(camera, result.records, gates_of(scene))
    return scores


def command_line(about: str | None, rows: Sequence[str], parts: int) -> argparse.ArgumentParser:
    """Also keeps the libraries to one thread, since every figure is for one core."""
    cv2.setNumThreads(1)
    threadpool_limits(1)
    parser = argparse.ArgumentParser(
        description=about, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument(
        "--rows", nargs="+", choices=rows, default=list(rows), metavar="ROW", help="which to run"
    )
    parser.add_argument("--parts", type=int, default=parts, help="how many parts")
    parser.add_argument("--seed", type=int, default=0, help="picks the belt and the parts")
    parser.add_argument(
        "--stock", type=float, default=1.0, help="the share of them that the stock stack gets"
    )
    parser.add_argument("--why", action="store_true", help="list the product's errors on standard error")
    return parser
