import json
import logging
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from beltsort.config import load_config
from beltsort.jobs.commission import footage, gates
from beltsort.jobs.commission.session import save_roi
from beltsort.wiring import load_setup
from edge.calibration import load_calibration
from edge.cameras.playback import VideoFile
from edge.sim.scene import Placed
from edge.sim.sorter import VirtualSorter
from models.base.errors import BeltsortError

KEY = (Placed("key", 170),)
JOG = {"script": KEY, "seconds": 3.4, "speeds": ((0, 1), (2.6, 1), (2.9, 0))}
TRUE_MM = 180 * 2.75 - 170


def line(distance_mm=300, port=None, **belt):
    gate = {"name": "keys", "takes": ["reject"], "distance_mm": distance_mm, "output": 1}
    return {"belt": {"mm_per_px": 0.5, **belt}, "sorter": {"gates": [gate], "port": port, "end_takes": []}}


def gate():
    return load_setup(load_config(None)).sorter.gates[0]


def fire_t(cli, video):
    cli("replay", video, "--parts", "parts.jsonl")
    (record,) = map(json.loads, Path("parts.jsonl").read_text().splitlines())
    return record["fire_t"]


def test_a_jogged_gate_stays_where_it_is_whatever_the_scale_datum_or_roi(cli, clip, configure, caplog):
    running, true_t = clip(script=KEY, seconds=3.4), (170 + TRUE_MM) / 180 - 0.010
    configure(**line(mm_per_px=0.55))
    cli("calibrate", "gate", "keys", clip(**JOG))
    assert Path("data/calibration/gate.jpg").exists()
    for belt in ({"mm_per_px": 0.55}, {}, {"datum_px": 200}):
        configure(**line(**belt))
        assert (fire_t(cli, running) - true_t) * 180 == pytest.approx(0, abs=1.5)
    assert "the scale has changed" in caplog.text
    save_roi(load_config(None), (40, 20, 400, 230), (480, 270))
    assert (fire_t(cli, running) - true_t) * 180 == pytest.approx(0, abs=1.5)


def test_an_encoders_error_of_scale_cancels(cli, clip, configure):
    sections = line()
    sections["sorter"] |= {"protocol": "native", "encoder_mm_per_count": 0.1}
    configure(**sections)
    assert "no encoder readings" in cli("calibrate", "gate", "keys", clip(**JOG), ok=False)
    cli("calibrate", "gate", "keys", clip(**JOG, encoder=True))
    sections["sorter"]["encoder_mm_per_count"] = 0.11
    configure(**sections)
    assert gate().distance_mm == pytest.approx(1.1 * TRUE_MM, abs=1)
    configure(**line())
    with pytest.raises(BeltsortError, match="encoder has come or gone"):
        gate()


def test_an_edited_distance_wins_and_says_so(cli, clip, configure, caplog):
    configure(**line())
    cli("calibrate", "gate", "keys", clip(**JOG))
    configure(**line(distance_mm=450))
    with caplog.at_level(logging.WARNING):
        assert gate().distance_mm == 450
    assert "calibrate gate" in caplog.text


def test_a_new_resolution_never_moves_a_gate_unannounced(cli, clip, configure):
    larger = clip(size=(640, 360), mm_per_px=0.375, seconds=1.5, loaded=True)
    configure(**line())
    cli("calibrate", "gate", "keys", clip(**JOG))
    assert "calibrated at 480×270" in cli("replay", larger, ok=False)
    assert "from 480×270 to 640×360" in cli("calibrate", "lighting", larger, ok=False)
    assert "belt.mm_per_px (config.yaml, line 2)" in cli("calibrate", larger, ok=False)
    configure(**line(mm_per_px=None))
    assert "FAIL  gates" in cli("calibrate", larger)
    configure(**line(mm_per_px=0.375))
    with pytest.raises(BeltsortError, match="Gate keys was measured before"):
        gate()
    cli("calibrate", "forget", "gates")
    assert gate().distance_mm == 300


