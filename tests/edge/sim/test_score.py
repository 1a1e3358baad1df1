import pytest

from edge.parts import PartRecord
from edge.sim.camera import SimCamera
from edge.sim.scene import Placed, Scene
from edge.sim.score import score


def watch(*script, seconds=None):
    camera = SimCamera(Scene(size=(320, 180), mm_per_px=1, speed_mm_s=1000, script=script, seconds=seconds))
    list(camera)
    return camera


def record(travel_mm, label=None, reason=None, gate=None, fire_t=None, length_mm=22.0):
    return PartRecord(
        1, "", travel_mm / 1000, 159.5, 89.5, label, None, reason, gate, fire_t, length_mm, 22, None
    )


def test_missed_doubled_and_mislabelled_parts_are_all_found():
    camera = watch(Placed("coin", 200), Placed("nut", 300), Placed("key", 400))
    result = score(camera, [record(200, "coin"), record(204, "coin"), record(300, "coin"), record(600)])
    assert [part.label for part in result.missed] == ["key"]
    assert [phantom.t for phantom in result.phantoms] == [0.204, 0.6]
    assert [part.label for part, _ in result.wrong] == ["nut"]
    assert (result.parts, result.unlabelled) == (3, 1)


def test_aim_is_the_distance_from_the_gate_once_its_lead_has_passed():
    fired = record(201, "coin", gate="coins", fire_t=0.493, length_mm=24)
    result = score(watch(Placed("coin", 200)), [fired], {"coins": (300, 10)})
    assert result.aim_errors_mm == pytest.approx([3])
    assert result.datum_errors_mm == pytest.approx([1])
    assert result.length_errors_px == pytest.approx([2], abs=0.25)


@pytest.mark.parametrize(("reason", "missed"), [("touching", 0), (None, 1)])
def test_one_record_stands_for_a_clump_only_if_it_says_touching(reason, missed):
    result = score(
        watch(Placed("coin", 200), Placed("coin", 221)), [record(210, reason=reason, length_mm=43)]
    )
    assert (result.parts, len(result.missed), result.phantoms) == (2, missed, [])


def test_a_good_part_that_is_called_partial_is_misjudged():
    assert len(score(watch(Placed("coin", 200)), [record(200, reason="partial")]).misjudged) == 1


def test_a_part_short_of_the_datum_at_the_end_is_optional():
    camera = watch(Placed("coin", 200), seconds=0.15)
    assert not score(camera, []).missed
    assert not score(camera, [record(200)]).phantoms
