"""A summary as a table for people, or as CSV for a spreadsheet."""

import csv
import io
from collections.abc import Iterator
from datetime import datetime, timedelta

from edge.journal.summary import Summary, utc_text
from models.base.tables import table

END_OF_BELT = "(end of belt)"
HEADINGS = {"total": "Total", "label": "Sorted as", "reason": "Rejected as", "gate": "Bin"}


def _rows(summary: Summary) -> Iterator[tuple[str, str, int]]:
    yield "total", "parts", summary.parts
    yield "total", "rejects", summary.rejects
    yield from (("label", *pair) for pair in summary.by_label.items())
    yield from (("reason", *pair) for pair in summary.by_reason.items())
    yield from (("gate", *pair) for pair in summary.by_gate.items())
    if summary.off_the_end:
        yield "gate", END_OF_BELT, summary.off_the_end


def local_text(time_s: float) -> str:
    return f"{datetime.fromtimestamp(time_s).astimezone():%Y-%m-%d %H:%M:%S %Z}"


def as_table(summary: Summary) -> str:
    counts, last_section = [], None
    for section, name, parts in _rows(summary):
        rates = round(100 * parts / max(summary.parts, 1), 1), round(parts / summary.minutes, 1)
        counts.append((HEADINGS[section] if section != last_section else "", name, parts, *rates))
        last_section = section
    faults = [(f.name, f.times, timedelta(seconds=round(f.seconds)), f.cause) for f in summary.faults]
    blocks = [
        f"From {local_text(summary.since_s)} to {local_text(summary.until_s)}",
        table(["", "", "Parts", "%", "A minute"], counts),
        table(["Fault", "Times", "Lasting", "Latest cause"], faults) if faults else "No faults.",
    ]
    return "\n\n".join(blocks)


def as_csv(summary: Summary) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["since", "until", "section", "name", "count", "share", "per_minute", "seconds"])
    period = [utc_text(summary.since_s), utc_text(summary.until_s)]
    for section, name, parts in _rows(summary):
        rates = [round(parts / max(summary.parts, 1), 5), round(parts / summary.minutes, 2)]
        writer.writerow([*period, section, _never_a_formula(name), parts, *rates, ""])
    for fault in summary.faults:
        writer.writerow([*period, "fault", fault.name, fault.times, "", "", fault.seconds])
    return text.getvalue()


def _never_a_formula(cell: str) -> str:
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
