from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from models.base.attic import Attic
from models.base.errors import BeltsortError
from models.base.files import Bundle, load_bundle, save_bundle
from models.defects.inspector import load_inspector
from models.defects.learning import train_inspections
from models.defects.marks import SOMEWHERE, Mark, store_marked
from models.defects.settings import LabelInspection, require_trusted
from models.parts import Sample, View, whole_view
from tests.defect_pictures import board, good_samples, near, part, photographed, steel

TEMPLATE = LabelInspection(checks=["template"])


def learnt(samples, inspection=TEMPLATE, marked_dir=None):
    settings = {samples[0].label: inspection}
    return load_inspector(train_inspections(samples, settings, marked_dir), settings)


@cache
def taught(kind):
    return learnt(good_samples(kind, 80))


@pytest.mark.parametrize("kind", ["screw", "nut", "key", "coin"])
def test_symmetric_and_two_faced_parts_pass_at_any_angle(kind):
    reasons = [taught(kind).inspect(kind, [part(kind, number)[0]]).reason for number in range(1000, 1040)]
    assert reasons.count(None) >= 38


@pytest.mark.parametrize("kind", ["screw", "nut", "key", "coin"])
@pytest.mark.parametrize("defect", ["scratch", "chip", "burr"])
def test_damage_is_rejected_and_its_place_is_given_in_the_frame(kind, defect):
    placed = 0
    for number in range(2000, 2008):
        view, place = part(kind, number, defect)
        inspection = taught(kind).inspect(kind, [replace(view, origin=(300, 100))])
        placed += inspection.reason == "defect" and near(inspection.defects[0], np.add(place, (300, 100)), 14)
    assert placed >= 7


def test_a_known_change_of_scale_needs_no_new_lesson():
    good, bad = (part("nut", 3000, defect, mm_per_px=0.2)[0] for defect in (None, "chip"))
    assert [taught("nut").inspect("nut", [view]).reason for view in (good, bad)] == [None, "defect"]


