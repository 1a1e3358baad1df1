"""The product's router, fault board and driver in simulated time, and the mishaps that befall a line."""

import random
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from edge.faults import FaultBoard
from edge.parts import Outcome, Part
from edge.routing.alarms import after_a_kill
from edge.routing.router import Router, Routing
from edge.sim.sorter import fall
from edge.sorter.device import Order
from edge.sorter.settings import REJECT, SorterSettings
from tests.sorter_rig.belt import Belt, Vision
from tests.sorter_rig.cable import Cable, FarEnd

MISHAPS = ("noise", "cut", "unplug", "reset", "stall", "sigterm", "sigkill", "sigkill_all", "belt_stop")
PERIOD_S, LATENCY_S = 1 / 30, 0.005
RUN_OUT_MM = 400.0
"""From the last gate to the end of the belt."""
NOISE = 0.005
EXEC_STOP_POST_S, RESTART_S, OPERATOR_S = 0.5, 1.0, 1.0


@dataclass
class Tally:
    parts: int = 0
    sorted_right: int = 0
    wrong: list[int] = field(default_factory=list)
    """Parts that even an edge could have sent to a wrong good bin."""
    unflagged: int = 0
    """Of those, the ones with no `bin_suspect` or other latched fault within four seconds of the camera."""
    stuck: int = 0
    """Outputs still on at the end."""
    longest_open_s: float = 0.0
    no_record: int = 0
    """Never seen, or on their way when the line was killed."""
    disagree: list[int] = field(default_factory=list)
    """The record names another bin than the part fell into, and does not say `fault`."""
    unsure: int = 0
    """Recorded as `fault`, yet in a bin that takes it."""
    mishaps: Counter = field(default_factory=Counter)


