"""What the line asks of a sorter, what it hears back, and what every wire protocol looks like."""

import heapq
import math
from abc import ABC, abstractmethod
from collections import deque
from dataclasses import dataclass, field

from edge.faults import Fault, FaultBoard
from edge.parts import Pulse, Report
from edge.sorter.port import Port
from edge.sorter.settings import SorterSettings
from models.base.errors import BeltsortError

KEPT_EXCHANGES = 15


@dataclass(frozen=True, slots=True)
class Exchange:
    answer_s: float
    """The device's own time, with that of the wire taken out."""
    whole_s: float
    """From the start of one request until the next can start."""


@dataclass(frozen=True, slots=True)
class Order:
    """From the vision loop. Each is also a sign of its life."""

    t: float
    ready: bool
    pulses: tuple[Pulse, ...] = ()


@dataclass(slots=True)
class Feedback:
    connected: bool = False
    faults: tuple[Fault, ...] = ()
    """All that the link has now."""
    alarms: list[Fault] = field(default_factory=list)
    """Faults that have occurred since the line last listened, even if they are over."""
    reports: list[Report] = field(default_factory=list)
    travel: list[tuple[float, float]] = field(default_factory=list)
    """Encoder readings: time, millimetres."""

    def show_on(self, board: FaultBoard) -> None:
        for alarm in self.alarms:
            board.follow("sorter", [alarm])
        self.alarms.clear()
        board.follow("sorter", self.faults)

    def take_reports(self) -> list[Report]:
        reports, self.reports = self.reports, []
        return reports


class Device(ABC):
    """One connection to a sorter. It has no clock of its own, and raises LinkDown when it has failed."""

    def __init__(self, settings: SorterSettings, port: Port, news: Feedback, now: float) -> None:
        self.settings, self.port, self.news, self.opened_t = settings, port, news, now
        self.connected = False
        """The device listens, and all its gates have been told to close."""
        self.ready: bool | None = None
        """None while no line is in charge."""
        self.armed = False
        """Pulses already ordered still count. Unlike `ready`, this outlasts a hang of the vision loop."""
        self.stopping = False
        self.faults: tuple[Fault, ...] = ()
        self.travel_mm = 0.0
        """An encoder's last reading, from which the next connection counts on."""
        self.exchanges: deque[Exchange] = deque(maxlen=KEPT_EXCHANGES)
        """The latest, from a device whose pulses depend on how soon it answers."""
        self._pending: list[tuple[float, int, Pulse]] = []

    def take(self, pulse: Pulse) -> None:
        heapq.heappush(self._pending, (pulse.t, pulse.id, pulse))

    def cancel(self) -> None:
        """No gate opens any more. One that is open finishes its pulse."""
        while self._pending:
            self.news.reports.append(self.pop().report("fault"))

    def stop(self) -> None:
        """Turn every output off; `poll` until `safe`."""
        self.cancel()
        self.ready, self.armed, self.stopping = None, False, True

    @property
    def upcoming(self) -> Pulse | None:
        return self._pending[0][2] if self._pending else None

    def pop(self) -> Pulse:
        return heapq.heappop(self._pending)[2]

    def report_open(self, pulse: Pulse, timed_by_device: bool) -> None:
        """The link has gone in the middle of this pulse."""
        self.news.reports.append(pulse.report("fault", 0.0 if timed_by_device else math.inf))

    @staticmethod
    @abstractmethod
    def pulses_per_s(settings: SorterSettings) -> float:
        """How many pulses the wire carries, over all gates."""

    def shortest_pulse_s(self) -> float:
        """Of those that the host must close: a shorter one would stay open for too long."""
        return 0.0

    def check_timing(self) -> None:
        """By what is known of the device so far, refuses a config whose timing it cannot keep."""
        settings, shortest_ms = self.settings, round(self.shortest_pulse_s() * 1000, 1)
        if short := [g.name for g in settings.gates if settings.host_closes(g) and g.pulse_ms < shortest_ms]:
            raise BeltsortError(
                f"The device on {settings.port} takes {shortest_ms:g} ms from one command to the next, "
                f"which is longer than the pulse of {', '.join(short)}.",
                f"Set pulse_ms to {math.ceil(shortest_ms * 1.2)} or more, or let the device time its pulses.",
            )

    @abstractmethod
    def poll(self, now: float) -> float:
        """Read, and do what is due. Returns when to call again, unless bytes arrive sooner."""

    @abstractmethod
    def abandon(self) -> None:
        """The link has gone: report on the pulses that are under way."""

    @property
    @abstractmethod
    def safe(self) -> bool:
        """All has been done to turn the outputs off."""
