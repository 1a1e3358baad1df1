"""The real firmware in simavr, against the real driver, in simulated time."""

import random
import shutil
from pathlib import Path

import pytest

from edge.parts import Pulse
from edge.sorter import native_frames as frames
from edge.sorter.device import Order
from edge.sorter.settings import SorterSettings
from tests.sorter_rig.board import BIN_FULL_PIN, CONFIRM_PIN, LOW_AIR_PIN, Board
from tests.sorter_rig.cable import Cable
from tests.sorter_rig.punctuality import firmware_errors_s

pytestmark = pytest.mark.skipif(
    not (shutil.which("avr-g++") and Path("/usr/include/simavr").is_dir()),
    reason="needs gcc-avr, arduino-core-avr and libsimavr-dev",
)


def connect(exact=True, gate=(), **keys):
    gates = [{"name": name, "takes": "nut", "distance_mm": 300, **dict(gate)} for name in "ab"]
    cable = Cable(SorterSettings.model_validate({"protocol": "native", "gates": gates} | keys), Board(exact))
    cable.start_driver()
    live(cable, 0.8)
    assert cable.far_end.ready
    return cable


def live(cable, seconds, *pulses, ready=True):
    until = cable.now + seconds
    while cable.now < until:
        cable.driver.obey(Order(cable.now, ready, pulses))
        pulses = ()
        cable.run(min(cable.now + 0.04, until))


def failures(cable):
    return [report.failure for report in sorted(cable.driver.news.reports, key=lambda report: report.id)]


def fault_names(cable):
    return [fault.name for fault in cable.driver.news.faults]


def test_a_hundred_pulses_a_second_over_eight_gates_are_within_200_microseconds():
    errors_s = firmware_errors_s(seconds=2)
    assert len(errors_s) == 200
    assert max(map(abs, errors_s)) < 0.0002


def test_two_gates_due_at_once_both_open_and_a_late_one_does_not():
    cable = connect()
    pulses = Pulse(0, "a", 0.9, 0.02, 0.005), Pulse(1, "b", 0.9, 0.02, 0.005), Pulse(2, "a", 0.8, 0.02, 0.001)
    live(cable, 0.2, *pulses)
    assert [opening.start for opening in cable.openings()] == pytest.approx([0.9, 0.9], abs=0.0003)
    assert failures(cable) == [None, None, "too_late"]


def test_the_controller_goes_safe_by_itself_when_the_host_falls_silent():
    cable = connect()
    live(cable, 0.1, Pulse(0, "a", 0.85, 5, 0.005))
    cable.driver = None
    cable.run(1.2)
    assert not cable.far_end.ready
    assert cable.openings()[0].end == pytest.approx(1.1, abs=0.012)


def test_ready_drops_when_the_vision_loop_hangs_and_returns_with_it():
    cable = connect()
    live(cable, 0.01, Pulse(0, "a", 1.15, 0.02, 0.005))
    cable.run(1.2)
    assert (cable.far_end.ready, failures(cable)) == (False, [None])
    live(cable, 0.05)
    assert cable.far_end.ready


def test_a_fault_cancels_a_pulse_that_the_controller_holds():
    cable = connect()
    live(cable, 0.05, Pulse(0, "a", 0.95, 0.02, 0.005))
    live(cable, 0.2, ready=False)
    assert (cable.openings(), failures(cable), cable.far_end.ready) == ([], ["fault"], False)


def test_a_reset_is_noticed_and_nothing_stale_fires():
    cable = connect()
    live(cable, 0.05, Pulse(0, "a", 0.95, 0.02, 0.005), Pulse(1, "a", 2.2, 0.02, 0.005))
    cable.far_end.reset()
    live(cable, 0.1)
    assert fault_names(cable) == ["controller_reset"]
    live(cable, 1.4)
    assert (cable.openings(), failures(cable), cable.far_end.ready) == ([], ["fault"] * 2, True)


def test_through_noise_no_pulse_fires_twice_and_the_reports_are_true():
    cable = connect()
    cable.error_rate = 0.02
    live(cable, 2, *[Pulse(n, "a", 1 + n / 25, 0.01, 0.005) for n in range(40)])
    assert cable.damaged_bytes > 100
    assert failures(cable) == [None] * 40
    assert [opening.start for opening in cable.openings()] == pytest.approx(
        [1 + n / 25 for n in range(40)], abs=5e-4
    )


