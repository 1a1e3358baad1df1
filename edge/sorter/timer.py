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
from dataclasses import replace

from edge.sorter.driver import Driver
from edge.sorter.port import LinkDown, OpenPort

MESSAGE_BYTES = 1 << 17
ITEMS_A_MESSAGE = 500
PRIORITY = 10
NEWS_EVERY_S = 0.25
STOP_S = 1.0


def wait(driver: Driver, wake_t: float, *others: socket.socket) -> None:
    port = driver.device.port if driver.device else None
    watched: list[socket.socket | int] = [*others, *([port.fd] if isinstance(port, OpenPort) else [])]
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

    def __init__(self, line: socket.socket, driver: Driver) -> None:
        self._line, self._driver = line, driver
        self._told: object = None
        self._told_t = 0.0
        line.setblocking(False)

    def run(self) -> None:
        try:
            while self._listen():
                wake_t = self._driver.poll(time.monotonic())
                self._tell()
                wait(self._driver, min(wake_t, self._told_t + NEWS_EVERY_S), self._line)
        finally:
            stop(self._driver)
            self._tell()

    def _listen(self) -> bool:
        """False once the line has gone."""
        try:
            while message := self._line.recv(MESSAGE_BYTES):
                self._driver.obey(pickle.loads(message))
        except BlockingIOError:
            return True
        except ConnectionError:
            pass
        return False

    def _tell(self) -> None:
        news, now = self._driver.news, time.monotonic()
        state = news.connected, news.faults
        fresh = news.reports or news.travel or news.alarms or state != self._told
        if not fresh and now < self._told_t + NEWS_EVERY_S:
            return
        self._told_t = now
        try:
            self._line.send(pickle.dumps(replace(news, reports=news.reports[:ITEMS_A_MESSAGE])))
        except OSError:  # the line has stalled, or gone: reports keep, and old readings are of no use
            del news.travel[:-ITEMS_A_MESSAGE]
        else:
            self._told = state
            del news.reports[:ITEMS_A_MESSAGE], news.travel[:], news.alarms[:]


def main() -> None:
    # A signal to the whole service is for the line, which then ends us in good order.
    for number in signal.SIGTERM, signal.SIGHUP, signal.SIGINT:
        signal.signal(number, signal.SIG_IGN)
    settings, travel_mm, maybe_open = pickle.load(sys.stdin.buffer)
    driver = Driver(settings, lambda: OpenPort(settings), travel_mm)
    driver.maybe_open = maybe_open
    gc.freeze()
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(PRIORITY))
    Timer(socket.socket(fileno=int(sys.argv[1])), driver).run()


if __name__ == "__main__":
    main()
