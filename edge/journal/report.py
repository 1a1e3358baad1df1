"""What happened in a period: the period as people type it, its totals, and those as a table or as CSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from typing import Any

from models.base.errors import BeltsortError
from models.base.tables import table

UNIT_S = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
DAYS_AGO = {"today": 0, "yesterday": 1}
END_OF_BELT = "(end of belt)"
HEADINGS = {"total": "Total", "label": "Sorted as", "reason": "Rejected as", "gate": "Bin"}


def parse_period(since: str, until: str, now: datetime) -> tuple[float, float]:
    """Seconds since 1970. `since` counts back from `until`, so 22:00 to 06:00 is the last night shift."""
    end = _moment(until, now, now)
    start = _moment(since, end, now)
    if start.timestamp() >= end.timestamp():
        raise BeltsortError(
            f"The period ends ({end:%Y-%m-%d %H:%M}) before it begins ({start:%Y-%m-%d %H:%M}).",
            "Give the earlier time as --since.",
        )
    return start.timestamp(), min(end.timestamp(), max(now.timestamp(), start.timestamp()))


def _moment(typed: str, before: datetime, now: datetime) -> datetime:
    """Without an offset, in local time."""
    text = typed.strip().lower()
    try:
        if text == "now":
            return now
        if text == "all":
            return datetime(1971, 1, 1)
        if text in DAYS_AGO:
            return datetime.combine(now.date() - timedelta(DAYS_AGO[text]), time())
        if ago := re.fullmatch(r"(\d+(?:\.\d+)?) ?(s|m|min|h|d|w)", text):
            # Through seconds, so that 8h is eight hours on the night when the clocks change.
            return datetime.fromtimestamp(before.timestamp() - float(ago[1]) * UNIT_S[ago[2]])
        if clock := re.fullmatch(r"(\d\d?):(\d\d)(?::(\d\d))?", text):
            hour, minute, second = (int(number or 0) for number in clock.groups())
            moment = datetime.combine(before.date(), time(hour, minute, second))
            return moment if moment < before else moment - timedelta(days=1)
        moment = datetime.fromisoformat(text.upper())
        return datetime.fromtimestamp(moment.timestamp())
    except (ValueError, OverflowError, OSError) as error:
        raise BeltsortError(
            f"{typed!r} is not a time that beltsort reads.",
            "Write it like 8h, 30m, 7d, 06:00, today, yesterday, all, 2027-01-31 or '2027-01-31 06:00'.",
        ) from error


@dataclass(frozen=True)
class Count:
    label: str | None
    reason: str | None
    gate: str | None
    parts: int


@dataclass(frozen=True)
class FaultTotal:
    name: str
    times: int
    seconds: float
    warning: bool
    cause: str
    """Of the latest one."""


@dataclass(frozen=True)
class Summary:
    since_s: float
    until_s: float
    counts: list[Count]
    faults: list[FaultTotal]

    @property
    def parts(self) -> int:
        return sum(count.parts for count in self.counts)

    @property
    def rejects(self) -> int:
        return sum(count.parts for count in self.counts if count.reason)

    @property
    def minutes(self) -> float:
        return max(self.until_s - self.since_s, 1) / 60

    @property
    def by_label(self) -> dict[str, int]:
        """Parts that were sorted as their label."""
        return _totals((c.label, c.parts) for c in self.counts if c.label and not c.reason)

    @property
    def by_reason(self) -> dict[str, int]:
        return _totals((c.reason, c.parts) for c in self.counts if c.reason)

    @property
    def by_gate(self) -> dict[str, int]:
        return _totals((c.gate, c.parts) for c in self.counts if c.gate)

    @property
    def off_the_end(self) -> int:
        return sum(count.parts for count in self.counts if not count.gate)

    def as_json(self) -> dict[str, Any]:
        return {
            "since": utc_text(self.since_s),
            "until": utc_text(self.until_s),
            "parts": self.parts,
            "rejects": self.rejects,
            "parts_per_minute": round(self.parts / self.minutes, 2),
            "labels": self.by_label,
            "reasons": self.by_reason,
            "gates": self.by_gate,
            "off_the_end": self.off_the_end,
            "counts": [vars(count) for count in self.counts],
            "faults": [vars(fault) for fault in self.faults],
        }


def utc_text(time_s: float) -> str:
    return datetime.fromtimestamp(time_s, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def _totals(counts: Iterable[tuple[str, int]]) -> dict[str, int]:
    totals: Counter[str] = Counter()
    for name, parts in counts:
        totals[name] += parts
    return dict(totals.most_common())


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
