"""Short visits to the sorter while no line runs. They fire nothing."""

import time

from edge.sorter import timer
from edge.sorter.driver import Driver
from edge.sorter.port import OpenPort, claim_port
from edge.sorter.settings import SorterSettings
from models.base.errors import BeltsortError


def make_safe(settings: SorterSettings) -> None:
    """Close every gate and drop `ready`, from a process of its own: for after a line that was killed."""
    if settings.gates and settings.port not in (None, "sim"):
        _visit(settings, maybe_open=True)


def probe(settings: SorterSettings) -> str:
    """Test the port without firing anything, and say what was found."""
    if settings.protocol in ("modbus", "native") or settings.handshake:
        _visit(settings, maybe_open=False)
        return f"The {settings.protocol} device on {settings.port} answers."
    with claim_port(settings):
        OpenPort(settings).close()
    return f"{settings.port} opens. A {settings.protocol} device gives no answer, so nothing more is known."


def _visit(settings: SorterSettings, maybe_open: bool) -> None:
    with claim_port(settings):
        driver = Driver(settings, lambda: OpenPort(settings))
        driver.maybe_open = maybe_open
        while not driver.news.connected:
            wake_t = driver.poll(time.monotonic())
            if driver.down:
                raise driver.down
            timer.wait(driver, wake_t)
        if not timer.stop(driver):
            raise BeltsortError(
                f"The device on {settings.port} did not take its last orders.", "Check its cable."
            )
