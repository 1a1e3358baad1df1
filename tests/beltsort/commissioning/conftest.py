from contextlib import closing
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from beltsort.cli.commands import app
from edge.cameras.recording import Recorder
from edge.sim.camera import SimCamera
from edge.sim.scene import Scene
from models.base.errors import BeltsortError

SMALL = {"size": (480, 270), "mm_per_px": 0.5, "individuals": 6}


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """Records a simulated scene, once."""
    folder, clips = tmp_path_factory.mktemp("clips"), {}

    def record(**keys):
        scene = Scene(**SMALL | keys)
        if repr(scene) not in clips:
            path = clips[repr(scene)] = folder / f"{len(clips)}.avi"
            with closing(Recorder(path, SimCamera(scene).read(), scene.fps)) as recorder:
                for frame in SimCamera(scene):
                    recorder.write(frame)
        return clips[repr(scene)]

    return record


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the command in this process, which is quicker, and gives all that it said."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, ok=True):
        result = CliRunner().invoke(app, list(map(str, arguments)))
        if not isinstance(result.exception, BeltsortError | SystemExit | None):
            raise result.exception
        said = result.output + str(result.exception or "")
        assert (result.exit_code == 0) == ok, said
        return said

    return run


@pytest.fixture
def configure(cli):
    return lambda **sections: Path("config.yaml").write_text(yaml.safe_dump(sections, sort_keys=False))
