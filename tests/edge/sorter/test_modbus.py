"""The real link, with its process, against libmodbus."""

import math
import socket
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from edge.faults import Fault, FaultBoard
from edge.parts import Pulse
from edge.sorter.device import Order
from edge.sorter.link import SorterLink
from edge.sorter.modbus import rtu_frame
from edge.sorter.settings import SorterSettings
from edge.sorter.timer import probe
from models.base.errors import BeltsortError
from tests.sorter_rig.cable import Cable
from tests.sorter_rig.far_ends import Plc
from tests.sorter_rig.modbus_unit import ModbusUnit

pytestmark = pytest.mark.skipif(not Path("/usr/include/modbus").is_dir(), reason="needs libmodbus-dev")
HEARTBEAT, READY, FAULT = 10, 11, 12


def plc(port, gate=(), **keys):
    gates = [
        {"name": name, "takes": "nut", "distance_mm": 300, "pulse_ms": 300, **dict(gate)} for name in "ab"
    ]
    modbus = {"heartbeat_coil": HEARTBEAT, "ready_coil": READY, "fault_coil": FAULT, "reply_ms": 1000} | keys
    return SorterSettings.model_validate(
        {"protocol": "modbus", "port": port, "gates": gates, "modbus": modbus}
    )


def levels(unit, coil):
    return [level for _, each, level in unit.edges if each == coil]


def serve(link, faults, seconds, pulses=()):
    until = time.monotonic() + seconds
    link.serve(pulses, faults)
    while link.busy or time.monotonic() < until:
        time.sleep(0.01)
        link.serve((), faults)


@pytest.mark.parametrize("tcp", [False, True], ids=["rtu", "tcp"])
def test_gates_heartbeat_ready_and_fault(tcp):
    with ModbusUnit(tcp) as unit, SorterLink(plc(unit.port, device_id=0 if tcp else 1)) as link:
        assert link.wait_connected(60)
        faults, t = FaultBoard(), time.monotonic() + 0.3
        serve(link, faults, 1, [Pulse(0, "a", t, 0.5, 0.4), Pulse(1, "b", t, 0.5, 0.4)])
        faults.report(Fault("lamp", "It is dark.", "Mend it."))
        serve(link, faults, 0.4)
    assert levels(unit, 0) == levels(unit, 1) == [True, False]
    assert len({at for at, coil, level in unit.edges if coil < 2 and level}) == 1
    assert min(at for at, coil, _ in unit.edges if coil == 0) > t - 0.002
    assert levels(unit, READY)[-2:] == levels(unit, FAULT)[-2:] == [True, False]
    assert len(levels(unit, HEARTBEAT)) > 6
    assert not levels(unit, HEARTBEAT)[-1]


@pytest.mark.parametrize(("tcp", "device_timed"), [(False, True), (True, False)])
def test_a_retry_never_fires_a_gate_twice(tcp, device_timed):
    with ModbusUnit(tcp, mute_every=3) as unit:
        settings = plc(unit.port, {"device_timed": device_timed}, reply_ms=60)
        with SorterLink(settings) as link:
            assert link.wait_connected(60)
            t = time.monotonic() + 0.3
            serve(link, FaultBoard(), 0, [Pulse(n, "a", t + 0.6 * n, 0.3, 0.25) for n in range(3)])
    assert levels(unit, 0) == [True, False] * 3


@pytest.mark.parametrize("tcp", [False, True], ids=["rtu", "tcp"])
def test_a_probe_fires_nothing_and_names_a_wrong_address(tcp):
    with ModbusUnit(tcp) as unit:
        assert "answers" in probe(plc(unit.port))
        with pytest.raises(BeltsortError, match="refused coils 99 to 99: it has no such coil"):
            probe(plc(unit.port, fault_coil=99, reply_ms=300))
    assert unit.edges == []


def test_a_wrong_unit_is_silent():
    with ModbusUnit(tcp=False) as unit, pytest.raises(BeltsortError, match=r"unit 7 .* does not answer"):
        probe(plc(unit.port, device_id=7, reply_ms=20))


class SlowPlc(Plc):
    """It needs 40 ms to answer, and hears nothing meanwhile."""

    def hear(self, content, now):
        if self.speaks_t == math.inf:
            super().hear(content, now)
            self._reply_t += 0.04 * (now > 1)


