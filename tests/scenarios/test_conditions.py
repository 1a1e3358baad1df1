"""One record for each part, aimed at its gate, whatever the belt and the light do."""

from dataclasses import replace

import numpy as np
import pytest

from edge.sim.conditions import CONDITIONS, under
from edge.sim.scene import Scene
from tests.stories import SMALL, tell

TOLD_ELSEWHERE = {"touching", "long-stop", "smooth-sparse"}


@pytest.mark.parametrize("condition", sorted(CONDITIONS.keys() - TOLD_ELSEWHERE))
def test_each_part_has_one_record(condition):
    scene = Scene(size=(960, 540), speed_mm_s=181.3, in_view=7, individuals=16, light_period_s=4)
    told = tell(under(scene, condition), count=24)
    told.assert_each_part_has_one_record()
    assert told.score.misjudged == []
    assert np.median(told.score.datum_errors_mm) < 0.5
    assert told.faults == {}
    assert told.line.vision.snapshot().doubts == ()


@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize("direction", ["left", "right", "up", "down"])
def test_the_direction_is_found(direction, grey):
    told = tell(count=10, direction=direction, grey=grey)
    told.assert_each_part_has_one_record()
    assert told.line.vision.snapshot().direction == direction
    assert max(told.score.aim_errors_mm) < 1.5


@pytest.mark.parametrize("seed", range(6))
def test_any_speed_and_crowd_gives_rising_ids_and_true_sizes(seed):
    rng = np.random.default_rng(seed)
    speed_mm_s = float(np.exp(rng.uniform(np.log(40), np.log(900))))
    told = tell(count=16, seed=seed, speed_mm_s=speed_mm_s, in_view=rng.uniform(3, 14), rails_mm=seed % 2 * 8)
    told.assert_each_part_has_one_record()
    assert [record.id for record in told.records] == list(range(1, 17))
    assert np.median(told.score.length_errors_px) < 1.5


@pytest.mark.parametrize("px_per_frame", [20, 25.4, 31.7, 45])
def test_links_that_seem_to_run_backwards_do_not_mislead(px_per_frame):
    speed_mm_s = px_per_frame * SMALL.mm_per_px * SMALL.fps
    told = tell(replace(SMALL, belt="modular"), count=12, speed_mm_s=speed_mm_s)
    told.assert_each_part_has_one_record()
    assert max(told.score.aim_errors_mm) < 1.5


@pytest.mark.parametrize("belt", ["modular", "woven"])
@pytest.mark.parametrize(("direction", "skew_deg", "px_per_frame"), [("right", -6, 61), ("up", 3, 37)])
def test_a_fast_patterned_belt_is_followed_under_a_camera_that_is_askew(
    belt, direction, skew_deg, px_per_frame
):
    speed = px_per_frame * SMALL.mm_per_px * SMALL.fps
    told = tell(replace(SMALL, belt=belt), direction=direction, skew_deg=skew_deg, speed_mm_s=speed, count=15)
    told.assert_each_part_has_one_record()
    assert max(told.score.aim_errors_mm) < 3


@pytest.mark.parametrize("seed", range(3))
def test_a_smooth_belt_is_sorted_by_coasting(seed):
    told = tell(under(SMALL, "smooth-sparse"), count=6, seed=seed)
    told.assert_each_part_has_one_record()
    assert all(record.coasted for record in told.records[:-1])
    assert max(told.score.aim_errors_mm) < 1.5


def test_touching_coins_are_taken_apart():
    tell(count=16, kinds=["coin"], touching=0.6).assert_each_part_has_one_record()


def test_mog2_counts_too():
    tell(count=16, loaded=True, segmentation={"method": "mog2"}).assert_each_part_has_one_record()


def test_the_smallest_part_is_a_key():
    told = tell(count=12, kinds=["nut", "key"], segmentation={"min_area_px": 1500})
    assert {part.label for part in told.score.missed} == {"nut"}
    assert {part.label for part, _ in told.score.matches} == {"key"}
