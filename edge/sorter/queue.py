"""The parts that wait for a gate, or for the end of the belt, and what turns them into rejects."""

from bisect import insort
from operator import attrgetter

from edge.faults import FaultBoard
from edge.parts import Outcome, Reason
from edge.sorter import alarms
from edge.sorter.forecast import Forecast
from edge.sorter.routes import Gate, Motion, stretch_of
from edge.sorter.traffic import Rider, Traffic, disturbs


class Queue:
    def __init__(self, faults: FaultBoard) -> None:
        self.faults = faults
        self.belt: Forecast | None = None
        """None before the first frame, and from a fault until the next frame after it."""
        self.traffic = Traffic()
        self.waiting: list[Rider] = []
        """The next one due comes first."""
        self.outcomes: list[Outcome] = []

    @property
    def _motion(self) -> Motion:
        return self.belt.usual_motion if self.belt else Motion()

    def put(self, rider: Rider) -> None:
        footprint, gate = rider.parcel.footprint, rider.gate
        if gate:
            self.traffic.set_sweep(rider, gate.aim(footprint, self._motion).sweep)
            head_mm = footprint.ahead_mm if gate.settings.follow_length else 0.0
            rider.due_mm = rider.place_mm + gate.distance_mm - head_mm
        elif rider.reason is None:
            rider.due_mm = rider.place_mm + footprint.behind_mm + rider.routes.end_mm
        else:
            self._run_off(rider)
            return
        rider.waiting = True
        insort(self.waiting, rider, key=attrgetter("due_mm"))

    def remove(self, rider: Rider) -> None:
        if rider.waiting:
            self.waiting.remove(rider)
            rider.waiting = False

    def conclude(self, rider: Rider) -> None:
        self.remove(rider)
        gate = rider.gate.name if rider.gate else None
        self.outcomes.append(Outcome(rider.parcel.id, rider.reason, gate, rider.fire_t, rider.coasted))

    def give_up(self, rider: Rider, reason: Reason) -> None:
        """No gate will open for it."""
        _blame(rider, reason)
        rider.gate = rider.fire_t = None
        self.conclude(rider)

    def reject(self, rider: Rider, reason: Reason, missed: Gate | None = None) -> None:
        """To a reject gate, if there is one beyond the gate that it has missed."""
        self._reroute(rider, reason, missed)
        self.keep_apart(rider)

    def keep_apart(self, newcomer: Rider) -> None:
        """Reject the parts that are in each other's way, and then those to whom these are now in the way."""
        motion, changed = self._motion, [newcomer]

        def crowd_out(rider: Rider) -> None:
            if rider.waiting and rider.reason is None:
                self._reroute(rider, "too_close")
                changed.append(rider)

        if self.traffic.unseen and self.traffic.is_purged(newcomer, motion):
            crowd_out(newcomer)
        while changed:
            rider = changed.pop()
            first_mm, last_mm = stretch_of(rider.parcel.footprint)
            if rider.gate:
                first_mm, last_mm = min(first_mm, rider.sweep[0]), max(last_mm, rider.sweep[1])
            for other in self.traffic.near((first_mm, last_mm)):
                for served, swept in (rider, other), (other, rider):
                    if served.gate and disturbs(served, swept, motion):
                        if not served.gate.rejects:
                            crowd_out(served)
                        crowd_out(swept)

    def _reroute(self, rider: Rider, reason: Reason, missed: Gate | None = None) -> None:
        self.remove(rider)
        _blame(rider, reason)
        rider.gate, rider.shot, rider.fire_t = rider.routes.reject_gate(rider.parcel, missed), None, None
        self.put(rider)

    def _run_off(self, rider: Rider) -> None:
        parcel, settings = rider.parcel, rider.routes.settings
        harmless = parcel.reason is None and parcel.label in settings.end_takes
        if rider.routes.end_is_good and not harmless:
            self.faults.report(alarms.reject_missed(settings))
        self.conclude(rider)


def _blame(rider: Rider, reason: Reason) -> None:
    """The first reason stays, unless the new one is a fault."""
    if rider.reason is None or reason == "fault":
        rider.reason = reason
