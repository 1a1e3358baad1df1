"""`run` on 720p colour frames from memory, at 240 frames and 100 parts a second. It needs two quiet cores."""

import argparse
import math
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from benchmarks.endless_belt import EndlessBelt, parts_where, run
from benchmarks.markdown import header, row
from edge.cameras.camera import Frame
from edge.line import Step
from edge.parts import Parcel
from edge.sim.scene import Scene
from edge.sorter.router import Router

PX_A_FRAME = 24
LEARNING_S = 1.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--fps", type=float, default=240, help="Belt speed and parts a second follow it.")
    options = parser.parse_args()
    scene = Scene(belt="woven", fps=options.fps)
    belt = EndlessBelt(scene, scene.size[0] / PX_A_FRAME, 100 / 240)
    laps = math.ceil(options.seconds * scene.fps / len(belt.lap))
    decided: list[Parcel] = []
    latencies_s: list[float] = []
    clocks: list[tuple[float, float]] = []
    add = Router.add

    def add_and_note(router: Router, parcel: Parcel) -> None:
        decided.append(parcel)
        add(router, parcel)

    def measure(frame: Frame | None, step: Step) -> None:
        """From the capture of the frame that decided a part, to the end of the turn that queued it."""
        if frame:
            clocks[1:] = [(frame.t, time.process_time())] * (2 - bool(clocks))
            if frame.t > clocks[0][0] + LEARNING_S:
                latencies_s.extend([time.monotonic() - frame.t] * len(decided))
        decided.clear()

    with TemporaryDirectory() as folder, patch.object(Router, "add", add_and_note):
        status = run(belt, Path(folder), laps, measure)
    (first_t, first_cpu_s), (last_t, last_cpu_s) = clocks
    seconds, latencies_ms = last_t - first_t, 1000 * np.quantile(latencies_s, [0.5, 0.99, 1])
    header("Measure", "Result")
    row("Frames", f"{status['frames']:,} in {seconds:.0f} s, {status['frames_dropped']:,} dropped")
    row(
        "Parts on the belt, recorded, in the journal",
        f"{laps * belt.parts_a_lap:,}; {status['parts']:,}; {status['in_journal']:,}",
    )
    row(
        "Given a gate, and pulses at the sorter",
        f"{parts_where(status, 'reason', None):,}; {status['openings']:,}",
    )
    row("`too_late` or `fault`", parts_where(status, "reason", "too_late", "fault"))
    row("`too_close`", parts_where(status, "reason", "too_close"))
    row(
        "Last view to gate scheduled: median, p99, worst",
        ", ".join(f"{ms:.1f}" for ms in latencies_ms) + " ms",
    )
    row("CPU of the line's process", f"{1000 * (last_cpu_s - first_cpu_s) / status['frames']:.2f} ms a frame")


if __name__ == "__main__":
    main()
