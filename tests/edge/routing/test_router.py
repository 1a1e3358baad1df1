import pytest

from calibration.budget import least_distance_mm
from edge.faults import Fault
from edge.parts import Footprint, Part
from edge.routing.router import Router
from edge.sorter.settings import SorterSettings
from tests.sorter_rig.ride import Ride
from tests.sorter_rig.yields import could_be_sorted, feed, layout

LAMP = Fault("lamp", "It is dark.", "Mend it.")
NUTS = {"name": "nuts", "takes": ["nut"], "distance_mm": 300}
SCREWS = {"name": "screws", "takes": ["screw"], "distance_mm": 500}
OUT = {"name": "out", "takes": ["reject"], "distance_mm": 300}


def sorter(*gates, **keys):
    return SorterSettings.model_validate({"gates": gates, **keys})


def reject_layout(**keys):
    return sorter(OUT, end_takes=["nut"], **{"protocol": "native"} | keys)


def parts(*placed):
    """Each is a label, a place, and optionally a length and a side."""

    def part(number, label, place_mm, length_mm=10, side_mm=20):
        footprint = Footprint(place_mm, length_mm / 2, length_mm / 2, (side_mm, side_mm + 10))
        return Part(number, footprint, label, None if label else "unknown", length_mm, 10)

    return [part(number, *each) for number, each in enumerate(placed)]


def fault_names(ride):
    return [fault.name for fault in ride.faults.active]


def test_each_part_goes_to_its_gate_and_the_rest_off_the_end():
    belt = parts(("nut", 100), ("screw", 200), (None, 300), ("key", 400))
    ride = Ride(sorter(NUTS, SCREWS), belt).go_to_the_end()
    assert ride.story == [("nuts", None), ("screws", None), (None, "unknown"), (None, "unrouted")]
    assert ride.bins() == ["nuts", "screws", None, None]


@pytest.mark.parametrize(("lead", "lead_s"), [({}, 0.01), ({"lead_ms": 0}, 0), ({"lead_ms": 150}, 0.15)])
@pytest.mark.parametrize("period_s", [0.1, 1 / 240])
def test_a_gate_opens_its_lead_before_the_centroid_arrives(lead, lead_s, period_s):
    ride = Ride(sorter(NUTS | lead), parts(("nut", 123)), period_s=period_s).go_to_the_end()
    assert ride.outcomes[0].fire_t == ride.pulses[0].t == pytest.approx(423 / 500 - lead_s)


def test_a_pulse_can_follow_the_length_of_the_part():
    ride = Ride(sorter(NUTS | {"follow_length": True}), parts(("nut", 200, 50))).go_to_the_end()
    assert (ride.pulses[0].t, ride.pulses[0].duration_s) == pytest.approx((1 - 0.05 - 0.01, 0.12))


def test_gates_take_parts_by_size():
    small, large = NUTS | {"length_mm": [0, 12]}, SCREWS | {"takes": "nut", "length_mm": [12, 20]}
    ride = Ride(sorter(small, large), parts(("nut", 100, 10), ("nut", 200, 15), ("nut", 300, 25)))
    assert ride.go_to_the_end().story == [("nuts", None), ("screws", None), (None, "size")]


def test_two_jets_of_a_row_fire_in_the_same_millisecond():
    row = NUTS | {"lane_mm": [0, 50]}, SCREWS | {"distance_mm": 300, "lane_mm": [50, 100]}
    ride = Ride(sorter(*row), parts(("nut", 100, 10, 20), ("screw", 100, 10, 70))).go_to_the_end()
    assert ride.bins() == ["nuts", "screws"]
    assert ride.pulses[0].t == ride.pulses[1].t


@pytest.mark.parametrize("labels", [("nut", "screw"), ("screw", "nut")])
def test_two_kinds_side_by_side_are_both_withheld(labels):
    ride = Ride(sorter(NUTS, SCREWS), parts((labels[0], 100), (labels[1], 105, 10, 60))).go_to_the_end()
    assert ride.story == [(None, "too_close")] * 2
    assert ride.pulses == []


