"""Tilted cameras, banded light, belts that run back, and views that must be studied."""

import itertools
import json
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml

from edge.cameras.camera import Frame
from edge.cameras.recording import Recorder
from edge.sim.camera import SimCamera
from edge.vision.geometry import Geometry
from edge.vision.pipeline import Vision
from edge.vision.scene import study_scene
from edge.vision.settings import SegmentationSettings
from tests.stories import SMALL, tell

PACKED = replace(SMALL, kinds=("coin",), in_view=60, gap_mm=0.5, touching=0.5, loaded=True, size=(480, 300))


@pytest.mark.parametrize(("belt", "direction", "tilt"), [("rubber", "up", -0.2), ("modular", "right", 0.2)])
def test_a_tilted_camera_needs_no_board(belt, direction, tilt):
    told = tell(replace(SMALL, belt=belt), count=15, direction=direction, tilt=tilt)
    told.assert_each_part_has_one_record()
    assert max(told.score.aim_errors_mm) < 1.5
    assert np.median(told.score.length_errors_px) < 1.5


def test_a_tilt_that_a_smooth_belt_hides_is_read_from_its_parts():
    told = tell(replace(SMALL, belt="smooth"), count=30, tilt=0.2)
    late = [(part, record) for part, record in told.score.matches if part.t > 3]
    assert len(late) == sum(part.t > 3 for part in told.camera.parts) > 15
    assert all(record.t == pytest.approx(part.t, abs=0.01) for part, record in late)
    assert all(record.length_mm == pytest.approx(part.length_mm, abs=1.5) for part, record in late)


def test_frames_that_are_lost_unnoticed_do_not_change_the_speed():
    numbers, speeds = itertools.count(), []

    def lose(frame):
        lost = round(frame.t * SMALL.fps) % 47 in (30, 31)
        return None if lost else replace(frame, t=next(numbers) / SMALL.fps)

    vision = Vision(SMALL.geometry, SegmentationSettings())
    for frame in filter(None, map(lose, SimCamera(replace(SMALL, seconds=6)))):
        if belt := vision.see(frame).belt:
            speeds.append(belt.speed_mm_s)
    assert speeds == pytest.approx([SMALL.speed_mm_s] * len(speeds), rel=0.01)


def test_a_belt_that_reverses_by_three_views_counts_no_part_twice():
    told = tell(count=24, speeds=((0, 1), (3, 1), (3.2, -1), (7.6, -1), (7.8, 1)))
    told.assert_each_part_has_one_record()
    assert told.faults == {}


def test_a_camera_that_was_refitted_upside_down_is_a_fault():
    assert "belt_backwards" in tell(seconds=3, direction="left", belt={"direction": "right"}).faults


def test_parts_that_are_all_cut_off_stop_a_running_line():
    def cropped(frame):
        return replace(frame, image=frame.image[160:200].copy())

    assert "parts_cut_off" in tell(kinds=["coin"], in_view=30, seconds=8, edit=cropped).faults


def recorded(path, scene):
    """Gives the number of parts that cross the datum line in the clip."""
    camera = SimCamera(scene)
    with closing(Recorder(path, SimCamera(scene).read(), scene.fps, lossy=True)) as recorder:
        for frame in camera:
            recorder.write(frame)
    return sum(0 <= part.t <= camera.t for part in camera.parts)


def test_a_replay_that_begins_with_a_jog_backwards_finds_the_direction(beltsort, tmp_path):
    count = recorded(tmp_path / "jog.avi", replace(SMALL, count=20, speeds=((0, -1), (1, -1), (1.2, 1))))
    assert json.loads(beltsort("replay", "jog.avi", "--json").stdout) == {
        "count": count,
        "trusted": True,
        "faults": [],
    }


def fruit(seconds=5, size=(360, 240)):
    """Balls in touching rows on a slatted belt between cluttered sides. Gives the frames and the count."""
    rng, (width, height), step = np.random.default_rng(0), size, 5
    length = width + step * 30 * seconds
    belt = np.zeros((height, length, 3), np.uint8) + np.uint8(70 + 60 * (np.arange(length) % 14 < 5))[:, None]
    centres = [(x + int(rng.integers(-2, 3)), y) for x in range(20, length, 35) for y in (69, 103, 137, 171)]
    centres = [centre for centre in centres if rng.random() < 0.8]
    for centre in centres:
        colour = np.array([40, 130, 230]) * rng.uniform(0.85, 1.05)
        for radius in range(17, 0, -1):
            cv2.circle(
                belt, centre, radius, (colour * (1 - (radius / 17) ** 2 / 3)).tolist(), -1, cv2.LINE_AA
            )
    sides = cv2.resize(rng.integers(0, 255, (12, 18, 3), np.uint8), size, interpolation=cv2.INTER_NEAREST)
    frames = []
    for number in range(30 * seconds):
        image = sides.copy()
        image[45:195] = belt[45:195, step * number :][:, :width]
        frames.append(Frame(cv2.add(image, rng.integers(0, 4, image.shape, np.uint8)), number / 30))
    boxes = [(x - 17, y - 17, 35, 35) for x, y in centres if 100 < x < 200][:2]
    last = width / 2 + step * (len(frames) - 1)
    return frames, boxes, sum(width / 2 < x < last for x, _ in centres)


