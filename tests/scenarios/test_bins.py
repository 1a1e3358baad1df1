"""Whatever happens, nothing falls into a wrong good bin. benchmarks/bins.py is the long form."""

from dataclasses import replace
from itertools import islice

import pytest

from beltsort.wiring import build_line, load_setup
from edge.sim.camera import SimCamera
from edge.sorter.settings import SorterSettings
from tests.sorter_rig.whole_line import SCENE, run, sorter_of, story_of, taught


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return taught("rubber", tmp_path_factory.mktemp("taught"))


@pytest.mark.parametrize("trouble", ["debris", "swap", "hand", "lost frames", "reversal", "light", "cut"])
def test_coins_that_alternate_with_washers_are_sorted_through(trouble, config):
    story = story_of(1, "rubber", "one gate", 50, [trouble])
    bins = run(story, config, sorter_of("text", "one gate"))
    assert story.troubles[trouble] and bins.wrong == []
    assert bins.right > bins.sortable / 2


@pytest.mark.parametrize("layout", ["three gates", "jets"])
def test_on_a_calm_belt_nearly_every_part_that_could_be_sorted_is(layout, config):
    bins = run(story_of(2, "rubber", layout, 50, []), config, sorter_of("text", layout))
    assert bins.wrong == [] and bins.right > 0.95 * bins.sortable


@pytest.mark.parametrize(("speed_mm_s", "latched"), [(0, []), (290, ["belt_unchecked"])])
def test_a_reject_gate_that_closes_before_the_belt_is_learnt_latches_if_it_moved(speed_mm_s, latched, config):
    gates = [{"name": "out", "takes": ["reject"], "distance_mm": 300}]
    sorter = SorterSettings.model_validate({"protocol": "native", "gates": gates, "end_takes": ["coin"]})
    line = build_line(config, replace(load_setup(config), sorter=sorter), live=True)
    for frame in islice(SimCamera(replace(SCENE, speed_mm_s=speed_mm_s, seconds=1)), 6):
        line.step(frame)
    line.halt()
    assert [fault.name for fault in line.finish().faults] == latched
