import itertools
import math
import random

import pytest

from edge.faults import FaultBoard
from edge.parts import Pulse
from edge.sim.sorter import Opening, decode
from edge.sorter.device import Order
from edge.sorter.settings import SorterSettings
from edge.sorter.text import TextDevice
from models.base.errors import BeltsortError
from tests.sorter_rig.cable import Cable

ON_OFF = {"open": "ON {output}\n", "close": "OFF {output}\n"}


class Recorder:
    def __init__(self):
        self.heard, self.says = [], b""

    def hear(self, content, now):
        self.heard.append((now, content))

    def run(self, now):
        said, self.says = self.says, b""
        return said


def link(*gates, until=0.5, **keys):
    named = [
        {"name": name, "takes": "nut", "distance_mm": 300} | (gate if "open" in gate else ON_OFF | gate)
        for name, gate in zip("ab", gates, strict=False)
    ]
    cable = Cable(SorterSettings.model_validate({"gates": named, "settle_s": 0} | keys), Recorder())
    cable.start_driver()
    cable.run(until)
    return cable


def fire(cable, *pulses):
    cable.far_end.heard.clear()
    cable.driver.obey(Order(cable.now, True, pulses))
    cable.run(max(pulse.end_t for pulse in pulses) + 0.01)
    return [content for _, content in cable.far_end.heard]


@pytest.mark.parametrize(
    ("protocol", "output", "sent"),
    [
        ("lcus", None, [bytes.fromhex("A0 01 01 A2"), bytes.fromhex("A0 01 00 A1")]),
        ("lcus", 8, [bytes.fromhex("A0 08 01 A9"), bytes.fromhex("A0 08 00 A8")]),
        ("numato", None, [b"relay on 0\r", b"relay off 0\r"]),
        ("numato", 10, [b"relay on A\r", b"relay off A\r"]),
        ("text", None, [b"ON 1\n", b"OFF 1\n"]),
    ],
)
def test_presets(protocol, output, sent):
    assert fire(link({"output": output}, protocol=protocol), Pulse(0, "a", 0.6, 0.02, 0.01)) == sent


def test_fields_are_filled_in_and_a_label_stays_text():
    cable = link({"open": '\xa5{"g":"{gate}{output}","l":"{label}",{pulse_ms},{length_mm}}\n'})
    pulse = Pulse(0, "a", 0.6, 0.02, 0.01, label="é{gate}\nON 2", length_mm=12.34)
    assert fire(cable, pulse) == [b'\xa5{"g":"a1","l":"\xc3\xa9{gate} ON 2",20,12.3}\n']
    assert [opening.gate for opening in decode(cable.settings, cable.far_end.heard)] == ["a"]


def test_a_command_ends_on_time_at_a_low_baud_rate():
    cable = link({}, protocol="lcus")
    fire(cable, Pulse(0, "a", 0.6, 0.02, 0.01))
    assert [t + 4 / 960 for t, _ in cable.far_end.heard] == pytest.approx([0.6, 0.62], abs=1e-4)
    assert TextDevice.pulses_per_s(cable.settings) == pytest.approx(1 / (8 / 960 + 0.03))


def test_a_pulse_that_the_wire_cannot_carry_in_time_is_not_sent():
    cable = link({}, {}, protocol="lcus", pause_ms=0)
    fire(cable, Pulse(0, "a", 0.6, 0.02, 0.002), Pulse(1, "b", 0.6, 0.02, 0.002))
    assert {report.gate: report.failure for report in cable.driver.news.reports} == {
        "a": None,
        "b": "too_late",
    }


