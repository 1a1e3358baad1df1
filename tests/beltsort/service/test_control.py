import json
import socket
import threading
import time

import numpy as np
import pytest

from beltsort.service.api import serve_commands
from beltsort.service.client import SOCKET_NAME, NotRunning, ask, socket_address
from models.base.errors import BeltsortError

PICTURE = np.arange(720 * 1280 * 3, dtype=np.uint8).reshape(720, 1280, 3)


def double(number: int):
    return {"double": 2 * number}


def refuse():
    raise BeltsortError("The cause.", "The remedy.")


COMMANDS = {
    "double": double,
    "refuse": refuse,
    "crash": lambda: 1 / 0,
    "frame": lambda: {"payload": PICTURE.data},
}


@pytest.fixture
def data_dir(tmp_path):
    folder = tmp_path.joinpath(*["a long näme" * 10] * 3)
    folder.mkdir(parents=True)
    with serve_commands(folder, COMMANDS):
        yield folder


def connect(data_dir):
    connection = socket.socket(socket.AF_UNIX)
    with socket_address(data_dir) as address:
        connection.connect(address)
    return connection


def test_answers_under_a_path_longer_than_a_socket_address(data_dir):
    assert ask(data_dir, "double", number=21) == {"double": 42}


def test_a_payload_arrives_whole(data_dir):
    assert ask(data_dir, "frame") == {"payload": PICTURE.tobytes()}


@pytest.mark.parametrize(
    ("command", "arguments", "message"),
    [
        ("refuse", {}, "The cause.\nThe remedy."),
        ("crash", {}, "ZeroDivisionError"),
        ("treble", {}, "The commands are double, refuse"),
        ("double", {}, "It takes number"),
        ("double", {"number": "many"}, "number: Input should be a valid integer"),
        ("double", {"number": 1, "colour": 2}, "colour: Unexpected"),
    ],
)
def test_a_failed_command_says_why_and_the_next_one_works(data_dir, command, arguments, message):
    with pytest.raises(BeltsortError, match=message):
        ask(data_dir, command, **arguments)
    assert ask(data_dir, "double", number=1) == {"double": 2}


@pytest.mark.parametrize("request_line", [b"status", b"\xff\xfe", b"[1]", b"3", b"{}", b'{"command": []}'])
def test_what_is_no_request_gets_an_error(data_dir, request_line):
    with connect(data_dir) as connection, connection.makefile() as answers:
        connection.sendall(request_line + b"\n")
        assert json.loads(answers.readline())["error"] == "That is no command."


def test_a_silent_client_holds_up_no_other(data_dir):
    with connect(data_dir):
        assert ask(data_dir, "double", number=2) == {"double": 4}


def test_a_killed_lines_socket_is_stale_and_is_replaced(tmp_path):
    with socket.socket(socket.AF_UNIX) as old, socket_address(tmp_path) as address:
        old.bind(address)
    with pytest.raises(NotRunning):
        ask(tmp_path, "double", number=1)
    with serve_commands(tmp_path, COMMANDS):
        assert ask(tmp_path, "double", number=1) == {"double": 2}
        [server] = [thread for thread in threading.enumerate() if thread.name == "control"]
    server.join(10)
    assert not server.is_alive()
    assert not (tmp_path / SOCKET_NAME).exists()


def test_closing_waits_for_a_command_in_flight(tmp_path):
    begun, ended = threading.Event(), threading.Event()

    def slow():
        begun.set()
        time.sleep(0.2)
        ended.set()
        return {}

    with serve_commands(tmp_path, {"slow": slow}):
        threading.Thread(target=ask, args=(tmp_path, "slow")).start()
        begun.wait()
    assert ended.is_set()
