"""What five viewers of the page cost the loop and the gates. It needs a quiet machine.

The line sorts a simulated 720p belt in real time. Spells with and without viewers take turns, so that
whatever else the machine does falls on both alike.
"""

import argparse
import json
import multiprocessing
import os
import threading
import time
from bisect import bisect_left
from collections import defaultdict
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from beltsort.service.run import serve
from benchmarks.markdown import header, row
from edge.cameras.capture import Paced
from edge.parts import Step
from edge.sim.camera import SimCamera
from edge.sim.scene import Scene
from edge.sim.sorter import VirtualSorter
from tests.taught_line import at_speed, config_of, lessons, teach_product

VIEWERS = 5
SPELL_S = 2.0
SETTLE_S = 8.0
POLLS_S = {"/page/frame": 0.05, "/api/status": 0.5, "/page/rejects": 1.0, "/page/history": 2.0}
"""As the page's scripts ask."""


def is_watched(t: float) -> bool:
    return int(t / SPELL_S) % 2 == 1


def view(url: str, frames_seen: Any) -> None:
    def poll(path: str, every_s: float) -> None:
        connection, after = HTTPConnection(urlsplit(url).netloc), ""
        while True:
            began_t = time.monotonic()
            if is_watched(began_t) and is_watched(began_t + 0.1):
                connection.request("GET", f"{path}?after={after}" if after else path)
                if "picture" in (answer := json.load(connection.getresponse())):
                    after = answer["t"]
                    frames_seen.value += 1
                time.sleep(max(0, began_t + every_s - time.monotonic()))
            else:
                time.sleep(0.02)

    threading.excepthook = lambda _: os._exit(0)  # the line has stopped
    for _ in range(VIEWERS):
        for poll_s in POLLS_S.items():
            threading.Thread(target=poll, args=poll_s).start()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=240)
    seconds = parser.parse_args().seconds
    scene = at_speed(Scene(belt="woven", single_file_mm=10, individuals=200), 24)
    figures: dict[bool, dict[str, list[float]]] = {False: defaultdict(list), True: defaultdict(list)}
    fire_ts: list[float] = []
    cpu_s, settled_t = 0.0, float("inf")

    def measure(step: Step) -> None:
        nonlocal cpu_s, settled_t
        fire_ts.extend(part.record.fire_t for part in step.parts if part.record.fire_t)
        if frame := step.frame:
            settled_t = min(settled_t, frame.t + SETTLE_S)
            before_s, cpu_s = cpu_s, time.thread_time()
            if frame.t > settled_t:
                figures[is_watched(frame.t)]["cpu"].append(cpu_s - before_s)
                figures[is_watched(frame.t)]["wall"].append(time.monotonic() - frame.t)

    spawn = multiprocessing.get_context("spawn")
    frames_seen = spawn.Value("i", 0)
    with TemporaryDirectory() as folder:
        config = config_of(scene, Path(folder), web={"listen": "127.0.0.1:0"})
        teach_product(config, lessons(scene, 30))
        gates = [config.sorter.gates[0].model_copy(update={"takes": scene.kinds, "reach_mm": 2, "output": 1})]
        config = config.model_copy(update={"sorter": config.sorter.model_copy(update={"gates": gates})})
        camera = Paced(SimCamera(replace(scene, seconds=seconds + SETTLE_S)))
        with VirtualSorter(config.sorter) as sorter:
            config = config.model_copy(update={"sorter": sorter.settings})
            status = serve(
                config,
                camera,
                [SimpleNamespace(take=measure)],
                on_ready=lambda url: spawn.Process(target=view, args=(url, frames_seen), daemon=True).start(),
            )
    opened_ts = [opening.start for opening in sorter.openings]
    for due_t in (fire_t + (camera.offset_s or 0) for fire_t in fire_ts):
        if due_t > settled_t and (place := bisect_left(opened_ts, due_t - 0.005)) < len(opened_ts):
            figures[is_watched(due_t)]["gate"].append(opened_ts[place] - due_t)

    header(
        "Viewers",
        "Frames",
        "Loop CPU, mean",
        "Capture to decision, mean",
        "p99",
        "Gates",
        "Late, median",
        "p99",
    )
    for watched, times_s in figures.items():
        cpu, wall, gate = (1000 * np.array(times_s[name]) for name in ("cpu", "wall", "gate"))
        loop = (f"{ms:.2f} ms" for ms in (cpu.mean(), wall.mean(), np.quantile(wall, 0.99)))
        late = (f"{ms:.2f} ms" for ms in np.quantile(gate, [0.5, 0.99]))
        row(VIEWERS * watched, len(cpu), *loop, len(gate), *late)
    pictures_per_s = frames_seen.value / VIEWERS / ((seconds + SETTLE_S) / 2)
    print(f"\nPictures a second for each viewer: {pictures_per_s:.1f}")
    print(f"Frames dropped: {status['frames_dropped']}")


if __name__ == "__main__":
    main()
