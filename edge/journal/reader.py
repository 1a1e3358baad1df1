"""Reads the journal, beside a running line or without one."""

import json
import math
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edge.journal import store
from edge.journal.report import Count, FaultTotal, Summary, parse_period, utc_text
from edge.journal.store import QUARTER_S
from models.base.errors import BeltsortError

if TYPE_CHECKING:
    from models.parts import View

LONGEST_STEP_BACK_S = 86_400
"""Records dated further ahead are from a clock that was plain wrong, and belong to no shift."""
Record = dict[str, Any]
"""The fields of a `PartRecord`, with `seq`, `recipe` and `calibration`."""


class JournalReader:
    """A context manager, which sees the journal as it was at one moment."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __enter__(self) -> JournalReader:
        try:
            self._database = store.open_to_read(self._folder)
        except sqlite3.Error as error:
            raise self._unreadable(error) from error
        self._database.row_factory = sqlite3.Row
        self._database.execute("BEGIN")
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self._database.close()
        if isinstance(error, sqlite3.Error):
            raise self._unreadable(error) from error

    def summary(self, since_s: float = 0, until_s: float | None = None) -> Summary:
        """Exact, but that an end among records that were pruned moves out to a quarter of an hour."""
        until_s = time.time() if until_s is None else until_s
        oldest = self._database.execute("SELECT seq, time_s FROM parts ORDER BY seq LIMIT 1").fetchone()
        if oldest and oldest["seq"] > 1:
            if since_s <= oldest["time_s"]:
                since_s -= since_s % QUARTER_S
            if until_s - until_s % QUARTER_S <= oldest["time_s"]:
                until_s += -until_s % QUARTER_S
        counts, faults = self._counts(since_s, until_s), self._faults(since_s, until_s)
        # The time before the journal began would only water the rates down.
        if (span_s := self.span_s()) and since_s < span_s[0] < until_s:
            since_s = span_s[0]
        return Summary(since_s, until_s, counts, faults)

    def period(self, since: str, until: str = "now") -> tuple[float, float]:
        """As people type it. Until `now` includes what was dated before the clock stepped back."""
        since_s, until_s = parse_period(since, until, datetime.now())
        if until.strip().lower() == "now":
            furthest_s = math.inf if since.strip().lower() == "all" else until_s + LONGEST_STEP_BACK_S
            latest_s = self._value("SELECT max(time_s) FROM parts WHERE time_s < ?", furthest_s) or 0
            until_s = max(until_s, latest_s + 0.001)
        return since_s, until_s

    def span_s(self) -> tuple[float, float] | None:
        """From the first thing that the journal knows of, to the last."""
        pruned = (self._value("SELECT min(seq) FROM parts") or 1) > 1
        times = [
            self._value(f"SELECT min(quarter) * {QUARTER_S} FROM counts") if pruned else None,
            self._value("SELECT min(time_s) FROM parts"),
            self._value("SELECT max(time_s) FROM parts"),
            *self._database.execute("SELECT min(began_s), max(until_s) FROM faults").fetchone(),
        ]
        known = [time_s for time_s in times if time_s is not None]
        return (min(known), max(known)) if known else None

    def history(self, since_s: float, step_s: float, steps: int) -> list[tuple[int, int]]:
        """Parts, and rejects among them, in each step."""
        query = "SELECT count(*), count(reason) FROM parts WHERE time_s >= ?1 AND time_s < ?1 + ?2"
        starts_s = (since_s + step * step_s for step in range(steps))
        return [tuple(self._database.execute(query, (start_s, step_s)).fetchone()) for start_s in starts_s]

    def parts(self, since_s: float, until_s: float) -> Iterator[Record]:
        query = "SELECT * FROM parts WHERE time_s >= ? AND time_s < ? ORDER BY time_s"
        return map(_record, self._database.execute(query, (since_s, until_s)))

    def parts_after(self, seq: int, limit: int) -> list[Record]:
        query = "SELECT * FROM parts WHERE seq > ? ORDER BY seq LIMIT ?"
        return [_record(row) for row in self._database.execute(query, (seq, limit))]

    def faults_after(self, seq: int, limit: int) -> list[dict[str, Any]]:
        rows = self._database.execute("SELECT * FROM faults WHERE seq > ? ORDER BY seq LIMIT ?", (seq, limit))
        return [
            {
                **{key: row[key] for key in ("seq", "name", "cause", "remedy")},
                "warning": bool(row["warning"]),
                "began": utc_text(row["began_s"]),
                "ended": None if row["active"] else utc_text(row["until_s"]),
            }
            for row in rows
        ]

    def last_seq(self, table: str) -> int:
        return self._value(f"SELECT max(seq) FROM {table}") or 0

    def published_seq(self, table: str) -> int:
        """The last row of a table that the MQTT broker has acknowledged."""
        return self._value("SELECT seq FROM published WHERE name = ?", table) or 0

    def rejects(self, limit: int) -> list[Record]:
        """The latest that have pictures, newest first. `origin` places the first picture in the frame."""
        query = """SELECT parts.*, pictures.x AS left, pictures.y AS top FROM pictures CROSS JOIN parts
            ON parts.seq = pictures.seq WHERE place = 0 ORDER BY pictures.seq DESC LIMIT ?"""
        records = [_record(row) for row in self._database.execute(query, (limit,))]
        for record in records:
            record["origin"] = [record.pop("left"), record.pop("top")]
        return records

    def views(self, seq: int) -> list[View]:
        """A reject's views, fit to be taught. The first shows its defects."""
        from models.samples.store import decode_view  # `report` needs no OpenCV

        rows = self._database.execute("SELECT x, y, png FROM pictures WHERE seq = ? ORDER BY place", (seq,))
        return [replace(decode_view(png), origin=(x, y)) for x, y, png in rows]

    def _counts(self, since_s: float, until_s: float) -> list[Count]:
        """Whole quarters of an hour come from their running totals, and only the two ends from records."""
        first, stop = math.ceil(since_s / QUARTER_S), math.floor(until_s / QUARTER_S)
        whole = "SELECT label, reason, gate, sum(parts) FROM counts WHERE quarter >= ? AND quarter < ?"
        loose = "SELECT label, reason, gate, count(*) FROM parts WHERE time_s >= ? AND time_s < ?"
        pieces: list[tuple[str, float, float]] = [(loose, since_s, until_s)]
        if first < stop:
            ends = [(loose, since_s, first * QUARTER_S), (loose, stop * QUARTER_S, until_s)]
            pieces = [(whole, first, stop), *ends]
        totals: Counter[tuple[str | None, str | None, str | None]] = Counter()
        for query, *bounds in pieces:
            for label, reason, gate, parts in self._database.execute(f"{query} GROUP BY 1, 2, 3", bounds):
                totals[label or None, reason or None, gate or None] += parts
        return [Count(*key, parts) for key, parts in totals.most_common()]

    def _faults(self, since_s: float, until_s: float) -> list[FaultTotal]:
        # Beside max(seq), SQLite takes the bare columns from that same row. An active fault's end is
        # brought up to date every minute, so a fresh one is taken to go on.
        query = """
            SELECT name, count(*), sum(max(0, min(end_s, ?2) - max(began_s, ?1))), warning, cause, max(seq)
            FROM (SELECT *, iif(active AND until_s > ?3 - 90, ?3, until_s) AS end_s FROM faults)
            WHERE began_s < ?2 AND end_s >= ?1 GROUP BY name ORDER BY 3 DESC"""
        rows = self._database.execute(query, (since_s, until_s, time.time()))
        return [
            FaultTotal(name, times, round(seconds, 1), bool(warning), cause)
            for name, times, seconds, warning, cause, _ in rows
        ]

    def _value(self, query: str, *values: object) -> Any:
        row = self._database.execute(query, values).fetchone()
        return row[0] if row else None

    def _unreadable(self, error: BaseException) -> BeltsortError:
        damaged = isinstance(error, sqlite3.Error) and store.is_damage(error)
        return BeltsortError(
            f"The journal {self._folder / store.FILE_NAME} cannot be read: {error}.",
            f"Keep it: {store.RECOVERY} `beltsort run` sets it aside, and begins a new one."
            if damaged
            else "Check its permissions and its disk.",
        )


def _record(row: sqlite3.Row) -> Record:
    record = dict(zip(row.keys(), row, strict=True))
    del record["time_s"]
    record["defects"] = json.loads(record["defects"]) if record["defects"] else []
    record |= {flag: bool(record.get(flag)) for flag in ("coasted", "confirmed")}
    return record