@pytest.mark.parametrize(("reply_ms", "failures"), [(30, {"fault", "too_late"}), (60, {None})])
def test_a_late_reply_never_passes_for_that_to_the_next_request(reply_ms, failures):
    settings = plc("/dev/rtu", reply_ms=reply_ms)
    cable = Cable(settings, SlowPlc(settings))
    driver = cable.start_driver()
    for number in range(6):
        cable.run(1 + 0.43 * number)
        driver.obey(Order(cable.now, True, (Pulse(number, "a", cable.now + 0.1, 0.15, 0.06),)))
    cable.run(5)
    assert {report.failure for report in driver.news.reports} <= failures
    assert [("too slow" in fault.cause) for fault in driver.news.alarms] == [True] * (reply_ms == 30)


@pytest.mark.parametrize("tcp", [False, True], ids=["rtu", "tcp"])
def test_single_coils_reach_a_real_unit(tcp):
    with ModbusUnit(tcp) as unit, SorterLink(plc(unit.port, single_coils=True)) as link:
        assert link.wait_connected(60)
        serve(link, FaultBoard(), 0, [Pulse(0, "b", time.monotonic() + 0.2, 0.3, 0.25)])
    assert (levels(unit, 0), levels(unit, 1)) == ([], [True, False])


class FussyPlc(Plc):
    """It knows only function 5, and says that it is busy whenever `is_busy` does."""

    def hear(self, content, now):
        if code := 1 if content[1] != 5 else 6 if self.is_busy(now) else 0:
            self._reply, self._reply_t = rtu_frame(1, bytes([0x80 | content[1], code])), now + 0.002
        else:
            super().hear(rtu_frame(1, bytes([15, *content[2:4], 0, 1, 1, content[4] & 1])), now)
            self._reply = content


@pytest.mark.parametrize(("busy_s", "alarms"), [(0, 0), (0.03, 0), (0.8, 1)])
def test_a_unit_with_only_function_5_serves_and_may_be_busy_for_a_moment(busy_s, alarms):
    settings = plc("/dev/rtu", reply_ms=30)
    cable = Cable(settings, FussyPlc(settings))
    cable.far_end.is_busy = lambda now: 1.09 < now < 1.09 + busy_s
    driver = cable.start_driver()
    for step in range(1, 21):
        cable.run(step / 10)
        driver.obey(Order(cable.now, True, (Pulse(0, "a", 1.1, 0.15, 0.06),) * (step == 10)))
    assert [("busy" in fault.cause) for fault in driver.news.alarms] == [True] * alarms
    assert [report.failure is None for report in driver.news.reports] == [not alarms]
    assert len(cable.openings()) == 1 - alarms


@contextmanager
def converter(answer_s):
    """A transparent one, with an RTU unit behind it."""

    def pass_on():
        with server.accept()[0] as client:
            while heard := client.recv(256):
                time.sleep(answer_s)
                client.sendall(rtu_frame(1, heard[1:6]) if rtu_frame(1, heard[1:-2]) == heard else b"")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=pass_on, daemon=True).start()
        yield f"tcp://127.0.0.1:{server.getsockname()[1]}"


@pytest.mark.parametrize(
    ("gate", "keys", "refusal"),
    [
        ({}, {"rtu_over_tcp": False, "reply_ms": 30}, "set modbus.rtu_over_tcp"),
        ({}, {"reply_ms": 30}, "too slow for a reply_ms of 30"),
        ({"pulse_ms": 20}, {}, "longer than the pulse of a, b"),
        ({"pulse_ms": 2000}, {"single_coils": True}, "heartbeat may pause"),
    ],
)
def test_check_refuses_what_a_slow_unit_behind_a_converter_cannot_keep(gate, keys, refusal):
    with converter(0.045) as port, pytest.raises(BeltsortError, match=refusal):
        probe(plc(port, gate, **{"rtu_over_tcp": True} | keys))


def test_check_measures_the_answer_time():
    with converter(0.045) as port:
        found = probe(plc(port, rtu_over_tcp=True, heartbeat_coil=None))
    assert float(found.split("answers in ")[1].split()[0]) > 40