def test_a_new_scale_asks_whether_the_camera_moved(cli, clip, configure):
    configure(**line(mm_per_px=None))
    cli("calibrate", "scale", clip(**JOG), "--length", 55)
    cli("calibrate", "gate", "keys", clip(**JOG))
    before_mm = gate().distance_mm
    assert "--moved" in cli("calibrate", "scale", clip(**JOG), "--length", 60.5, ok=False)
    cli("calibrate", "scale", clip(**JOG), "--length", 60.5, "--not-moved")
    assert gate().distance_mm == pytest.approx(1.1 * before_mm, rel=1e-3)
    cli("calibrate", "scale", clip(**JOG), "--length", 55, "--moved")
    with pytest.raises(BeltsortError, match="measured before"):
        gate()


@pytest.mark.parametrize(
    ("scene", "distance_mm", "cause"),
    [
        ({"script": KEY, "seconds": 3.4}, 300, "still moving"),
        (JOG | {"belt": "smooth"}, 300, "too smooth"),
        (JOG | {"script": ()}, 300, "No whole part"),
        (JOG | {"script": (*KEY, Placed("nut", 190, 40))}, 300, "Several parts"),
        (JOG, 900, "line 8"),
    ],
)
def test_a_jog_that_cannot_be_trusted_stores_nothing(cli, clip, configure, scene, distance_mm, cause):
    configure(**line(distance_mm))
    assert cause in cli("calibrate", "gate", "keys", clip(**scene), ok=False)
    assert load_calibration(Path("data/calibration")).name is None


def test_live_one_part_measures_gate_after_gate(cli, clip, configure, monkeypatch):
    stops = ((0, 1), (1.9, 1), (2.1, 0), (2.5, 0), (2.7, 1), (3.3, 1), (3.5, 0))
    video = VideoFile(clip(script=KEY, seconds=4, speeds=stops))
    sections = line()
    sections["sorter"]["gates"].append({"name": "near", "takes": ["key"], "distance_mm": 200})
    configure(**sections)
    enters = (None if number not in (5, 72, 115) else "" for number in range(1, 999))
    monkeypatch.setattr(footage, "open_camera", lambda *_: video)
    monkeypatch.setattr(footage, "time", SimpleNamespace(monotonic=lambda: 0))
    monkeypatch.setattr(gates.Keyboard, "line", lambda _: next(enters))
    assert "press Enter again" in cli("calibrate", "gate")
    distances = [each.distance_mm for each in load_setup(load_config(None)).sorter.gates]
    assert distances == pytest.approx([180 * 2.8 - 170, 180 * 2.0 - 170], abs=1.5)


def test_early_and_late_add_up_as_a_time(cli, clip, configure):
    configure(**line())
    cli("calibrate", "gate", "keys", clip(script=KEY, seconds=3.4), "--late", 9)
    assert gate().lead_ms == pytest.approx(10 + 50, abs=0.5)
    cli("calibrate", "gate", "keys", clip(**JOG), "--early", 30, "--speed", 400)
    assert gate().lead_ms == pytest.approx(10 + 50 - 75, abs=0.5)


@pytest.mark.parametrize("consent", ["no", "yes"])
def test_the_trial_fires_only_after_a_yes(cli, configure, consent):
    sections = line(distance_mm=200) | {
        "camera": {"source": "sim"},
        "sim": {"size": [480, 270], "mm_per_px": 0.5},
    }
    configure(**sections)
    with VirtualSorter(load_config(None).sorter) as sorter:
        sections["sorter"] |= {"port": sorter.settings.port, "settle_s": 0}
        configure(**sections)
        command = [sys.executable, "-m", "beltsort", "calibrate", "gate", "--trial"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(command, text=True, **pipes) as trial:
            print(consent, file=trial.stdin, flush=True)
            assert any(re.search("gate opened|Nothing was fired", said) for said in trial.stderr)
            trial.communicate("wrong\n4,5 mm late\n\n", timeout=120)
    if consent == "no":
        assert (trial.returncode, sorter.heard) == (1, [])
    else:
        assert (trial.returncode, bool(sorter.openings)) == (0, True)
        assert gate().lead_ms == pytest.approx(10 + 25, abs=1)