@pytest.mark.parametrize("exact", [True, False])
def test_the_firmware_survives_any_bytes(exact):
    cable, chance = connect(exact), random.Random(1)
    for _ in range(20):
        cable.far_end.hear(
            chance.randbytes(chance.choice([3, 300])) + frames.frame(b"F" * chance.randint(1, 20)), 0
        )
        live(cable, 0.05)
    assert cable.openings() == []
    live(cable, 0.2, Pulse(0, "a", cable.now + 0.1, 0.02, 0.005))
    assert failures(cable) == [None]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_pulse_waits_for_its_encoder_count_through_a_stop_and_a_reversal(sign):
    cable = connect(encoder_mm_per_count=0.1 * sign)
    live(cable, 0.02, Pulse(0, "a", 0.9, 0.02, 0.005, travel_mm=100, late_mm=5))
    for mm_s, seconds in (500, 0.15), (0, 0.3), (-250, 0.1):
        cable.far_end.turn(mm_s * 10 * sign)
        live(cable, seconds)
    cable.far_end.turn(5000 * sign)
    restart_t = cable.now
    live(cable, 0.2)
    assert [opening.start for opening in cable.openings()] == pytest.approx([restart_t + 0.1], abs=0.0006)
    t, travel_mm = cable.driver.news.travel[-1]
    assert travel_mm == pytest.approx(50 + 500 * (t - restart_t), abs=0.3)


def test_the_clock_and_the_encoder_wrap_and_travel_outlasts_a_reset():
    cable = connect(exact=False, encoder_mm_per_count=0.1)  # its counters start just short of the wrap
    cable.far_end.turn(2000)
    by_time = [Pulse(n, "a", 2.8 + n / 10, 0.02, 0.005) for n in range(5)]
    by_count = [Pulse(5 + n, "b", 0, 0.02, 0, travel_mm=460 + 20 * n, late_mm=1) for n in range(5)]
    live(cable, 3, *by_time, *by_count)
    assert failures(cable) == [None] * 10
    wanted = sorted([pulse.t for pulse in by_time] + [0.8 + pulse.travel_mm / 200 for pulse in by_count])
    assert sorted(opening.start for opening in cable.openings()) == pytest.approx(wanted, abs=0.002)
    cable.far_end.turn(0)
    live(cable, 0.05)
    cable.far_end.reset()
    live(cable, 2)
    assert cable.driver.news.travel[-1] == pytest.approx((cable.now, 600), abs=0.3)


@pytest.mark.parametrize(("pin", "name"), [(BIN_FULL_PIN, "bin_full"), (LOW_AIR_PIN, "low_air")])
def test_an_open_contact_is_a_fault_and_drops_ready(pin, name):
    cable = connect(inputs=["bin_full", "low_air"])
    cable.far_end.set_pin(pin, 1)
    live(cable, 0.05)
    assert (fault_names(cable), cable.far_end.ready) == ([name], False)


def test_a_part_that_the_confirmation_sensor_does_not_see_latches_a_fault():
    cable = connect(gate={"confirm_ms": 100})
    live(cable, 0.15, Pulse(0, "a", 0.9, 0.02, 0.005, part=1), Pulse(1, "a", 0.98, 0.02, 0.005, part=2))
    for level in 0, 1:
        cable.far_end.set_pin(CONFIRM_PIN, level)
        live(cable, 0.003)
    live(cable, 0.3)
    assert failures(cable) == [None, "fault"]
    assert [(alarm.name, alarm.latches) for alarm in cable.driver.news.alarms] == [("part_unconfirmed", True)]


@pytest.mark.parametrize("active_low", [True, False])
def test_active_low_firmware_rests_high_and_runs_only_under_a_config_that_says_so(active_low):
    gates = [{"name": "a", "takes": "nut", "distance_mm": 300}]
    settings = SorterSettings.model_validate({"protocol": "native", "gates": gates, "active_low": active_low})
    cable = Cable(settings, board := Board(exact=True, active_low=True))
    cable.start_driver()
    cable.run(0.85)
    live(cable, 0.2, Pulse(0, "a", 0.9, 0.02, 0.005))
    levels = [[level for _, output, level in board.edges if output == each] for each in (0, 1, 8)]
    assert levels == ([[True, False, True], [True], [True, False]] if active_low else [[True]] * 3)
    assert fault_names(cable) == ([] if active_low else ["sorter_refused"])
