"""The line's one way to the sorter."""

import math
import time
from collections import deque
from collections.abc import Sequence

from edge.child import Child
from edge.faults import Fault, FaultBoard
from edge.parts import Pulse, Report
from edge.sorter import timer
from edge.sorter.device import Feedback, Order
from edge.sorter.driver import CONNECTING
from edge.sorter.port import claim_port
from edge.sorter.settings import SorterSettings

ORDER_EVERY_S = 0.04
TIMER_START_S, TIMER_SILENCE_S = 60.0, 3.0
ENCODER_READINGS = 1000
ENCODER_FORECAST_S = 0.1
TIMER_LOST = Fault(
    "timer_lost",
    "The process that times the gates ended or hung.",
    "It restarts by itself. The log may say why.",
)


class SorterLink:
    """Times are `time.monotonic()`. One thread uses it, and only `wait_connected` and `close` wait."""

    def __init__(self, settings: SorterSettings) -> None:
        self._settings = settings
        self._claim = claim_port(settings)
        self._news = Feedback(faults=(CONNECTING,))
        self._unreported: dict[int, Pulse] = {}
        self._readings: deque[tuple[float, float]] = deque(maxlen=ENCODER_READINGS)
        self._ordered = Order(-math.inf, False)
        self._closed = False
        self._start_timer(maybe_open=False)

    def __enter__(self) -> SorterLink:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def fault(self) -> Fault | None:
        return next(iter(self._news.faults), None)

    @property
    def busy(self) -> bool:
        """Some pulse has not been reported on."""
        return bool(self._unreported)

    def wait_connected(self, timeout_s: float) -> bool:
        """False as soon as an attempt has failed."""
        give_up_t = time.monotonic() + timeout_s
        self._listen()
        while self.fault == CONNECTING and time.monotonic() < give_up_t:
            time.sleep(0.01)
            self._listen()
        return self._news.connected

    def serve(self, pulses: Sequence[Pulse], faults: FaultBoard) -> None:
        """Call it at each turn of the loop, ten times a second or more: it is the loop's heartbeat."""
        self._listen()
        self._news.show_on(faults)
        self._order(pulses, ready=not faults.stopping)

    def take_reports(self) -> list[Report]:
        """Those that have come since the last call."""
        return self._news.take_reports()

    def encoder_mm(self, t: float) -> float | None:
        """The belt's travel at a recent time; None if there is no encoder, or no reading near that time."""
        if self._settings.encoder_mm_per_count is None:
            return None
        self._listen()
        readings = self._readings
        if len(readings) < 3 or not readings[0][0] <= t <= readings[-1][0] + ENCODER_FORECAST_S:
            return None
        after = len(readings) - 1
        while after > 1 and readings[after - 1][0] > t:
            after -= 1
        (t0, mm0), (t1, mm1) = readings[after - 2 if t > readings[-1][0] else after - 1], readings[after]
        return mm0 + (mm1 - mm0) * (t - t0) / (t1 - t0) if t1 > t0 else mm1

    def close(self, faults: FaultBoard | None = None) -> None:
        """Close every gate and drop `ready`. The reports on its last pulses can then be taken."""
        if not self._closed:
            self._closed = True
            self._timer.stop(timer.STOP_S + TIMER_SILENCE_S)
            self._receive()
            self._end_timer()
            self._claim.close()
        if faults:
            self._news.show_on(faults)

    def _start_timer(self, maybe_open: bool) -> None:
        travel_mm = self._readings[-1][1] if self._readings else 0.0
        self._timer = Child(timer.__name__, (self._settings, travel_mm, maybe_open))
        self._heard_by_t = time.monotonic() + TIMER_START_S

    def _end_timer(self) -> None:
        self._timer.close()
        now = time.monotonic()
        closed_by_us = {g.name for g in self._settings.gates if self._settings.host_closes(g)}
        for pulse in list(self._unreported.values()):
            left_open = pulse.t <= now and pulse.gate in closed_by_us
            self._note(pulse.report("fault", math.inf if left_open else 0.0))

    def _listen(self) -> None:
        if not self._closed and (not self._receive() or time.monotonic() > self._heard_by_t):
            self._end_timer()
            self._news.connected, self._news.faults = False, (TIMER_LOST,)
            self._start_timer(maybe_open=True)

    def _receive(self) -> bool:
        """False once the timer has gone."""
        for news in self._timer.receive():
            self._heard_by_t = time.monotonic() + TIMER_SILENCE_S
            self._news.connected, self._news.faults = news.connected, news.faults
            self._news.alarms += news.alarms
            self._readings += news.travel
            for report in news.reports:
                self._note(report)
        return not self._timer.ended

    def _note(self, report: Report) -> None:
        if self._unreported.pop(report.id, None):
            self._news.reports.append(report)

    def _order(self, pulses: Sequence[Pulse], ready: bool) -> None:
        now = time.monotonic()
        if not pulses and ready == self._ordered.ready and now < self._ordered.t + ORDER_EVERY_S:
            return
        for first in range(0, len(pulses) or 1, timer.ITEMS_A_MESSAGE):
            order = self._ordered = Order(now, ready, tuple(pulses[first : first + timer.ITEMS_A_MESSAGE]))
            self._unreported |= {pulse.id: pulse for pulse in order.pulses}
            if not self._timer.send(order):
                for pulse in order.pulses:
                    self._note(pulse.report("fault"))
