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
def beltsort(tmp_path):
    """Runs the command in an empty folder, as a user would."""

    def run(*arguments, ok=True):
        command = [sys.executable, "-m", "beltsort", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert "Traceback" not in done.stderr, done.stderr
        assert (done.returncode == 0) == ok, done.stdout + done.stderr
        return done

    return run
