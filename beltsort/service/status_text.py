"""The line's answers, for people."""

from collections import Counter
from datetime import timedelta
from typing import Any

Answer = dict[str, Any]


def headline(status: Answer) -> str:
    """One line, which `systemctl status` shows too."""
    faults = "".join(f"; {fault['name']}: {fault['cause']}" for fault in status["faults"])
    return " ".join(
        f"{status['state']}, {status['parts']:,} parts, recipe {status['recipe']}{faults}".split()
    )


def describe_status(status: Answer) -> str:
    speed, margin = status["speed_mm_s"], status["margin_ms"]
    rows = {
        "State": f"{status['state']}, up for {timedelta(seconds=round(status['uptime_s']))}",
        "Recipe": status["recipe"],
        "Model": f"{status['model']} ({', '.join(status['labels'])})" if status["model"] else "none",
        "Camera": f"{status['fps']:.1f} frames/s, {status['frame_ms']:.1f} ms a frame",
        "Belt": None if speed is None else f"{speed:.0f} mm/s",
        "Margin": None if margin is None else f"{margin:.0f} ms",
        "Page": status["page"],
    }
    return "\n".join([*_table(rows), describe_counts(status), *map(_describe_fault, status["faults"])])


def describe_counts(status: Answer) -> str:
    def tally(key: str, otherwise: str | None = None) -> str | None:
        counts: Counter[str] = Counter()
        for row in status["counts"]:
            if name := row[key] or otherwise:
                counts[name] += row["parts"]
        return ", ".join(f"{name} {count:,}" for name, count in counts.most_common()) or None

    rows = {
        "Frames": f"{status['frames']:,}, and {status['frames_dropped']:,} dropped",
        "Parts": f"{status['parts']:,}",
        "Labels": tally("label"),
        "Gates": tally("gate", "(end)") if status["gates"] else None,
        "Rejects": tally("reason") if status["gates"] or status["model"] else None,
    }
    return "\n".join(_table(rows))


def describe_reset(answer: Answer) -> str:
    cleared = f"Cleared: {', '.join(answer['cleared'])}." if answer["cleared"] else "No fault was latched."
    return "\n".join([cleared, *map(_describe_fault, answer["faults"])])


def describe_recipes(answer: Answer) -> str:
    if "changed" in answer:
        return f"The recipe is {'now' if answer['changed'] else 'already'} {answer['recipe']}."
    return "\n".join(f"{'*' if name == answer['recipe'] else ' '} {name}" for name in answer["recipes"])


def _table(rows: dict[str, str | None]) -> list[str]:
    return [f"{name:<9}{value}" for name, value in rows.items() if value is not None]


def _describe_fault(fault: Answer) -> str:
    kind = "Warning" if fault["warning"] else "Fault"
    return f"{kind:<9}{fault['name']}: {fault['cause']}\n{'':<9}{fault['remedy']}"
