import itertools
import math
import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.sim.camera import BeltDrive, SimCamera, open_sim
from edge.sim.conditions import CONDITIONS, FAILURES, under
from edge.sim.feed import Feed
from edge.sim.scene import Mishap, Placed, Scene
from edge.sim.settings import SimSettings
from edge.sim.sprites import make_sprite
from models.base.errors import BeltsortError
from models.parts import View

SMALL = Scene(size=(480, 270), mm_per_px=0.6)
BARE = replace(SMALL, belt="smooth", noise=0, shadow=0, vignetting=0, grey=True, exposure_ms=0)


def first(frames, count):
    return list(itertools.islice(frames, count))


def blobs(frame):
    """Area, then the centroid, of each thing on a bare belt."""
    _, _, stats, centroids = cv2.connectedComponentsWithStats((frame.image > 75).astype(np.uint8))
    return list(zip(stats[1:, cv2.CC_STAT_AREA], centroids[1:], strict=True))


def test_a_seed_fixes_the_frames():
    scene = under(SMALL, "loaded", "worn", "touching", "dropped-frames")
    one, again, other = (first(SimCamera(replace(scene, seed=seed)), 4)[-1].image for seed in (1, 1, 2))
    assert np.array_equal(one, again)
    assert not np.array_equal(one, other)


@pytest.mark.parametrize("direction", ["left", "right", "up", "down"])
@pytest.mark.parametrize("skew_deg", [0, 5])
def test_a_part_is_where_the_truth_says(direction, skew_deg):
    scene = replace(BARE, direction=direction, skew_deg=skew_deg, script=[Placed("coin", 20, across_mm=31.3)])
    camera = SimCamera(scene)
    for frame in first(camera, 8):
        [(_, centroid)] = blobs(frame)
        assert centroid == pytest.approx(camera.position(camera.parts[0], frame.t), abs=0.3)
    part = camera.parts[0]
    along, across = (part.x, part.y) if direction in ("left", "right") else (part.y, part.x)
    assert along == pytest.approx((scene.view_px[0] - 1) / 2)
    assert part.footprint.across_mm == pytest.approx((across * 0.6 - 11, across * 0.6 + 11), abs=1)
    assert camera.travel_mm(part.t) == pytest.approx(part.footprint.travel_mm)


def test_the_belt_moves_by_fractions_of_a_pixel_as_the_encoder_says():
    scene = replace(SMALL, script=[], seconds=1, grey=True, speed_mm_s=61, encoder=True, noise=0)
    before, after = first(SimCamera(scene), 2)
    move = np.array([[1, 0, 3], [0, 1, 0]], np.float32)
    _, move = cv2.findTransformECC(before.image, after.image, move, cv2.MOTION_TRANSLATION)
    assert move[0, 2] == pytest.approx((after.encoder_mm - before.encoder_mm) / 0.6, abs=0.1)


@pytest.mark.parametrize("kind", ["screw", "bolt", "nut", "washer", "key", "coin", "nut-m12-brass"])
@pytest.mark.parametrize("mm_per_px", [0.1, 0.25])
def test_a_part_has_its_true_size(kind, mm_per_px):
    sprite = make_sprite(Scene(mm_per_px=mm_per_px), kind, 1, 0)
    drawn_mm = np.ptp(sprite.outline_mm, axis=0) + mm_per_px
    assert drawn_mm == pytest.approx((sprite.length_mm, sprite.width_mm), abs=1.5 * mm_per_px)


@pytest.mark.parametrize("kind", ["screw", "nut", "key", "coin"])
def test_defects_change_a_part_as_their_names_say(kind):
    good, scratched, chipped, burred = (
        make_sprite(Scene(), kind, 7, 30, defect) for defect in (None, "scratch", "chip", "burr")
    )
    areas = [int(sprite.mask.sum()) for sprite in (good, scratched, chipped, burred)]
    assert areas[2] + 10 < areas[0] == areas[1] < areas[3] - 10
    assert good.defect_mm is None
    assert math.hypot(*burred.defect_mm) < good.length_mm


def test_cut_outs_keep_their_size_in_millimetres():
    mask = np.zeros((40, 120), np.uint8)
    mask[10:30, 10:110] = 255
    cutouts = {"bar": [View(mask, mask, mm_per_px=0.3)]}
    camera = SimCamera(replace(BARE, cutouts=cutouts, script=[Placed("bar", 0, angle_deg=40)]))
    [(area, _)] = blobs(camera.read())
    assert area == pytest.approx(50 * 10, rel=0.15)
    assert (camera.parts[0].label, camera.parts[0].length_mm) == ("bar", pytest.approx(30))


