"""The installer's self-test: teaches, inspects and sorts a simulated belt, in colour and in grey,
and then does so from video files, by a user's commands.

That leaves each hot loop compiled in numba's cache, and shows that the release works on this machine.
"""

import json
import logging
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

from beltsort.config import Config
from beltsort.jobs.teach import teach_camera
from beltsort.wiring import build_line
from edge.sim.camera import SimCamera
from edge.sim.scene import Scene
from models.defects.settings import CheckName
from models.model import train_model
from models.samples.store import SampleStore

SCENE = Scene(size=(640, 360), mm_per_px=0.5, speed_mm_s=400, kinds=("screw", "coin"), count=24)


def teach_and_train(config: Config, scene: Scene) -> None:
    store = SampleStore(config.samples_dir)
    for seed, kind in enumerate(scene.kinds, scene.seed + 1):
        camera = SimCamera(replace(scene, kinds=[kind], seed=seed))
        teach_camera(store, kind, camera, scene.geometry, config.segmentation)
    train_model(config.samples_dir, config.model_file, config.classifier, config.inspection)


def try_scene(scene: Scene, data_dir: Path) -> int:
    """How many parts were recognised."""
    inspection = dict.fromkeys(scene.kinds, get_args(CheckName))
    config = Config.model_validate(
        {"data_dir": data_dir, "belt": {"mm_per_px": scene.mm_per_px}, "inspection": inspection}
    )
    teach_and_train(config, scene)
    line = build_line(config)
    steps = [line.step(frame) for frame in SimCamera(scene)] + [line.finish()]
    return sum(part.record.label is not None for step in steps for part in step.parts)


def try_videos(folder: Path) -> int:
    """How many parts were recognised."""

    def beltsort(*arguments: str) -> None:
        command = [sys.executable, "-m", "beltsort", *arguments]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"beltsort {' '.join(arguments)} failed:\n{done.stderr}")

    def film(file: str, kinds: list[str], seed: int) -> None:
        belt = {"size": SCENE.size, "mm_per_px": SCENE.mm_per_px, "speed_mm_s": SCENE.speed_mm_s}
        sim = belt | {"kinds": kinds, "parts": SCENE.count, "seed": seed}
        (folder / "filming.yaml").write_text(json.dumps({"camera": {"source": "sim"}, "sim": sim}))
        beltsort("record", file, "--lossy", "--config", "filming.yaml")

    for seed, kind in enumerate(SCENE.kinds, 1):
        film(f"{kind}.avi", [kind], seed)
        beltsort("teach", kind, f"{kind}.avi")
    beltsort("train")
    film("mixed.avi", list(SCENE.kinds), 0)
    beltsort("replay", "mixed.avi", "--parts", "parts.jsonl", "--annotate", "seen.mp4")
    records = map(json.loads, (folder / "parts.jsonl").read_text().splitlines())
    return sum(record["label"] is not None for record in records)


def main() -> None:
    logging.basicConfig(level=logging.ERROR)
    trials: dict[str, Callable[[Path], int]] = {
        "Colour": partial(try_scene, SCENE),
        "Grey": partial(try_scene, replace(SCENE, grey=True)),
        "Video": try_videos,
    }
    for name, trial in trials.items():
        with tempfile.TemporaryDirectory() as folder:
            recognised = trial(Path(folder))
        print(f"{name}: recognised {recognised} of {SCENE.count} parts.")
        if recognised < (SCENE.count or 0) / 2:
            sys.exit("That is too few: this release does not work on this machine.")


if __name__ == "__main__":
    main()
