"""Runs the product and the stock stack on the same frames, and scores both in the same way."""

import argparse
import itertools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import cv2
from threadpoolctl import threadpool_limits

from beltsort.config import Config
from beltsort.training import train_from
from beltsort.wiring import build_line
from calibration.teach import teach_camera
from edge.cameras.camera import Frame
from edge.parts import PartRecord
from edge.sim.camera import SimCamera
from edge.sim.scene import Scene
from edge.sim.score import Score, score
from models.samples.store import SampleStore

PRODUCT = "beltsort"
STOCK = ("stock", "tuned")
BEYOND_VIEW_MM = 240
"""From the end of the view to the gate."""
TEACHING_SEED = 1000
OFF_PIXEL = 1.0057
"""No real belt moves by a whole number of pixels a frame."""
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


def at_speed(scene: Scene, px_per_frame: float) -> Scene:
    return replace(scene, speed_mm_s=px_per_frame * OFF_PIXEL * scene.fps * scene.mm_per_px)


def gates_of(scene: Scene) -> dict[str, tuple[float, float]]:
    return {"all": (scene.view_mm[0] / 2 + BEYOND_VIEW_MM, 10)}


def config_of(scene: Scene, data_dir: Path, **sections: Any) -> Config:
    """The product is told the scale alone. One gate takes every part, so that each is aimed at."""
    gates = [
        {"name": name, "takes": [*scene.kinds, "reject"], "distance_mm": distance_mm, "lead_ms": lead_ms}
        for name, (distance_mm, lead_ms) in gates_of(scene).items()
    ]
    belt, sorter = {"mm_per_px": scene.mm_per_px}, {"gates": gates, "warn_after_rejects": 1_000_000}
    return Config.model_validate({"data_dir": data_dir, "belt": belt, "sorter": sorter, **sections})


def lessons(scene: Scene, count: int) -> dict[str, Scene]:
    """A clip of each kind, with other individuals than the scene's own."""
    return {
        kind: replace(scene, kinds=[kind], count=count, seed=scene.seed + TEACHING_SEED + n, in_view=12)
        for n, kind in enumerate(scene.kinds)
    }


def teach_product(config: Config, clips: Mapping[str, Scene]) -> None:
    for kind, clip in clips.items():
        teach_camera(
            SampleStore(config.samples_dir), kind, SimCamera(clip), clip.geometry, config.segmentation
        )
    train_from(config)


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