@given(
    st.lists(st.tuples(st.floats(0.1, 5), st.sampled_from([-0.5, 0, 1, 3])), max_size=5),
    st.booleans(),
    st.floats(0.01, 100),
)
def test_time_at_is_the_first_time_that_the_belt_gets_there(legs, repeats, t):
    times = itertools.accumulate(seconds for seconds, _ in legs)
    speeds = [(0, 1), *zip(times, (speed for _, speed in legs), strict=True)]
    motion = BeltDrive(Scene(speeds=speeds, repeat_speeds=repeats and bool(legs)))
    travel_mm = motion.travel_mm(t) - 0.01
    reached = motion.time_at(travel_mm)
    assert reached <= t
    assert motion.travel_mm(reached) == pytest.approx(travel_mm, abs=1e-4)
    assert all(motion.travel_mm(reached * share) <= max(travel_mm, 0) for share in np.linspace(0, 0.99, 30))


def test_only_touching_parts_touch():
    scene = replace(BARE, kinds=["coin"], loaded=True, touching=0.5, in_view=20, count=12, seed=3)
    camera = SimCamera(scene)
    frame = camera.read()
    areas = [area for area, _ in blobs(frame)]
    alone = sum(part.flaw is None for part in camera.parts)
    assert 0 < alone < len(camera.parts) == 12
    assert sum(area < 1.5 * math.pi * (11 / 0.6) ** 2 for area in areas) == alone


@pytest.mark.parametrize("in_view", [2, 8, 25])
def test_the_belt_is_as_full_as_asked(in_view):
    groups = first(Feed(replace(SMALL, in_view=in_view, individuals=20)), 300)
    views = (groups[0][0].place_mm[0] - groups[-1][0].place_mm[0]) / SMALL.view_mm[0]
    assert 300 / views == pytest.approx(in_view, rel=0.1)


def test_a_crowded_belt_is_two_fifths_covered():
    camera = SimCamera(under(replace(BARE, size=(640, 360), mm_per_px=0.5), "crowded"))
    assert np.mean([(frame.image > 60).mean() for frame in first(camera, 100)[20:]]) > 0.39


def test_single_file_keeps_its_clearance():
    camera = SimCamera(replace(SMALL, single_file_mm=30, count=15, speed_mm_s=1500))
    list(camera)
    assert len(camera.parts) == 15
    for ahead, behind in itertools.pairwise(part.footprint for part in camera.parts):
        assert behind.travel_mm - behind.ahead_mm - ahead.travel_mm - ahead.behind_mm > 29.9


def test_cut_off_and_overlong_parts_are_partial():
    script = [Placed("nut", 0), Placed("coin", 30, across_mm=78), Placed("rod-400", 250)]
    camera = SimCamera(replace(SMALL, script=script))
    camera.read()
    assert {part.label: part.flaw for part in camera.parts} == {
        "nut": None,
        "coin": "partial",
        "rod-400": "partial",
    }


def test_mishaps_last_as_long_as_they_say():
    mishaps = [Mishap("frozen", 0.15, 0.35), Mishap("stalled", 0.45, 0.75), Mishap("dead_lamp", 0.85)]
    frames = list(SimCamera(replace(SMALL, fps=10, seconds=1, mishaps=mishaps)))
    assert [(round(10 * frame.t), frame.dropped) for frame in frames[3:]] == [(3, 0), (4, 0), (8, 3), (9, 0)]
    assert [np.array_equal(frame.image, frames[1].image) for frame in frames[:5]] == [0, 1, 1, 1, 0]
    assert frames[-1].image.mean() < 5 < frames[-2].image.mean()


@pytest.mark.parametrize("condition", [*CONDITIONS, *FAILURES])
def test_every_condition_renders_in_colour_and_grey(condition):
    for grey, shape in ((False, (270, 480, 3)), (True, (270, 480))):
        scene = under(replace(SMALL, grey=grey, fps=0.5, seconds=13, individuals=5), condition)
        for frame in SimCamera(scene):
            assert (frame.image.shape, frame.image.dtype) == (shape, np.uint8)
            assert frame.image.flags.c_contiguous


def test_an_endless_belt_keeps_no_sprites():
    camera = SimCamera(replace(SMALL, fps=1, in_view=20))
    tracemalloc.start()
    sizes = [tracemalloc.get_traced_memory()[0] for _ in itertools.islice(camera, 40)]
    tracemalloc.stop()
    assert (sizes[-1] - sizes[9]) / len(camera.parts) < 1500


@pytest.mark.parametrize("kind", ["nut-1", "coin-9999"])
def test_a_part_too_small_or_large_to_draw_is_refused(kind):
    with pytest.raises(BeltsortError, match="pixels"):
        open_sim(SimSettings(kinds=(kind,), mm_per_px=2))


@pytest.mark.parametrize("settings", [SimSettings(kinds=("nut", "bannana")), SimSettings(condition="foggy")])
def test_a_misspelt_name_is_refused_at_once(settings):
    with pytest.raises(BeltsortError, match=r"bannana|foggy"):
        open_sim(settings)
