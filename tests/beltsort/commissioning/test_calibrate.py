import json
import re
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from beltsort.config import load_config
from beltsort.service.station import FrameSizeKeeper
from beltsort.wiring import load_geometry, open_source
from calibration.scale import SQUARES, board
from edge.calibration import load_calibration
from edge.cameras.camera import Frame
from edge.cameras.live import LiveCamera
from edge.sim.camera import SimCamera
from edge.sim.scene import Mishap, Placed, Scene
from models.base.pictures import read_picture, write_picture

FOLDER = Path("data/calibration")
RAILED = {"rails_mm": 15, "direction": "left", "seconds": 2.5, "loaded": True, "in_view": 3}
ONE_KEY = {"script": (Placed("key", 170),), "seconds": 1.6}


def stored():
    return load_calibration(FOLDER)


def test_calibrate_alone_finds_the_belt_and_says_what_is_left(cli, clip):
    said = cli("calibrate", clip(**RAILED))
    assert stored().roi == pytest.approx((0, 30, 480, 210), abs=4)
    assert stored().direction == "left"
    assert "FAIL" not in said and "cut off" not in said
    assert re.search("(?s)What is left.*calibrate scale.*teach.*check", said)
    assert all(read_picture(FOLDER / name).shape[1] == 480 for name in ("roi.jpg", "lighting.jpg"))


def test_an_roi_in_which_most_things_are_cut_off_is_pointed_out(cli, clip):
    on_the_edge = tuple(Placed("nut", 150 + 40 * place, across_mm=45) for place in range(6))
    footage = clip(script=on_the_edge, seconds=2.5)
    said = cli("calibrate", "roi", footage, "--box", 0, 45, 480, 180, ok=False)
    assert "reach the edge of the view" in said and "Nothing was stored" in said


def test_undo_is_offered_only_where_it_takes_back_that_step(cli, clip):
    assert "calibrate undo" in cli("calibrate", "roi", clip(**RAILED))
    assert "calibrate undo" not in cli("calibrate", "roi", clip(**RAILED))
    assert "calibrate undo" not in cli("calibrate", "forget", "gates")
    cli("calibrate", "undo")
    assert stored().name is None


def test_the_simulated_belt_needs_no_scale_and_has_no_gate_to_try(cli, configure, monkeypatch):
    gates = [{"name": "nuts", "takes": ["nut"], "distance_mm": 200}]
    configure(camera={"source": "sim"}, sim={"size": [480, 270]}, sorter={"port": "sim", "gates": gates})
    assert "+25.0 ms" in cli("calibrate", "gate", "nuts", "--late", 5, "--speed", 200)
    assert "calibrate scale" not in cli("calibrate", "--seconds", 3)
    monkeypatch.setattr(
        "beltsort.jobs.commission.gates.Keyboard", lambda: Mock(**{"line.return_value": "yes"})
    )
    assert "serves only `run`" in cli("calibrate", "gate", "nuts", "--trial", ok=False)


def test_a_failed_step_keeps_the_last_calibration_and_undo_goes_back(cli, clip):
    cli("calibrate", "roi", clip(**RAILED))
    first = stored()
    assert "No moving belt" in cli("calibrate", clip(speed_mm_s=0, seconds=1), ok=False)
    assert "within the 480×270 frame" in cli(
        "calibrate", "roi", clip(**RAILED), "--box", 0, 40, 481, 99, ok=False
    )
    assert stored() == first
    cli("calibrate", "roi", clip(**RAILED), "--box", 0, 40, 400, 190)
    assert stored().roi == (0, 40, 400, 190)
    cli("calibrate", "undo")
    assert stored() == first
    (FOLDER / "calibration.yaml").write_text("roi: [1")
    assert "calibrate undo" in cli("calibrate", clip(**RAILED), ok=False)
    cli("calibrate", "undo")
    assert stored().roi == (0, 40, 400, 190)


@pytest.mark.parametrize(
    ("line", "step"),
    [
        ("camera:\r\n  roi: [0, 0, 480, 270]", ["roi"]),
        ("belt:\r\n  direction: left", []),
        ("belt:\r\n  mm_per_px: 0.3", ["scale", "--length", 50]),
    ],
)
def test_a_key_that_would_hide_the_result_is_named_and_left_as_it_is(cli, clip, line, step):
    text = f"\ufeff# Line 4\r\n{line}  # by hand\r\n".encode()
    Path("line.yaml").write_bytes(text)
    said = cli("calibrate", "-c", "line.yaml", *step, clip(**ONE_KEY, rails_mm=15), ok=False)
    assert "line.yaml, line 3" in said
    assert (Path("line.yaml").read_bytes(), stored().name) == (text, None)


