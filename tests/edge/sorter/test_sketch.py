"""The default `text` protocol, against the real sketch in simavr."""

import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.parts import Pulse
from edge.sorter.device import Order
from edge.sorter.settings import SorterSettings
from edge.sorter.sketch import signed
from tests.sorter_rig.board import Board
from tests.sorter_rig.cable import Cable
from tests.sorter_rig.far_ends import GatesSketch, Sketch

needs_simavr = pytest.mark.skipif(not shutil.which("avr-g++"), reason="needs gcc-avr and simavr")


def settings(second_output=2):
    outputs = {"a": 1, "b": second_output}
    gates = [{"name": name, "takes": "nut", "distance_mm": 300, "output": n} for name, n in outputs.items()]
    return SorterSettings.model_validate({"gates": gates, "settle_s": 0})


def connect(far_end=None, **keys):
    cable = Cable(settings(**keys), far_end or Board(exact=True, rate=1, sketch="gates"))
    cable.run(0.005)  # it boots
    cable.start_driver()
    cable.run(0.05)
    return cable


def fire(cable, *pulses):
    cable.driver.obey(Order(cable.now, True, pulses))
    cable.run(max(pulse.end_t for pulse in pulses) + 0.05)
    return {report.id: report.failure for report in cable.driver.news.take_reports()}


def test_the_line_in_the_docs():
    assert signed("PULSE 3 20 7") == b"PULSE 3 20 7 3F3E\n"


@needs_simavr
def test_it_times_each_pulse_joins_those_that_overlap_and_answers():
    cable = connect()
    pulses = (
        Pulse(0, "a", 0.1, 0.02, 0.005),
        Pulse(1, "a", 0.11, 0.02, 0.005),
        Pulse(2, "b", 0.15, 0.01, 0.005),
    )
    assert fire(cable, *pulses) == {0: None, 1: None, 2: None}
    edges = [t for opening in cable.openings() for t in (opening.start, opening.end)]
    assert edges == pytest.approx([0.1, 0.13, 0.15, 0.16], abs=0.001)


@needs_simavr
def test_a_gate_closes_on_time_though_the_host_dies_in_mid_pulse():
    cable = connect()
    cable.driver.obey(Order(cable.now, True, (Pulse(0, "a", 0.1, 0.1, 0.005),)))
    cable.run(0.15)
    cable.driver = None
    cable.run(0.3)
    assert [opening.end for opening in cable.openings()] == pytest.approx([0.2], abs=0.001)


@needs_simavr
def test_on_a_noisy_wire_no_gate_opens_unasked_and_each_pulse_that_counts_was_fired():
    cable = connect()
    cable.error_rate = 0.02
    pulses = [Pulse(n, "ab"[n % 2], 0.1 + 0.02 * n, 0.01, 0.003) for n in range(40)]
    failures = fire(cable, *pulses)
    fired = {round((opening.start - 0.1) / 0.02): opening for opening in cable.openings()}
    for number, opening in fired.items():
        assert (opening.gate, opening.end) == (
            pulses[number].gate,
            pytest.approx(pulses[number].end_t, abs=0.001),
        )
    counted = {number for number, failure in failures.items() if failure is None}
    assert len(counted) > 10 and counted <= fired.keys() and len(fired) < 40


@needs_simavr
def test_an_output_that_it_lacks_is_a_fault():
    cable = connect(second_output=9)
    assert fire(cable, Pulse(0, "b", 0.1, 0.02, 0.005)) == {0: "fault"}
    assert "no output 9" in cable.driver.news.faults[0].cause


@needs_simavr
def test_built_active_low_it_rests_high():
    cable = connect(board := Board(exact=True, rate=1, sketch="gates", active_low=True))
    fire(cable, Pulse(0, "a", 0.1, 0.02, 0.005))
    assert [level for _, output, level in board.edges if output == 0] == [True, False, True]


def test_a_device_that_never_answers_never_sorts_and_is_named():
    cable = connect(Sketch(settings()))
    assert fire(cable, Pulse(0, "a", 0.1, 0.02, 0.005)) == {0: "fault"}
    cable.run(3.2)
    assert "deploy/firmware/gates" in cable.driver.news.faults[0].remedy


def test_a_device_that_stops_reading_is_a_fault_and_its_pulses_do_not_count():
    cable = connect(GatesSketch(settings()))
    cable.cut = True
    assert fire(cable, Pulse(0, "a", 0.1, 0.5, 0.005)) == {0: "fault"}
    assert cable.driver.news.faults[0].name == "sorter_silent"


@given(st.lists(st.binary(max_size=30) | st.sampled_from([b"OK ", b"NO ", b"\n", b"0000"]), max_size=20))
def test_no_babble_confirms_a_pulse(pieces):
    cable = connect(GatesSketch(settings()))
    cable.far_end.hear = lambda *_: None
    cable.driver.obey(Order(cable.now, True, (Pulse(0, "a", 0.06, 0.01, 0.005),)))
    for piece in pieces:
        cable.far_end._said, cable.far_end.speaks_t = piece, cable.now
        cable.run(cable.now + 0.005)
    assert not cable.driver.news.reports
