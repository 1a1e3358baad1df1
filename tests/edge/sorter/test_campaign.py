"""A short form of benchmarks/sorter_faults.py."""

import shutil

import pytest

from tests.sorter_rig.campaign import LINKS, campaign
from tests.sorter_rig.plant import MISHAPS

PARTS = 2500


@pytest.mark.parametrize("link", LINKS)
def test_mishaps_put_no_part_in_a_wrong_good_bin_where_the_device_ends_the_pulse(link):
    if link.startswith("native") and not shutil.which("g++"):
        pytest.skip("needs g++")
    host_closes = link in ("text, own commands", "modbus")
    wire_mishaps = {"noise", "cut", "unplug", "sigkill_all"} if host_closes else set()
    tally = campaign(link, PARTS, [mishap for mishap in MISHAPS if mishap not in wire_mishaps], calm_s=5)
    assert (tally.wrong, tally.stuck) == ([], 0)
    assert tally.mishaps.total() > 30
    assert tally.sorted_right > 0.4 * PARTS
    if link != "text, own commands, timed by the device":  # it cannot know that a command was lost
        assert tally.disagree == []


@pytest.mark.parametrize(
    ("link", "mishap"),
    [("modbus", "cut"), ("modbus", "noise"), ("text, own commands", "unplug"), ("modbus", "sigkill_all")],
)
def test_a_gate_that_the_host_could_not_close_latches_a_warning(link, mishap):
    tally = campaign(link, PARTS, [mishap], calm_s=4)
    assert tally.wrong
    assert (tally.unflagged, tally.stuck) == (0, 0)
