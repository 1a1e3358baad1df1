from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from edge.faults import Fault
from edge.parts import Footprint, Part
from edge.routing.router import Routing
from edge.sorter.settings import SorterSettings
from tests.sorter_rig.ride import Ride

LABELS = ["nut", "screw", "key"]


@st.composite
def gates(draw, takes):
    pulse_ms = draw(st.sampled_from([5, 20, 80]))
    return {
        "takes": takes,
        "distance_mm": draw(st.integers(30, 600)),
        "pulse_ms": pulse_ms,
        "lead_ms": pulse_ms * draw(st.sampled_from([0.5, 0.2, 0.8])),
        "reach_mm": draw(st.sampled_from([20, 6, 60])),
        "recovery_ms": draw(st.sampled_from([0, 0, 60])),
        "follow_length": draw(st.booleans()),
        "lane_mm": draw(st.sampled_from([None, None, (0, 50), (50, 110)])),
        "length_mm": draw(st.sampled_from([None, None, (0, 15)])),
    }


@st.composite
def sorters(draw):
    takers = draw(st.lists(st.sampled_from([*LABELS, "reject"]), min_size=1, max_size=5))
    chosen = [draw(gates(takes)) for takes in takers]
    end_takes = draw(st.sampled_from([["reject"], ["reject", "key"], ["key"]]))
    if "reject" not in end_takes:
        chosen.append(draw(gates("reject")) | {"lane_mm": None, "length_mm": None})
    named = [gate | {"name": f"g{number}"} for number, gate in enumerate(chosen)]
    return SorterSettings.model_validate({"gates": named, "end_takes": end_takes})


@st.composite
def crowds(draw):
    part = st.tuples(
        st.integers(0, 150),
        st.integers(2, 20),
        st.integers(2, 20),
        st.integers(0, 90),
        st.sampled_from([*LABELS, None]),
    )
    place_mm, parts = 0, []
    for number, (gap_mm, ahead, behind, side, label) in enumerate(
        draw(st.lists(part, min_size=1, max_size=25))
    ):
        place_mm += gap_mm
        footprint = Footprint(place_mm, ahead, behind, (side, side + 10))
        parts.append(Part(number, footprint, label, None if label else "unknown", ahead + behind, 10))
    return parts


rides = st.builds(
    Ride, sorters(), crowds(), st.sampled_from([100, 400, 1000]), st.sampled_from([1 / 30, 0.1, 0.01])
)
speed_changes = st.lists(st.tuples(st.floats(0.1, 0.8), st.sampled_from([1, 0.5, 0, -0.3])), max_size=6)


def wrongly_binned(ride):
    """Parts that any edge of a gate could have sent to a good bin that is not theirs."""
    by_name = {gate.name: gate for gate in ride.settings.gates}
    wrong = []
    for bins in ride.bins(), ride.bins(by_edge=True):
        for part, name in zip(ride.parts, bins, strict=True):
            gate = by_name.get(name)
            takes = gate.takes if gate else ride.settings.end_takes
            fits = not gate or not gate.length_mm or part.length_mm <= gate.length_mm[1]
            if "reject" not in takes and not (part.label in takes and fits):
                wrong.append((part.id, name))
    return wrong


def check_that_no_wrong_part_is_silent(ride):
    warned = {fault.name for fault in ride.faults.active} & {"reject_missed", "belt_unchecked"}
    assert [(part, gate) for part, gate in wrongly_binned(ride) if gate or not warned] == []


@settings(max_examples=150)
@given(rides, speed_changes)
def test_each_part_has_one_outcome_and_none_enters_a_wrong_good_bin(ride, changes):
    for seconds, share in changes:
        ride.go(seconds, share * ride.speed_mm_s)
    ride.go_to_the_end()
    assert Counter(outcome.id for outcome in ride.outcomes) == Counter(part.id for part in ride.parts)
    check_that_no_wrong_part_is_silent(ride)


@settings(max_examples=150)
@given(rides)
def test_a_part_recorded_as_sorted_is_in_that_bin(ride):
    ride.go_to_the_end()
    for (gate, reason), fell in zip(ride.story, ride.bins(), strict=True):
        assert reason or gate == fell


@settings(max_examples=100)
@given(
    rides, st.lists(st.tuples(st.floats(0.1, 1), st.floats(0.1, 1), st.booleans()), min_size=1, max_size=3)
)
def test_faults_and_lost_frames_let_no_wrong_part_through(ride, troubles):
    for calm_s, trouble_s, is_fault in troubles:
        ride.go(calm_s)
        if is_fault:
            ride.faults.report(Fault("lamp", "It is dark.", "Mend it."))
        ride.go(trouble_s, seen=is_fault)
        ride.faults.clear("lamp")
    ride.go_to_the_end()
    assert max(Counter(outcome.id for outcome in ride.outcomes).values(), default=1) == 1
    check_that_no_wrong_part_is_silent(ride)


@settings(max_examples=100)
@given(rides, st.floats(0, 2))
def test_the_end_of_a_clip_gives_each_decided_part_one_outcome(ride, seconds):
    ride.go(seconds)
    ride.finish()
    decided = [part.id for part in ride.parts if part.footprint.travel_mm <= ride.belt.travels[-1]]
    assert sorted(outcome.id for outcome in ride.outcomes) == decided
    assert ride.router.finish() == Routing([], [], [])
