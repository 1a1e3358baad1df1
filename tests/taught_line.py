"""A line that is taught on a simulated scene, and aims one gate at every part of it."""

import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from beltsort.config import Config
from beltsort.jobs.teach import teach_camera
from beltsort.jobs.train import train_from
from beltsort.wiring import build_line
from edge.parts import PartRecord
from edge.sim.camera import SimCamera
from edge.sim.scene import Scene
from models.samples.store import SampleStore

BEYOND_VIEW_MM = 240
"""From the end of the view to the gate."""
TEACHING_SEED = 1000
OFF_PIXEL = 1.0057
"""No real belt moves by a whole number of pixels a frame."""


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


def sort(camera: SimCamera, config: Config) -> tuple[list[PartRecord], float]:
    """The records, and the longest step. The line's clock runs on by the CPU time that it takes."""
    line, parts, free_t, longest_s = build_line(config), [], 0.0, 0.0
    for frame in camera:
        start = time.process_time()
        offset = max(frame.t, free_t) - start
        parts += line.step(frame, lambda offset=offset: offset + time.process_time()).parts
        free_t = offset + time.process_time()
        longest_s = max(longest_s, 0 if frame.t < 2 else free_t - offset - start)
    return [part.record for part in parts + line.finish().parts], longest_s
