"""Runs a simulated scene through the line, for tests that read as stories."""

from dataclasses import dataclass, replace
from pathlib import Path

from beltsort.config import Config
from beltsort.wiring import build_line, load_setup
from edge.sim.camera import SimCamera
from edge.sim.scene import Scene
from edge.sim.score import Score, score

SMALL = Scene(size=(640, 360), mm_per_px=0.4, speed_mm_s=181.3, in_view=6, individuals=24)
GATE_MM = 300


@dataclass
class Told:
    camera: SimCamera
    records: list
    faults: dict
    """When each was first raised."""
    line: object

    @property
    def score(self) -> Score:
        return score(self.camera, self.records, {"all": (GATE_MM, 10)})

    def assert_each_part_has_one_record(self, count=None):
        result = self.score
        assert (result.missed, result.phantoms) == ([], [])
        assert len(result.matches) == (count or self.camera.scene.count)


def tell(scene=SMALL, *, belt=None, segmentation=None, edit=None, live=False, study=None, **changes):
    """One gate takes every part. `edit` may change each frame, or drop it by giving None."""
    scene = replace(scene, **changes)
    gate = {"name": "all", "takes": ["reject"], "distance_mm": GATE_MM, "lead_ms": 10}
    config = {
        "data_dir": Path("no-such-folder"),
        "belt": {"mm_per_px": scene.mm_per_px, **(belt or {})},
        "segmentation": segmentation or {},
        "sorter": {"gates": [gate]},
    }
    config = Config.model_validate(config)
    setup = load_setup(config)
    setup = replace(setup, geometry=replace(setup.geometry, scene=study))
    camera, line = SimCamera(scene), build_line(config, setup, live=live)
    parts, faults = [], {}
    for frame in filter(None, map(edit, camera) if edit else camera):
        parts += line.step(frame).parts
        for fault in line.faults.active:
            faults.setdefault(fault.name, frame.t)
    faults.pop("many_rejects", None)
    return Told(camera, [part.record for part in parts + line.finish().parts], faults, line)
