import json
from dataclasses import replace

import av
import cv2
import pytest

from edge.sim.camera import SimCamera
from tests.stories import SMALL

FIELDS = (
    "id time t x y label confidence reason gate fire_t length_mm width_mm model defects coasted confirmed"
)
GATE = "sorter: {gates: [{name: out, takes: [reject], distance_mm: 300, pulse_ms: 20}]}\n"


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("clips") / "café belt.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), SMALL.fps, SMALL.size)
    for frame in SimCamera(replace(SMALL, count=6, single_file_mm=30)):
        writer.write(frame.image)
    writer.release()
    return path


def records_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_it_counts_with_no_config_and_shows_its_work(beltsort, clip, tmp_path):
    done = beltsort("replay", clip, "--parts", "parts.jsonl", "--annotate", "seen.MP4", "--stages", "stages")
    assert done.stdout.startswith("6 parts crossed the datum line")
    records = records_in(tmp_path / "parts.jsonl")
    assert [list(record) for record in records] == [FIELDS.split()] * 6
    assert {(record["label"], record["length_mm"], record["gate"]) for record in records} == {(None,) * 3}
    with av.open(tmp_path / "seen.MP4") as seen, av.open(clip) as source:
        assert seen.streams.video[0].frames == source.streams.video[0].frames
    assert len(list((tmp_path / "stages").glob("*.jpg"))) > 10


def test_it_times_gates_with_no_port_and_notices_a_change(beltsort, clip, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("belt: {mm_per_px: 0.4}\n" + GATE)
    beltsort("replay", clip, "--parts", "before.jsonl")
    for record in records_in(tmp_path / "before.jsonl"):
        assert record["fire_t"] - record["t"] == pytest.approx(300 / SMALL.speed_mm_s - 0.01, abs=0.008)
    before = tmp_path / "before.jsonl"
    before.write_bytes(b"\xef\xbb\xbf" + before.read_bytes().replace(b"\n", b"\r\n"))
    assert "All 6 are as in" in beltsort("replay", clip, "--expect", before).stdout
    config.write_text("belt: {mm_per_px: 0.4}\n" + GATE.replace("300", "320"))
    assert beltsort("replay", clip, "--expect", before, ok=False).stdout.count("fire_t was") == 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.mp4"], "no video or folder"),
        ([""], "argument is empty"),
        (["CLIP", "--expect", "absent.jsonl"], "Error: absent.jsonl: No such file"),
        (["CLIP", "-c", "."], "is a folder"),
        (["usb:0"], "beltsort record"),
        (["CLIP", "--annotate", "CLIP"], "would destroy"),
        (["CLIP", "--annotate", "seen.txt"], ".mp4"),
        (["CLIP", "--expect", "CLIP"], "line 1"),
    ],
)
def test_a_mistake_is_named(beltsort, clip, arguments, message):
    size = clip.stat().st_size
    assert message in beltsort("replay", *(clip if a == "CLIP" else a for a in arguments), ok=False).stderr
    assert clip.stat().st_size == size


def test_a_photo_is_no_empty_belt(beltsort, tmp_path):
    cv2.imwrite(str(tmp_path / "part.JPG"), SimCamera(SMALL).read().image)
    assert "one photo" in beltsort("replay", "part.JPG", ok=False).stderr


def test_a_folder_of_clips_can_be_taught(beltsort, clip):
    assert "Taught mixed" in beltsort("teach", "mixed", clip.parent).stdout
