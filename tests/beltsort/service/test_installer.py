"""What can be known of the installer without a machine to install on; deploy/trials/ does the rest."""

import subprocess
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

DEPLOY = Path(__file__).parents[3] / "deploy"
EXTRAS = "genicam", "yolo", "onnx", "plc"


@pytest.mark.parametrize("python", ["3.10", "3.11", "3.12", "3.13"])
def test_every_dependency_is_pinned_to_a_version_that_it_allows(python):
    def holds(requirement):
        where = {"python_full_version": f"{python}.0", "python_version": python}
        return not requirement.marker or requirement.marker.evaluate(where)

    pins = [Requirement(line) for line in (DEPLOY / "pins.txt").read_text().splitlines() if line[0] != "#"]
    versions = {canonicalize_name(pin.name): next(iter(pin.specifier)).version for pin in pins if holds(pin)}
    project = pytest.importorskip("tomllib").loads((DEPLOY.parent / "pyproject.toml").read_text())["project"]
    needs = project["dependencies"] + [
        need for extra in EXTRAS for need in project["optional-dependencies"][extra]
    ]
    for need in filter(holds, map(Requirement, needs)):
        assert versions[canonicalize_name(need.name)] in need.specifier


def test_a_bundle_never_replaces_a_folder(tmp_path):
    done = subprocess.run([DEPLOY / "install.sh", "--bundle", tmp_path], capture_output=True, text=True)
    assert done.returncode == 1 and "is already there" in done.stderr


def test_the_installed_command_says_when_it_is_not_in_a_station(tmp_path):
    script = (DEPLOY / "beltsort.sh").read_text().replace("/opt/beltsort/current/venv/bin/beltsort", "true")

    def warns(*arguments):
        command = ["sh", "-c", script, "beltsort", *arguments]
        return b"no station" in subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stderr

    assert warns("teach", "nut", "--count", "5")
    assert not any([warns("status", "-c", "line.yaml"), warns("--version"), warns("init"), warns()])
    (tmp_path / "config.yaml").touch()
    assert not warns("train")
