import cv2
import numpy as np
import pytest
from scipy import ndimage

from models.base.pictures import as_grey
from models.defects.checks import untaught_checks
from models.defects.inspector import examine
from models.defects.morphology import element_heights, opening
from models.defects.settings import LabelInspection
from models.parts import whole_view
from tests.defect_pictures import RESIN, board, near, photographed, steel

DEFECTS = [("open", 150, 90), ("spur", 200, 150), ("bite", 120, 200)]


def defects_in(photo, golden=None, **keys):
    view = whole_view(photo, 0.1)
    return examine(
        [view], untaught_checks(LabelInspection(**keys), view, golden), None, {}
    ).inspection.defects


@pytest.mark.parametrize(("angle_deg", "gain"), [(0, 1), (2, 0.7), (41, 1.2), (90, 1), (180, 1), (233, 0.8)])
def test_a_golden_is_registered_at_any_angle_shift_and_exposure(angle_deg, gain):
    golden = photographed(board(), 1)[0]
    assert defects_in(photographed(board(), 2, angle_deg, (14, -9), gain)[0], golden) == []
    photo, motion = photographed(board(DEFECTS), 3, angle_deg, (14, -9), gain)
    found = defects_in(photo, golden)
    assert len(found) == len(DEFECTS)
    assert all(any(near(each, motion @ (x, y + 8, 1), 4) for each in found) for _, x, y in DEFECTS)


def test_a_board_on_a_table_is_not_laid_upside_down():
    table = cv2.copyMakeBorder(board(), *[90] * 4, cv2.BORDER_CONSTANT, value=(230, 230, 230))
    assert defects_in(photographed(table, 1, 176, (20, 5))[0], table) == []


@pytest.mark.parametrize("colour", [0, 255, RESIN])
def test_a_blank_photo_never_passes(colour):
    assert defects_in(np.full_like(board(), colour), board())


def test_grey_and_colour_pictures_compare():
    assert (
        len(defects_in(as_grey(board(DEFECTS)), board()))
        == len(defects_in(board(DEFECTS), as_grey(board())))
        == 3
    )


def test_the_inspected_area_moves_with_the_golden():
    photo = photographed(board(DEFECTS), 1, 180)[0]
    (defect,) = defects_in(photo, board(), area_y=(0, 0.35))
    assert near(defect, (320 - 150, 320 - 90), 0)


@pytest.mark.parametrize("shape", ["hemisphere", "cone", "cylinder", "paraboloid"])
@pytest.mark.parametrize("width_px", [3, 5, 11])
def test_opening_agrees_with_scipy(shape, width_px):
    grey, heights = steel(0, 40, size=(50, 40)).astype(np.int16), element_heights(shape, width_px)
    due = ndimage.grey_opening(grey, footprint=~np.isnan(heights), structure=np.nan_to_num(heights))
    assert np.array_equal(opening(grey, shape, width_px), due)


@pytest.mark.parametrize("element", ["hemisphere", "cone", "cylinder", "paraboloid"])
def test_morphology_finds_a_hairline_break_and_a_burr_with_no_golden(element):
    assert defects_in(board(), checks=["morphology"], element=element) == []
    damaged = cv2.line(
        cv2.line(board(), (150, 80), (150, 100), RESIN), (200, 158), (204, 172), (90, 160, 190), 2
    )
    found = defects_in(damaged, checks=["morphology"], element=element)
    assert len(found) == 2
    assert all(any(near(each, place, 1) for each in found) for place in ((150, 90), (202, 166)))


@pytest.mark.parametrize("angle_deg", [0, 22, 45, 90, 127])
@pytest.mark.parametrize(("grain", "depth"), [(1, 14), (1, -14), (12, 70), (12, -70)])
def test_a_scratch_is_found_and_measured_at_any_angle(angle_deg, grain, depth):
    (scratch,) = defects_in(steel(angle_deg, grain, (angle_deg, 120, depth)), checks=["scratch"])
    assert near(scratch, (120, 100), 0)
    assert scratch.length_mm == pytest.approx(12, rel=0.15)


@pytest.mark.parametrize("grain", [0, 1, 12, 30])
def test_texture_and_edges_are_no_scratches(grain):
    stepped = steel(grain, grain)
    stepped[:, 100:] //= 2
    assert defects_in(stepped, checks=["scratch"]) == []


def test_one_shade_of_scratch_can_be_ignored():
    crack = steel(1, 6, (30, 100, -60))
    counts = [len(defects_in(crack, checks=["scratch"], scratch_shade=shade)) for shade in ("dark", "bright")]
    assert counts == [1, 0]


def test_a_scratch_across_the_tiles_of_a_large_photo_is_one():
    (scratch,) = defects_in(steel(1, 6, (30, 600, 60), size=(700, 500)), checks=["scratch"])
    assert scratch.length_mm == pytest.approx(60, rel=0.05)
