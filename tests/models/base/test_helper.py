"""An object in another Python: what reaches it, and how its process ends."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import sampled_from, text

from models.base.errors import BeltsortError
from models.base.helper import Helper, LibraryError, system_python

SERVED = """
import ctypes, os

class Served:
    def echo(self, *values):
        return values

    def pid(self):
        return os.getpid()

    def fail(self):
        raise KeyError("gain")

    def hang(self):
        print(os.getpid(), flush=True)
        ctypes.PyDLL(None).sleep(600)  # like a driver, it lets no Python code run meanwhile
"""


@pytest.fixture
def served(system_library, tmp_path, monkeypatch):
    system_library("served", SERVED)
    monkeypatch.syspath_prepend(tmp_path / "system")
    yield __import__("served").Served
    del sys.modules["served"]


def started(served):
    return Helper(served, system_python(), "a library", "Install it.")


@pytest.fixture
def helper(served):
    with closing(started(served)) as helper:
        yield helper


def ends(pid):
    for _ in range(200):
        try:
            if Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z":
                return True
        except OSError:
            return True
        time.sleep(0.05)
    return False


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(arrays(sampled_from(["u1", "i8", "f2", "f4", "?"]), array_shapes(min_dims=0, min_side=0)), text())
def test_arrays_and_text_come_back_as_they_went(helper, array, words):
    first, nested = helper.call("echo", array, {words: [array.T, None]}, within_s=30)
    np.testing.assert_array_equal(first, array, strict=True)
    np.testing.assert_array_equal(nested[words][0], array.T, strict=True)


def test_threads_get_their_own_large_frames_back(helper):
    def comes_back(seed):
        frame = np.random.default_rng(seed).integers(0, 256, (1080, 1920, 3), np.uint8)
        return np.array_equal(helper.call("echo", frame, within_s=30)[0], frame)

    with ThreadPoolExecutor(3) as threads:
        assert all(threads.map(comes_back, range(6)))


def test_it_outlives_an_error_and_the_thread_that_started_it_but_not_its_owner(served):
    with ThreadPoolExecutor(1) as thread:
        helper = thread.submit(started, served).result()
    with pytest.raises(LibraryError, match="gain"):
        helper.call("fail", within_s=30)
    pid = helper.call("pid", within_s=30)
    del helper
    assert ends(pid)


def test_one_that_hangs_is_killed_and_stays_an_error(helper):
    pid = helper.call("pid", within_s=30)
    with pytest.raises(BeltsortError, match=r"a library gave no answer for 0\.2 s"):
        helper.call("hang", within_s=0.2)
    assert ends(pid)
    with pytest.raises(BeltsortError, match="a library has ended"):
        helper.call("pid", within_s=30)


def test_one_that_hangs_ends_with_a_line_that_is_killed(served, tmp_path):
    line = (
        f"import sys; sys.path.append({str(tmp_path / 'system')!r})\n"
        "from served import Served; from models.base.helper import *\n"
        "Helper(Served, system_python(), '', '').call('hang', within_s=600)"
    )
    with subprocess.Popen([sys.executable, "-c", line], stderr=subprocess.PIPE) as process:
        pid = int(process.stderr.readline())
        process.kill()
    assert ends(pid)


@pytest.mark.parametrize(
    ("python", "cause"), [("/absent/python", "did not start: No such file"), ("false", r"ended \(status 1\)")]
)
def test_a_python_that_does_not_work_is_named(served, python, cause):
    with pytest.raises(BeltsortError, match=cause):
        Helper(served, python, "a library", "Install it.")