@pytest.mark.parametrize("side", [-1, 1])
def test_a_pulse_moves_off_centre_to_miss_a_stranger(side):
    ride = Ride(sorter(NUTS), parts(("nut", 100), (None, 100 + 15 * side))).go_to_the_end()
    assert ride.story == [("nuts", None), (None, "unknown")]
    assert ride.bins(by_edge=True) == ride.bins() == ["nuts", None]


def test_a_stranger_in_an_unbroken_file_costs_only_its_own_neighbours():
    belt = parts(
        *[(None if n == 50 else "nut", 100 + 22 * n + {49: 11, 51: -11}.get(n, 0)) for n in range(100)]
    )
    ride = Ride(sorter(NUTS), belt).go_to_the_end()
    assert [n for n, (gate, _) in enumerate(ride.story) if not gate] == [49, 50, 51]
    assert ride.bins(by_edge=True)[50] is None


def test_crowded_parts_are_caught_by_a_reject_gate_before_their_own():
    ride = Ride(sorter(OUT | {"distance_mm": 150}, NUTS, SCREWS), parts(("nut", 100), ("screw", 108, 10, 60)))
    assert ride.go_to_the_end().story == [("out", "too_close")] * 2
    assert ride.bins() == ["out", "out"]


def test_a_part_that_an_earlier_gate_sweeps_into_a_bin_that_takes_it_is_recorded_there():
    mixed = NUTS | {"name": "mixed", "takes": ["key", "nut"], "distance_mm": 200}
    ride = Ride(sorter(NUTS, mixed), parts(("key", 100), ("nut", 105, 10, 60), ("nut", 200))).go_to_the_end()
    assert ride.story == [("mixed", None), ("mixed", None), ("nuts", None)]
    assert ride.bins() == ["mixed", "mixed", "nuts"]


def test_debris_blocks_a_gate_long_after_it_has_left_the_view():
    ride = Ride(sorter(NUTS), parts(("nut", 100), ("nut", 200)))
    ride.vision.debris = [Footprint(102, 1, 1, (60, 62))]
    assert ride.go_to_the_end().story == [(None, "too_close"), ("nuts", None)]


@pytest.mark.parametrize(
    ("keys", "outcome"), [({}, (None, "travel_unsure")), ({"ramp_mm_s2": 0}, ("nuts", None))]
)
def test_a_belt_that_cannot_be_seen_sorts_only_if_its_speed_is_known_to_be_constant(keys, outcome):
    ride = Ride(sorter(NUTS, **keys), parts(("nut", 100))).go(0.4)
    ride.vision.coasting = True
    assert ride.go_to_the_end().story == [outcome]
    assert fault_names(ride) == ([] if keys else ["travel_unsure"])


@pytest.mark.parametrize("slip_mm", [-49, 49])
@pytest.mark.parametrize("lost_s", [0.15, 0.5])
def test_a_file_that_is_matched_one_part_off_after_lost_frames_fills_no_wrong_bin(slip_mm, lost_s):
    belt = parts(*[("nut" if n % 2 else None, 50 * n) for n in range(1, 40)])
    ride = Ride(sorter(NUTS), belt, 290).go(2).go(lost_s, seen=False)
    ride.vision.slip_mm = slip_mm
    ride.go_to_the_end()
    assert {part.label for part, gate in zip(belt, ride.bins(by_edge=True), strict=True) if gate} == {"nut"}
    assert ride.story[-1] == ("nuts", None)


def test_the_visions_own_doubt_withholds_the_parts_on_their_way_and_no_later_ones():
    ride = Ride(sorter(NUTS), parts(("nut", 100), (None, 150), ("nut", 400))).go(0.4)
    ride.vision.doubt_mm = 50
    assert ride.go_to_the_end().story == [(None, "travel_unsure"), (None, "unknown"), ("nuts", None)]


