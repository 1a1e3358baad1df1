import os
import signal

import pytest

from edge.child import PACKET_BYTES, Child

ECHO = """
from edge.child import parent
line = parent()
for value in line.receive(wait=True):
    line.send(value, wait=True)
line.send("goodbye")
"""


@pytest.fixture
def echo(tmp_path, monkeypatch):
    (tmp_path / "echo.py").write_text(ECHO)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    child = Child("echo", "hello")
    assert next(child.receive(wait=True)) == "hello"
    yield child
    child.close()


@pytest.mark.parametrize("size", [0, PACKET_BYTES - 9, PACKET_BYTES, 5 * PACKET_BYTES + 1])
def test_a_value_of_any_size_comes_whole(echo, size):
    value = os.urandom(size)
    assert echo.send(value, wait=True)
    assert next(echo.receive(wait=True)) == value


def test_only_its_parent_stops_it_and_its_last_words_are_heard(echo):
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        echo._process.send_signal(number)
    echo.stop(60)
    assert (list(echo.receive()), echo.ended) == (["goodbye"], True)


def test_a_child_that_has_stalled_holds_up_no_sender(echo):
    echo._process.send_signal(signal.SIGSTOP)
    assert not all(echo.send(bytes(1000)) for _ in range(100_000))
