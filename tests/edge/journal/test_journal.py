import resource
import signal
import sqlite3
import subprocess
import sys
import time
import weakref
from collections import Counter
from contextlib import closing
from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.faults import Fault
from edge.journal import store, writer
from edge.journal.reader import JournalReader
from edge.journal.settings import JournalSettings
from edge.journal.writer import Journal
from models.base.errors import BeltsortError
from models.parts import Defect
from tests.journal_parts import part, view, write
from tests.running_line import until

START_S = 1_700_000_100  # on a quarter of an hour
DARK = Fault("dark", "The picture is dark.", "Check the lamp.")
JAM = Fault("jam", "Parts pile up.", "Clear the belt.")


@pytest.fixture(autouse=True)
def hurry(monkeypatch):
    monkeypatch.setattr(writer, "WRITE_EVERY_S", 0.02)
    monkeypatch.setattr(writer, "RETRY_EVERY_S", 0.02)


def count(folder):
    with JournalReader(folder) as journal:
        return journal.summary().parts


def size_bytes(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


def test_a_record_comes_back_whole_with_what_decided_it(tmp_path):
    scratched = part(7, reason="defect", label="M6 'é'; --", defects=[Defect(1, 2, 3, 4, "scratch", 0.5)])
    journal = Journal(tmp_path, JournalSettings())
    journal.use("m6", "cal-1")
    journal.add([scratched])
    journal.close()
    with JournalReader(tmp_path) as reader:
        assert reader.parts_after(0, 10) == [
            {"seq": 1, **asdict(scratched.record), "recipe": "m6", "calibration": "cal-1"}
        ]
    assert store.last_part_id(tmp_path) == 7


def test_reading_a_closed_journal_writes_nothing(tmp_path):
    write(tmp_path, [part(1)])
    assert count(tmp_path) == 1
    assert [path.name for path in tmp_path.iterdir()] == [store.FILE_NAME]


def test_only_rejects_keep_their_views_and_without_loss(tmp_path):
    views = [view(1), replace(view(2), image=view(2).image[..., 0], mm_per_px=None, origin=(5, 6))]
    write(tmp_path, [part(1, views=views), part(2, label=None, reason="unknown", views=views)])
    with JournalReader(tmp_path) as journal:
        assert [(reject["id"], reject["origin"]) for reject in journal.rejects(10)] == [(2, [100, 40])]
        for kept, seen in zip(journal.views(2), views, strict=True):
            assert np.array_equal(kept.image, seen.image) and np.array_equal(kept.mask, seen.mask)
            assert (kept.mm_per_px, kept.origin) == (seen.mm_per_px, seen.origin)


def test_a_waiting_reject_does_not_hold_on_to_its_frame(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "WRITE_EVERY_S", 600)
    journal = Journal(tmp_path, JournalSettings())
    frame = np.zeros((720, 1280, 3), np.uint8)
    alive = weakref.ref(frame)
    journal.add([part(1, reason="unknown", views=[replace(view(), image=frame[:64, :64], frame=frame)])])
    del frame
    assert alive() is None
    journal.close()


def test_a_flood_of_rejects_keeps_every_record_but_few_pictures(tmp_path):
    write(tmp_path, [part(n, reason="fault", views=[view()]) for n in range(500)], picture_mb_per_hour=1)
    with JournalReader(tmp_path) as journal:
        assert journal.summary().parts == 500
        assert 10 < len(journal.rejects(500)) < 30


def test_it_stays_within_its_size_and_its_counts_stay_exact(tmp_path):
    picture = [view()]
    for batch in range(20):
        numbers = range(batch * 1500, (batch + 1) * 1500)
        parts = [part(n, START_S + n, reason=None if n % 50 else "size", views=picture) for n in numbers]
        write(tmp_path, parts, max_mb=2)
        assert size_bytes(tmp_path) < 2e6
    with JournalReader(tmp_path) as journal:
        summary = journal.summary()
        assert (summary.parts, summary.by_reason, summary.since_s) == (30_000, {"size": 600}, START_S)
        assert journal.parts_after(0, 1)[0]["id"] > 20_000
        assert journal.rejects(1)[0]["id"] == 29_950
        pruned = journal.summary(START_S + 100, START_S + 1000)
        assert (pruned.since_s, pruned.until_s, pruned.parts) == (START_S, START_S + 1800, 1800)


def test_a_lower_limit_shrinks_the_file(tmp_path):
    write(tmp_path, [part(n) for n in range(20_000)])
    assert size_bytes(tmp_path) > 2e6
    write(tmp_path, [part(20_000)], max_mb=1)
    assert size_bytes(tmp_path) < 1e6


@pytest.fixture(scope="module")
def hours(tmp_path_factory):
    random = np.random.default_rng(0)
    kinds = [("nut", None, "nuts"), ("key", None, None), (None, "unknown", None), ("nut", "too_close", "bin")]
    times_s = [*(START_S + random.integers(0, 10_000, 1000)).tolist(), START_S + 900]  # the clock steps, too
    truth = [(time_s, kinds[random.integers(4)]) for time_s in times_s]
    folder = tmp_path_factory.mktemp("journal")
    write(folder, [part(n, time_s, *kind) for n, (time_s, kind) in enumerate(truth)])
    return folder, truth


moments = st.integers(-1000, 11_000) | st.sampled_from([0, 900, 1800])


@given(moments, moments)
def test_any_period_is_counted_exactly(hours, one, other):
    folder, truth = hours
    since_s, until_s = START_S + min(one, other), START_S + max(one, other)
    with JournalReader(folder) as journal:
        counts = journal.summary(since_s, until_s).counts
    expected = Counter(kind for time_s, kind in truth if since_s <= time_s < until_s)
    assert {(c.label, c.reason, c.gate): c.parts for c in counts} == expected


def test_faults_are_counted_and_timed(tmp_path, monkeypatch):
    journal = Journal(tmp_path, JournalSettings())
    for after_s, active in [(0, [DARK]), (5, [DARK]), (10, [DARK, JAM]), (30, []), (100, [DARK]), (101, [])]:
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda now=START_S + after_s: now)
            journal.note_faults(active)
    journal.close()
    with JournalReader(tmp_path) as reader:
        assert [(f.name, f.times, f.seconds) for f in reader.summary().faults] == [
            ("dark", 2, 31),
            ("jam", 1, 20),
        ]
        clipped = reader.summary(START_S + 25, START_S + 50).faults
        assert {f.name: f.seconds for f in clipped} == {"dark": 5, "jam": 5}


