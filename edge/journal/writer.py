"""Writes the journal from a thread of its own, so that no disk can hold up the line."""

import json
import logging
import sqlite3
import threading
import time
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from datetime import datetime
from operator import attrgetter
from pathlib import Path

from edge.faults import Fault
from edge.journal import store
from edge.journal.settings import JournalSettings
from edge.journal.store import prune
from edge.parts import PartRecord, SortedPart, Step
from models.base.errors import BeltsortError
from models.parts import View
from models.samples.store import encode_view

log = logging.getLogger(__name__)

WRITE_EVERY_S = 0.5
RETRY_EVERY_S = 5.0
FAULT_HEARTBEAT_S = 60.0
"""How stale a fault's duration can be after a power cut."""
MOST_WAITING = 50_000
"""Records held in memory while the disk refuses them."""
BATCH = 2_000
DAMAGED_KEPT = 4
PICTURE_BURST_HOURS = 0.25
"""So much of the budget for pictures can be saved up, and spent at once."""
PLAIN_FIELDS = [field.name for field in fields(PartRecord) if field.name != "defects"]
COLUMNS = ["seq", "time_s", "defects", "recipe", "calibration", *PLAIN_FIELDS]
INSERT_PART = f"INSERT INTO parts ({', '.join(COLUMNS)}) VALUES ({', '.join('?' * len(COLUMNS))})"
plain_values = attrgetter(*PLAIN_FIELDS)


@dataclass(slots=True)
class Entry:
    record: PartRecord
    recipe: str | None
    calibration: str | None
    views: Sequence[View]


