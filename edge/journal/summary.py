"""What happened in a period."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any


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
