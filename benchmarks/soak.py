"""A million parts through `run`, in real time: its memory, descriptors and speed must hold, and its count."""

import argparse
import math
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from benchmarks.endless_belt import EndlessBelt, parts_where, run
from benchmarks.markdown import header, row
from edge.parts import Step
from edge.sim.scene import Scene

SCENE = Scene(size=(320, 360), mm_per_px=1.0, grey=True)
FRAMES_A_VIEW, PARTS_A_FRAME = 3.5, 6
STAGES = 10


def resident_mb() -> float:
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", type=int, default=1_000_000)
    parser.add_argument("--rate", type=float, default=500, help="Parts a second.")
    options = parser.parse_args()
    belt = EndlessBelt(replace(SCENE, fps=options.rate / PARTS_A_FRAME), FRAMES_A_VIEW, PARTS_A_FRAME)
    laps = math.ceil(options.parts / belt.parts_a_lap)
    parts = parts_before = stage = 0
    cpu_before_s = 0.0

    def measure(step: Step) -> None:
        nonlocal parts, parts_before, stage, cpu_before_s
        parts += len(step.parts)
        cpu_before_s = cpu_before_s or time.process_time()
        if stage < STAGES and parts >= (stage + 0.99) * options.parts / STAGES:
            cpu_ms = 1000 * (time.process_time() - cpu_before_s) / (parts - parts_before)
            descriptors = len(list(Path("/proc/self/fd").iterdir()))
            row(f"{parts:,}", f"{resident_mb():.1f}", descriptors, threading.active_count(), f"{cpu_ms:.3f}")
            stage, parts_before, cpu_before_s = stage + 1, parts, time.process_time()

    header("Parts", "Resident MB", "Descriptors", "Threads", "CPU ms a part")
    with TemporaryDirectory() as folder:
        status = run(belt, Path(folder), laps, SimpleNamespace(take=measure))
    print(
        f"\nOn the belt {laps * belt.parts_a_lap:,}, recorded {parts:,}, "
        f"in the journal {status['in_journal']:,}. "
        f"Given a gate {parts_where(status, 'reason', None):,}, pulses {status['openings']:,}. "
        f"Frames {status['frames']:,}, dropped {status['frames_dropped']:,}."
    )
    sys.exit(parts != status["in_journal"])


if __name__ == "__main__":
    main()
