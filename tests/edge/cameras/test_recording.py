from contextlib import closing

import cv2
import numpy as np
import pytest

from edge.cameras import recording
from edge.cameras.camera import Frame
from edge.cameras.playback import VideoFile
from edge.cameras.recording import Recorder
from edge.cameras.sources import frames
from models.base.errors import BeltsortError


def captured(shape, count=12):
    rng = np.random.default_rng(0)
    times = 5000 + np.cumsum(rng.uniform(0.001, 0.07, count))
    return [
        Frame(rng.integers(0, 256, shape, np.uint8), t, number % 3, None if number == 2 else number * 1.7)
        for number, t in enumerate(times)
    ]


def record(path, live, **options):
    with closing(Recorder(path, live[0], 30, **options)) as recorder:
        for frame in live:
            recorder.write(frame)


def play(path):
    with closing(VideoFile(path)) as video:
        return list(frames(video))


@pytest.mark.parametrize("shape", [(48, 64), (48, 64, 3), (51, 67), (51, 67, 3)])
def test_a_recording_keeps_every_pixel_time_and_count(tmp_path, shape):
    live = captured(shape)
    record(tmp_path / "shift.avi", live)
    for before, after in zip(live, play(tmp_path / "shift.avi"), strict=True):
        assert np.array_equal(before.image, after.image)
        assert (after.t, after.dropped, after.encoder_mm) == (
            before.t - live[0].t,
            before.dropped,
            before.encoder_mm,
        )


@pytest.mark.parametrize("lossy", [False, True])
def test_other_programs_play_it(tmp_path, lossy):
    live = captured((48, 64, 3))
    record(tmp_path / "shift.avi", live, lossy=lossy)
    player = cv2.VideoCapture(str(tmp_path / "shift.avi"))
    for ours in play(tmp_path / "shift.avi"):
        assert np.abs(player.read()[1].astype(int) - ours.image).mean() < (10 if lossy else 1e-9)


def test_a_power_cut_anywhere_costs_only_the_torn_frame(tmp_path):
    live, ends = captured((48, 64, 3)), []
    with closing(Recorder(tmp_path / "shift.avi", live[0], 30)) as recorder:
        for frame in live:
            recorder.write(frame)
            ends.append((tmp_path / "shift.avi").stat().st_size)
        unfinished = (tmp_path / "shift.avi").read_bytes()
    for length in range(ends[0], ends[-1], 2903):
        for zeros in (0, 20_000):  # some file systems pad what they had not yet written
            (tmp_path / "cut.avi").write_bytes(unfinished[:length] + bytes(zeros))
            played = play(tmp_path / "cut.avi")
            assert len(played) == sum(end <= length for end in ends)
            assert np.array_equal(played[-1].image, live[len(played) - 1].image)


def test_a_later_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(recording, "VERSION", 2)
        record(tmp_path / "shift.avi", captured((48, 64)))
    with pytest.raises(BeltsortError, match="format version 2"):
        play(tmp_path / "shift.avi")
