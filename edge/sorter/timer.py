"""The process that owns the port. Nothing that vision does can delay it, and it outlives a killed line.

While no line runs, `make_safe` and `probe` drive the port in the same way. They fire nothing.
"""

import gc
import math
import os
import select
import statistics
import time
from contextlib import closing, suppress
from dataclasses import replace

from edge.child import Channel, parent
from edge.sorter.device import KEPT_EXCHANGES, Device, Feedback
from edge.sorter.driver import Driver
from edge.sorter.port import LinkDown, OpenPort, claim_port
from edge.sorter.settings import SorterSettings
from models.base.errors import BeltsortError

ITEMS_A_MESSAGE = 500
PRIORITY = 10
NEWS_EVERY_S = 0.25
STOP_S = 1.0
PROBE_REPLY_MS = 400


def _wait(driver: Driver, wake_t: float, *others: Channel) -> None:
    port = driver.device.port if driver.device else None
    watched: list[Channel | int] = [*others, *([port.fd] if isinstance(port, OpenPort) else [])]
    select.select(watched, [], [], max(wake_t - time.monotonic(), 0.0))


def _stop(driver: Driver) -> bool:
    """Turn every output off and close the port. False if the device could not be told."""
    safe = False
    if device := driver.device:
        give_up_t = time.monotonic() + STOP_S + 2 * len(device.settings.gates) * device.settings.pause_s
        device.stop()
        with suppress(LinkDown):
            while not safe and time.monotonic() < give_up_t:
                wake_t = device.poll(time.monotonic())
                safe = device.safe
                _wait(driver, 0.0 if safe else min(wake_t, give_up_t))
        driver.disconnect()
    return safe


class Timer:
    """Orders come, and feedback goes, over a private socket pair. Its closing is the order to stop."""

    def __init__(self, line: Channel, driver: Driver) -> None:
        self._line, self._driver = line, driver
        self._told: object = None
        self._told_t = 0.0

    def run(self) -> None:
        try:
            while self._listen():
                wake_t = self._driver.poll(time.monotonic())
                self._tell()
                _wait(self._driver, min(wake_t, self._told_t + NEWS_EVERY_S), self._line)
        finally:
            _stop(self._driver)
            self._tell()

    def _listen(self) -> bool:
        """False once the line has gone."""
        for order in self._line.receive():
            self._driver.obey(order)
        return not self._line.ended

    def _tell(self) -> None:
        news, now = self._driver.news, time.monotonic()
        state = news.connected, news.faults
        fresh = news.reports or news.travel or news.alarms or state != self._told
        if not fresh and now < self._told_t + NEWS_EVERY_S:
            return
        self._told_t = now
        if self._line.send(replace(news, reports=news.reports[:ITEMS_A_MESSAGE])):
            self._told = state
            del news.reports[:ITEMS_A_MESSAGE], news.travel[:], news.alarms[:]
        else:  # the line has stalled, or gone: reports keep, and old readings are of no use
            del news.travel[:-ITEMS_A_MESSAGE]


def main() -> None:
    line = parent()
    settings, travel_mm, maybe_open = next(line.receive(wait=True))
    driver = Driver(settings, lambda: OpenPort(settings), travel_mm)
    driver.maybe_open = maybe_open
    gc.freeze()
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(PRIORITY))
    Timer(line, driver).run()


def make_safe(settings: SorterSettings) -> None:
    """Close every gate and drop `ready`, from a process of its own: for after a line that was killed."""
    if settings.gates and settings.port not in (None, "sim"):
        _connect_once(settings, maybe_open=True)


def probe(settings: SorterSettings) -> str:
    """Test the port without firing anything, and say what was found. Refuses a timing that it cannot keep."""
    if settings.protocol == "modbus":
        return _time_modbus(settings)
    if settings.wire.answers or settings.handshake:
        _connect_once(settings, maybe_open=False).check_timing()
        return f"The {settings.protocol} device on {settings.port} answers."
    with claim_port(settings), closing(OpenPort(settings)) as port:
        settings.wire.device_type(settings, port, Feedback(), time.monotonic()).check_timing()
    return f"{settings.port} opens. A {settings.protocol} device gives no answer, so nothing more is known."


def _time_modbus(settings: SorterSettings) -> str:
    """It waits longer than `reply_ms`, so that a slow unit is measured, and not taken for a silent one."""
    reply_ms = settings.modbus.reply_ms
    modbus = settings.modbus.model_copy(update={"reply_ms": max(reply_ms, PROBE_REPLY_MS)})
    device = _connect_once(settings.model_copy(update={"modbus": modbus}), False, KEPT_EXCHANGES)
    *usual_ms, worst_ms = sorted(exchange.answer_s * 1000 for exchange in device.exchanges)
    found = (
        f"The modbus device on {settings.port} answers in {statistics.median(usual_ms):.1f} ms, "
        f"and at worst in {worst_ms:.1f} ms"
    )
    if usual_ms[-1] > reply_ms:  # one late answer is only repeated
        raise BeltsortError(
            f"{found}, which is too slow for a reply_ms of {reply_ms:g}.",
            f"Set modbus.reply_ms to {math.ceil(worst_ms * 1.5)}, and check again.",
        )
    device.check_timing()
    return f"{found}. A gate may wait {device.shortest_pulse_s() * 1000:.0f} ms for another's command."


def _connect_once(settings: SorterSettings, maybe_open: bool, exchanges: int = 0) -> Device:
    with claim_port(settings):
        driver = Driver(settings, lambda: OpenPort(settings))
        driver.maybe_open = maybe_open
        while not ((device := driver.device) and device.connected and len(device.exchanges) >= exchanges):
            wake_t = driver.poll(time.monotonic())
            if driver.down:
                raise driver.down
            _wait(driver, wake_t)
        if not _stop(driver):
            raise BeltsortError(
                f"The device on {settings.port} did not take its last orders.", "Check its cable."
            )
    return device


if __name__ == "__main__":
    main()
