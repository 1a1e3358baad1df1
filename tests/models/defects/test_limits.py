import cv2
import numpy as np
import pytest
from pydantic import ValidationError

from models.defects.inspector import dimensions_mm, gauge
from models.defects.limits import learn_limits
from models.defects.settings import LabelInspection
from models.parts import View


@pytest.mark.parametrize(("parts", "checks", "rate"), [(100, 1, 0.01), (200, 3, 0.01), (40, 2, 0.05)])
def test_the_false_reject_rate_holds_for_all_checks_together(parts, checks, rate):
    random, rejected = np.random.default_rng(0), []
    for _ in range(100):
        scores = random.gumbel(5, 0.7, (parts + 2000, checks)) * np.arange(1, checks + 1)
        rejected.append((scores[parts:] > learn_limits(scores[:parts], rate).by_check).any(axis=1).mean())
    assert rate / 5 < np.mean(rejected) <= rate


def test_badly_seen_parts_do_not_widen_the_limit():
    clean = np.random.default_rng(0).gumbel(5, 0.5, (85, 1))
    limits = learn_limits(np.vstack([clean, np.linspace(15, 60, 15)[:, None]]), 0.01)
    assert limits.odd.tolist() == [False] * 85 + [True] * 15
    assert limits.by_check[0] < 10


def plate(angle_deg=0, hole_px=30.0, mm_per_px=0.1):
    """200 by 80 pixels."""
    y, x = np.mgrid[-130:130, -130:130] + 0.3
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    inside = (abs(x * cos + y * sin) < 100) & (abs(y * cos - x * sin) < 40) & (np.hypot(x, y) > hole_px / 2)
    mask = cv2.compare(inside.astype(np.uint8), 0, cv2.CMP_GT)
    return View(mask, mask, mm_per_px)


@pytest.mark.parametrize("angle_deg", [0, 17, 45, 100])
def test_dimensions_are_right_to_a_pixel(angle_deg):
    assert dimensions_mm(plate(angle_deg), 0.1) == pytest.approx(
        {"length": 20, "width": 8, "hole": 3}, abs=0.101
    )


def test_gauging_names_what_is_out_of_tolerance():
    tolerances = LabelInspection(length_mm=("19.5", "20.5"), hole_mm=(2.8, 3.2)).gauges
    assert gauge([plate()], tolerances) == []
    assert gauge([plate(), plate(hole_px=20), plate()], tolerances) == []
    assert [(each.kind, each.length_mm) for each in gauge([plate(hole_px=0)], tolerances)] == [("hole", 0)]
    assert [each.kind for each in gauge([plate(mm_per_px=0.104)], tolerances)] == ["length"]
    assert [each.kind for each in gauge([plate(mm_per_px=None)], tolerances)] == ["no_scale"]


@pytest.mark.parametrize("keys", [["scratches"], {"length_mm": [21, 19]}, {"area_x": [0, 2]}, {"check": []}])
def test_wrong_settings_are_refused(keys):
    with pytest.raises(ValidationError):
        LabelInspection.model_validate(keys)
