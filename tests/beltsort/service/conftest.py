import shutil
from dataclasses import replace

import pytest
import yaml

from beltsort.config import Config
from beltsort.jobs.self_test import SCENE, teach_and_train
from edge.sim.sorter import VirtualSorter
from edge.sorter.settings import SorterSettings
from tests.running_line import RunningLine

GATES = [
    {"name": "first", "takes": ["screw"], "distance_mm": 300, "output": 1},
    {"name": "second", "takes": ["coin"], "distance_mm": 400, "output": 2},
]


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    config = Config(data_dir=tmp_path_factory.mktemp("taught"))
    teach_and_train(config, replace(SCENE, count=15))
    return config.model_file


@pytest.fixture
def sorter(request):
    gates = getattr(request, "param", GATES)
    with VirtualSorter(SorterSettings.model_validate({"gates": gates})) as sorter:
        yield sorter


@pytest.fixture
def configure(tmp_path, model_file, sorter):
    """Writes the config of a taught line with two gates. Keywords are laid over its sections."""
    (tmp_path / "data").mkdir()
    shutil.copy(model_file, tmp_path / "data")

    def write(**changes):
        sections = {
            "camera": {"source": "sim"},
            "sim": {"size": [640, 360], "mm_per_px": 0.5, "kinds": ["screw", "coin"], "speed_mm_s": 400},
            "sorter": {"port": sorter.settings.port, "settle_s": 0, "gates": GATES},
            "web": {"listen": "127.0.0.1:0"},
        }
        for name, keys in changes.items():
            sections[name] = {**sections.get(name, {}), **keys}
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(sections))

    write()
    return write


@pytest.fixture
def start(tmp_path):
    lines = []

    def run(*arguments):
        lines.append(RunningLine(tmp_path, *arguments))
        return lines[-1]

    yield run
    for line in lines:
        line.process.kill()
        line.process.wait()