def test_unchecked_belt_cannot_be_reset_while_nothing_checks_it():
    ride = Ride(reject_layout(protocol="text"), parts(("nut", 100))).go(1)
    ride.faults.report(LAMP)
    assert ride.go(0.5).faults.reset() == []
    assert ride.go(1, 0).faults.reset() == []
    ride.faults.clear("lamp")
    assert [fault.name for fault in ride.go(0.2, 0).faults.reset()] == ["belt_unchecked"]


@pytest.mark.parametrize(("protocol", "confirmed"), [("text", True), ("native", True), ("lcus", False)])
def test_an_outcome_says_whether_the_sorter_confirmed_its_pulse(protocol, confirmed):
    ride = Ride(sorter(NUTS, protocol=protocol), parts(("nut", 100))).go_until(lambda ride: ride.pulses)
    ride.hear(ride.pulses[0].report())
    assert [(each.gate, each.confirmed) for each in ride.go(0.5).outcomes] == [("nuts", confirmed)]


@pytest.mark.parametrize(("gates", "cover"), [("one gate", None), ("one gate", 0.03), ("row of jets", 0.1)])
def test_it_sorts_nearly_all_that_an_all_knowing_router_could(gates, cover):
    settings, kinds = layout(gates)
    belt = feed(600, cover, kinds, seed=2)
    ride = Ride(settings, belt, 300).go_to_the_end()
    labels = [part.label for part in belt]
    sortable = could_be_sorted([part.footprint for part in belt], labels, settings.gates, 300)
    assert 0.97 * len(sortable) < sum(bool(gate) for gate, _ in ride.story) <= len(sortable)
    assert all(label for label, gate in zip(labels, ride.bins(by_edge=True), strict=True) if gate)


def test_close_parts_of_one_kind_share_a_gate():
    ride = Ride(sorter(NUTS), parts(("nut", 100), ("nut", 105), ("nut", 117))).go_to_the_end()
    assert ride.story == [("nuts", None)] * 3
    assert ride.bins() == ["nuts"] * 3


def test_a_pusher_takes_parts_abreast_in_one_stroke_and_none_while_it_recovers():
    belt = parts(("nut", 100), ("nut", 103), ("nut", 400), ("nut", 450), ("nut", 700))
    ride = Ride(sorter(NUTS | {"recovery_ms": 200}), belt).go_to_the_end()
    assert ride.story == [("nuts", None)] * 2 + [("nuts", None), (None, "too_close"), ("nuts", None)]
    assert len(ride.pulses) == 3


def test_the_queue_survives_a_stop_of_a_minute_and_a_reversal():
    ride = Ride(sorter(NUTS), parts(("nut", 100))).go(0.4).go(60, 0).go(0.5, -300).go(1, 0)
    assert ride.pulses == []
    assert ride.go_to_the_end().bins() == ["nuts"]
    assert ride.story == [("nuts", None)]


def test_a_belt_that_stops_dead_under_a_pulse_gets_another():
    ride = Ride(sorter(NUTS), parts(("nut", 105)), ramp_mm_s2=1e6).go_until(lambda ride: ride.pulses)
    assert ride.go(2, 0).outcomes == []
    assert ride.go_to_the_end().bins() == ["nuts"]
    assert ride.outcomes[0].fire_t == ride.pulses[1].t


def test_a_dead_stop_that_puts_a_stranger_under_the_gate_latches_a_warning():
    ride = Ride(sorter(NUTS), parts((None, 70), ("nut", 105)), ramp_mm_s2=1e6)
    ride.go_until(lambda ride: ride.pulses).go(1, 0)
    assert ride.bins()[0] == "nuts"
    assert fault_names(ride) == ["bin_suspect"]


def test_a_gate_too_near_the_datum_never_fires_late():
    settings = sorter(NUTS | {"distance_mm": 20})
    ride = Ride(settings, parts(*[("nut", 107 * n) for n in range(1, 30)]), 1000).go_to_the_end()
    assert {reason for _, reason in ride.story} == {None, "too_late"}
    for pulse in ride.pulses:
        assert pulse.latest_t <= (ride.parts[pulse.part].footprint.travel_mm + 20 - 10 + 5) / 1000 + 1e-9
    far_enough = least_distance_mm(settings.gates[0], 1000, decided_mm=1000 / 30, latency_s=0)
    ride = Ride(sorter(NUTS | {"distance_mm": far_enough}), ride.parts, 1000).go_to_the_end()
    assert set(ride.story) == {("nuts", None)}


