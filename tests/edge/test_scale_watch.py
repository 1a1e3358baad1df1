from dataclasses import replace

import pytest

from edge.scale_watch import ScaleWatch
from models.backends import fit_recogniser, load_recogniser
from models.settings import ClassifierSettings
from tests.drawn_parts import drawn, samples_of


@pytest.fixture(scope="module")
def recogniser():
    bundle, _ = fit_recogniser(samples_of(["coin", "screw"]), [], ClassifierSettings())
    return load_recogniser(bundle, ClassifierSettings())


def fault_after(recogniser, kinds, error=1.0, watch=None):
    watch = watch or ScaleWatch()
    for number, kind in enumerate(kinds, 100):
        watch.note(recogniser.recognise([replace(drawn(kind, number), mm_per_px=0.3 * error)])[0])
    return watch.fault


@pytest.mark.parametrize("kinds", [["coin"] * 14, ["coin", "screw"] * 7])
def test_a_scale_that_is_8_percent_off_is_a_fault_until_it_is_right(recogniser, kinds):
    watch = ScaleWatch()
    assert "+8%" in fault_after(recogniser, kinds, 1.08, watch).cause
    assert fault_after(recogniser, kinds, 1.0, watch) is None


def test_strangers_of_another_size_among_good_parts_are_not(recogniser):
    assert fault_after(recogniser, ["coin-24", "coin-24", "coin-24", "coin", "screw"] * 6) is None
