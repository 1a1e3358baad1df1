"""A summary as a table for people, or as CSV for a spreadsheet."""

import csv
import io
from collections.abc import Iterator
from datetime import datetime, timedelta

from edge.journal.summary import Summary, utc_text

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
    rows = list(_rows(summary))
    width = max(
        len(name) for name in [*(row[1] for row in rows), *(f.name for f in summary.faults), " " * 12]
    )
    lines = [f"From {local_text(summary.since_s)} to {local_text(summary.until_s)}"]
    last_section = None
    for section, name, parts in rows:
        if section != last_section:
            lines += ["", f"{HEADINGS[section]:<{width + 2}} {'Parts':>11} {'Share':>7} {'A minute':>9}"]
            last_section = section
        share = parts / max(summary.parts, 1)
        lines.append(f"  {name:<{width}} {parts:>11,} {share:>7.1%} {parts / summary.minutes:>9,.1f}")
    if not summary.faults:
        return "\n".join([*lines, "", "No faults."])
    lines += ["", f"{'Faults':<{width + 2}} {'Times':>11} {'Lasting':>17}  Latest cause"]
    for fault in summary.faults:
        lasting = str(timedelta(seconds=round(fault.seconds)))
        lines.append(f"  {fault.name:<{width}} {fault.times:>11,} {lasting:>17}  {fault.cause}")
    return "\n".join(lines)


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