def test_after_a_stall_and_stale_frames_a_gate_opens_in_place_or_not_at_all():
    ride = Ride(sorter(NUTS), parts(*[("nut", 80 * n) for n in range(1, 12)])).go(0.8)
    for frame in range(15):
        ride.go(1 / 30, seen=False).look(late_s=0.5 - frame / 30)
    ride.go_to_the_end()
    assert {reason for _, reason in ride.story} >= {None, "too_late"}
    assert [gate for gate, _ in ride.story] == ride.bins()


def test_a_part_that_stale_frames_cannot_place_is_late_and_costs_no_neighbour():
    ride = Ride(sorter(NUTS, SCREWS), parts(("nut", 100), ("screw", 145))).go(0.45)
    ride.go(1 / 30, seen=False).look(late_s=0.25)
    assert ride.go_to_the_end().story == [(None, "too_late"), ("screws", None)]


def test_a_fault_rejects_the_parts_on_their_way_even_between_two_frames():
    ride = Ride(sorter(NUTS), parts(("nut", 100), ("nut", 600))).go(0.5)
    ride.faults.report(LAMP)
    ride.faults.clear("lamp")
    assert ride.go_to_the_end().story == [(None, "fault"), ("nuts", None)]


def test_a_good_gate_never_sweeps_belt_that_was_not_seen():
    ride = Ride(sorter(NUTS), parts(("nut", -82), ("nut", 0))).go_to_the_end()
    assert ride.story == [(None, "too_close"), ("nuts", None)]


def test_a_reject_that_is_in_view_at_the_start_costs_no_other_part():
    ride = Ride(sorter(NUTS), parts(("nut", -55), (None, -1))).go_to_the_end()
    assert ride.story == [("nuts", None), (None, "unknown")]


def test_a_part_is_final_only_when_the_link_has_answered():
    ride = Ride(sorter(NUTS), parts(("nut", 100), ("nut", 200)))
    ride.reports = []
    assert ride.go_to_the_end().outcomes == []
    ride.hear(ride.pulses[0].report())
    ride.hear(ride.pulses[1].report("too_late"))
    assert ride.go(0.1).story == [("nuts", None), (None, "too_late")]


@pytest.mark.parametrize(("overrun_s", "faults"), [(0.02, []), (0.1, ["bin_suspect"])])
def test_a_late_close_is_a_warning_only_if_it_could_take_a_stranger(overrun_s, faults):
    ride = Ride(sorter(NUTS), parts(("nut", 100), (None, 160))).go_until(lambda ride: ride.pulses)
    ride.hear(ride.pulses[0].report(overrun_s=overrun_s))
    assert fault_names(ride) == faults


def test_parts_on_their_way_keep_their_gates_when_the_routing_changes():
    ride = Ride(sorter(NUTS, SCREWS), parts(("nut", 100), ("nut", 400))).go(0.4)
    ride.router.use(sorter(NUTS | {"takes": "key"}, SCREWS | {"takes": "nut"}))
    assert ride.go_to_the_end().story == [("nuts", None), ("screws", None)]


def test_at_the_end_of_a_clip_the_belt_goes_on():
    ride = Ride(sorter(NUTS, SCREWS), parts(("screw", 50), ("nut", 150))).go(0.4)
    ride.finish()
    assert {outcome.gate: outcome.fire_t for outcome in ride.outcomes} == pytest.approx(
        {"screws": 1.09, "nuts": 0.89}
    )


def test_with_no_gates_parts_are_only_counted():
    assert Ride(sorter(), parts(("nut", 10), (None, 12))).go(0.1).story == [(None, None), (None, "unknown")]


def test_a_run_of_rejects_is_a_warning_until_a_good_part_comes():
    belt = parts(*[(None, 50 * n) for n in range(3)], ("nut", 500))
    ride = Ride(sorter(NUTS, warn_after_rejects=3), belt).go(0.5)
    assert fault_names(ride) == ["many_rejects"]
    assert fault_names(ride.go(1)) == []