class Plant:
    def __init__(self, settings: SorterSettings, far_end: FarEnd, parts: Sequence[Part], speed_mm_s: float):
        self.settings, self.parts, self.speed_mm_s = settings, parts, speed_mm_s
        self.cable = Cable(settings, far_end)
        self.belt = Belt(0.0)
        self.vision = Vision(parts, PERIOD_S, error_mm=0.5)
        self.outcomes: dict[int, Outcome] = {}
        self.alarm_times: list[float] = []
        self.mishaps: Counter = Counter()
        self._cleared: list[tuple[float, float]] = []
        self.faults = FaultBoard()
        self._stalled = self._belt_stopped = False
        self._latched_s = 0.0
        self._start()

    def _start(self) -> None:
        self.faults = FaultBoard(fault for fault in self.faults.active if fault.latches)
        self.router: Router | None = Router(self.settings)
        self.cable.start_driver()
        self.vision.forget(self.belt.travels[-1])

    def run(self, seconds: float) -> None:
        for _ in range(max(round(seconds / PERIOD_S), 1)):
            t = self.belt.times[-1] + PERIOD_S
            drives = not self._belt_stopped and (self.cable.far_end.ready or not self.settings.end_is_good)
            self.belt.run(t, self.speed_mm_s if drives else 0.0)
            if mm_per_count := self.settings.encoder_mm_per_count:
                way_mm = self.belt.travel_mm(t + LATENCY_S) - self.belt.travel_mm(self.cable.now)
                self.cable.far_end.turn(way_mm / (t + LATENCY_S - self.cable.now) / mm_per_count)
            self.cable.run(t + LATENCY_S)
            if self.router and not self._stalled:
                self._turn(self.router, t)

    def _turn(self, router: Router, t: float) -> None:
        driver = self.cable.driver
        assert driver
        parts, state = self.vision.see(t, self.belt.travels[-1], self.belt.speed_mm_s)
        if self.faults.take_stop():
            router.halt()
        routing = router.advance(
            state, parts, driver.news.take_reports(), self.cable.now, stopped=self.faults.stopping
        )
        self._record(routing)
        driver.news.show_on(self.faults)
        pulses = routing.pulses
        if readings := driver.news.travel:  # a real line counts its travel in the encoder's own millimetres
            shift_mm = readings[-1][1] - self.belt.travel_mm(readings[-1][0])
            pulses = [replace(pulse, travel_mm=pulse.travel_mm + shift_mm) for pulse in pulses]
            del readings[:-1]
        driver.obey(Order(self.cable.now, not self.faults.stopping, tuple(pulses)))
        self._operate()

    def _record(self, routing: Routing) -> None:
        self.faults.follow("routing", routing.faults)
        for outcome in routing.outcomes:
            assert outcome.id not in self.outcomes
            self.outcomes[outcome.id] = outcome

    def _operate(self) -> None:
        """A person does what a latched fault says, and resets it."""
        if not any(fault.latches for fault in self.faults.active):
            return
        self.alarm_times.append(self.cable.now)
        self._latched_s += PERIOD_S
        if self._latched_s > OPERATOR_S and not (self.faults.stopping and self.belt.speed_mm_s):
            if self.faults.stopping:
                gate = self.settings.gates[-1]
                at_gate_mm = self.belt.travels[-1] - gate.distance_mm
                self._cleared.append((at_gate_mm - RUN_OUT_MM, at_gate_mm + gate.reach_mm / 2))
            self.faults.reset()
            self._latched_s = 0.0

    def suffer(self, mishap: str, chance: random.Random) -> None:
        self.mishaps[mishap] += 1
        cable, seconds = self.cable, chance.choice([0.05, 0.15, 0.5, 1.5])
        self.cable.run(cable.now + chance.uniform(0, PERIOD_S - LATENCY_S))
        if mishap == "noise":
            cable.error_rate, seconds = NOISE, 3.0
        elif mishap == "cut":
            cable.cut = True
        elif mishap == "unplug":
            cable.plugged = False
        elif mishap == "reset":
            cable.far_end.reset()
        elif mishap in ("stall", "belt_stop"):
            self._stalled, self._belt_stopped = mishap == "stall", mishap == "belt_stop"
        else:
            self.end_process(mishap)
            self.run(RESTART_S)
            self._start()
        self.run(seconds)
        cable.error_rate, cable.cut, cable.plugged = 0.0, False, True
        self._stalled = self._belt_stopped = False

    def end_process(self, signal: str) -> None:
        """SIGKILL leaves the timer's process to close the gates; `sigkill_all` leaves that to systemd."""
        router, self.router = self.router, None
        assert router
        if signal == "sigterm":
            router.halt()
        else:  # a station keeps these on disk while it runs
            for fault in after_a_kill(self.settings):
                self.faults.report(fault)
        if signal == "sigkill_all":
            self.cable.driver = None
            self.run(EXEC_STOP_POST_S)
            self.cable.start_driver().maybe_open = True
            self.run(0.1)
        driver = self.cable.driver
        assert driver
        if device := driver.device:
            device.stop()
            self.run(0.1)
            driver.disconnect()
        self.cable.driver = None
        if signal == "sigterm":
            driver.news.show_on(self.faults)
            self._record(router.finish(driver.news.take_reports(), stopped=True))

    def campaign(self, mishaps: Sequence[str], seed: int, calm_s: float = 8.0) -> Tally:
        chance = random.Random(seed)
        end_mm = self.parts[-1].footprint.travel_mm + self.settings.gates[-1].distance_mm + RUN_OUT_MM
        while self.belt.travels[-1] < end_mm:
            self.run(chance.uniform(calm_s / 2, calm_s * 1.5))
            if mishaps:
                self.suffer(chance.choice(mishaps), chance)
        self.run(2.0)
        self.end_process("sigterm")
        self.run(0.5)
        return self.tally()

    def tally(self) -> Tally:
        settings, openings = self.settings, self.cable.openings()
        footprints, gates = [part.footprint for part in self.parts], settings.gates
        bins = fall(footprints, gates, openings, self.belt.travel_mm)
        grazed = fall(footprints, gates, openings, self.belt.travel_mm, by_edge=True)
        takes = {None: settings.end_takes} | {gate.name: gate.takes for gate in gates}
        tally = Tally(len(self.parts), mishaps=self.mishaps)
        tally.stuck = sum(opening.end > self.cable.now for opening in openings)
        good = (opening for opening in openings if REJECT not in takes[opening.gate])
        tally.longest_open_s = max((opening.end - opening.start for opening in good), default=0.0)
        for part, fell, touched in zip(self.parts, bins, grazed, strict=True):
            outcome, place_mm = self.outcomes.get(part.id), part.footprint.travel_mm
            by_hand = fell is None and self._was_cleared(place_mm)
            ways = {fell, touched} - ({None} if by_hand else set())
            if any(REJECT not in takes[way] and part.label not in takes[way] for way in ways):
                tally.wrong.append(part.id)
                tally.unflagged += not self._was_flagged(place_mm)
            tally.sorted_right += part.label in takes[fell] and not by_hand
            if outcome is None:
                tally.no_record += 1
            elif outcome.reason == "fault":
                tally.unsure += part.label in takes[fell] and not by_hand
            elif outcome.gate != fell and not by_hand:
                tally.disagree.append(part.id)
        return tally

    def _was_cleared(self, place_mm: float) -> bool:
        after = bisect_left(self._cleared, (place_mm,))
        return any(first <= place_mm <= last for first, last in self._cleared[max(after - 4, 0) : after])

    def _was_flagged(self, place_mm: float) -> bool:
        seen_t = self.belt.times[min(bisect_left(self.belt.travels, place_mm), len(self.belt.times) - 1)]
        after = bisect_left(self.alarm_times, seen_t)
        return after < len(self.alarm_times) and self.alarm_times[after] < seen_t + 4
