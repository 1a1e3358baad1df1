import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.vision.belt_model import BeltModel
from edge.vision.geometry import Geometry
from edge.vision.grid import Grid
from edge.vision.morphology import closed, opened
from edge.vision.settings import SegmentationSettings
from edge.vision.stills import find_parts
from models.base.errors import BeltsortError
from models.geometry import measure


def belt(colour=(60, 60, 60), size=(300, 400)):
    return np.clip(np.random.default_rng(0).normal(colour, 2, (*size, 3)), 0, 255).astype(np.uint8)


def with_discs(picture, centres, radius=30, colour=(200, 200, 200)):
    for centre in centres:
        cv2.circle(picture, centre, radius, colour, cv2.FILLED, cv2.LINE_AA)
    return picture


@pytest.mark.parametrize("angle", range(0, 180, 25))
@pytest.mark.parametrize(
    ("ground", "part"), [((60, 60, 60), 190), ((220, 220, 220), 70), ((90, 170, 40), 120)]
)
def test_a_bar_is_measured_at_any_angle(angle, ground, part):
    fine = np.zeros((1200, 1600), np.uint8)
    cv2.fillPoly(fine, [np.rint(cv2.boxPoints(((800, 600), (600, 120), angle))).astype(np.int32)], 255)
    cover = cv2.resize(fine, (400, 300), interpolation=cv2.INTER_AREA)[..., None] / 255
    (found,) = find_parts((belt(ground) * (1 - cover) + part * cover).astype(np.uint8))
    assert measure(found.view.mask) == pytest.approx((150, 30), abs=2)
    assert (found.x, found.y) == pytest.approx((200, 150), abs=0.6)


def test_a_bore_shows_the_belt():
    (ring,) = find_parts(with_discs(with_discs(belt(), [(200, 150)]), [(200, 150)], 14, (60, 60, 60)))
    assert ring.area_px == pytest.approx(np.pi * (30**2 - 14**2), rel=0.1)


def test_a_soft_shadow_is_left_out():
    shadow = cv2.GaussianBlur(with_discs(np.zeros((300, 400, 3), np.uint8), [(212, 160)]), (0, 0), 6)
    (disc,) = find_parts(with_discs((belt((120,) * 3) * (1 - shadow / 600)).astype(np.uint8), [(200, 150)]))
    assert measure(disc.view.mask) == pytest.approx((61, 61), abs=2)


def test_touching_discs_come_apart_at_their_necks():
    centres = [(150, 150), (208, 150), (179, 200)]
    found = find_parts(with_discs(belt(), centres))
    assert [part.flaw for part in found] == [None] * 3
    assert np.allclose(sorted((part.x, part.y) for part in found), sorted(centres), atol=2.5)


def test_a_part_cut_by_the_roi_or_a_rail_is_partial():
    rails = np.full((300, 400), 255, np.uint8)
    rails[250:] = 0
    picture = with_discs(belt(), [(60, 100), (200, 100), (300, 240)])
    found = find_parts(picture, Geometry(roi=(50, 0, 350, 300), belt_mask=rails))
    assert [part.flaw for part in sorted(found, key=lambda part: part.x)] == ["partial", None, "partial"]


def test_an_roi_outside_the_frame_is_refused():
    with pytest.raises(BeltsortError, match="outside the 400×300 frame"):
        find_parts(belt(), Geometry(roi=(100, 0, 301, 300)))


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.integers(32, 200), st.integers(32, 200), st.booleans(), st.integers(1, 40))
def test_any_picture_gives_sound_views(seed, height, width, grey, grain):
    shape = (height // grain + 1, width // grain + 1, 3)[: 2 if grey else 3]
    noise = np.random.default_rng(seed).integers(0, 256, shape, np.uint8)
    for part in find_parts(cv2.resize(noise, (width, height), interpolation=cv2.INTER_NEAREST)):
        assert part.view.mask.shape == part.view.image.shape[:2]
        assert cv2.countNonZero(part.view.mask) == part.area_px > 0


@pytest.mark.parametrize("channels", [(), (3,)])
def test_cells_are_the_means_of_their_pixels(channels):
    picture = np.random.default_rng(0).integers(0, 256, (800, 1100, *channels), np.uint8)
    grid = Grid.over(picture, (13, 7, 1003, 790), SegmentationSettings())
    x, y, w, h = grid.roi
    means = cv2.resize(picture[y : y + h, x : x + w], grid.shape[::-1], interpolation=cv2.INTER_AREA)
    assert grid.cell_px > 1
    assert np.abs(grid.shrink(picture).reshape(means.shape).astype(int) - means).max() <= 1


@pytest.mark.parametrize("size", range(2, 9))
def test_opening_and_closing_shift_nothing(size):
    mask = with_discs(np.zeros((100, 100), np.uint8), [(50, 50)], colour=255) // 128 * 255
    assert not (opened(mask, size) & ~mask).any()
    assert not (mask & ~closed(mask, size)).any()


def test_the_belt_model_does_not_drift_in_steady_light():
    light = np.linspace(0.7, 1, 120)[None, :, None]
    rng = np.random.default_rng(0)
    pictures = [(light * (90 + rng.gamma(2, 4, (80, 120, 1)))).astype(np.uint8) for _ in range(20)]
    everywhere = np.full((80, 120), 255, np.uint8)
    model = BeltModel(pictures[:4], everywhere, np.ones((80, 120)))
    learnt = model.picture.astype(int)
    for look in range(10_000):
        model.read_gain(pictures[look % 20])
        model.follow_light(pictures[look % 20], ~everywhere)
    assert model.gain == pytest.approx([1], abs=0.03)
    assert np.abs(model.picture - learnt).max() < 8


def test_the_glow_around_a_glaring_part_is_left_out():
    glow = with_discs(belt((45, 45, 45)), [(205, 150)], 45, (45, 50, 70))
    (disc,) = find_parts(with_discs(glow, [(200, 150)], 35, (70, 140, 250)))
    assert measure(disc.view.mask) == pytest.approx((72, 72), abs=2)  # the glow is 91 across
