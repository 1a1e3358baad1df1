"""Parts ride past a router whose link is perfect."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from edge.faults import FaultBoard
from edge.parts import Outcome, Part, Pulse, Report
from edge.routing.router import Router, Routing
from edge.sim.sorter import Opening, fall
from edge.sorter.settings import SorterSettings
from tests.sorter_rig.belt import Belt, Vision


@dataclass
class Ride:
    settings: SorterSettings
    parts: Sequence[Part]
    speed_mm_s: float = 500.0
    period_s: float = 1 / 30
    ramp_mm_s2: float = 1000.0
    faults: FaultBoard = field(default_factory=FaultBoard)

    def __post_init__(self) -> None:
        self.router = Router(self.settings)
        self.reports: list[Report] | None = None
        self.belt = Belt(self.speed_mm_s, self.ramp_mm_s2)
        self.vision = Vision(self.parts, self.period_s)
        self.pulses: list[Pulse] = []
        self.outcomes: list[Outcome] = []
        self.look()

    @property
    def t(self) -> float:
        return self.belt.times[-1]

    def go(self, seconds: float, speed_mm_s: float | None = None, seen: bool = True) -> Ride:
        for _ in range(round(seconds / self.period_s)):
            self.belt.run(self.t + self.period_s, self.speed_mm_s if speed_mm_s is None else speed_mm_s)
            if seen:
                self.look()
        return self

    def go_until(self, done: Callable[[Ride], bool]) -> Ride:
        while not done(self):
            self.go(self.period_s)
        return self

    def go_to_the_end(self) -> Ride:
        last_mm = max(part.footprint.travel_mm for part in self.parts)
        end_mm = last_mm + max(gate.distance_mm + gate.reach_mm for gate in self.settings.gates) + 50
        return self.go_until(lambda ride: ride.belt.travels[-1] > end_mm).go(1.0)

    def look(self, late_s: float = 0.0) -> None:
        parts, state = self.vision.see(self.t, self.belt.travels[-1], self.belt.speed_mm_s)
        self.keep(
            self.router.advance(state, parts, self._take_reports(), self.t + late_s, stopped=self._stopped())
        )

    def finish(self) -> None:
        self.keep(self.router.finish(self._take_reports(), stopped=self._stopped()))

    def hear(self, report: Report) -> None:
        """From now on, parts wait for the link's word."""
        self.reports = [*(self.reports or ()), report]
        self.look()

    def keep(self, routing: Routing) -> None:
        self.pulses += routing.pulses
        self.outcomes += routing.outcomes
        self.faults.follow("routing", routing.faults)

    def _take_reports(self) -> list[Report] | None:
        reports, self.reports = self.reports, self.reports and []
        return reports

    def _stopped(self) -> bool:
        if self.faults.take_stop():
            self.router.halt()
        return self.faults.stopping

    @property
    def story(self) -> list[tuple[str | None, str | None]]:
        """Each part's gate and reason."""
        return [(outcome.gate, outcome.reason) for outcome in sorted(self.outcomes, key=lambda each: each.id)]

    def bins(self, by_edge: bool = False) -> list[str | None]:
        recovery_s = {gate.name: gate.recovery_ms / 1000 * by_edge for gate in self.settings.gates}
        openings = [
            Opening(pulse.gate, pulse.t, pulse.end_t + recovery_s[pulse.gate]) for pulse in self.pulses
        ]
        footprints = [part.footprint for part in self.parts]
        return fall(footprints, self.settings.gates, openings, self.belt.travel_mm, by_edge)
