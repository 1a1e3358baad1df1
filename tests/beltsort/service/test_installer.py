"""What can be known of the installer without a machine to install on; deploy/trials/ does the rest."""

import subprocess
import tomllib
from itertools import chain
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

DEPLOY = Path(__file__).parents[3] / "deploy"
PROJECT = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())["project"]


def test_every_dependency_is_pinned_to_a_version_that_it_allows():
    pins = [Requirement(line) for line in (DEPLOY / "pins.txt").read_text().splitlines() if line[0] != "#"]
    assert not any(pin.url for pin in pins)
    versions = {canonicalize_name(pin.name): next(iter(pin.specifier)).version for pin in pins}
    for need in map(Requirement, chain(PROJECT["dependencies"], *PROJECT["optional-dependencies"].values())):
        version = versions.get(canonicalize_name(need.name))
        assert need.name == "beltsort" or (version and version in need.specifier), f"{need}: run make pins"


def test_make_and_the_installer_want_the_same_python():
    assert PROJECT["requires-python"] == f">={(DEPLOY.parent / '.python-version').read_text().strip()}"


def test_a_python_that_cannot_be_fetched_leaves_nothing_behind(tmp_path):
    (tmp_path / "micromamba").symlink_to("/bin/false")
    command = [DEPLOY / "fetch.sh", "python", tmp_path / "tools/python"]
    done = subprocess.run(command, env={"PATH": f"{tmp_path}:/usr/bin:/bin"}, capture_output=True, text=True)
    assert done.returncode == 1 and "could not fetch Python 3." in done.stderr
    assert not any((tmp_path / "tools").iterdir())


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
