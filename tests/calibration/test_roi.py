import cv2
import numpy as np
import pytest

from calibration.roi import find_belt, without_wandering_edges
from edge.parts import Footprint
from edge.sim.camera import SimCamera
from edge.sim.scene import Scene

SMALL = {"size": (320, 240), "mm_per_px": 0.75, "fps": 10, "seconds": 3, "individuals": 4, "loaded": True}


@pytest.mark.parametrize(
    "keys",
    [
        {"belt": "rubber", "flicker": 0.1},
        {"belt": "white", "grey": True, "direction": "up", "vignetting": 0.4},
        {"belt": "modular", "skew_deg": 4},
        {"belt": "smooth", "in_view": 1, "direction": "left", "skew_deg": -3},
    ],
)
@pytest.mark.parametrize("shake_px", [0, 1])
def test_the_rails_are_masked_and_the_whole_belt_is_kept(keys, shake_px):
    scene, rng = Scene(**SMALL | keys, rails_mm=24), np.random.default_rng(0)
    shifts = iter(rng.integers(-shake_px, shake_px + 1, (99, 2)))
    (x, y, w, h), outlines = find_belt(
        np.roll(frame.image, next(shifts), (0, 1)) for frame in SimCamera(scene)
    )
    outline = np.array(outlines[0] if outlines else [(x, y), (x + w, y), (x + w, y + h), (x, y + h)])
    edge_mm = scene.view_mm[1] / 2 - 24
    for along_mm in (-70, 0, 70):
        for side in (-1, 1):
            assert cv2.pointPolygonTest(
                outline, scene.to_frame(along_mm, side * edge_mm), True
            ) == pytest.approx(0, abs=4)


def test_a_standing_belt_under_a_flickering_lamp_is_not_found():
    assert find_belt(frame.image for frame in SimCamera(Scene(**SMALL, speed_mm_s=0, flicker=0.1))) is None


def test_slivers_along_a_side_move_it_in_but_a_cut_off_part_or_a_lone_sliver_does_not():
    def spot(length, low, high):
        return Footprint(0, 0, length, (low, high))

    roi, slivers = (0, 40, 960, 440), [spot(90, 468, 480), spot(200, 462, 480)]
    others = [spot(200, 40, 50), spot(20, 40, 60), spot(200, 40, 100)]
    assert without_wandering_edges(roi, False, slivers + others, 1.0) == (0, 40, 960, 422)
    assert without_wandering_edges((40, 0, 440, 960), True, slivers, 1.0) == (40, 0, 422, 960)
    assert without_wandering_edges(roi, False, others, 1.0) == roi
