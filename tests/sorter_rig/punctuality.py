"""A steady stream of pulses, and how far from its time each gate opened."""

import random
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from edge.parts import Pulse
from edge.sorter.device import Order
from edge.sorter.settings import SorterSettings
from tests.sorter_rig.board import Board
from tests.sorter_rig.cable import Cable

PULSES_PER_S, GATES, SECONDS = 100, 8, 20
AHEAD_S = 0.08


def sorter(pulse_ms: float = 20, **keys: object) -> SorterSettings:
    gates = [{"name": f"g{n}", "takes": f"g{n}", "distance_mm": 300 + 100 * n} for n in range(GATES)]
    return SorterSettings.model_validate({"gates": [gate | {"pulse_ms": pulse_ms} for gate in gates]} | keys)


def plan(start_t: float, seconds: float) -> list[Pulse]:
    """The gates take turns, at uneven times."""
    chance = random.Random(1)
    times = sorted(
        start_t + (n + chance.uniform(0, 2)) / PULSES_PER_S for n in range(round(seconds * PULSES_PER_S))
    )
    return [Pulse(n, f"g{n % GATES}", t, 0.02, 0.02) for n, t in enumerate(times)]


def in_turns(pulses: list[Pulse], clock: Callable[[], float]) -> Iterator[list[Pulse]]:
    """At each turn of a loop, those that are soon due, as the router would give them."""
    times, given = [pulse.t for pulse in pulses], 0
    while clock() < pulses[-1].end_t + 0.1:
        due = bisect_left(times, clock() + AHEAD_S)
        yield pulses[given:due]
        given = due


def errors_s(pulses: list[Pulse], openings: Sequence[tuple[str, float]]) -> list[float]:
    """From each opening to the nearest pulse of its gate."""
    planned = {gate: np.array([p.t for p in pulses if p.gate == gate]) for gate in {p.gate for p in pulses}}
    return [float(min(t - planned[gate], key=abs)) for gate, t in openings]


def firmware_errors_s(seconds: float) -> list[float]:
    board = Board(exact=True)
    board.turn(5000)
    cable = Cable(sorter(protocol="native"), board)
    driver, pulses = cable.start_driver(), plan(1.0, seconds)
    for turn in in_turns(pulses, lambda: cable.now):
        driver.obey(Order(cable.now, True, tuple(turn)))
        cable.run(cable.now + 1 / 30)
    return errors_s(pulses, [(opening.gate, opening.start) for opening in cable.openings()])
