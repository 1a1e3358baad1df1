"""What can go wrong with a running line, and the board that shows it."""

import logging
import threading
from collections.abc import Iterable
from dataclasses import dataclass

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Fault:
    name: str
    """Short and stable, such as `camera_lost`: alerts and scripts match on it."""
    cause: str
    remedy: str
    warning: bool = False
    """Sorting goes on."""
    latches: bool = False
    """It stays until a person resets it, through a restart too."""


class FaultBoard:
    """The faults of one line. Any thread may use it."""

    def __init__(self, latched: Iterable[Fault] = ()) -> None:
        self.active: tuple[Fault, ...] = ()
        self.stopping = False
        """Some fault is more than a warning."""
        self._has_stopped = False
        self._lock = threading.RLock()
        self._followed: dict[str, list[Fault]] = {}
        self._show(list(latched))

    def report(self, fault: Fault) -> None:
        with self._lock:
            if not any(old == fault or (old.name == fault.name and old.latches) for old in self.active):
                self._show([*(old for old in self.active if old.name != fault.name), fault])

    def clear(self, name: str) -> None:
        """The cause has gone. A latched fault stays."""
        with self._lock:
            kept = [fault for fault in self.active if fault.name != name or fault.latches]
            if len(kept) < len(self.active):
                self._show(kept)

    def follow(self, source: str, faults: Iterable[Fault | None]) -> None:
        """These are all the faults that `source` has now."""
        present = [fault for fault in faults if fault]
        if present == self._followed.get(source, []):
            return
        with self._lock:
            for fault in present:
                self.report(fault)
            for name in {old.name for old in self._followed.get(source, [])} - {new.name for new in present}:
                self.clear(name)
            self._followed[source] = present

    def take_stop(self) -> bool:
        """Whether sorting has been stopped since the last call, if only for a moment."""
        with self._lock:
            stopped, self._has_stopped = self._has_stopped, False
        return stopped

    def reset(self) -> list[Fault]:
        """A person has looked. Returns the latched faults that went; one whose cause lasts stays."""
        with self._lock:
            lasting = {fault.name for faults in self._followed.values() for fault in faults}
            gone = [fault for fault in self.active if fault.latches and fault.name not in lasting]
            self._show([fault for fault in self.active if fault not in gone])
            return gone

    def _show(self, faults: list[Fault]) -> None:
        before = {fault.name for fault in self.active}
        for fault in faults:
            if fault.name not in before:
                level = logging.WARNING if fault.warning else logging.ERROR
                log.log(level, "%s: %s %s", fault.name, fault.cause, fault.remedy)
        for name in before - {fault.name for fault in faults}:
            log.info("%s has cleared.", name)
        stopping = any(not fault.warning for fault in faults)
        self._has_stopped |= stopping and not self.stopping
        self.active, self.stopping = tuple(faults), stopping
