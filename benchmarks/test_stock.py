"""A ratio means something only if the stack that it is taken against works."""

import statistics
from dataclasses import replace

import pytest

from benchmarks.race import STOCK, race, stock_stacks
from edge.sim.camera import SimCamera
from edge.sim.scene import Scene
from edge.sim.score import score
from tests.taught_line import gates_of, lessons


def test_on_an_easy_belt_the_stock_stack_finds_names_and_aims():
    pytest.importorskip("trackers")
    scene = Scene(
        size=(480, 270), mm_per_px=0.6, kinds=["coin", "key"], count=10, in_view=4, direction="left"
    )
    camera = SimCamera(scene)
    clips = {kind: replace(clip, in_view=5) for kind, clip in lessons(scene, 10).items()}
    results = race(camera, stock_stacks(scene, clips)())
    for name in STOCK:
        result = score(camera, results[name].records, gates_of(scene))
        assert len(result.matches) >= 9  # MOG2 can swallow a part in its first frames
        assert not result.phantoms
        assert all(record.label == part.label for part, record in result.matches)
        assert statistics.median(result.aim_errors_mm) < 2