@pytest.fixture(scope="module")
def fruit_clip(tmp_path_factory):
    path, (frames, boxes, count) = tmp_path_factory.mktemp("fruit") / "fruit.avi", fruit()
    with closing(Recorder(path, frames[0], 30)) as recorder:
        for frame in frames:
            recorder.write(frame)
    return path, [word for box in boxes for word in ("--part", ",".join(map(str, box)))], count


def test_a_packed_belt_is_doubted_until_its_parts_are_boxed(fruit_clip, beltsort, tmp_path):
    clip, boxes, count = fruit_clip
    (tmp_path / "config.yaml").write_text(yaml.safe_dump({"camera": {"roi": [0, 20, 360, 200]}}))
    alone = json.loads(beltsort("replay", clip, "--json").stdout)
    assert not alone["trusted"]
    assert "calibrate parts" in alone["faults"][0]["remedy"]
    assert "calibrate parts" in beltsort("calibrate", clip, ok=False).stderr
    assert "calibrate parts" in beltsort("check", clip, ok=False).stdout

    beltsort("calibrate", "parts", clip, "--frame", 0, *boxes)
    assert json.loads(beltsort("replay", clip, "--json").stdout) == {
        "count": count,
        "trusted": True,
        "faults": [],
    }

    (tmp_path / "config.yaml").write_text(yaml.safe_dump({"camera": {"roi": [0, 30, 360, 190]}}))
    assert "forget parts" in beltsort("replay", clip, ok=False).stderr
    [scene] = tmp_path.rglob("scenes/*.npz")
    scene.write_bytes(scene.read_bytes()[:500])
    assert "cannot be read" in beltsort("replay", clip, ok=False).stderr
    beltsort("calibrate", "forget", "parts")
    beltsort("calibrate", "parts", clip, "--frame", 0, *boxes)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--part", "1,2,3"], "is not a box"),
        (["--part", "500,20,30,30"], "outside the ROI"),
        (["--part", "100,100,2,30"], "too small"),
        (["--part", "100,100,30,30", "--frame", 150], "only 150 frames"),
    ],
)
def test_a_bad_box_is_named(fruit_clip, beltsort, arguments, said):
    assert said in beltsort("calibrate", "parts", fruit_clip[0], *arguments, ok=False).stderr


def studied(scene, kinds):
    """Boxes one part of each kind in the middle of the clip."""
    camera = SimCamera(scene)
    frames, boxes = list(camera), {}
    frame = len(frames) // 2
    for part in camera.parts:
        x, _ = camera.position(part, frames[frame].t)
        along = np.array([-part.footprint.behind_mm, part.footprint.ahead_mm]) / scene.mm_per_px + x
        across = np.array(part.footprint.across_mm) / scene.mm_per_px
        if part.label in kinds and along[0] > 5 and along[1] < scene.size[0] - 5 and not part.flaw:
            boxes[part.label] = tuple(map(int, (along[0], across[0], np.ptp(along) + 2, np.ptp(across) + 2)))
    return study_scene(frames, Geometry(), list(boxes.values()), frame)


def test_a_studied_belt_times_its_gates_through_a_stop():
    scene = studied(replace(PACKED, seconds=3), ["coin"])
    speeds = ((0, 1), (1, 1), (1.3, 0), (3, 0), (3.3, 1))
    told = tell(PACKED, study=scene, count=120, seed=1, speeds=speeds)
    missed = [part for part in told.score.missed if part.t > 0]
    assert (missed, told.score.phantoms, told.faults) == ([], [], {})
    assert np.quantile(told.score.aim_errors_mm, 0.95) < 1.5


def test_boxed_parts_of_unlike_sizes_and_shapes_each_stay_whole():
    scene = studied(replace(SMALL, seconds=5, in_view=9), ["coin", "key", "screw"])
    tell(study=scene, count=40, in_view=9).assert_each_part_has_one_record()


def test_a_stranger_is_seen_on_a_studied_belt():
    scene = studied(replace(SMALL, kinds=("coin",), seconds=3), ["coin"])
    told = tell(study=scene, count=20, kinds=("coin", "coin-28-copper", "nut-m12", "washer-m16"), seed=2)
    told.assert_each_part_has_one_record()
