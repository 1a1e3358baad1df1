"""Speaking to systemd and journald. Without them, all of this does nothing."""

import logging
import os
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml

from edge.parts import Step
from edge.sorter.settings import SorterSettings

FEED_EVERY_S = 1.0
SYSLOG_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4}


def notify(message: str) -> None:
    """sd_notify. It never waits: a busy systemd must not hold up the loop."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(
                message.encode(errors="replace"),
                socket.MSG_DONTWAIT,
                "\0" + address[1:] if address.startswith("@") else address,
            )


@contextmanager
def live_gates_noted(sorter: SorterSettings) -> Iterator[None]:
    """Tells the unit's ExecStopPost which gates to close if we die: the config may have changed by then."""
    if "RUNTIME_DIRECTORY" not in os.environ:
        yield
        return
    note = Path(os.environ["RUNTIME_DIRECTORY"]) / "live-gates.yaml"
    wiring = sorter.model_dump(mode="json", exclude_unset=True)
    note.write_text(yaml.safe_dump({"sorter": wiring}))
    yield
    note.unlink()


def log_for_journald() -> None:
    """Gives each line its priority, so that `journalctl -p warning` finds the faults."""
    stream = os.fstat(sys.stderr.fileno())
    if os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}":
        for handler in logging.getLogger().handlers:
            handler.setFormatter(_JournaldFormatter())


class _JournaldFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        priority = SYSLOG_PRIORITIES.get(record.levelno, 3)
        return "\n".join(f"<{priority}>{line}" for line in super().format(record).splitlines())


class Watchdog:
    """Only a loop that turns feeds it. A named fault is no reason for a restart."""

    def __init__(self, headline: Callable[[], str]) -> None:
        self._headline = headline
        self._due_t = 0.0

    def take(self, step: Step) -> None:
        if (now := time.monotonic()) >= self._due_t:
            self._due_t = now + FEED_EVERY_S
            notify(f"READY=1\nWATCHDOG=1\nSTATUS={self._headline()[:1000]}")
