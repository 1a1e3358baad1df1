"""Limits follow the samples: sizes, hands, and parts that lie on each other."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from models.backends import fit_recogniser, load_recogniser
from models.parts import Sample, View
from models.settings import ClassifierSettings
from tests.drawn_parts import drawn, samples_of

FRESH = range(100, 110)
SETTINGS = ClassifierSettings()


def mirrored(view):
    return replace(view, image=view.image[::-1].copy(), mask=view.mask[::-1].copy())


def one_face_up(number):
    """A key that lies as the first one does, whichever face the simulator turned up."""

    def hand(view):
        points = np.argwhere(view.mask) - np.argwhere(view.mask).mean(axis=0)
        axis = np.linalg.eigh(points.T @ points)[1][:, 1]
        axis *= np.sign(np.sum((points @ axis) ** 3))
        along, across = points @ axis, points @ (-axis[1], axis[0])
        return np.sum(across[along > 0.3 * along.max()] ** 3) > 0

    view = drawn("key", number)
    return view if hand(view) else mirrored(view)


@pytest.fixture(scope="module")
def trained():
    keys = [Sample("key", str(number), [one_face_up(number)]) for number in range(30)]
    bundle, report = fit_recogniser(
        [*samples_of(["coin", "nut", "screw", "washer"], 30), *keys], [], SETTINGS
    )
    return load_recogniser(bundle, SETTINGS), report


def answers(trained, views):
    return [trained[0].recognise([view])[0] for view in views]


def labels(trained, views):
    return [answer.label for answer in answers(trained, views)]


def stretched(view, length):
    """Longer or shorter along its axis, and as wide as before."""
    points = np.argwhere(view.mask)[:, ::-1]
    axis = np.linalg.eigh(np.cov(points.T))[1][:, 1]
    warp = np.eye(2) + (length - 1) * np.outer(axis, axis)
    motion = np.column_stack([warp, points.mean(axis=0) - warp @ points.mean(axis=0) + 8])
    size = np.add(view.mask.shape[::-1], 16)
    image, mask = (cv2.warpAffine(each, motion, size) for each in (view.image, view.mask))
    return replace(view, image=image, mask=cv2.compare(mask, 127, cv2.CMP_GT))


@pytest.mark.parametrize("kind", ["coin", "nut", "screw", "washer"])
def test_good_parts_pass(trained, kind):
    assert labels(trained, [drawn(kind, number) for number in range(100, 130)]).count(kind) >= 29


@pytest.mark.parametrize("length_mm", [28, 32])
def test_a_5_by_30_screw_is_not_one_of_another_length(trained, length_mm):
    assert (
        labels(trained, [stretched(drawn("screw", number), length_mm / 30) for number in FRESH])
        == [None] * 10
    )


@pytest.mark.parametrize("kind", ["coin-21", "coin-23", "key-48", "key-50", "key-54", "key-55"])
def test_a_size_or_two_off_is_rejected(trained, kind):
    views = [drawn(kind, number) for number in FRESH]
    assert set(labels(trained, views + [mirrored(view) for view in views])) == {None}


def test_train_prints_the_sizes_that_pass_and_what_strictness_costs(trained):
    report = trained[1]
    least, most = report.kinds[0].length
    assert 20.8 < least < 21.8 and 22.2 < most < 23 and f"{least:g} to {most:g}" in str(report)
    unlabelled = [forecast.unlabelled for forecast in report.forecasts]
    assert unlabelled == sorted(unlabelled) and unlabelled[2] <= 3 < unlabelled[-1]


def test_a_mirror_image_is_rejected_where_the_samples_show_one_hand(trained):
    assert labels(trained, map(one_face_up, FRESH)) == ["key"] * 10
    assert all("mirrored" in each.doubts for each in answers(trained, map(mirrored, map(one_face_up, FRESH))))


def lying_on(below, above, shift_px):
    motion = np.column_stack(
        [np.eye(2), np.subtract(below.mask.shape, above.mask.shape)[::-1] // 2 + shift_px]
    )
    paint, cover = (
        cv2.warpAffine(each, motion, below.mask.shape[::-1]) for each in (above.image, above.mask)
    )
    shaded = cv2.multiply(
        below.image, ~cv2.merge([cv2.blur(np.roll(cover, 2, (0, 1)), (5, 5)) // 2] * 3), scale=1 / 255
    )
    return View(cv2.copyTo(paint, cover, shaded), below.mask | cover, below.mm_per_px)


@pytest.mark.parametrize("shift_px", [0, 3])
@pytest.mark.parametrize(
    ("below", "above"),
    [
        ("coin", "nut"),
        ("coin", "nut-m6"),
        ("coin", "washer"),
        ("coin", "coin-15"),
        ("nut", "nut-m3"),
        ("washer", "nut"),
        ("washer", "nut-m6"),
    ],
)
def test_a_part_that_lies_on_another_is_rejected(trained, below, above, shift_px):
    views = [lying_on(drawn(below, number), drawn(above, -number), shift_px) for number in FRESH]
    assert labels(trained, views) == [None] * 10
