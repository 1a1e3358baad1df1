"""Keeps a sorter connected, and carries orders to it. It is told the time, so tests can simulate it."""

import math
from collections.abc import Callable

from edge.faults import Fault
from edge.sorter.device import Device, Feedback, Order
from edge.sorter.port import LinkDown, Port
from edge.sorter.settings import SorterSettings
from edge.sorter.text import TextDevice

RETRY_S = 0.5
LOOP_SILENCE_S = 0.3
"""`ready` drops when the vision loop has sent no order for this long."""
CONNECTING = Fault("sorter_connecting", "The link to the sorter is starting.", "Wait a few seconds.")


class Driver:
    def __init__(
        self, settings: SorterSettings, open_port: Callable[[], Port], travel_mm: float = 0.0
    ) -> None:
        self.device: Device | None = None
        self.news = Feedback(faults=(CONNECTING,))
        self.down: LinkDown | None = None
        """Why the last connection failed, until there is a new one."""
        self.maybe_open = False
        """A gate may have been left open, so a new connection closes them all before it even settles."""
        self._settings, self._open_port = settings, open_port
        self._travel_mm = travel_mm
        self._order: Order | None = None
        self._retry_t = 0.0
        self._kind = settings.wire.device_type

    def obey(self, order: Order) -> None:
        self._order, device = order, self.device
        if device and device.connected and order.ready and not device.stopping:
            for pulse in order.pulses:
                device.take(pulse)
            return
        self.news.reports += [pulse.report("fault") for pulse in order.pulses]
        if device:
            device.cancel()

    def poll(self, now: float) -> float:
        """Returns when to call again, unless bytes or an order come sooner."""
        if self.device is None and now < self._retry_t:
            return self._retry_t
        try:
            device = self.device or self._connect(now)
            if self._order and not device.stopping:
                device.armed = self._order.ready and device.connected and not device.faults
                device.ready = device.armed and now < self._order.t + LOOP_SILENCE_S
            wake_t = device.poll(now)
        except LinkDown as down:
            self.down, self._retry_t = down, now + RETRY_S
            if self.news.connected:
                self.news.alarms.append(down.fault)
            self.disconnect()
            self.news.connected, self.news.faults = False, (down.fault,)
            return self._retry_t
        if device.connected:
            self.down, self.maybe_open = None, False
            self.news.connected, self.news.faults = True, device.faults
        return wake_t

    def disconnect(self) -> None:
        if device := self.device:
            device.cancel()
            device.abandon()
            device.port.close()
            self.device, self._travel_mm = None, device.travel_mm
            self.maybe_open |= any(report.overrun_s == math.inf for report in self.news.reports)

    def _connect(self, now: float) -> Device:
        device = self.device = self._kind(self._settings, self._open_port(), self.news, now)
        device.travel_mm = self._travel_mm
        if self.maybe_open and isinstance(device, TextDevice):
            device.close_all(now)
        return device