KILLED = """
import sys, time
from pathlib import Path
from edge.faults import Fault
from tests.journal_parts import Journal, JournalSettings, part, view
journal = Journal(Path(sys.argv[1]), JournalSettings())
journal.note_faults([Fault("dark", "", "")])
for n in range(1, 10**9):
    journal.add([part(n, reason="fault", views=[view()])])
    time.sleep(0.001)
"""


def test_sigkill_leaves_a_whole_file_with_all_that_was_written(tmp_path, pytestconfig):
    with subprocess.Popen([sys.executable, "-c", KILLED, tmp_path], cwd=pytestconfig.rootpath) as line:
        try:
            seen = until(lambda: count(tmp_path))
        finally:
            line.send_signal(signal.SIGKILL)
    write(tmp_path, [])
    with closing(sqlite3.connect(tmp_path / store.FILE_NAME)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    with JournalReader(tmp_path) as journal:
        ids = [record["id"] for record in journal.parts_after(0, 10**6)]
        assert len(ids) >= seen and ids == list(range(1, journal.summary().parts + 1))
        assert [fault["ended"] is not None for fault in journal.faults_after(0, 10)] == [True]


def test_a_disk_that_takes_no_more_is_a_warning_and_records_wait(tmp_path):
    journal = Journal(tmp_path, JournalSettings())
    journal.add([part(1)])
    until(lambda: count(tmp_path) == 1)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        journal.add([part(n) for n in range(2, 5001)])
        warning = until(lambda: journal.warning)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert warning.warning and str(tmp_path) in warning.cause
    until(lambda: journal.warning is None)
    journal.close()
    assert count(tmp_path) == 5000


def test_records_that_cannot_wait_are_counted_as_lost(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(writer, "MOST_WAITING", 10)
    (tmp_path / "file").touch()
    journal = write(tmp_path / "file" / "journal", [part(n) for n in range(25)])
    assert journal.warning and "25 parts" in caplog.text


def test_a_damaged_journal_is_set_aside(tmp_path):
    (tmp_path / store.FILE_NAME).write_bytes(b"not a database" * 500)
    with pytest.raises(BeltsortError, match="cannot be read"):
        count(tmp_path)
    assert store.last_part_id(tmp_path) == 0
    write(tmp_path, [part(1)])
    assert count(tmp_path) == 1
    assert (tmp_path / "damaged.sqlite").read_bytes().startswith(b"not a database")


def test_a_newer_journal_is_left_alone(tmp_path):
    path = tmp_path / store.FILE_NAME
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    content = path.read_bytes()
    assert "version 99" in write(tmp_path, [part(1)]).warning.cause
    assert path.read_bytes() == content
    with pytest.raises(BeltsortError, match="version 99"):
        count(tmp_path)


def test_a_journal_that_is_deleted_under_the_line_begins_again(tmp_path):
    journal = Journal(tmp_path / "journal", JournalSettings())
    journal.add([part(1)])
    until(lambda: count(tmp_path / "journal"))
    (tmp_path / "journal").rename(tmp_path / "archive")
    until((tmp_path / "journal" / store.FILE_NAME).exists)
    journal.add([part(2), part(3)])
    journal.close()
    assert (count(tmp_path / "archive"), count(tmp_path / "journal")) == (1, 2)
