import re

import cv2
import numpy as np
import pytest

from calibration.scale import SQUARES, board, board_pdf, find_boards, fit_board
from edge.calibration import LensCorrection
from models.base.errors import BeltsortError

SIZE = (960, 600)
SQUARE_MM, HEIGHT_MM, FOCAL_PX = 15, 400, 1000


class Pinhole:
    """OpenCV's own camera model, which is not the one that is fitted."""

    def __init__(self, k1=0.0, tilt_deg=(0, 0)):
        self.matrix = np.array([[FOCAL_PX, 0, 479.5], [0, FOCAL_PX, 299.5], [0, 0, 1]])
        self.lens = np.array([k1, 0, 0, 0])
        self.turn = np.radians([*tilt_deg, 0.0])
        self.shift = np.array([0.0, 0, HEIGHT_MM])

    def project(self, belt_mm):
        points = np.column_stack([belt_mm, np.zeros(len(belt_mm))])
        return cv2.projectPoints(points, self.turn, self.shift, self.matrix, self.lens)[0][:, 0]

    def photograph(self, at_mm=0, square_mm=SQUARE_MM, curl=0.0):
        pixels = np.dstack(np.meshgrid(*map(np.arange, SIZE))).reshape(-1, 1, 2).astype(np.float32)
        plane = np.column_stack([cv2.Rodrigues(self.turn)[0][:, :2], self.shift])
        belt_mm = cv2.perspectiveTransform(
            cv2.undistortPoints(pixels, self.matrix, self.lens), np.linalg.inv(plane)
        )
        belt_mm += curl * np.sin(belt_mm[..., ::-1] / 25)
        pattern = cv2.GaussianBlur(np.rot90(board().generateImage([n * 90 for n in SQUARES])), (0, 0), 1.5)
        dots = (belt_mm - (at_mm, 0)) / square_mm * 90 + np.array(pattern.shape[::-1]) / 2
        return cv2.remap(
            pattern, np.float32(dots).reshape(600, 960, 2), None, cv2.INTER_LINEAR, borderValue=255
        )


def test_a_square_on_camera_gets_a_scale_and_no_correction():
    fit = fit_board(find_boards([Pinhole().photograph()]), SQUARE_MM, None)
    assert fit.mm_per_px == pytest.approx(HEIGHT_MM / FOCAL_PX, rel=0.001)
    assert fit.distortion is None


@pytest.mark.parametrize(("k1", "tilt_deg", "places"), [(-0.2, (0, 0), [0]), (-0.15, (12, -8), [-90, 0, 90])])
def test_a_length_is_the_same_all_over_a_bent_and_tilted_picture(k1, tilt_deg, places):
    camera = Pinhole(k1, tilt_deg)
    fit = fit_board(find_boards(map(camera.photograph, places)), SQUARE_MM, None)
    lens = LensCorrection(fit.distortion, SIZE)
    starts = np.array([(x, y) for x in (-160, -20, 120) for y in (-90, -20, 50)])
    for step in ((40, 0), (0, 40)):
        ends = camera.project(starts), camera.project(starts + step)
        assert np.ptp(np.linalg.norm(ends[1] - ends[0], axis=1)) * fit.mm_per_px > 1
        lengths = np.linalg.norm(lens.unbend(ends[1]) - lens.unbend(ends[0]), axis=1) * fit.mm_per_px
        assert lengths == pytest.approx(40, rel=0.01)
    again = fit_board(find_boards([lens.straighten(camera.photograph())]), SQUARE_MM, None)
    assert (again.distortion, again.mm_per_px) == (None, pytest.approx(fit.mm_per_px, rel=0.002))
    assert lens.to_frame(*lens.unbend(np.array([[900.0, 50]]))[0]) == pytest.approx((900, 50))


def test_a_board_that_covers_little_corrects_nothing():
    views = find_boards([Pinhole(-0.2, (10, 0)).photograph(at_mm=250)])
    assert fit_board(views, SQUARE_MM, None).distortion is None


def test_a_crumpled_or_missing_board_is_refused():
    with pytest.raises(BeltsortError, match="flat"):
        fit_board(find_boards([Pinhole().photograph(curl=0.9)]), SQUARE_MM, None)
    with pytest.raises(BeltsortError, match="No ChArUco board"):
        find_boards([np.full((200, 200), 90, np.uint8)])


@pytest.mark.parametrize(("square_mm", "page_mm"), [(15, (210, 297)), (5, (210, 297)), (30, (384, 504))])
def test_the_print_is_true_to_size(square_mm, page_mm):
    points = re.search(rb"/MediaBox \[ 0 0 (\S+) (\S+) \]", board_pdf(square_mm)).groups()
    assert [float(side) / 72 * 25.4 for side in points] == pytest.approx(page_mm, abs=0.2)
