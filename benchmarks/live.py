"""`run` on 720p colour frames from memory, at 240 frames and 100 parts a second. It needs two quiet cores."""

import argparse
import math
import time
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.endless_belt import EndlessBelt, parts_where, run
from benchmarks.markdown import header, row
from edge.line import Line
from edge.parts import Part, Step
from edge.routing.router import Router
from edge.sim.scene import Scene

PX_A_FRAME = 24
LEARNING_S = 1.0


@dataclass
class Stopwatch:
    latencies_s: list[float] = field(default_factory=list)
    """From the capture of the frame that decided a part, to the end of the turn that queued it."""
    decided: int = 0
    first_t: float = math.inf
    in_step_s: float = 0.0
    first_cpu_s: np.ndarray | None = None
    cpu_s: np.ndarray | None = None
    """Of the whole process, and of the loop's thread outside `Line.step`."""

    def take(self, step: Step) -> None:
        if frame := step.frame:
            self.first_t = min(self.first_t, frame.t)
            if frame.t > self.first_t + LEARNING_S:
                self.latencies_s += [time.monotonic() - frame.t] * self.decided
            self.cpu_s = np.array([time.process_time(), time.thread_time() - self.in_step_s])
            if self.first_cpu_s is None:
                self.first_cpu_s = self.cpu_s
        self.decided = 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--fps", type=float, default=240, help="Belt speed and parts a second follow it.")
    options = parser.parse_args()
    scene = Scene(belt="woven", fps=options.fps)
    belt = EndlessBelt(scene, scene.size[0] / PX_A_FRAME, 100 / 240)
    laps = math.ceil(options.seconds * scene.fps / len(belt.lap))
    watch, add, step = Stopwatch(), Router._add, Line.step

    def counted_add(router: Router, part: Part) -> None:
        watch.decided += 1
        add(router, part)

    def timed_step(*arguments: Any) -> Step:
        began_s, result = time.thread_time(), step(*arguments)
        watch.in_step_s += time.thread_time() - began_s
        return result

    with (
        TemporaryDirectory() as folder,
        patch.object(Router, "_add", counted_add),
        patch.object(Line, "step", timed_step),
    ):
        status = run(belt, Path(folder), laps, watch)
    frames, dropped = status["frames"], status["frames_dropped"]
    counts = laps * belt.parts_a_lap, status["parts"], status["in_journal"]
    latencies_ms = 1000 * np.quantile(watch.latencies_s, [0.5, 0.99, 1])
    process_ms, rim_ms = 1000 * np.subtract(watch.cpu_s, watch.first_cpu_s) / frames
    header("Measure", "Result")
    row("Frames", f"{frames:,} in {(frames + dropped) / scene.fps:.0f} s, and {dropped:,} dropped")
    row("Parts on the belt; recorded; in the journal", "; ".join(f"{count:,}" for count in counts))
    row(
        "Given a gate; pulses at the sorter",
        f"{parts_where(status, 'reason', None):,}; {status['openings']:,}",
    )
    row(
        "Rejected as `too_late`; `fault`; `too_close`",
        "; ".join(
            str(parts_where(status, "reason", reason)) for reason in ("too_late", "fault", "too_close")
        ),
    )
    row("Last view to gate scheduled: median; p99; worst", "; ".join(f"{ms:.1f} ms" for ms in latencies_ms))
    row("CPU a frame: the process; the loop around `Line.step`", f"{process_ms:.2f} ms; {rim_ms:.3f} ms")


if __name__ == "__main__":
    main()