def test_a_highlight_taken_for_a_hole_is_no_defect():
    view = part("coin", 3001)[0]
    holed = cv2.circle(view.mask.copy(), (view.mask.shape[1] // 2, view.mask.shape[0] // 2), 9, 0, cv2.FILLED)
    assert taught("coin").inspect("coin", [replace(view, mask=holed)]).reason is None


def test_damaged_parts_among_the_good_are_named_and_not_learnt(caplog):
    damaged = [Sample("nut", f"burred{number}", [part("nut", number, "burr")[0]]) for number in (4000, 4001)]
    inspector = learnt(good_samples("nut", 40) + damaged)
    assert "burred4000" in caplog.text and "too few" in caplog.text
    assert inspector.inspect("nut", damaged[0].views).reason == "defect"


def test_train_says_when_the_good_parts_leave_it_blind(caplog):
    samples = good_samples("nut", 30)
    learnt(samples)
    assert "defects will pass" not in caplog.text
    for seed, sample in enumerate(samples):
        image = sample.views[0].image
        image[:] = steel(seed, 70, size=image.shape[1::-1])[..., None]
    learnt(samples)
    assert "most defects will pass" in caplog.text


def test_only_the_inspected_area_counts():
    inspector = learnt(good_samples("screw", 60), LabelInspection(checks=["template"], area_x=(0, 0.4)))
    reasons = {}
    for number in range(5000, 5030):
        view, (x, _) = part("screw", number, "scratch", angle_deg=0)
        reasons[x / view.mask.shape[1]] = inspector.inspect("screw", [view]).reason
    assert {reason for along, reason in reasons.items() if along < 0.3} == {"defect"}
    assert [reason for along, reason in reasons.items() if along > 0.65].count("defect") <= 1


@pytest.mark.parametrize("count", [1, 2, 12])
def test_a_board_with_two_faces_is_learnt_from_a_few_photos(count):
    faces = [board(), cv2.circle(board(), (160, 120), 70, (230, 230, 230), 9)][:count]
    photos = [photographed(faces[n % len(faces)], n, shift=(n % 3, -n % 4))[0] for n in range(count)]
    inspector = learnt([Sample("board", str(n), [whole_view(photo)]) for n, photo in enumerate(photos)])
    for face in faces:
        assert inspector.inspect("board", [whole_view(photographed(face, 50, 3, (5, 2))[0])]).reason is None
    (defect,) = inspector.inspect(
        "board", [whole_view(photographed(board([("open", 200, 270)]), 51)[0])]
    ).defects
    assert near(defect, (200, 270), 0)


def test_a_groove_that_every_good_surface_has_is_no_scratch():
    def grooved(seed, scratch=None):
        return whole_view(cv2.line(steel(seed, scratch=scratch), (20, 0), (20, 200), 40, 2))

    samples = [Sample("sheet", str(seed), [grooved(seed)]) for seed in range(15)]
    inspector = learnt(samples, LabelInspection(checks=["scratch"]))
    assert inspector.inspect("sheet", [grooved(100)]).reason is None
    (defect,) = inspector.inspect("sheet", [grooved(101, (70, 100, -70))]).defects
    assert defect.kind == "scratch" and near(defect, (120, 100), 0)


def test_marked_parts_name_the_defects_and_the_model_survives_its_file(tmp_path):
    for number in range(6000, 6040):
        kind = ("chip", "burr")[number % 2]
        view, (x, y) = part("washer", number, kind)
        store_marked(tmp_path / "washer", view, [Mark(kind, (x - 14, y - 14, 28, 28))], Attic(tmp_path))
    settings = {"washer": LabelInspection(checks=["template", "morphology"])}
    save_bundle(
        tmp_path / "model", train_inspections(good_samples("washer", 40), settings, tmp_path), "model", 1
    )
    inspector = load_inspector(load_bundle(tmp_path / "model", "model", 1), settings)
    kinds = ["chip", "burr"] * 5
    found = [inspector.inspect("washer", [part("washer", 7000 + n, k)[0]]) for n, k in enumerate(kinds)]
    assert all(each.reason == "defect" for each in found)
    assert sum(each.defects[0].kind == kind for each, kind in zip(found, kinds, strict=True)) >= 9
    assert inspector.inspect("washer", [part("washer", 7100)[0]]).reason is None


def test_a_model_is_refused_if_it_would_not_inspect_as_the_config_says():
    bundle = train_inspections(good_samples("nut", 1), {"nut": TEMPLATE})
    for stored, settings in [
        (bundle, {"nut": LabelInspection(checks=["template", "scratch"])}),
        (bundle, {"Nut": TEMPLATE}),
        (Bundle(), {"nut": TEMPLATE}),
    ]:
        with pytest.raises(BeltsortError):
            load_inspector(stored, settings)
    gauged = {"nut": LabelInspection(checks=["template"], hole_mm=(1, 2)), "untaught": TEMPLATE}
    assert load_inspector(bundle, gauged).inspect("nut", [part("nut", 1)[0]]).reason == "size"


def test_a_stain_of_the_same_brightness_is_seen_by_its_colour():
    view = part("washer", 8000)[0]
    x, y = np.argwhere(cv2.erode(view.mask, None, iterations=5))[0][::-1]
    rust = cv2.circle(np.zeros_like(view.mask), (int(x), int(y)), 6, 1, cv2.FILLED)[..., None] > 0
    rusty = np.where(rust, np.clip(view.image * [0.5, 0.94, 1.3], 0, 255), view.image).astype(np.uint8)
    assert taught("washer").inspect("washer", [view]).reason is None
    assert taught("washer").inspect("washer", [replace(view, image=rusty)]).reason == "defect"


def tablet(number, batch=0, spot=None):
    """One that fills its photo. Those of a batch are nearly alike; another batch has other specks."""
    specks = cv2.GaussianBlur(np.random.default_rng(batch).normal(0, 18, (160, 160)), (0, 0), 1.5)
    disc = cv2.circle(np.zeros((160, 160)), (80, 80), 70, 1, -1)
    face = 30 + disc * (140 + specks) + np.random.default_rng(number).normal(0, 1, disc.shape)
    cv2.line(face, (80, 20), (80, 140), 130, 3)
    if spot:
        cv2.circle(face, spot, 5, 60, -1)
    image, mask = (np.pad(each, 12, "edge").clip(0, 255).astype(np.uint8) for each in (face, 255 * disc))
    return View(image, mask)


def test_samples_that_are_nearly_alike_do_not_make_a_limit_that_rejects_the_next_batch(caplog):
    inspector = learnt([Sample("tablet", str(number), [tablet(number)]) for number in range(40)])
    assert "nearly alike" in caplog.text
    assert not any(inspector.inspect("tablet", [tablet(batch, batch)]).reason for batch in range(1, 11))
    assert all(inspector.inspect("tablet", [tablet(batch, batch, (50, 70))]).reason for batch in range(1, 11))


def test_bad_parts_place_the_limit_and_it_moves_with_no_training(tmp_path):
    def faint(number):
        good = part("coin", number)[0]
        x, y = np.array(good.mask.shape[::-1]) // 2 + np.random.default_rng(number).integers(-10, 10, 2)
        mark = cv2.line(np.zeros_like(good.image), (x - 12, y), (x + 12, y + 5), (28,) * 3, 2)
        return replace(good, image=cv2.subtract(good.image, mark))

    def caught(inspector):
        return sum(bool(inspector.inspect("coin", [faint(number)]).reason) for number in range(3100, 3120))

    for number in range(3000, 3006):
        store_marked(tmp_path / "coin", faint(number), [SOMEWHERE], Attic(tmp_path))
    bundle = train_inspections(good_samples("coin", 80), {"coin": TEMPLATE}, tmp_path)
    inspector, looser = (
        load_inspector(bundle, {"coin": TEMPLATE.model_copy(update={"limit": limit})}) for limit in (1, 3)
    )
    assert len(bundle.children["coin"].meta["scores"]["bad"]) == 6
    assert caught(inspector) > max(caught(taught("coin")), caught(looser))
    assert sum(bool(inspector.inspect("coin", [part("coin", n)[0]]).reason) for n in range(1000, 1040)) <= 3


def test_the_line_does_not_run_on_an_inspection_that_most_defects_pass():
    blind = TEMPLATE.model_copy(update={"limit": 10})
    weak = load_inspector(train_inspections(good_samples("nut", 20), {"nut": blind}), {"nut": blind}).weak
    with pytest.raises(BeltsortError, match="most defects will pass"):
        require_trusted(weak, {"nut": blind})
    require_trusted(weak, {"nut": blind.model_copy(update={"accept_weak": True})})
