"""Real processes and real ptys. Pulses are long and tolerant, since the machine may be busy."""

import os
import select
import shutil
import signal
import subprocess
import sys
import threading
import time
import tty
from contextlib import contextmanager
from pathlib import Path

import pytest

from edge.faults import FaultBoard
from edge.ownership import InUse
from edge.parts import Footprint, Pulse
from edge.sim.sorter import VirtualSorter
from edge.sorter.link import SorterLink
from edge.sorter.settings import SorterSettings
from edge.sorter.timer import make_safe, probe
from models.base.errors import BeltsortError
from tests.sorter_rig.board import Board

ON_OFF = {"open": "ON {output}\n", "close": "OFF {output}\n"}
GATES = [{"name": name, "takes": "nut", "distance_mm": 300, "pulse_ms": 5000} | ON_OFF for name in "ab"]
SETTINGS = SorterSettings.model_validate({"gates": GATES, "settle_s": 0})
LINE = """
import sys, time
from edge.faults import FaultBoard
from edge.parts import Pulse
from edge.sorter.link import SorterLink
from edge.sorter.settings import SorterSettings
link = SorterLink(SorterSettings.model_validate_json(sys.argv[1]))
link.wait_connected(60)
faults = FaultBoard()
link.serve([Pulse(0, "a", time.monotonic(), 60, 30)], faults)
while True:
    pass
"""


def soon(condition, step=lambda: None):
    give_up_t = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < give_up_t
        time.sleep(0.01)
        step()


def is_open(sorter):
    return any(opening.end > time.monotonic() for opening in sorter.openings)


def timer_of(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return next(
        int(child) for child in children if b"sorter.timer" in Path(f"/proc/{child}/cmdline").read_bytes()
    )


class Loop:
    def __init__(self, link):
        self.link, self.faults, self.reports = link, FaultBoard(), []

    def turn(self, *pulses):
        self.link.serve(pulses, self.faults)
        self.reports += self.link.take_reports()

    def until_faults(self, *names):
        self.turn()
        soon(lambda: tuple(fault.name for fault in self.faults.active) == names, self.turn)


@pytest.fixture
def sorter():
    with VirtualSorter(SETTINGS) as sorter:
        yield sorter


@pytest.fixture
def line(sorter):
    """A busy line with a gate open."""
    command = [sys.executable, "-c", LINE, sorter.settings.model_dump_json()]
    with subprocess.Popen(command, cwd=Path(__file__).parents[3], start_new_session=True) as line:
        try:
            soon(lambda: is_open(sorter))
            yield line
        finally:
            line.kill()


def test_the_virtual_sorter_bins_parts_by_the_bytes_and_their_timing(sorter):
    with SorterLink(sorter.settings) as link:
        loop = Loop(link)
        loop.until_faults()
        t = time.monotonic() + 0.2
        loop.turn(Pulse(0, "a", t, 0.5, 0.4), Pulse(1, "b", t + 0.6, 0.5, 0.4))
        soon(lambda: not link.busy, loop.turn)
    parts = [Footprint(place_mm, 5, 5, (0, 10)) for place_mm in (-150, -50, 200)]
    assert sorter.bins(parts, lambda at: 200 * (at - t) + 60) == ["a", "b", None]
    assert sorter.openings[0].start > t - 0.001


def test_steps_of_the_wall_clock_move_no_gate(sorter, tmp_path, monkeypatch):
    stepping = "import itertools, time; time.time = itertools.cycle([2e9, 2e9 + 3600, 2e9 - 3600]).__next__"
    (tmp_path / "sitecustomize.py").write_text(stepping)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with monkeypatch.context() as patch, SorterLink(sorter.settings) as link:
        patch.setattr(time, "time", time.time)
        exec(stepping)
        loop = Loop(link)
        loop.until_faults()
        t = time.monotonic() + 0.2
        loop.turn(Pulse(0, "a", t, 0.5, 0.4))
        soon(lambda: not link.busy, loop.turn)
    soon(lambda: not is_open(sorter))
    assert sorter.openings[0].start == pytest.approx(t + 0.2, abs=0.21)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGABRT])
def test_the_gates_close_when_the_line_is_killed_with_its_process_group(sorter, line, number):
    timer = timer_of(line.pid)
    os.killpg(line.pid, number)
    soon(lambda: not is_open(sorter))
    soon(lambda: not Path(f"/proc/{timer}/fd/0").exists())


def test_make_safe_closes_the_gates_when_the_timer_is_killed_too(sorter, line):
    with pytest.raises(InUse, match=f"process {line.pid}"):
        make_safe(sorter.settings)
    os.kill(timer_of(line.pid), signal.SIGKILL)
    line.kill()
    line.wait()
    assert is_open(sorter)
    soon(lambda: subprocess.run(["flock", "-n", sorter.settings.port, "true"]).returncode == 0)
    make_safe(sorter.settings)
    soon(lambda: not is_open(sorter))


