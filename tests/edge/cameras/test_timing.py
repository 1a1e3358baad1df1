import numpy as np
import pytest

from edge.cameras.live import DeviceClock, GapCounter, kernel_time


@pytest.mark.parametrize("drift", [-1e-4, 0, 1e-4])
def test_a_drifting_clock_is_followed_through_jitter_and_a_stall(drift):
    taken = 1000 + np.arange(30 * 600) / 30
    arrived = taken + 0.004 + np.random.default_rng(0).exponential(0.003, len(taken))
    arrived[9000:9015] = arrived[9015]
    clock = DeviceClock()
    mapped = np.array([clock.to_host(t * (1 + drift) - 77, at) for t, at in zip(taken, arrived, strict=True)])
    assert np.abs(mapped - taken - 0.004)[30:].max() < 0.0015


def test_a_clock_that_stands_or_runs_slow_is_not_believed():
    assert DeviceClock().to_host(0.0, 50.0) is None
    slow = DeviceClock()
    assert [slow.to_host(1 + frame / 240, 50 + frame / 30) for frame in range(100)][-1] is None


def test_a_clock_that_starts_again_is_followed():
    clock = DeviceClock()
    clock.to_host(900.0, 50.0)
    assert clock.to_host(0.01, 50.03) == pytest.approx(50.03)


def test_gaps_in_capture_times_count_as_dropped_frames():
    gaps = GapCounter()
    assert [gaps.dropped_before(n / 30) for n in (0, 1.1, 2, 2.9, 5, 6, 21, 22)] == [0, 0, 0, 0, 1, 0, 14, 0]


def test_a_driver_on_another_clock_is_not_believed():
    assert [kernel_time(stamp, 500.0) for stamp in (499.5, 0.0, 1.8e9)] == [499.5, 500.0, 500.0]
