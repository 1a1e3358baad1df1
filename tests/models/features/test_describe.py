import math

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from models.evaluation.methods import FEATURES, settings_for
from models.features.describe import Describer
from models.features.texture import gabor, gabor_mirror, hog, hog_mirror, lbp, lbp_mirror
from models.geometry import find_pose, measure, measure_posed, straighten
from models.parts import View
from models.settings import ClassifierSettings, FeatureSettings
from tests.drawn_parts import WHITE, drawn

DEFAULT = FeatureSettings()


def features(view, chosen=DEFAULT):
    return np.concatenate([block for name, block in Describer(chosen)(view).blocks.items() if name != "size"])


@pytest.mark.parametrize("number", range(8))
def test_a_screw_is_laid_level_with_its_head_to_the_left(number):
    mask = drawn("screw", number).mask
    widths = (straighten(mask, find_pose(mask), (64, 64)) > 127).sum(axis=0)
    assert widths.argmax() < 12
    assert widths[56] < widths[32] < 0.7 * widths.max()


@pytest.mark.parametrize("number", range(8))
def test_a_nut_is_laid_with_two_corners_level(number):
    pose = find_pose(drawn("nut", number).mask)
    assert pose.length_px / pose.width_px == pytest.approx(2 / math.sqrt(3), abs=0.06)


def test_mirror_tables_match_a_mirrored_picture():
    grey = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (32, 32), np.uint8), (0, 0), 0.7)
    assert hog(grey)[hog_mirror(4, 9, True)] == pytest.approx(hog(grey[::-1]), abs=1e-3)
    assert gabor(grey)[gabor_mirror()] == pytest.approx(gabor(grey[::-1].copy()), rel=0.15)
    for mapping in ("plain", "uniform", "invariant"):
        assert lbp(grey, 8, mapping)[lbp_mirror(4, mapping)] == pytest.approx(lbp(grey[::-1], 8, mapping))


def test_angle_face_belt_and_lamp_change_little_beside_the_kind():
    key = drawn("key", 1)
    alike = [
        View(np.rot90(key.image).copy(), np.rot90(key.mask).copy()),
        View(key.image[::-1].copy(), key.mask[::-1].copy()),
        View(key.image // 2, key.mask),
        drawn("key", 1, belt=WHITE),
    ]
    other_kind = np.linalg.norm(features(drawn("bolt", 1)) - features(key))
    assert max(np.linalg.norm(features(view) - features(key)) for view in alike) < 0.25 * other_kind


def test_a_huge_view_is_measured_at_its_true_size():
    small = drawn("bolt", 0)
    huge = View(
        *(
            cv2.resize(each, None, fx=8, fy=8, interpolation=cv2.INTER_NEAREST)
            for each in (small.image, small.mask)
        )
    )
    assert Describer(DEFAULT)(huge).readings[0] - Describer(DEFAULT)(small).readings[0] == pytest.approx(
        math.log(8), abs=0.02
    )


@settings(max_examples=150)
@given(arrays(bool, st.tuples(st.integers(1, 24), st.integers(1, 24))), st.integers(0, 255))
def test_any_mask_gives_finite_features(mask, level):
    view = View(np.full(mask.shape, level, np.uint8), mask.astype(np.uint8) * 255)
    assert np.isfinite(features(view)).all()


@pytest.mark.parametrize("name", FEATURES)
def test_every_named_feature_set_describes_a_part(name):
    values = features(drawn("nut", 0), settings_for(f"{name}/svm", ClassifierSettings()).features)
    assert np.isfinite(values).all()
    assert len(values) == {"paper": 520, "paper-hog": 360, "paper-lbp": 160}.get(name, len(values))


@pytest.mark.parametrize("kind", ["screw", "nut", "key", "coin", "rod"])
def test_the_classifier_measures_a_part_as_its_record_does(kind):
    for view in (drawn(kind, number) for number in range(10)):
        assert measure_posed(find_pose(view.mask)) == pytest.approx(measure(view.mask), abs=0.7)
