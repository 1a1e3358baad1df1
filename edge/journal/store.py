"""The journal's file: its tables, how it is opened, and how it is kept within its size."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from models.base.errors import BeltsortError
from models.base.files import check_version

FORMAT_VERSION = 1
FILE_NAME = "journal.sqlite"
QUARTER_S = 900
"""Counts are kept by the quarter of an hour, on which every time zone and nearly every shift begins."""
LOG_BYTES = 4_000_000
"""The most that the write-ahead log adds to the file."""
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS parts (
    seq INTEGER PRIMARY KEY, time_s REAL NOT NULL,
    id INTEGER, time TEXT, t REAL, x REAL, y REAL, label TEXT, confidence REAL, reason TEXT, gate TEXT,
    fire_t REAL, length_mm REAL, width_mm REAL, model TEXT, defects TEXT, coasted INTEGER,
    recipe TEXT, calibration TEXT, confirmed INTEGER
);
CREATE INDEX IF NOT EXISTS parts_by_time ON parts (time_s);
CREATE TABLE IF NOT EXISTS counts (
    quarter INTEGER, label TEXT, reason TEXT, gate TEXT, parts INTEGER NOT NULL,
    PRIMARY KEY (quarter, label, reason, gate)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS pictures (
    seq INTEGER, place INTEGER, x INTEGER, y INTEGER, png BLOB NOT NULL, UNIQUE (seq, place)
);
CREATE TABLE IF NOT EXISTS faults (
    seq INTEGER PRIMARY KEY, name TEXT, cause TEXT, remedy TEXT, warning INTEGER,
    began_s REAL, until_s REAL, active INTEGER
);
CREATE INDEX IF NOT EXISTS active_faults ON faults (name) WHERE active;
CREATE TABLE IF NOT EXISTS published (name TEXT PRIMARY KEY, seq INTEGER);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
RECOVERY = "`sqlite3 FILE .recover` reads what is left of it."
PICTURES_SHARE = 0.4
SMALL_TABLE_SHARE = 0.1
"""For the counts, and again for the faults."""
COUNT_ROW_BYTES = 50
FAULT_ROW_BYTES = 400
STEPS_TO_EMPTY = 50
"""Rows go a fiftieth of a table at a time, so that pruning is rare."""


def is_damage(error: Exception) -> bool:
    """SQLite's other errors, such as a full disk, are subclasses."""
    return type(error) is sqlite3.DatabaseError


def open_to_write(folder: Path) -> sqlite3.Connection:
    folder.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(folder / FILE_NAME)
    try:
        version = database.execute("PRAGMA user_version").fetchone()[0]
        if version == 0:
            database.execute("PRAGMA auto_vacuum = INCREMENTAL")
        else:
            check_version(folder / FILE_NAME, version, FORMAT_VERSION)
        # A commit is then one append to the log, with no flush; a power cut loses a tail, never the file.
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = NORMAL")
        database.execute("PRAGMA secure_delete = OFF")
        database.execute(f"PRAGMA journal_size_limit = {LOG_BYTES}")
        if version == 0:
            database.executescript(SCHEMA)
        elif not database.execute(
            "SELECT 1 FROM pragma_table_info('parts') WHERE name = 'confirmed'"
        ).fetchone():
            # Release 0.1.0 had no such column, and still reads and writes a journal that has.
            database.execute("ALTER TABLE parts ADD COLUMN confirmed INTEGER")
    except BaseException:
        database.close()
        raise
    return database


def open_to_read(folder: Path) -> sqlite3.Connection:
    """Where nothing has been written yet, an empty journal."""
    path = (folder / FILE_NAME).absolute()
    if path.exists():
        # With no log to read, SQLite need write nothing beside the file: the disk may be full or read-only.
        frozen = True
        with suppress(FileNotFoundError):
            frozen = path.with_name(f"{FILE_NAME}-wal").stat().st_size == 0
        database = sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable={frozen:d}", uri=True)
        try:
            if version := database.execute("PRAGMA user_version").fetchone()[0]:
                check_version(path, version, FORMAT_VERSION)
                return database
        except BaseException:
            database.close()
            raise
        database.close()
    database = sqlite3.connect(":memory:")
    database.executescript(SCHEMA)
    return database


def last_part_id(folder: Path) -> int:
    """So that ids go on rising after a restart. A journal that cannot be read must not stop the line."""
    try:
        with closing(open_to_read(folder)) as database:
            # Records arrive a little out of order, as their gates come due.
            latest = "SELECT max(id) FROM (SELECT id FROM parts ORDER BY seq DESC LIMIT 10000)"
            return database.execute(latest).fetchone()[0] or 0
    except sqlite3.Error, OSError, BeltsortError:
        return 0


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
