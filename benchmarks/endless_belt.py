"""A whole line whose camera plays one lap of a simulated belt from memory, for as long as one likes."""

import json
import math
import multiprocessing
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from http.client import HTTPConnection, HTTPException
from itertools import chain, repeat
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from beltsort.config import Config
from beltsort.service.run import serve
from edge.cameras.camera import Frame
from edge.cameras.capture import Paced
from edge.journal.reader import JournalReader
from edge.parts import Sink
from edge.sim.belts import draw_belt
from edge.sim.camera import SimCamera
from edge.sim.scene import Placed, Scene
from edge.sim.sorter import VirtualSorter
from tests.taught_line import lessons, teach_product

KINDS, STRANGER = ("nut", "coin"), "washer"
STRANGER_EVERY = 30
LANE_MM = 45.0
SPAWN = multiprocessing.get_context("spawn")


class EndlessBelt:
    """Parts lie in lanes. Each lane has a jet for each kind; an untaught kind runs off the end."""

    def __init__(self, scene: Scene, frames_a_view: float, parts_a_frame: float) -> None:
        lap_mm = draw_belt(scene, *scene.size)[1] * scene.mm_per_px
        frames = round(lap_mm / scene.view_mm[0] * frames_a_view)
        self.lanes = int(scene.view_mm[1] / LANE_MM)
        self.scene = replace(scene, kinds=KINDS, speed_mm_s=lap_mm / frames * scene.fps)
        self.parts_a_lap = math.ceil(parts_a_frame * frames)
        film = self._film(lap_mm, frames)
        self.first_lap, self.run_out = film[:frames], film[frames:]
        self.lap = list(self.first_lap)
        for index, leaving in enumerate(self.run_out):  # a lap's last parts leave while the next's come in
            join_px = round(index * lap_mm / frames / scene.mm_per_px)
            self.lap[index] = np.hstack([self.lap[index][:, :join_px], leaving[:, join_px:]])

    def pictures(self, laps: int) -> Iterator[np.ndarray]:
        return chain(self.first_lap, chain.from_iterable(repeat(self.lap, laps - 1)), self.run_out)

    def _film(self, lap_mm: float, frames: int) -> list[np.ndarray]:
        """From an empty view to an empty view."""
        scene, rng = self.scene, np.random.default_rng(0)
        first_mm, span_mm = scene.view_mm[0] / 2 + 15, lap_mm - 30  # no part lies on the join
        script = [
            Placed(
                STRANGER if n % STRANGER_EVERY == 1 else str(rng.choice(KINDS)),
                first_mm + span_mm * n / (self.parts_a_lap - 1),
                (n % self.lanes + 0.5) * LANE_MM - scene.view_mm[1] / 2,
                rng.uniform(0, 360),
            )
            for n in range(self.parts_a_lap)
        ]
        seconds = (lap_mm + scene.view_mm[0]) / scene.speed_mm_s
        return [frame.image for frame in SimCamera(replace(scene, script=script, seconds=seconds))]

    def config(self, data_dir: Path) -> Config:
        """Taught in another process, so that this one holds no more than `run` does."""
        gates = [
            {
                "name": f"{kind} {lane}",
                "takes": [kind],
                "distance_mm": self.scene.view_mm[0] / 2 + 200 + 100 * place,
                "lane_mm": [lane * LANE_MM + 5, (lane + 1) * LANE_MM - 5],
                "pulse_ms": 5,
                "reach_mm": 10,
                "output": 1 + place * self.lanes + lane,
            }
            for place, kind in enumerate(KINDS)
            for lane in range(self.lanes)
        ]
        sections = {
            "data_dir": data_dir,
            "belt": {"mm_per_px": self.scene.mm_per_px},
            "sorter": {"port": "virtual", "baud": 1_000_000, "gates": gates},
            "journal": {"max_mb": 32},
            "web": {"listen": "127.0.0.1:0"},
        }
        config = Config.model_validate(sections)
        teacher = SPAWN.Process(target=teach_product, args=(config, lessons(self.scene, 40)))
        teacher.start()
        teacher.join()
        return config


class Projector:
    def __init__(self, pictures: Iterator[np.ndarray], fps: float) -> None:
        self._frames = (Frame(picture, index / fps) for index, picture in enumerate(pictures))

    def read(self) -> Frame | None:
        return next(self._frames, None)

    def close(self) -> None:
        """There is nothing to release."""


def run(belt: EndlessBelt, data_dir: Path, laps: int, sink: Sink) -> dict[str, Any]:
    """With journal, serial link and a viewer of the page. The last status, and what the others counted."""
    config, fps = belt.config(data_dir), belt.scene.fps
    with VirtualSorter(config.sorter) as sorter:
        status = serve(
            config,
            Paced(Projector(belt.pictures(laps), fps)),
            [sink],
            on_ready=lambda url: SPAWN.Process(target=_view, args=(url,), daemon=True).start(),
            virtual=sorter.settings,
        )
    with JournalReader(config.journal_dir) as journal:
        status["in_journal"] = journal.summary().parts
    status["openings"] = b"".join(piece for _, piece in sorter.heard).count(b"ON ")
    return status


def parts_where(status: dict[str, Any], key: str, *values: str | None) -> int:
    return sum(row["parts"] for row in status["counts"] if row[key] in values)


def _view(url: str) -> None:
    connection = HTTPConnection(urlsplit(url).netloc)
    with suppress(OSError, HTTPException, ValueError):  # until the line stops
        while True:
            for path in ["/page/frame"] * 5 + ["/api/status", "/page/rejects"]:
                connection.request("GET", path)
                json.load(connection.getresponse())
                time.sleep(0.1)
