import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.detectors import votes
from models.detectors.detections import Detection, axes_of, boxes_of, merge_boxes, shape_of, shapes_of_boxes
from models.detectors.finders import RCNN_PX, AroundBlob, RcnnFinder
from models.detectors.pieces import share_out
from models.parts import View


def bar(x, y, length, width, angle_deg):
    mask = np.zeros((160, 160), np.uint8)
    cv2.fillConvexPoly(mask, cv2.boxPoints(((x, y), (length, width), angle_deg)).round().astype(int), 255)
    points = cv2.findNonZero(mask).reshape(-1, 2) + 0.5
    return mask, shape_of(points.mean(0), np.cov(points.T))


def detected(shape, score=0.9):
    return Detection(shape, score, np.ones(1))


@given(st.floats(0, 360))
def test_a_shape_is_the_turned_box_of_a_bar(angle_deg):
    directions, halves = axes_of(bar(80, 80, 100, 20, angle_deg)[1])
    assert halves == pytest.approx([50, 10], abs=1.3)
    assert abs(directions[0] @ (np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg)))) > 0.999


@given(st.tuples(st.floats(-99, 999), st.floats(-99, 999), st.floats(1, 500), st.floats(1, 500)))
def test_an_upright_box_survives_as_a_shape(box):
    x, y, width, height = box
    boxes = np.array([[x, y, x + width, y + height]])
    assert boxes_of(shapes_of_boxes(boxes)) == pytest.approx(boxes, abs=0.01)


def test_a_rival_class_on_the_same_box_lowers_its_odds():
    boxes = np.array([[0, 0, 20, 20], [1, 0, 21, 20], [50, 0, 70, 20.0]])
    torn, clear = merge_boxes(boxes, np.array([[0.9, 0], [0, 0.9], [0, 0.8]]))
    assert list(torn.probabilities) == [0.5, 0.5]
    assert list(clear.probabilities) == [0, 1]


def test_votes_tell_apart_two_bolts_that_lie_side_by_side_at_a_slant():
    bars = [bar(76, 84, 120, 10, 45), bar(84, 76, 120, 10, 45)]
    assert cv2.connectedComponents(bars[0][0] | bars[1][0])[0] == 2
    cells, random = np.full((40, 40, 8), -9, np.float32), np.random.default_rng(0)
    for kind, (mask, shape) in enumerate(bars):
        for row, column in np.argwhere(mask[2::4, 2::4]):
            vote = shape - votes.USUAL_SHAPE - (4 * column + 2, 4 * row + 2, 0, 0, 0)
            cells[row, column] = [2, *vote / votes.SHAPE_UNITS + random.normal(0, 0.1, 5), -9, -9]
            cells[row, column, votes.CLASSES.start + kind] = 9
    found = sorted(votes.count_votes(cells), key=lambda each: each.probabilities.argmax())
    assert [each.shape for each in found] == [pytest.approx(shape, abs=0.5) for _, shape in bars]
    assert all(each.score > 0.8 and each.probabilities.max() > 0.99 for each in found)


def test_each_part_of_a_clump_gets_its_own_pixels_and_place():
    (long, long_shape), (short, short_shape) = bar(80, 40, 120, 20, 0), bar(80, 90, 80, 20, 90)
    view = View(long | short, long | short, origin=(1000, 500))
    pieces = share_out(view, [detected(short_shape), detected(long_shape)])
    for piece, shape in zip(pieces, (long_shape, short_shape), strict=True):
        centre = cv2.findNonZero(piece.view.mask).reshape(-1, 2).mean(0) + piece.view.origin
        assert centre == pytest.approx(shape[:2] + view.origin, abs=2)
        assert piece.detection.shape is shape
    shared_px = sum(np.count_nonzero(piece.view.mask) for piece in pieces)
    assert shared_px == pytest.approx(np.count_nonzero(view.mask), rel=0.03)


def test_what_no_detection_explains_is_a_piece_of_its_own():
    (part, shape), (stranger, _) = bar(80, 40, 120, 20, 0), bar(80, 75, 50, 20, 90)
    known, unknown = share_out(View(part | stranger, part | stranger), [detected(shape)])
    assert known.detection
    assert unknown.detection is None


def test_a_part_that_is_detected_twice_is_one_piece():
    mask, shape = bar(80, 80, 100, 20, 30)
    view = View(mask, mask)
    [piece] = share_out(view, [detected(shape, 0.9), detected(np.add(shape, (2, 1, -0.05, 0, 0)), 0.4)])
    assert piece.view is view
    assert piece.detection.score == 0.9


def test_faster_rcnn_is_shown_no_picture_smaller_than_it_was_trained_on(lay):
    sides = []

    class Blind:
        def run(self, image):
            sides.append(len(image))
            return np.zeros((0, 4)), np.zeros(0), np.zeros(0)

    AroundBlob(RcnnFinder(Blind(), 3), 1.0, None).detect(lay("nut"))
    assert min(sides) == sides[-1] == RCNN_PX
