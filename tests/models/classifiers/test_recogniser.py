from dataclasses import replace

import numpy as np
import pytest

from models.backends import fit_recogniser, load_recogniser
from models.base.pictures import as_grey
from models.clumps import touching
from models.parts import Sample, View
from models.settings import ClassifierSettings
from tests.drawn_parts import WHITE, drawn, samples_of

KINDS = ["key", "nut-m6", "nut-m8", "nut-m8-brass", "screw"]
FRESH = range(100, 110)


def trained(samples, **keys):
    settings = ClassifierSettings(**keys)
    bundle, report = fit_recogniser(samples, [], settings)
    return load_recogniser(bundle, settings), report


def labels(recogniser, views):
    return [recogniser.recognise([view])[0].label for view in views]


@pytest.fixture(scope="module")
def bundle():
    return fit_recogniser(samples_of(KINDS), [], ClassifierSettings())[0]


@pytest.fixture(scope="module")
def recogniser(bundle):
    return load_recogniser(bundle, ClassifierSettings())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("change", [{}, {"belt": WHITE}, {"mm_per_px": 0.2}, {"mm_per_px": 0.4}], ids=str)
def test_ten_parts_teach_shape_size_and_colour_for_any_belt_and_known_scale(recogniser, kind, change):
    given = labels(recogniser, [drawn(kind, number, **change) for number in FRESH])
    assert set(given) <= {kind, None}
    assert given.count(kind) >= 9


def test_a_part_is_known_with_its_other_face_up(recogniser):
    views = [drawn("key", number) for number in FRESH]
    assert (
        labels(recogniser, [replace(v, image=v.image[::-1], mask=v.mask[::-1]) for v in views])
        == ["key"] * 10
    )


@pytest.mark.parametrize("kind", ["coin", "washer", "bolt", "rod", "nut-m10", "nut-m5", "screw-brass"])
def test_an_untaught_kind_gets_no_label(recogniser, kind):
    assert labels(recogniser, [drawn(kind, number) for number in FRESH]) == [None] * 10


def test_an_untaught_rod_is_unknown_not_touching(recogniser):
    assert not any(recogniser.recognise([drawn("rod", number)])[0].touching for number in FRESH)


def test_two_touching_parts_are_not_one(recogniser):
    random, answers = np.random.default_rng(1), []
    for number in range(100, 160):
        mask = touching(drawn("screw", number).mask, drawn(KINDS[number % 5], -number).mask, 1.0, random)
        answers += recogniser.recognise([View(mask // 2, mask, 0.3)])
    assert [answer.label for answer in answers] == [None] * 60
    assert sum(answer.touching for answer in answers) >= 54


def test_grey_pictures_serve_except_where_only_colour_tells(recogniser, caplog):
    for kind, expected in [
        ("screw", "screw"),
        ("nut-m6", "nut-m6"),
        ("nut-m8", None),
        ("nut-m8-brass", None),
    ]:
        views = [drawn(kind, number) for number in FRESH]
        assert set(labels(recogniser, [replace(view, image=as_grey(view.image)) for view in views])) == {
            expected
        }
    assert "Only colour tells nut-m8" in caplog.text


def test_one_bad_view_of_three_is_outvoted(recogniser):
    views = [drawn("screw", 100), drawn("screw", 100), drawn("screw", 100)]
    nicked = views[0].mask.copy()
    nicked[len(nicked) // 2 :] = 0
    views[0] = replace(views[0], mask=nicked)
    assert labels(recogniser, views[:1]) == [None]
    assert recogniser.recognise(views)[0].label == "screw"


def test_strictness_trades_false_rejects_for_escapes_without_training(bundle):
    views = [replace(drawn("screw", 100), mm_per_px=0.3 * zoom) for zoom in np.linspace(1, 1.4, 40)]
    passed = [
        labels(load_recogniser(bundle, ClassifierSettings(strictness=strictness)), views).count("screw")
        for strictness in (0, 0.5, 1)
    ]
    assert passed[0] > passed[1] > passed[2] > 0


@pytest.mark.parametrize("backend", ["knn", "bayes"])
def test_the_other_classifiers_serve_the_line(backend):
    recogniser, _ = trained(samples_of(["nut", "screw"]), backend=backend)
    assert labels(recogniser, [drawn(kind, 100) for kind in ("nut", "screw", "coin")]) == [
        "nut",
        "screw",
        None,
    ]


@pytest.mark.parametrize("count", [1, 2, 10])
@pytest.mark.parametrize("kinds", [["nut"], ["nut", "screw"]], ids=str)
def test_very_few_samples_stay_safe_and_say_what_is_needed(kinds, count):
    recogniser, report = trained(samples_of(kinds, count))
    strangers = [drawn(kind, number) for kind in ("washer", "coin", "bolt") for number in FRESH]
    assert set(labels(recogniser, strangers)) == {None}
    assert labels(recogniser, [drawn("nut", number) for number in FRESH]).count("nut") >= 8
    assert ("nut needs more samples" in str(report)) == (count < 10)


@pytest.mark.parametrize("others", [[], ["screw"]], ids=str)
def test_a_wrong_sample_is_named_and_does_not_open_its_kind(others):
    samples = [*samples_of(["nut", *others]), Sample("nut", "slip", [drawn("screw", 50)])]
    recogniser, report = trained(samples)
    assert [named[:2] for named in report.suspects + report.strays] == [("nut", "slip")]
    assert "nut" not in labels(recogniser, [drawn("screw", number) for number in (50, *FRESH)])


def test_kinds_that_are_the_same_are_reported_as_confused_and_not_sorted():
    twins = [
        replace(sample, label=f"nut-{number % 2}") for number, sample in enumerate(samples_of(["nut"], 40))
    ]
    recogniser, report = trained(twins)
    assert {confusion[:2] for confusion in report.confusions} == {("nut-0", "nut-1"), ("nut-1", "nut-0")}
    assert labels(recogniser, [drawn("nut", number) for number in FRESH]).count(None) >= 9
