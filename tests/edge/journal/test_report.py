import csv
import json
import time
from datetime import UTC, datetime

import pytest

from edge.faults import Fault
from edge.journal.report import parse_period
from edge.journal.settings import JournalSettings
from edge.journal.writer import Journal
from models.base.errors import BeltsortError
from tests.journal_parts import part

NOW = datetime(2027, 1, 31, 9, 30)


@pytest.mark.parametrize(
    ("since", "until", "start", "end"),
    [
        ("8h", "now", (31, 1, 30), (31, 9, 30)),
        (" 90 MIN", "now", (31, 8, 0), (31, 9, 30)),
        ("22:00", "6:00", (30, 22, 0), (31, 6, 0)),
        ("14:00", "22:00", (30, 14, 0), (30, 22, 0)),
        ("06:00", "14:00", (30, 6, 0), (30, 14, 0)),
        ("8h", "06:00", (30, 22, 0), (31, 6, 0)),
        ("yesterday", "Today", (30, 0, 0), (31, 0, 0)),
        ("2027-01-05", "2027-01-06 07:15", (5, 0, 0), (6, 7, 15)),
        ("2027-01-30", "2027-03-01", (30, 0, 0), (31, 9, 30)),
    ],
)
def test_periods_as_people_type_them(since, until, start, end):
    expected = tuple(datetime(2027, 1, *moment).timestamp() for moment in (start, end))
    assert parse_period(since, until, NOW) == expected


def test_a_records_own_time_can_be_pasted():
    since_s, _ = parse_period("2027-01-05T10:00:00.250Z", "now", NOW)
    assert since_s == datetime(2027, 1, 5, 10, tzinfo=UTC).timestamp() + 0.25


@pytest.mark.parametrize("since", ["01/02/2027", "25:00", "", "8", "99999999999999d", "2027-02-05"])
def test_what_is_not_a_period_is_refused(since):
    with pytest.raises(BeltsortError):
        parse_period(since, "now", NOW)


@pytest.fixture
def shift(tmp_path):
    now = time.time()
    journal = Journal(tmp_path / "data" / "journal", JournalSettings())
    journal.add([part(0, now - 10 * 3600)])
    journal.add(part(n, now - 60) for n in range(1, 7))
    journal.add([part(7, now - 50, "=1+1", gate=None), part(8, now - 40, None, "unknown", None)])
    journal.note_faults([Fault("dark", "The picture is dark.", "Check the lamp.")])
    journal.close()


def test_the_three_forms_agree(shift, beltsort, tmp_path):
    report = json.loads(beltsort("report", "--json").stdout)
    assert (report["parts"], report["rejects"], report["off_the_end"]) == (8, 1, 2)
    assert (report["labels"], report["reasons"]) == ({"nut": 6, "=1+1": 1}, {"unknown": 1})
    assert [(fault["name"], fault["times"]) for fault in report["faults"]] == [("dark", 1)]

    rows = csv.DictReader(beltsort("report", "--csv").stdout.splitlines())
    counts = {(row["section"], row["name"]): row["count"] for row in rows}
    assert counts["label", "'=1+1"] == counts["fault", "dark"] == "1" and counts["gate", "nuts"] == "6"

    table = beltsort("report", "--since", "all", "--parts", "new/parts.jsonl").stdout
    assert ["Sorted", "as", "nut", "7", "77.8"] in [line.split()[:5] for line in table.splitlines()]
    assert "The picture is dark." in table
    records = [json.loads(line) for line in (tmp_path / "new/parts.jsonl").read_text().splitlines()]
    assert [record["id"] for record in records] == list(range(9))


def test_an_empty_period_says_what_the_journal_does_hold(shift, beltsort):
    assert "The journal goes from" in beltsort("report", "--since", "1h", "--until", "3h").stderr


def test_before_any_run_it_reports_nothing_and_writes_nothing(beltsort, tmp_path):
    done = beltsort("report", "--json")
    assert json.loads(done.stdout)["parts"] == 0 and "is empty" in done.stderr
    assert not list(tmp_path.iterdir())
