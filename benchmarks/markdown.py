"""Prints tables a row at a time, and the errors behind a row."""

import sys

from edge.sim.score import Score, p99


def header(*titles: str) -> None:
    row(*titles)
    print("|" + "---|" * len(titles))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def found(result: Score) -> str:
    return f"{len(result.missed)} + {len(result.phantoms)} of {result.parts}"


def aim(result: Score) -> str:
    return f"{p99(result.aim_errors_mm):.2f}" if result.aim_errors_mm else "none fired"


def share(count: int, total: int) -> str:
    return f"{count}/{total} ({count / max(total, 1):.1%})"


def explain(result: Score) -> None:
    lines = [(p.t, p.x, p.y, f"missed {p.label}, flaw {p.flaw}") for p in result.missed]
    lines += [
        (r.t, r.x, r.y, f"phantom of {r.length_mm} by {r.width_mm} mm, {r.reason}") for r in result.phantoms
    ]
    lines += [(p.t, p.x, p.y, f"{p.label}, flaw {p.flaw}, called {r.reason}") for p, r in result.misjudged]
    lines += [(p.t, p.x, p.y, f"{p.label}, flaw {p.flaw}, labelled {r.label}") for p, r in result.wrong]
    for t, x, y, what in sorted(lines):
        print(f"  t={t:.2f} x={x:.0f} y={y:.0f}: {what}", file=sys.stderr)
