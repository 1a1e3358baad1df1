import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    os.environ["PYTHONWARNINGS"] = ",".join(config.getini("filterwarnings"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets that docs/benchmarks.md describes."""
    folder = os.environ.get("BELTSORT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("BELTSORT_DATA names no folder of real data")
    return Path(folder).resolve()


@pytest.fixture
def system_library(tmp_path, monkeypatch):
    """Installs a module, given as text, for helpers alone. Debian's Python 3.11 with NumPy 1 runs them."""
    has_numpy = subprocess.run("/usr/bin/python3 -c 'import numpy'", shell=True, capture_output=True)
    python = "/usr/bin/python3" if has_numpy.returncode == 0 else sys.executable
    folder = tmp_path / "system"
    folder.mkdir()
    (folder / "python").write_text(f'#!/bin/sh\nPYTHONPATH="{folder}" exec "{python}" -B "$@"\n')
    (folder / "python").chmod(0o755)
    monkeypatch.setenv("BELTSORT_SYSTEM_PYTHON", str(folder / "python"))
    return lambda name, text: (folder / f"{name}.py").write_text(text)


@pytest.fixture
def beltsort(tmp_path):
    """Runs the command in an empty folder, as a user would."""

    def run(*arguments, ok=True):
        command = [sys.executable, "-m", "beltsort", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert "Traceback" not in done.stderr, done.stderr
        assert ok is None or (done.returncode == 0) == ok, done.stdout + done.stderr
        return done

    return run