class Journal:
    """No method waits for the disk, but `close`, and none raises for it."""

    def __init__(self, folder: Path, settings: JournalSettings) -> None:
        self.warning: Fault | None = None
        self.lost_parts = 0
        self._folder = folder
        self._settings = settings
        self._database: sqlite3.Connection | None = None
        self._names: tuple[str | None, str | None] = (None, None)
        self._entries: deque[Entry] = deque()
        self._fault_changes: deque[tuple[Fault, bool, float]] = deque()
        self._active: dict[str, Fault] = {}
        self._first_write = True
        self._heartbeat_t = time.monotonic()
        self._budget_bytes = self._burst_bytes = settings.picture_mb_per_hour * 1e6 * PICTURE_BURST_HOURS
        self._budget_t = time.monotonic()
        self._refunds_bytes: deque[int] = deque()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_writing, name="journal", daemon=True)
        self._thread.start()

    def use(self, recipe: str | None, calibration: str | None) -> None:
        self._names = (recipe, calibration)

    def take(self, step: Step) -> None:
        self.note_faults(step.faults)
        self.add(step.parts)

    def add(self, parts: Iterable[SortedPart]) -> None:
        for part in parts:
            if len(self._entries) >= MOST_WAITING:
                self.lost_parts += 1
                continue
            views = self._affordable(part.views) if part.record.reason else ()
            self._entries.append(Entry(part.record, *self._names, views))

    def note_faults(self, active: Iterable[Fault]) -> None:
        """Takes every fault that is active now, and records what changed."""
        before, now = self._active, {fault.name: fault for fault in active}
        if now.keys() != before.keys() and len(self._fault_changes) < MOST_WAITING:
            time_s = time.time()
            self._fault_changes.extend((before[name], False, time_s) for name in before if name not in now)
            self._fault_changes.extend((now[name], True, time_s) for name in now if name not in before)
            self._active = now

    def close(self) -> None:
        self.note_faults(())
        self._closing.set()
        self._thread.join(timeout=30)
        if lost := self.lost_parts + len(self._entries):
            log.warning("The journal could not keep the records of %d parts.", lost)

    def _affordable(self, views: Sequence[View]) -> list[View]:
        """Copies that hold on to no frame; none if the budget for pictures is spent."""
        now = time.monotonic()
        earned_bytes = (now - self._budget_t) * self._settings.picture_mb_per_hour * 1e6 / 3600
        while self._refunds_bytes:
            earned_bytes += self._refunds_bytes.popleft()
        self._budget_t = now
        self._budget_bytes = min(self._budget_bytes + earned_bytes, self._burst_bytes)
        # Records that wait for a failed or stalled disk must stay small.
        if self._budget_bytes <= 0 or self.warning or len(self._entries) > BATCH:
            return []
        self._budget_bytes -= sum(view.image.nbytes for view in views)
        return [replace(view, image=view.image.copy(), mask=view.mask.copy(), frame=None) for view in views]

    def _keep_writing(self) -> None:
        self._try_to_write()
        while not self._closing.wait(RETRY_EVERY_S if self.warning else WRITE_EVERY_S):
            self._try_to_write()
        self._try_to_write()
        self._disconnect()

    def _try_to_write(self) -> None:
        path = self._folder / store.FILE_NAME
        try:
            if self._database and not path.exists():  # someone cleared the folder
                self._disconnect()
            self._database = self._database or store.open_to_write(self._folder)
            self._write_faults(self._database)
            while self._entries:
                self._write_parts(self._database)
                prune(self._database, self._settings.max_mb * 1e6)
            self.warning = None
        except Exception as error:  # whatever it is, it must be seen, and sorting must go on
            self._disconnect()
            if isinstance(error, BeltsortError):
                cause, remedy = error.cause, error.remedy
            elif store.is_damage(error) and (aside := _set_aside(path)):
                cause = f"The journal was damaged: {error}. It is kept as {aside}, and a new one begins."
                remedy = f"{store.RECOVERY} If it happens again, replace the disk."
            else:
                cause = f"The journal in {self._folder} cannot be written: {error}."
                remedy = "Free some space, or make the disk writable. Sorting goes on meanwhile."
            self.warning = self.warning or Fault("journal_unwritable", cause, remedy, warning=True)

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _write_parts(self, database: sqlite3.Connection) -> None:
        entries = [self._entries[place] for place in range(min(len(self._entries), BATCH))]
        first_seq = (database.execute("SELECT max(seq) FROM parts").fetchone()[0] or 0) + 1
        rows = []
        pictures: list[tuple[int, int, int, int, bytes]] = []
        counts: Counter[tuple[int, str, str, str]] = Counter()
        for seq, entry in enumerate(entries, first_seq):
            record = entry.record
            time_s = datetime.fromisoformat(record.time).timestamp()
            defects = json.dumps([asdict(defect) for defect in record.defects]) if record.defects else None
            rows.append((seq, time_s, defects, entry.recipe, entry.calibration, *plain_values(record)))
            quarter = int(time_s // store.QUARTER_S)
            counts[quarter, record.label or "", record.reason or "", record.gate or ""] += 1
            for place, view in enumerate(entry.views):
                pictures.append((seq, place, int(view.origin[0]), int(view.origin[1]), encode_view(view)))
        with database:
            database.executemany(INSERT_PART, rows)
            database.executemany("INSERT INTO pictures VALUES (?, ?, ?, ?, ?)", pictures)
            database.executemany(
                "INSERT INTO counts VALUES (?, ?, ?, ?, ?) ON CONFLICT (quarter, label, reason, gate)"
                " DO UPDATE SET parts = parts + excluded.parts",
                [(*key, parts) for key, parts in counts.items()],
            )
        if pictures:  # they were paid for at their size in memory
            paid_bytes = sum(view.image.nbytes for entry in entries for view in entry.views)
            self._refunds_bytes.append(paid_bytes - sum(len(picture[4]) for picture in pictures))
        for _ in entries:
            self._entries.popleft()

    def _write_faults(self, database: sqlite3.Connection) -> None:
        """A fault that ends gets a new `seq`, so that whoever follows the table sees it end."""
        end = "UPDATE faults SET active = 0, seq = (SELECT max(seq) FROM faults) + 1"
        if self._first_write:  # the last run may have been killed during a fault
            with database:
                for (name,) in database.execute("SELECT name FROM faults WHERE active").fetchall():
                    database.execute(f"{end} WHERE active AND name = ?", (name,))
            self._first_write = False
        while self._fault_changes:
            fault, active, time_s = self._fault_changes[0]
            with database:
                if active:
                    row = (fault.name, fault.cause, fault.remedy, fault.warning, time_s, time_s)
                    database.execute("INSERT INTO faults VALUES (NULL, ?, ?, ?, ?, ?, ?, 1)", row)
                else:
                    database.execute(f"{end}, until_s = ? WHERE active AND name = ?", (time_s, fault.name))
            self._fault_changes.popleft()
            prune(database, self._settings.max_mb * 1e6)
        if self._active and time.monotonic() - self._heartbeat_t > FAULT_HEARTBEAT_S:
            self._heartbeat_t = time.monotonic()
            with database:
                database.execute("UPDATE faults SET until_s = ? WHERE active", (time.time(),))


def _set_aside(path: Path) -> Path | None:
    """Keeps a damaged journal for `sqlite3 .recover`, and makes room for a new one."""
    numbers = sorted(
        int(file.stem[8:]) for file in path.parent.glob("damaged-*.sqlite") if file.stem[8:].isdecimal()
    )
    aside = path.with_name("damaged.sqlite")
    if aside.exists():
        aside = path.with_name(f"damaged-{max(numbers, default=1) + 1}.sqlite")
    try:
        for ending in ("-wal", "-shm", ""):
            if Path(f"{path}{ending}").exists():
                Path(f"{path}{ending}").replace(f"{aside}{ending}")
        for number in numbers[: 2 - DAMAGED_KEPT]:  # the first stays: it is the one with the long history
            for file in path.parent.glob(f"damaged-{number}.sqlite*"):
                file.unlink()
    except OSError:
        return None
    log.warning("The journal was damaged. It is now %s, and a new one begins.", aside)
    return aside
