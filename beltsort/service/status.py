"""A running line's counts and rates, and its answers as text for people."""

import time
from collections import Counter, deque
from datetime import timedelta
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # `status` can do without numpy
    from edge.cameras.camera import Frame
    from edge.parts import Step

RECENT_FRAMES = 128
RECENT_S = 5.0
Answer = dict[str, Any]


class Tally:
    """Since the line started. The loop writes it, and any thread may read."""

    def __init__(self) -> None:
        self._started_t = self._turned_t = time.monotonic()
        self._frames = self._dropped = 0
        self._recent: deque[tuple[float, float]] = deque(maxlen=RECENT_FRAMES)
        """Of each frame: when the loop was done with it, and how long it took."""
        self._counts: dict[tuple[str | None, str | None, str | None], int] = {}

    def add_turn(self, began_t: float, ended_t: float, frame: Frame | None) -> None:
        self._turned_t = ended_t
        if frame:
            self._frames += 1
            self._dropped += frame.dropped
            self._recent.append((ended_t, ended_t - began_t))

    def take(self, step: Step) -> None:
        for part in step.parts:
            key = part.record.label, part.record.reason, part.record.gate
            self._counts[key] = self._counts.get(key, 0) + 1

    def figures(self) -> dict[str, Any]:
        now, counts = time.monotonic(), self._counts.copy()
        recent = [each for each in self._recent.copy() if each[0] > now - RECENT_S]
        span_s = recent[-1][0] - recent[0][0] if recent else 0
        return {
            "uptime_s": round(now - self._started_t, 3),
            "loop_age_s": round(now - self._turned_t, 3),
            "frames": self._frames,
            "frames_dropped": self._dropped,
            "fps": round((len(recent) - 1) / span_s, 2) if span_s > 0 else 0.0,
            "frame_ms": round(1000 * sum(work_s for _, work_s in recent) / len(recent), 3) if recent else 0.0,
            "parts": sum(counts.values()),
            "counts": [
                {"label": label, "reason": reason, "gate": gate, "parts": parts}
                for (label, reason, gate), parts in counts.items()
            ],
        }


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
