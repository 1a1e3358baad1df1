import pytest

from edge.vision.crossings import Crossings
from edge.vision.speedometer import Speedometer


def test_a_place_is_crossed_when_the_belt_first_gets_there():
    crossings = Crossings(t=0, speed_px_s=10, span_px=1000)
    for t, travel_px in enumerate([0, 10, 20, 20, 20, 15, 20, 30]):
        crossings.add(t, travel_px)
    times = [crossings.time_of(place, speed_px_s=10) for place in (-5, 15, 25, 50)]
    assert times == pytest.approx([-0.5, 1.5, 6.5, 9])


def test_the_speed_follows_a_stop_within_two_frames():
    speedometer = Speedometer()
    for frame in range(30):
        speedometer.read(frame / 30, 10.0 * min(frame, 27))
    assert speedometer.speed_px_s == 0


def test_a_doubled_frame_is_no_stop():
    speedometer = Speedometer()
    for frame in range(30):
        speedometer.read(frame / 30, 10.0 * min(frame, 28))
    assert speedometer.speed_px_s == pytest.approx(300, rel=0.1)


def test_one_bad_last_reading_does_not_set_the_coasting_speed():
    speedometer = Speedometer()
    for frame in range(30):
        speedometer.read(frame / 30, 10.0 * frame + 4 * (frame == 29))
    speedometer.coast()
    assert speedometer.speed_px_s == pytest.approx(300)


@pytest.mark.parametrize(
    ("frames", "glimpsed_px_s", "coasts_px_s"), [(6, 309, 300), (3, 0, 300), (6, 150, 150)]
)
def test_a_glimpse_changes_the_coasting_speed_only_if_it_plainly_differs(frames, glimpsed_px_s, coasts_px_s):
    speedometer = Speedometer()
    for frame in range(30):
        speedometer.read(frame / 30, 10 * frame)
    speedometer.coast()
    for frame in range(frames):
        speedometer.read(2 + frame / 30, 600 + glimpsed_px_s * frame / 30)
    speedometer.coast()
    assert speedometer.speed_px_s == pytest.approx(coasts_px_s)