def test_a_killed_timer_is_replaced_and_the_gate_closed(sorter):
    with SorterLink(sorter.settings) as link:
        loop = Loop(link)
        loop.until_faults()
        loop.turn(Pulse(0, "a", time.monotonic(), 60, 30))
        soon(lambda: is_open(sorter), loop.turn)
        os.kill(timer_of(os.getpid()), signal.SIGKILL)
        loop.until_faults("timer_lost")
        loop.until_faults()
        soon(lambda: not is_open(sorter))
    assert [(report.failure, report.overrun_s) for report in loop.reports] == [("fault", float("inf"))]


def test_closing_cuts_a_pulse_short_and_reports_it(sorter):
    with SorterLink(sorter.settings) as link:
        loop = Loop(link)
        loop.until_faults()
        loop.turn(Pulse(0, "a", time.monotonic(), 60, 30), Pulse(1, "b", time.monotonic() + 60, 1, 1))
        soon(lambda: is_open(sorter), loop.turn)
        link.close()
        loop.reports += link.take_reports()
    soon(lambda: not is_open(sorter))
    assert [report.failure for report in loop.reports] == ["fault", "fault"]


def test_a_device_that_comes_back_under_a_new_name_gets_nothing_stale(tmp_path):
    by_id = tmp_path / "usb-relay"
    with VirtualSorter(SETTINGS) as first, VirtualSorter(SETTINGS) as second:
        with SorterLink(SETTINGS.model_copy(update={"port": str(by_id)})) as link:
            loop = Loop(link)
            loop.until_faults("sorter_lost")
            by_id.symlink_to(first.settings.port)
            loop.until_faults()
            loop.turn(Pulse(0, "a", time.monotonic() + 1, 60, 60))
            first.close()
            by_id.unlink()
            loop.until_faults("sorter_lost")
            by_id.symlink_to(second.settings.port)
            loop.until_faults()
            loop.turn(Pulse(1, "b", time.monotonic() + 0.3, 0.5, 0.4))
            soon(lambda: not link.busy, loop.turn)
        assert [opening.gate for opening in second.openings] == ["b"]


def test_a_device_that_never_reads_is_a_fault_and_blocks_nothing():
    far_end, near_end = os.openpty()
    tty.setraw(near_end)
    gates = [GATES[0] | {"open": "x" * 1000, "close": None}]
    keys = {"gates": gates, "settle_s": 0, "port": os.ttyname(near_end), "baud": 4_000_000}
    with SorterLink(SorterSettings.model_validate(keys)) as link:
        loop = Loop(link)
        loop.until_faults()
        loop.turn(*[Pulse(n, "a", time.monotonic(), 10, 10) for n in range(200)])
        loop.until_faults("sorter_deaf")
        assert not link.busy
    os.close(far_end)
    os.close(near_end)


def test_a_probe_sends_nothing_and_names_an_absent_port(sorter, tmp_path):
    assert "opens" in probe(sorter.settings)
    assert sorter.heard == []
    with pytest.raises(BeltsortError, match="no such device"):
        probe(SETTINGS.model_copy(update={"port": str(tmp_path / "absent")}))


@contextmanager
def controller_on_a_pty():
    """The firmware's desktop build, kept up with real time by a thread."""
    board, started, done = Board(exact=False, rate=1), time.monotonic(), threading.Event()
    far_end, near_end = os.openpty()
    tty.setraw(near_end)

    def run():
        while not done.is_set():
            readable = select.select([far_end], [], [], 0.001)[0]
            os.write(far_end, board.run(time.monotonic() - started))
            if readable:
                board.hear(os.read(far_end, 4096), 0)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield board, os.ttyname(near_end)
    finally:
        done.set()
        thread.join()
        os.close(far_end)
        os.close(near_end)


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_the_native_link_reads_the_encoder_and_leaves_nothing_on():
    with controller_on_a_pty() as (board, port):
        keys = {"protocol": "native", "port": port, "gates": GATES, "encoder_mm_per_count": 0.1}
        board.turn(1000)
        with SorterLink(SorterSettings.model_validate(keys)) as link:
            loop = Loop(link)

            def speed_is_right():
                before, now = (link.encoder_mm(time.monotonic() - ago_s) for ago_s in (0.5, 0))
                return before is not None and now is not None and now - before == pytest.approx(50, abs=1)

            soon(speed_is_right)
            assert board.edges == []
            soon(lambda: board.ready, loop.turn)
        soon(lambda: not board.ready)
        assert {output for _, output, _ in board.edges} == {8}
