"""Whatever happens, nothing falls into a wrong good bin. benchmarks/bins.py is the long form."""

import pytest

from tests.sorter_rig.whole_line import run, sorter_of, story_of, taught


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return taught("rubber", tmp_path_factory.mktemp("taught"))


@pytest.mark.parametrize("trouble", ["debris", "swap", "hand", "lost frames", "reversal", "light", "cut"])
def test_coins_that_alternate_with_washers_are_sorted_through(trouble, config):
    story = story_of(1, "rubber", "one gate", 50, [trouble])
    bins = run(story, config, sorter_of("text", "one gate"))
    assert story.troubles[trouble] and bins.wrong == []
    assert bins.right > bins.sortable / 2


@pytest.mark.parametrize("layout", ["three gates", "jets"])
def test_on_a_calm_belt_nearly_every_part_that_could_be_sorted_is(layout, config):
    bins = run(story_of(2, "rubber", layout, 50, []), config, sorter_of("text", layout))
    assert bins.wrong == [] and bins.right > 0.95 * bins.sortable
