"""The process that owns the port. Nothing that vision does can delay it, and it outlives a killed line."""

import gc
import os
import pickle
import select
import signal
import socket
import sys
import time
from contextlib import suppress

from edge.sorter.driver import Driver
from edge.sorter.port import LinkDown, OpenPort
from edge.sorter.settings import SorterSettings

MESSAGE_BYTES = 1 << 17
PRIORITY = 10
NEWS_EVERY_S = 0.25
STOP_S = 1.0


def wait(driver: Driver, wake_t: float, *others: socket.socket) -> None:
    port = driver.device.port if driver.device else None
    watched = [*others, *([port.fd] if isinstance(port, OpenPort) else [])]
    select.select(watched, [], [], max(wake_t - time.monotonic(), 0.0))


def stop(driver: Driver) -> bool:
    """Turn every output off and close the port. False if the device could not be told."""
    give_up_t, safe = time.monotonic() + STOP_S, False
    if device := driver.device:
        device.stop()
        with suppress(LinkDown):
            while not safe and time.monotonic() < give_up_t:
                wake_t = device.poll(time.monotonic())
                safe = device.safe
                wait(driver, 0.0 if safe else min(wake_t, give_up_t))
        driver.disconnect()
    return safe


class Timer:
    """Orders come, and feedback goes, over a private socket pair. Its closing is the order to stop."""

    def __init__(self, line: socket.socket) -> None:
        self._line = line
        settings: SorterSettings
        settings, travel_mm, maybe_open = pickle.loads(line.recv(MESSAGE_BYTES))
        self._driver = Driver(settings, lambda: OpenPort(settings), travel_mm)
        self._driver.maybe_open = maybe_open
        self._running = True
        self._told: object = None
        self._told_t = 0.0
        line.setblocking(False)

    def run(self) -> None:
        for number in signal.SIGTERM, signal.SIGHUP, signal.SIGINT:
            signal.signal(number, self._end)
        try:
            while self._running:
                self._listen()
                wake_t = self._driver.poll(time.monotonic())
                self._tell()
                wait(self._driver, min(wake_t, self._told_t + NEWS_EVERY_S), self._line)
        finally:
            stop(self._driver)
            self._tell()

    def _end(self, *_: object) -> None:
        self._running = False

    def _listen(self) -> None:
        try:
            while message := self._line.recv(MESSAGE_BYTES):
                self._driver.obey(pickle.loads(message))
        except BlockingIOError:
            return
        except ConnectionError:
            pass
        self._running = False

    def _tell(self) -> None:
        news, now = self._driver.news, time.monotonic()
        state = news.connected, news.faults
        if (
            news.reports
            or news.travel
            or news.alarms
            or state != self._told
            or now >= self._told_t + NEWS_EVERY_S
        ):
            self._told_t = now
            try:
                self._line.send(pickle.dumps(news))
            except OSError:  # the line has stalled, or gone: reports keep, and old readings are of no use
                del news.travel[:-100]
            else:
                self._told = state
                self._driver.take_news()


def main() -> None:
    timer = Timer(socket.socket(fileno=int(sys.argv[1])))
    gc.freeze()
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(PRIORITY))
    timer.run()


if __name__ == "__main__":
    main()
