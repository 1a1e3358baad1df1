import json
from dataclasses import replace
from pathlib import Path

import cv2
import pytest

from beltsort.config import load_config
from beltsort.jobs.replay import Replayed
from beltsort.jobs.self_test import SCENE
from beltsort.service.run import serve
from beltsort.sinks.fault_file import FaultFile
from edge.cameras.capture import Paced
from edge.faults import Fault
from edge.journal.reader import JournalReader
from edge.sim.camera import SimCamera
from edge.sim.score import score
from tests.running_line import PATIENCE_S, SLOW_GATE, is_open, until


def test_every_part_gets_one_record_and_none_a_wrong_bin(tmp_path, configure, sorter):
    camera = SimCamera(replace(SCENE, kinds=["screw", "coin", "key"], count=20, single_file_mm=40, seed=7))
    paced, replayed = Paced(camera), Replayed()
    config = load_config(tmp_path / "config.yaml")

    status = serve(config, paced, [replayed])
    records = replayed.records

    bins = sorter.bins(
        [part.footprint for part in camera.parts], lambda t: camera.travel_mm(t - paced.offset_s)
    )
    fell = {(part.label, gate) for part, gate in zip(camera.parts, bins, strict=True) if gate}
    assert fell == {("screw", "first"), ("coin", "second")}
    assert len(score(camera, records).matches) == len(records) == status["parts"] == 20
    with JournalReader(config.journal_dir) as journal:
        assert journal.summary().parts == 20


def test_a_video_with_no_gates_is_counted_and_ids_rise_through_a_restart(tmp_path, beltsort):
    video = cv2.VideoWriter(
        str(tmp_path / "belt.avi"), cv2.VideoWriter.fourcc(*"MJPG"), SCENE.fps, SCENE.size
    )
    for frame in SimCamera(replace(SCENE, count=4)):
        video.write(frame.image)
    video.release()
    (tmp_path / "config.yaml").write_text("camera: {source: belt.avi}\nweb: {listen: '127.0.0.1:0'}")

    for ids in [1, 2, 3, 4], [1, 2, 3, 4, 5, 6, 7, 8]:
        done = beltsort("run", "--parts", "parts.jsonl")
        assert "only counts" in done.stderr
        assert "Parts    4" in done.stdout
        assert [json.loads(line)["id"] for line in (tmp_path / "parts.jsonl").read_text().splitlines()] == ids


def test_gates_need_a_port_a_scale_and_a_model(tmp_path, beltsort):
    (tmp_path / "config.yaml").write_text("sorter: {gates: [{name: a, takes: [nut], distance_mm: 300}]}")
    message = beltsort("run", ok=False).stderr
    for command in "sorter.port", "beltsort calibrate scale", "beltsort teach", "beltsort train":
        assert command in message


def test_an_roi_outside_the_frame_ends_the_run(configure, beltsort):
    configure(camera={"roi": [0, 0, 2000, 300]})
    assert "640×360" in beltsort("run", ok=False).stderr


@pytest.mark.parametrize("sorter", [[SLOW_GATE]], ids=["slow gate"], indirect=True)
def test_sigterm_closes_the_gates_and_parts_on_their_way_are_recorded(configure, sorter, start):
    configure(sorter={"gates": [SLOW_GATE]})
    line = start()
    until(lambda: is_open(sorter))
    line.process.terminate()
    assert line.process.wait(PATIENCE_S) == 0
    until(lambda: not is_open(sorter))
    assert sorter.openings[-1].end - sorter.openings[-1].start < 4.9
    assert line.parts[-1]["reason"] == "fault"


def test_a_second_run_names_the_first_and_leaves_it_alone(configure, start, beltsort):
    line = start()
    line.in_state("sorting")
    assert (
        f"in use by process {line.process.pid}" in beltsort("run", "--parts", "parts.jsonl", ok=False).stderr
    )
    line.goes_on()
    assert "State    sorting" in beltsort("status").stdout
    line.stop()
    assert line.parts[0]["id"] == 1
    assert "No line is running" in beltsort("status", ok=False).stderr


def test_a_camera_whose_frame_size_has_changed_is_refused(tmp_path, configure, start, beltsort):
    producer = str(Path(pytest.importorskip("genicam").__file__).with_name("viky.cti"))
    camera = {"source": "genicam:0", "producer": producer}
    configure(camera={**camera, "size": [400, 400]}, belt={"mm_per_px": 0.5})
    line = start()
    until((tmp_path / "data/calibration/calibration.yaml").exists)
    line.stop()
    configure(camera={**camera, "size": [200, 200]}, belt={"mm_per_px": 0.5})
    assert "calibrated at 400×400" in beltsort("run", ok=False).stderr


def test_a_belt_that_has_not_moved_is_waited_for(configure, start):
    configure(sim={"speed_mm_s": 0})
    line = start()
    assert line.status_when(lambda status: status["frames"] > 30)["state"] == "learning"
    line.stop()


def test_a_latched_fault_holds_every_gate_shut_until_reset(tmp_path, configure, sorter, start, beltsort):
    FaultFile(tmp_path / "data").store([Fault("bin_suspect", "Cause.", "Remedy.", latches=True)])
    line = start()
    assert line.status_when(lambda status: status["parts"] > 1)["state"] == "fault"
    assert {part["reason"] for part in until(lambda: line.parts)} == {"fault"}
    assert not sorter.openings
    assert "Fault    bin_suspect: Cause.\n         Remedy." in beltsort("status").stdout

    assert "Cleared: bin_suspect" in beltsort("reset").stdout
    until(lambda: sorter.openings)
    line.stop()


def test_a_stopped_line_can_be_reset(tmp_path, beltsort):
    assert "No line is running" in beltsort("reset", ok=False).stderr
    FaultFile(tmp_path / "data").store([Fault("bin_full", "Cause.", "Remedy.", latches=True)])
    assert "Cleared: bin_full" in beltsort("reset").stdout
    assert not FaultFile(tmp_path / "data").latched


def test_files_that_cannot_be_written_are_warnings_and_sorting_goes_on(tmp_path, configure, sorter, start):
    (tmp_path / "data/journal").write_text("not a folder")
    line = start("--parts", "/dev/full")
    line.showing("journal_unwritable")
    line.showing("parts_file_incomplete")
    fired = len(sorter.openings)
    until(lambda: len(sorter.openings) > fired)
    line.stop()


def test_a_data_dir_that_can_hold_no_socket_is_a_warning(tmp_path, configure, sorter, start):
    (tmp_path / "data/line.sock").mkdir()
    line = start()
    until(lambda: sorter.openings)
    line.stop()
    assert "socket_down" in line.log


def test_a_killed_line_whose_good_parts_run_off_the_end_starts_again_latched(tmp_path, configure, start):
    gates = [{"name": "first", "takes": ["reject"], "distance_mm": 300, "output": 1}]
    risk = {"end_takes": ["screw", "coin"], "accept_risk": "rejects_pass_on_failure"}
    configure(sorter={"gates": gates, **risk}, sim={"speed_mm_s": 0})
    for ending, latched in ("terminate", []), ("kill", ["belt_unchecked"]):
        line = start()
        assert not line.in_state("learning")["faults"]
        getattr(line.process, ending)()
        line.process.wait(PATIENCE_S)
        assert [fault.name for fault in FaultFile(tmp_path / "data").latched] == latched
