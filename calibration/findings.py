"""What a measurement says to the engineer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from models.base.errors import BeltsortError

MARKS = {"pass": "pass", "fail": "FAIL", "note": "note"}


@dataclass(frozen=True, slots=True)
class Finding:
    name: str
    reading: str
    verdict: Literal["pass", "fail", "note"] = "pass"
    advice: str = ""
    """What to change; empty on a pass."""


def judged(name: str, reading: str, passes: bool, advice: str) -> Finding:
    return Finding(name, reading) if passes else Finding(name, reading, "fail", advice)


def failure(name: str, error: BeltsortError) -> Finding:
    return Finding(name, error.cause, "fail", error.remedy)


def as_text(findings: Iterable[Finding]) -> str:
    lines = []
    for finding in findings:
        lines.append(f"{MARKS[finding.verdict]}  {finding.name:<13} {finding.reading}")
        if finding.advice:
            lines.append(f"{'':<20}-> {finding.advice}")
    return "\n".join(lines)
