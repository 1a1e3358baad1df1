"""Where to centre a pulse: on its part if nothing is in the way, else as near to that as is safe.

A shift is how far behind the part's centroid the pulse is centred.
"""

import math
from typing import NamedTuple

from edge.routing.forecast import Forecast
from edge.routing.gates import JITTER_S, PLACE_ERROR_MM, Aim, Gate, Speeds, Stretch, stretch_of
from edge.routing.traffic import RoutedPart, Traffic

CLEAR_MM = 1e-6


class Plan(NamedTuple):
    aim: Aim
    shift_mm: float
    latest_mm: float
    """The greatest shift at which it may still open."""


def doubt_is_small(routed: RoutedPart, aim: Aim, belt: Forecast) -> bool:
    """Whether a pulse can take the part, wherever it may be."""
    return belt.doubt_mm - routed.doubt_mm <= max(min(aim.ahead_mm, aim.behind_mm) - PLACE_ERROR_MM, 1.0)


def plan_pulse(
    routed: RoutedPart,
    gate: Gate,
    aim: Aim,
    speeds: Speeds,
    traffic: Traffic,
    soonest_mm: float = -math.inf,
    *,
    doubt: bool = True,
) -> Plan | None:
    """None if no pulse with a shift of `soonest_mm` or more is safe. A reject gate always fires if it can."""
    belt, jitter_mm = traffic.belt, speeds.pace_mm_s * JITTER_S
    assert belt
    margin_mm = PLACE_ERROR_MM + (belt.doubt_mm - routed.doubt_mm if doubt else 0.0)
    if gate.rejects and routed.routes.end_is_good:  # a miss is then a wrong bin, not a lost part
        margin_mm += speeds.stray_mm()
    elif doubt and not gate.rejects and not doubt_is_small(routed, aim, belt):
        return None
    least_mm = max(min(margin_mm - aim.behind_mm, 0.0), soonest_mm)
    most_mm = max(aim.ahead_mm - margin_mm - jitter_mm, min(soonest_mm, gate.late_mm), 0.0)
    if least_mm > most_mm:
        return None
    (first_mm, last_mm), centred_mm = aim.sweep, max(least_mm, 0.0)
    around = first_mm + least_mm, last_mm + most_mm + gate.late_mm
    if gate.rejects:
        good = traffic.at_stake(gate, around)
        barred = [(first - last_mm, last - first_mm) for first, last in map(stretch_of, good)]
        # To take a good part is worse than to brush it.
        places = [each.travel_mm - routed.place_mm for each in good]
        barred += [(mm - aim.behind_mm - margin_mm, mm + aim.ahead_mm + margin_mm) for mm in places]
    else:
        in_the_way = traffic.in_the_way(routed, gate, around, doubt=doubt)
        barred = [(first - last_mm, last - first_mm) for first, last in in_the_way]
    shift_mm = centred_mm
    if barred or not gate.holds:
        followers = [] if gate.holds else _followers(routed, gate, aim, margin_mm, traffic)
        shift_mm, touched = _best_shift((least_mm, most_mm), barred, followers)
        if touched and not gate.rejects:
            return None
    latest_mm = min(shift_mm + gate.late_mm, max(aim.ahead_mm - PLACE_ERROR_MM, gate.late_mm))
    if gate.ends_late and not gate.rejects:
        latest_mm = min([latest_mm, *(first + jitter_mm for first, _ in barred if first > shift_mm)])
    return Plan(aim, shift_mm, max(latest_mm, shift_mm + jitter_mm))


def _followers(routed: RoutedPart, gate: Gate, aim: Aim, margin_mm: float, traffic: Traffic) -> list[Stretch]:
    """For each part that waits for the same gate, the shifts at which this pulse takes it too."""
    place_mm, reach_mm = routed.place_mm, aim.ahead_mm + aim.behind_mm
    return [
        (behind_mm - aim.behind_mm + margin_mm, behind_mm + aim.ahead_mm - margin_mm)
        for other in traffic.near((place_mm - reach_mm, place_mm + reach_mm))
        if other.waiting and other.gate is gate and other is not routed
        for behind_mm in [other.place_mm - place_mm]
    ]


def _best_shift(span: Stretch, barred: list[Stretch], followers: list[Stretch]) -> tuple[float, int]:
    """It touches the fewest, then takes the most, then is the most central. Also how many it touches."""
    shifts = [min(max(span[0], 0.0), span[1])]
    for first, last in barred:
        shifts += first - CLEAR_MM, last + CLEAR_MM
    for first, last in followers:
        shifts += first, last
    best = (math.inf, 0, 0.0, 0.0)
    for shift in shifts:
        if span[0] <= shift <= span[1]:
            touched = sum([first <= shift <= last for first, last in barred])
            taken = sum([first <= shift <= last for first, last in followers])
            best = min(best, (touched, -taken, abs(shift), shift))
    return best[3], int(best[0])
