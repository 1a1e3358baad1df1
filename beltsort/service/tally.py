"""Counts and rates since the line started. The loop writes them, and any thread may read."""

import time
from collections import deque
from collections.abc import Iterable
from typing import Any

from edge.cameras.camera import Frame
from edge.parts import SortedPart

RECENT_FRAMES = 128
RECENT_S = 5.0


class Tally:
    def __init__(self) -> None:
        self._started_t = self._turned_t = time.monotonic()
        self._frames = self._dropped = 0
        self._recent: deque[tuple[float, float]] = deque(maxlen=RECENT_FRAMES)
        """Of each frame: when the loop was done with it, and how long it took."""
        self._counts: dict[tuple[str | None, str | None, str | None], int] = {}

    def add_turn(self, frame: Frame | None, began_t: float, ended_t: float) -> None:
        self._turned_t = ended_t
        if frame:
            self._frames += 1
            self._dropped += frame.dropped
            self._recent.append((ended_t, ended_t - began_t))

    def add_parts(self, parts: Iterable[SortedPart]) -> None:
        for part in parts:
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