def test_a_reject_gate_clears_the_belt_that_was_not_seen_at_the_start():
    belt = parts(("nut", -280), ("nut", -150), ("nut", 100), (None, 200), ("nut", 300))
    ride = Ride(reject_layout(), belt).go_to_the_end()
    assert ride.bins() == ["out", "out", None, "out", None]
    assert fault_names(ride) == []


def test_a_good_part_beside_a_reject_goes_with_it_and_takes_no_other_along():
    ride = Ride(reject_layout(), parts(("nut", 80), ("nut", 102, 10, 60), (None, 105))).go_to_the_end()
    assert ride.story == [(None, None), ("out", "too_close"), ("out", "unknown")]
    assert ride.bins() == [None, "out", "out"]


@pytest.mark.parametrize(("protocol", "stops"), [("native", True), ("text", False)])
def test_a_missed_reject_latches_and_stops_the_line_if_anything_can(protocol, stops):
    ride = Ride(reject_layout(protocol=protocol), parts((None, 400))).go(1)
    ride.pulses.clear()
    ride.go_until(lambda ride: ride.pulses).hear(ride.pulses[0].report("too_late"))
    assert ride.go(0.2).faults.active[0].name == "reject_missed"
    assert ride.faults.active[0].latches
    assert ride.faults.stopping == stops


@pytest.mark.parametrize(("speed_mm_s", "latched"), [(500, True), (0, False)])
def test_a_line_that_is_halted_on_a_moving_belt_does_not_start_it_again_unchecked(speed_mm_s, latched):
    ride = Ride(reject_layout(), parts(("nut", 100))).go(1).go(1, speed_mm_s)
    ride.router.halt()
    ride.finish()
    assert ride.faults.stopping == latched


@pytest.mark.parametrize(("failed", "faults"), [(-2, ["belt_unchecked"]), (-1, [])])
def test_a_failed_pulse_latches_only_if_unseen_belt_was_still_to_pass(failed, faults):
    ride = Ride(sorter(OUT | {"distance_mm": 290}, end_takes=["nut"], protocol="native"), []).go(0.5)
    assert ride.pulses[-2].t < (290 - 85) / 500 < ride.pulses[-1].t
    ride.hear(ride.pulses[failed].report("too_late"))
    assert fault_names(ride) == faults


def test_the_parts_that_pass_during_a_long_fault_are_forgotten():
    ride = Ride(sorter(NUTS), parts(*[("nut", 100 * n) for n in range(300)]))
    ride.faults.report(LAMP)
    assert ride.go_to_the_end().story == [(None, "fault")] * 300
    assert len(ride.router._traffic.parts) < 30


@pytest.mark.parametrize(("hang_s", "faults"), [(0.4, []), (1.5, ["belt_unchecked"])])
def test_the_unseen_belt_is_cleared_through_a_short_hang_and_a_long_one_latches(hang_s, faults):
    settings = sorter(OUT | {"distance_mm": 600}, end_takes=["nut"], protocol="native")
    ride = Ride(settings, parts(*[("nut", place_mm) for place_mm in range(-590, -110, 40)]), 200)
    ride.go(0.2).go(hang_s, seen=False).go_to_the_end()
    assert fault_names(ride) == faults
    assert (None in ride.bins()) == bool(faults)


def test_a_reject_gate_is_held_while_the_belt_is_learnt_and_the_records_know_what_it_took():
    ride = Ride(reject_layout(), parts(*[("nut", place_mm) for place_mm in range(10, 1500, 110)]))
    ride.router, ride.pulses = Router(ride.settings), []
    for _ in range(5):
        ride.keep(ride.router.advance(None, (), None, ride.t))
        ride.go(1 / 30, seen=False)
    ride.go_to_the_end()
    assert ride.bins()[:2] == ["out", "out"]
    assert ride.bins()[-8:] == [None] * 8
    assert [gate for gate, _ in ride.story] == ride.bins()
