"""Keeps the journal within its size, by dropping what is oldest."""

import sqlite3

from edge.journal.store import LOG_BYTES

PICTURES_SHARE = 0.4
SMALL_TABLE_SHARE = 0.1
"""For the counts, and again for the faults."""
COUNT_ROW_BYTES = 50
FAULT_ROW_BYTES = 400
STEPS_TO_EMPTY = 50
"""Rows go a fiftieth of a table at a time, so that pruning is rare."""


def prune(database: sqlite3.Connection, max_bytes: float) -> None:
    def number(query: str) -> int:
        return database.execute(query).fetchone()[0] or 0

    def used_bytes() -> int:
        return (number("PRAGMA page_count") - number("PRAGMA freelist_count")) * number("PRAGMA page_size")

    room_bytes = max(max_bytes - LOG_BYTES, max_bytes / 2)
    while used_bytes() > room_bytes:
        small_bytes = SMALL_TABLE_SHARE * room_bytes
        if number("SELECT sum(length(png)) FROM pictures") > PICTURES_SHARE * room_bytes:
            table, key = "pictures", "seq"
        elif number("SELECT count(*) FROM counts") * COUNT_ROW_BYTES > small_bytes:
            table, key = "counts", "quarter"
        elif number("SELECT count(*) FROM faults") * FAULT_ROW_BYTES > small_bytes:
            table, key = "faults", "seq"
        else:
            table, key = "parts", "seq"
        step = number(f"SELECT count(*) FROM {table}") // STEPS_TO_EMPTY + 1
        # The newest row always stays, so that SQLite never gives its number out again.
        first_kept = f"(SELECT {key} FROM {table} ORDER BY {key} LIMIT 1 OFFSET {step})"
        if table in ("pictures", "counts"):  # several rows share a key
            first_kept += " + 1"
        with database:
            if not database.execute(f"DELETE FROM {table} WHERE {key} < {first_kept}").rowcount:
                break
            database.execute("DELETE FROM pictures WHERE seq < (SELECT min(seq) FROM parts)")
    if number("PRAGMA page_count") * number("PRAGMA page_size") > room_bytes * 1.02:
        database.executescript("PRAGMA incremental_vacuum")
