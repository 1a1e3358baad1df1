import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.sorter import native_frames as frames
from edge.sorter.native_frames import ControllerClock

awkward = st.lists(
    st.sampled_from([0xC0, 0xDB, 0xDC, 0xDD, 0]) | st.integers(0, 255), min_size=1, max_size=30
).map(bytes)


@given(st.lists(st.tuples(st.binary(max_size=300) | awkward, awkward)), st.integers(1, 50))
def test_the_parser_finds_every_frame_among_any_bytes_in_any_pieces(noises_and_payloads, piece):
    stream = b"".join(noise + frames.frame(payload) for noise, payload in noises_and_payloads)
    parser, found = frames.Parser(), []
    for first in range(0, len(stream), piece):
        found += parser.feed(stream[first : first + piece])
    assert found == [payload for _, payload in noises_and_payloads]
    for payload in found:
        frames.read_status(payload)


def test_any_one_flipped_bit_loses_the_frame():
    frame = frames.fire(7, 3, 1, 2, False, 123_456_789, 200, 100)
    for bit in range(8, 8 * len(frame) - 8):
        damaged = (int.from_bytes(frame, "little") ^ 1 << bit).to_bytes(len(frame), "little")
        assert frames.Parser().feed(damaged) == []


@given(st.integers(-(2**40), 2**40), st.integers(-(2**31), 2**31 - 1))
def test_a_wrapping_counter_is_followed_both_ways(before, step):
    assert frames.unwrap((before + step) % 2**32, before) == before + step


@pytest.mark.parametrize("rate", [0.995, 1.0, 1.005])
def test_the_clock_follows_a_resonator_through_usb_jitter_and_a_wrap(rate):
    def reading(t):
        return round(2**32 - 5e6 + t * rate * 1e6) % 2**32

    clock, chance, errors_us = ControllerClock(), random.Random(1), []
    for poll in range(2000):
        t = poll / 100
        clock.observe(t, reading(t + chance.uniform(0, 0.001) + (0.008 if chance.random() < 0.05 else 0)))
        if clock.synchronised and t > 2:
            errors_us.append(frames.unwrap(clock.microseconds(t + 0.1) - reading(t + 0.1), 0))
    assert max(map(abs, errors_us)) < 200
