"""What can go wrong with a running line, and the board that shows it."""

import json
import logging
import threading
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from models.base.files import check_version, write_atomic

FORMAT_VERSION = 1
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
    """The faults of one line. Any thread may use it. With a file, latched faults outlive the process."""

    def __init__(self, file: Path | None = None) -> None:
        self.active: tuple[Fault, ...] = ()
        self.stopping = False
        """Some fault is more than a warning."""
        self.stops = 0
        """How often sorting has been stopped, for those who only look now and then."""
        self._file = file
        self._lock = threading.RLock()
        self._followed: dict[str, list[Fault]] = {}
        self._for_next_start: Fault | None = None
        self._stored = _read_latched(file) if file and file.exists() else []
        self._show(self._stored)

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

    def reset(self) -> list[Fault]:
        """A person has looked. Returns the latched faults that went; one whose cause lasts stays."""
        with self._lock:
            lasting = {fault.name for faults in self._followed.values() for fault in faults}
            gone = [fault for fault in self.active if fault.latches and fault.name not in lasting]
            self._show([fault for fault in self.active if fault not in gone])
            return gone

    def leave_for_next_start(self, fault: Fault | None) -> None:
        """The next start finds this fault latched, however this process ends, unless None withdraws it."""
        if fault != self._for_next_start:
            with self._lock:
                self._for_next_start = fault
                self._store()

    def _show(self, faults: list[Fault]) -> None:
        before = {fault.name for fault in self.active}
        for fault in faults:
            if fault.name not in before:
                level = logging.WARNING if fault.warning else logging.ERROR
                log.log(level, "%s: %s %s", fault.name, fault.cause, fault.remedy)
        for name in before - {fault.name for fault in faults}:
            log.info("%s has cleared.", name)
        stopping = any(not fault.warning for fault in faults)
        self.stops += stopping and not self.stopping
        self.active, self.stopping = tuple(faults), stopping
        self._store()

    def _store(self) -> None:
        latched = list({f.name: f for f in (self._for_next_start, *self.active) if f and f.latches}.values())
        if self._file is None or latched == self._stored:
            return
        content = {"version": FORMAT_VERSION, "latched": [asdict(fault) for fault in latched]}
        try:
            write_atomic(self._file, json.dumps(content, indent=2).encode())
            self._stored = latched
        except OSError as error:  # a full disk must not take the line down with it
            log.warning("Latched faults will not outlast a restart: %s", error)


def _read_latched(file: Path) -> list[Fault]:
    try:
        content = json.loads(file.read_bytes())
        check_version(file, content["version"], FORMAT_VERSION)
        return [Fault(**fields) for fields in content["latched"]]
    except ValueError, KeyError, TypeError:
        cause = f"{file} is damaged, so a latched fault may have been lost."
        return [Fault("faults_unreadable", cause, "Look over the line, then: beltsort reset", latches=True)]