@pytest.mark.parametrize("seed", range(5))
def test_a_relay_board_always_gets_its_pause_and_the_reports_stay_true(seed):
    cable, rng = link({}, {}, protocol="lcus"), random.Random(seed)
    assert len(cable.far_end.heard) == 2
    starts = sorted(rng.uniform(0.6, 3) for _ in range(30))
    pulses = [Pulse(n, rng.choice("ab"), t, rng.uniform(0.02, 0.06), 0.01) for n, t in enumerate(starts)]
    cable.driver.obey(Order(cable.now, True, tuple(pulses)))
    cable.run(3.5)
    cable.driver.device.stop()
    cable.run(3.6)
    times = [t for t, _ in cable.far_end.heard]
    assert min(b - a for a, b in itertools.pairwise(times)) >= 0.015 + 4 / 960 - 1e-9
    assert cable.driver.device.safe and [content[2] for _, content in cable.far_end.heard[-2:]] == [0, 0]
    openings = decode(cable.settings, [(t + 4 / 960, content) for t, content in cable.far_end.heard])
    fired = [pulses[report.id] for report in cable.driver.news.reports if report.failure is None]
    assert len(fired) > 15 and len(cable.driver.news.reports) == 30
    for pulse in fired:
        assert any(o.gate == pulse.gate and o.start <= pulse.latest_t + 1e-4 < o.end for o in openings)


def test_a_pulse_that_is_shorter_than_the_pause_is_refused():
    link({"pulse_ms": 20}, protocol="lcus").driver.device.check_timing()
    with pytest.raises(BeltsortError, match=r"takes 19\.2 ms from one command to the next"):
        link({"pulse_ms": 10}, protocol="lcus").driver.device.check_timing()


def test_overlapping_pulses_hold_the_gate():
    cable = link({})
    fire(cable, Pulse(0, "a", 0.6, 0.02, 0.01), Pulse(1, "a", 0.61, 0.02, 0.01))
    (opening,) = decode(cable.settings, cable.far_end.heard)
    assert opening.end - opening.start == pytest.approx(0.03, abs=2e-4)


def test_a_shared_close_does_not_cut_another_gate_short():
    cable = link({"open": "1", "close": "0"}, {"open": "2", "close": "0"})
    sent = fire(cable, Pulse(0, "a", 0.6, 0.02, 0.01), Pulse(1, "b", 0.61, 0.02, 0.01))
    assert b"".join(sent) == b"12020"


def test_nothing_is_sent_while_an_arduino_boots():
    cable = link({}, settle_s=None, until=2.2)
    assert (cable.far_end.heard, cable.driver.news.connected) == ([], False)
    cable.run(2.6)
    assert [content for _, content in cable.far_end.heard] == [b"OFF 1\n"]


def test_a_handshake_is_awaited_in_any_pieces():
    cable = link({}, handshake="READY", until=1)
    for piece in b"boot REA", b"DY\r\n":
        assert not cable.driver.news.connected
        cable.far_end.says = piece
        cable.run(cable.now + 0.1)
    assert cable.driver.news.connected


def test_a_missing_handshake_is_a_fault():
    assert link({}, handshake="READY", until=11).driver.news.faults[0].name == "sorter_silent"


def test_a_device_that_takes_no_bytes_is_a_fault():
    cable = link({})
    cable.unsent = lambda: sum(len(content) for _, content in cable.far_end.heard[1:])
    cable.run(1.8)
    assert cable.driver.news.faults[0].name == "sorter_deaf"


def test_a_gate_left_open_by_an_unplug_is_reported_and_closed_before_the_settling():
    cable = link({}, settle_s=2, until=2.5)
    cable.driver.obey(Order(2.5, True, (Pulse(0, "a", 2.6, 0.5, 0.01), Pulse(1, "a", 4, 0.5, 0.01))))
    cable.run(2.7)
    cable.plugged = False
    cable.run(2.9)
    cable.plugged = True
    cable.run(6)
    assert {(r.id, r.failure, r.overrun_s) for r in cable.driver.news.reports} == {
        (0, "fault", math.inf),
        (1, "fault", 0),
    }
    (opening,) = decode(cable.settings, cable.far_end.heard)
    assert opening.end < 3.5


def test_the_virtual_sorter_tells_commands_that_begin_alike():
    settings = link({"open": "G1", "close": "G1x"}, {"open": "G12"}).settings
    heard = [(1.0, b"G1"), (2.0, b"G"), (3.0, b"12G1x")]
    assert decode(settings, heard) == [Opening("a", 1, 3), Opening("b", 3, 3.02)]


def test_a_loss_of_the_link_counts_even_if_it_was_over_before_the_loop_looked():
    cable, faults = link({}), FaultBoard()
    cable.plugged = False
    cable.run(0.7)
    cable.plugged = True
    cable.run(2)
    cable.driver.news.show_on(faults)
    assert (faults.take_stop(), faults.active) == (True, ())
