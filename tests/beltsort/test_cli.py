import signal
import subprocess
import sys

import pytest

CTRL_C_AT_IMPORT = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
module = sys.argv.pop(1)
sys.addaudithook(lambda event, it: event == "import" and it[0] == module and signal.raise_signal(2))
import beltsort.__main__
"""


@pytest.mark.parametrize("module", ["typer", "beltsort.cli.common", "pydantic"])
def test_ctrl_c_during_the_imports_ends_a_command_in_silence(tmp_path, module):
    command = [sys.executable, "-c", CTRL_C_AT_IMPORT, module, "status"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode in (-signal.SIGINT, 128 + signal.SIGINT)
    assert not done.stderr.strip()


def test_the_list_of_commands_cuts_no_summary_short(beltsort):
    for group in ([], ["calibrate"], ["samples"]):
        assert "..." not in beltsort(*group, "--help").stdout.partition("Commands:")[2]


def test_the_users_own_modules_do_not_stand_in_for_ours(beltsort, tmp_path):
    for name in ("models", "calibration", "edge"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('not ours')")
    assert "Wrote" in beltsort("init").stdout