def test_the_scale_from_a_known_part_gives_true_lengths(cli, clip):
    camera = SimCamera(Scene(size=(480, 270), mm_per_px=0.5, individuals=6, **ONE_KEY))
    photo = list(camera)[28].image
    length_mm = camera.parts[0].length_mm
    write_picture(Path("key.png"), photo)
    for source in (clip(**ONE_KEY), "key.png"):
        cli("calibrate", "scale", source, "--length", length_mm)
        assert stored().mm_per_px == pytest.approx(0.5, rel=0.015)
    assert "only the known part" in cli("calibrate", "scale", clip(**RAILED), "--length", 50, ok=False)


def test_a_tilted_board_straightens_the_line_and_keeps_its_roi_on_the_belt(cli, clip):
    cli("calibrate", "board")
    assert Path("board.pdf").read_bytes().startswith(b"%PDF")
    cli("calibrate", "roi", clip(**RAILED))
    before = stored().roi
    pattern = cv2.GaussianBlur(board().generateImage([60 * count for count in SQUARES]), (0, 0), 0.8)
    tilt = cv2.getPerspectiveTransform(
        np.float32([(0, 0), (720, 0), (720, 420), (0, 420)]),
        np.float32([(30, 0), (460, 10), (460, 260), (30, 270)]),
    )
    write_picture(Path("board.png"), cv2.warpPerspective(pattern, tilt, (480, 270), borderValue=255))
    assert "corrected" in cli("calibrate", "scale", "board.png", "--board", 18)
    geometry = load_geometry(load_config(None))
    in_frame = np.array([geometry.lens.to_frame(x, y) for y, x in np.argwhere(geometry.belt_mask)[::50]])
    assert (in_frame[:, 1].min(), in_frame[:, 1].max()) == pytest.approx(
        (before[1], before[1] + before[3]), abs=3
    )
    cli("replay", clip(**RAILED), "--parts", "parts.jsonl")
    assert all(json.loads(line)["length_mm"] for line in Path("parts.jsonl").read_text().splitlines())


def test_the_focus_meter_shows_a_lens_going_soft(cli, clip):
    soft = clip(speed_mm_s=0, loaded=True, seconds=1.1, mishaps=(Mishap("defocused", 0.5),))
    assert int(re.search(r"(\d+)% of the best", cli("calibrate", "focus", soft))[1]) < 50
    assert stored().name is None


def test_record_keeps_the_source_and_overwrites_nothing(cli, clip, configure):
    configure(camera={"source": str(clip(**RAILED, dropped=0.1))})
    said = cli("record", "clips/copy.avi", "--seconds", 1)
    frames, dropped = map(int, re.search(r"(\d+) frames.* (\d+) dropped", said).groups())
    assert (dropped > 0, frames + dropped) == (True, pytest.approx(30, abs=1))
    assert "already there" in cli("record", "clips/copy.avi", ok=False)


def test_a_real_genicam_camera_is_listed_and_recorded(beltsort, tmp_path):
    producer = Path(pytest.importorskip("genicam").__file__).with_name("viky.cti")
    (tmp_path / "config.yaml").write_text(
        f"camera: {{source: 'genicam:1', producer: {producer}, timeout_s: 20}}"
    )
    assert "genicam:1  Machine Vision Games" in beltsort("cameras").stdout
    frames = int(re.search(r"(\d+) frames", beltsort("record", "ball.avi", "--seconds", 0.5).stdout)[1])
    assert cv2.VideoCapture(str(tmp_path / "ball.avi")).read()[1].shape == (400, 400, 3)
    assert 1 <= frames <= 11


class DimmableCamera(LiveCamera):
    """The simulated belt through a sensor whose brightness follows its exposure."""

    def _start(self):
        self.exposure_us = 9000.0
        self._frames = SimCamera(Scene(size=(480, 270), mm_per_px=0.5, individuals=6, loaded=True, in_view=4))

    def adjust(self, key, value=None):
        if key == "exposure_us" and value:
            self.exposure_us = round(value, -1)
        return self.exposure_us if key == "exposure_us" else None

    def _fetch(self):
        frame = self._frames.read()
        return Frame(cv2.convertScaleAbs(frame.image, alpha=self.exposure_us / 3000), frame.t + 1e9)


def test_a_live_camera_is_locked_once_and_opens_with_that_exposure(cli, monkeypatch):
    monkeypatch.setattr("edge.cameras.v4l2.V4l2Camera", DimmableCamera)
    said = cli("calibrate", "--seconds", 1.5)
    assert "locked and read back" in said
    assert "FAIL" not in said
    with closing(open_source(load_config(None))) as camera:
        assert 1000 < camera.exposure_us == stored().exposure.exposure_us < 4200
    assert "locked" not in cli("calibrate", "--seconds", 1.5)


def test_a_line_set_up_by_config_alone_keeps_to_its_first_frame_size(cli, clip):
    FrameSizeKeeper(load_config(None)).keep(640, 360)
    FrameSizeKeeper(load_config(None)).keep(480, 270)
    assert "calibrated at 640×360" in cli("replay", clip(**RAILED), ok=False)
