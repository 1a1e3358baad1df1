"""The shipped unit, under a real systemd in namespaces of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from beltsort.service.client import ask
from tests.running_line import PATIENCE_S, SLOW_GATE, is_open, until

ROOT = Path(__file__).parents[3]
UNIT = ROOT / "systemd/beltsort@.service"
SYSTEMD = Path("/lib/systemd/systemd")
# A user's manager cannot change user or mask kernel files, and the sandbox would hide this Python and these
# files. deploy/trials/installer.sh runs the unit unchanged.
DROP_IN = """[Service]
User=
Group=
SupplementaryGroups=
ProtectKernelLogs=no
ProtectKernelModules=no
ProtectKernelTunables=no
ProtectHome=no
PrivateTmp=no
ReadWritePaths={folder} {checkout} {cache}
RestartSec=0
WatchdogSec=4
Environment=NUMBA_CACHE_DIR={cache}
StandardError=append:{folder}/log
"""
pytestmark = pytest.mark.skipif(not SYSTEMD.exists(), reason="systemd is not installed")


def children(pid):
    return subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout.split()


@pytest.fixture
def unit(tmp_path):
    """The unit, with this checkout for its release and `tmp_path` for the station's folder."""
    (tmp_path / "release/compiled").mkdir(parents=True)
    (tmp_path / "release/venv/bin").mkdir(parents=True)
    command = tmp_path / "release/venv/bin/beltsort"
    command.write_text(f'#!/bin/sh\nPYTHONPATH="{ROOT}" exec "{sys.executable}" -m beltsort "$@"\n')
    command.chmod(0o755)
    text = UNIT.read_text().replace("/opt/beltsort/current", f"{tmp_path}/release")
    file = tmp_path / ".config/systemd/user" / UNIT.name
    file.parent.mkdir(parents=True)
    file.write_text(text.replace("/etc/beltsort/%i", str(tmp_path)))
    return file


@pytest.fixture
def systemctl(tmp_path, unit):
    if os.geteuid() or not shutil.which("pgrep"):
        pytest.skip("a systemd of our own needs root and procps")
    drop_in = DROP_IN.format(folder=tmp_path, checkout=ROOT, cache=os.environ.get("NUMBA_CACHE_DIR", ""))
    (tmp_path / "log").touch()
    Path(f"{unit}.d").mkdir()
    Path(f"{unit}.d/test.conf").write_text(drop_in)
    unit.with_name("nothing.target").write_text("[Unit]\nDescription=nothing\n")
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "XDG_RUNTIME_DIR": "/run/user"}
    boot = f"mkdir -p /run/systemd/system /run/user; {SYSTEMD} --user --unit nothing.target; true"
    cage = subprocess.Popen([ROOT / "deploy/trials/own-cgroup.sh", "sh", "-c", boot], env=environment)

    def find_inside():
        """The first process in the namespaces, once the manager listens there."""
        assert cage.poll() is None
        inside = [pid for unshare in children(cage.pid) for pid in children(unshare)]
        return next(
            (pid for pid in inside if Path(f"/proc/{pid}/root/run/user/systemd/private").exists()), None
        )

    def run(*arguments, ok=True):
        command = [
            "nsenter",
            "-C",
            "-m",
            "-p",
            "-n",
            "-t",
            inside,
            "systemctl",
            "--user",
            *arguments,
            "beltsort@test",
        ]
        done = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=2 * PATIENCE_S
        )
        assert (done.returncode == 0) == ok, done.stderr + (tmp_path / "log").read_text()
        return done.stdout.strip()

    try:
        inside = until(find_inside)
        yield run
    finally:
        cage.terminate()
        cage.wait()


def test_the_unit_is_valid_and_well_sandboxed(unit):
    subprocess.run(["systemd-analyze", "verify", "--recursive-errors=no", "--man=no", unit], check=True)
    subprocess.run(["systemd-analyze", "security", "--offline=true", "--threshold=30", UNIT], check=True)


@pytest.mark.parametrize("sorter", [[SLOW_GATE]], ids=["slow gate"], indirect=True)
def test_start_watchdog_restart_and_stop(tmp_path, configure, sorter, systemctl):
    def show(name):
        return systemctl("show", "--value", "-p", name)

    configure(camera={"source": "usb:99"}, belt={"mm_per_px": 0.5})
    systemctl("start")  # returns on READY, although there is no camera
    until(lambda: "camera_lost" in show("StatusText"))
    until(lambda: ask(tmp_path / "data", "status")["uptime_s"] > 5)
    assert show("NRestarts") == "0", "a named fault feeds the watchdog"

    configure(sorter={"gates": [SLOW_GATE]})
    systemctl("kill", "--kill-who=main", "--signal=STOP")
    until(lambda: show("StatusText").startswith("sorting"))
    assert show("NRestarts") != "0", "a loop that hangs does not"

    (tmp_path / "config.yaml").write_text("sorter: [")
    systemctl("reload", ok=False)
    until(lambda: is_open(sorter))
    systemctl("kill", "--signal=KILL")
    until(lambda: not is_open(sorter))  # with every process dead, and no config to start on

    until(lambda: show("ActiveState") == "failed")
    assert "config.yaml, line 1" in show("StatusText")
    assert (tmp_path / "log").read_text().count("stays stopped") == 1

    configure(sorter={"port": None})
    systemctl("start", ok=False)
    assert (show("ActiveState"), "no port" in show("StatusText")) == ("failed", True)

    # What may mend itself is tried without limit.
    configure(classifier={"backend": "yolo", "deep": {"model": "not-mounted-yet/best.tflite"}})
    systemctl("start", ok=False)
    until(lambda: int(show("NRestarts")) > 6)  # systemd's usual limit is 5
    configure(sorter={"gates": [SLOW_GATE]})
    until(lambda: show("StatusText").startswith("sorting") and show("ActiveState") == "active")
    systemctl("reload")
    systemctl("stop")
    assert (show("Result"), show("ExecMainStatus")) == ("success", "0")
