"""Failures of tracking and of the belt model that people report from the field."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from edge.cameras.camera import Frame
from edge.sim.conditions import under
from edge.sim.scene import Mishap, Placed
from edge.vision.geometry import Geometry
from edge.vision.odometer import Odometer
from edge.vision.pipeline import Vision
from edge.vision.settings import SegmentationSettings
from tests.stories import SMALL, tell


def at_px_per_frame(speed):
    return speed * SMALL.mm_per_px * SMALL.fps


def belt_of(belt):
    return replace(SMALL, belt=belt)


@pytest.mark.parametrize("hidden_from_s", [0.75, 0.9, 1.05, 1.2])
def test_a_part_hidden_for_ten_frames_is_counted_once(hidden_from_s):
    part = Placed("nut", 200, hidden_s=(hidden_from_s, hidden_from_s + 10 / SMALL.fps))
    tell(script=[part], seconds=2.5).assert_each_part_has_one_record(1)


def test_a_part_that_jitters_on_the_datum_line_is_counted_once():
    jitter = [(1.2 + 0.1 * step, 0.1 * (-1) ** step) for step in range(1, 30)]
    speeds = ((0, 1), (1, 1), (1.2, 0), *jitter, (4.3, 0), (4.5, 1))
    told = tell(script=[Placed("coin", 1.1 * SMALL.speed_mm_s)], speeds=speeds, seconds=6)
    told.assert_each_part_has_one_record(1)


@pytest.mark.parametrize("px_per_frame", [2, 11, 60])
def test_three_parts_abreast_give_three_records(px_per_frame):
    speed = at_px_per_frame(px_per_frame)
    abreast = [Placed("nut", 170, across_mm=across) for across in (-25, 0, 25)]
    tell(script=abreast, speed_mm_s=speed, seconds=350 / speed).assert_each_part_has_one_record(3)


def test_a_part_that_appears_where_another_left_gets_its_own_record():
    leaves, appears = Placed("nut", 160), Placed("coin", 200, hidden_s=(0, 1.3))
    told = tell(script=[replace(leaves, hidden_s=(1.3, 9)), appears], seconds=3)
    told.assert_each_part_has_one_record(2)
    assert all(
        record.length_mm == pytest.approx(part.length_mm, abs=1) for part, record in told.score.matches
    )


@pytest.mark.parametrize("datum_px", [10, 630])
def test_every_part_is_counted_with_the_datum_at_the_frames_edge(datum_px):
    told = tell(count=15, belt={"datum_px": datum_px})
    past_the_middle_s = (datum_px - 320) * SMALL.mm_per_px / SMALL.speed_mm_s
    expected = sorted(part.t + past_the_middle_s for part in told.camera.parts)
    assert sorted(record.t for record in told.records) == pytest.approx(expected, abs=0.01)
    assert {record.x for record in told.records} == {datum_px}


@pytest.mark.parametrize("px_per_frame", [2, 20])
def test_parts_in_the_first_frame_are_counted_and_leave_no_ghosts(px_per_frame):
    told = tell(count=12, loaded=True, speed_mm_s=at_px_per_frame(px_per_frame))
    told.assert_each_part_has_one_record()
    assert any(record.t < 0 for record in told.records)


@pytest.mark.parametrize("belt", ["rubber", "woven", "modular", "smooth"])
def test_an_empty_belt_has_no_parts(belt):
    assert tell(replace(SMALL, belt=belt), script=[], seconds=5, worn=belt != "smooth").records == []


def test_a_minutes_stop_with_a_part_in_view_moves_no_gate():
    speeds = ((0, 1), (0.8, 1), (1.0, 0), (61, 0), (61.2, 1))
    told = tell(script=[Placed("screw", 190)], speeds=speeds, seconds=64)
    told.assert_each_part_has_one_record(1)
    assert told.score.aim_errors_mm[0] < 1.5


def test_a_belt_that_runs_back_a_whole_view_counts_no_part_twice():
    speeds = ((0, 1), (3, 1), (3.4, -1), (5, -1), (5.4, 1))
    tell(count=20, speeds=speeds).assert_each_part_has_one_record()


@pytest.mark.parametrize(
    ("mishap", "names"),
    [("dead_lamp", {"no_light"}), ("covered", {"no_light", "belt_hidden"}), ("frozen", {"frozen_picture"})],
)
def test_a_blind_camera_is_a_fault_within_a_second(mishap, names):
    told = tell(seconds=7, mishaps=[Mishap(mishap, 3, 5)], live=True)
    assert told.faults and set(told.faults) <= names
    assert 3 <= min(told.faults.values()) < 4
    assert not told.line.faults.stopping
    assert "fault" in {record.reason for record in told.records}
    assert told.score.phantoms == []


def test_a_lamp_that_is_off_from_the_start_is_a_fault():
    assert tell(seconds=1, mishaps=[Mishap("dead_lamp", 0)]).faults.keys() == {"no_light"}


@pytest.mark.parametrize("belt", ["rubber", "smooth"])
def test_a_defocused_lens_is_a_warning(belt):
    told = tell(replace(SMALL, belt=belt), seconds=18, mishaps=[Mishap("defocused", 9)])
    assert 9 < told.faults["defocused"] < 18


def test_a_recording_may_repeat_a_picture():
    assert tell(seconds=4, mishaps=[Mishap("frozen", 2)]).faults == {}


def test_an_encoder_times_the_gates():
    told = tell(count=10, encoder=True)
    told.assert_each_part_has_one_record()
    assert max(told.score.aim_errors_mm) < 1
    assert told.faults == {}


def test_an_encoder_that_stops_counting_is_a_fault():
    told = tell(seconds=4, encoder=True, edit=lambda f: replace(f, encoder_mm=min(f.encoder_mm, 300)))
    assert told.faults.keys() == {"encoder_wrong"}


def test_something_that_stands_still_in_view_is_no_part():
    def smudged(frame):
        image = frame.image.copy()
        if frame.t > 1.5:
            image[20:50, 300:340] = np.uint8(200)
        return replace(frame, image=image)

    script = [Placed("coin", travel, across_mm=20) for travel in range(200, 1000, 100)]
    tell(script=script, seconds=7, edit=smudged).assert_each_part_has_one_record(len(script))


def test_a_checkered_belt_is_no_heap_of_parts():
    ys, xs = np.mgrid[:360, :640]
    px_per_s = SMALL.speed_mm_s / SMALL.mm_per_px

    def checkered(frame):
        dark = ((xs - frame.t * px_per_s) // 32 + ys // 32) % 2 == 0
        bare = frame.image.max(axis=2) < 70
        return replace(frame, image=np.where((dark & bare)[..., None], frame.image // 2, frame.image))

    tell(
        replace(SMALL, belt="smooth"), count=8, kinds=["coin"], edit=checkered
    ).assert_each_part_has_one_record()


def test_a_smooth_belt_that_starts_at_a_jerk_loses_no_travel():
    speeds = ((0, 0.2), (4, 0.2), (4.01, 1.5))
    told = tell(replace(SMALL, belt="smooth"), count=10, loaded=True, speeds=speeds)
    told.assert_each_part_has_one_record()
    assert max(told.score.datum_errors_mm) < 1.5


@pytest.mark.parametrize("covered", [True, False])
def test_a_cover_that_lets_light_through_is_told_from_a_dimmer_lamp_on_a_smooth_belt(covered):
    random = np.random.default_rng(0)

    def darken(frame):
        if not 3 < frame.t < 5:
            return frame
        cover = random.normal(np.median(frame.image[::9, ::9], axis=(0, 1)), 4, frame.image.shape)
        return replace(frame, image=(cover if covered else frame.image).astype(np.uint8) // 2)

    told = tell(under(SMALL, "smooth-sparse"), single_file_mm=60, seconds=7, edit=darken)
    assert set(told.faults) == ({"belt_hidden"} if covered else set())
    assert not told.line.faults.stopping


@pytest.mark.parametrize("size_flickers", [False, True])
def test_a_part_gets_a_third_view_only_if_the_first_two_disagree(size_flickers):
    def frames():
        for number in range(60):
            image = np.full((360, 640), 40, np.uint8)
            radius = 27 if size_flickers and number // 4 % 2 else 25
            yield Frame(cv2.circle(image, (16 * number - 200, 180), radius, 200, -1), number / 30)

    vision = Vision(Geometry(direction="right"), SegmentationSettings())
    [part] = [part for frame in frames() for part in vision.see(frame, every_view=False).parts]
    assert len(part.views) == 2 + size_flickers


def test_a_video_that_shows_some_frames_twice_loses_no_travel_on_a_belt_of_links():
    shown = []

    def double(frame):
        shown.append(shown[-1] if len(shown) % 6 == 5 else frame.image)
        return replace(frame, image=shown[-1])

    told = tell(belt_of("modular"), direction="up", speed_mm_s=at_px_per_frame(19), count=12, edit=double)
    assert told.line.vision.snapshot().travel_px == pytest.approx(19 * (len(shown) - 1), abs=25)


def test_a_shaking_camera_loses_no_travel_on_a_weave():
    random = np.random.default_rng(0)

    def shake(frame):
        shift = np.column_stack([np.eye(2), random.normal(0, 0.7, 2)])
        return replace(
            frame, image=cv2.warpAffine(frame.image, shift, SMALL.size, borderMode=cv2.BORDER_REFLECT)
        )

    told = tell(belt_of("woven"), speed_mm_s=at_px_per_frame(19), count=15, edit=shake)
    told.assert_each_part_has_one_record()
    assert max(told.score.aim_errors_mm) < 4


def test_a_belt_whose_travel_is_misread_is_a_fault_and_not_an_empty_belt(monkeypatch):
    measure = Odometer.measure

    def fooled(odometer, frame, **known):
        """From 2 s to 5 s, it takes each link for the next."""
        measure(odometer, frame, **known)
        if 2 < frame.t < 5:
            odometer.travel_px = 300 * frame.t - 400 * (frame.t - 2)
            odometer.speedometer.speed_px_s = -100

    monkeypatch.setattr(Odometer, "measure", fooled)
    told = tell(speed_mm_s=at_px_per_frame(10), seconds=8)
    assert told.faults and told.faults.keys() <= {"travel_misread", "parts_unsteady"}
    assert 2 < min(told.faults.values()) < 5
    assert not told.line.faults.stopping


def test_a_belt_that_is_packed_from_the_start_is_no_pattern():
    told = tell(under(SMALL, "crowded"), in_view=50, gap_mm=1.5, grey=True, count=100)
    assert len(told.score.matches) >= 95
