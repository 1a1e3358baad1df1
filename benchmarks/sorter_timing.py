"""How punctual the gates are: `python -m benchmarks.sorter_timing`, on a quiet machine."""

import itertools
import os
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from edge.faults import FaultBoard
from edge.parts import Pulse
from edge.routing.router import Router
from edge.sim.sorter import VirtualSorter
from edge.sorter.link import SorterLink
from edge.sorter.port import byte_time_s
from edge.sorter.settings import SorterSettings
from edge.sorter.sketch import PULSE_BYTES
from tests.sorter_rig.belt import Vision, scatter
from tests.sorter_rig.modbus_unit import ModbusUnit
from tests.sorter_rig.punctuality import (
    GATES,
    PULSES_PER_S,
    SECONDS,
    errors_s,
    firmware_errors_s,
    in_turns,
    plan,
    sorter,
)


def vision_load() -> Callable[[], object]:
    """Each call takes the real line through a 1280×720 frame; the loop never rests between them."""
    from beltsort.config import Config
    from beltsort.wiring import build_line, load_setup
    from edge.cameras.camera import Frame
    from edge.sim.camera import SimCamera
    from edge.sim.scene import Scene

    images = itertools.cycle([frame.image for frame in itertools.islice(SimCamera(Scene()), 60)])
    frames = (Frame(image, number / 30) for number, image in enumerate(images))
    config = Config()
    line = build_line(config, load_setup(config))
    for frame in itertools.islice(frames, 120):
        line.step(frame)
    return lambda: line.step(next(frames))


def drive(settings: SorterSettings, work: Callable[[], object], real_time: bool) -> list[Pulse]:
    faults = FaultBoard()
    with SorterLink(settings) as link:
        link.wait_connected(30)
        timer = int(Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()[-1])
        policy = os.SCHED_FIFO if real_time else os.SCHED_OTHER
        os.sched_setscheduler(timer, policy, os.sched_param(10 if real_time else 0))
        pulses = plan(time.monotonic() + 0.5, SECONDS)
        for turn in in_turns(pulses, time.monotonic):
            work()
            link.serve(turn, faults)
    return pulses


def text_errors_s(work: Callable[[], object], real_time: bool) -> list[float]:
    with VirtualSorter(sorter()) as device:
        pulses = drive(device.settings, work, real_time)
    wire_s = PULSE_BYTES * byte_time_s(device.settings)  # the link allows for it, and a pty has none
    return errors_s(pulses, [(opening.gate, opening.start + wire_s) for opening in device.openings])


def modbus_errors_s(work: Callable[[], object], tcp: bool) -> list[float]:
    with ModbusUnit(tcp) as unit:
        settings = sorter(protocol="modbus", port=unit.port, modbus={"heartbeat_coil": 8})
        pulses = drive(settings, work, real_time=True)
    wire_s = 0 if tcp else 11 * byte_time_s(settings)
    return errors_s(
        pulses, [(f"g{coil}", t + wire_s) for t, coil, level in unit.edges if level and coil < GATES]
    )


def router_cost_us(parts_per_s: float, fps: float) -> float:
    """CPU for a frame, its share of the parts included."""
    speed_mm_s, settings = 60.0 * parts_per_s, sorter(pulse_ms=100 / parts_per_s)
    vision = Vision(scatter(20_000, [gate.name for gate in settings.gates], 40, 1, 0), 1 / fps)
    seen = [vision.see(n / fps, n / fps * speed_mm_s, speed_mm_s) for n in range(10_000)]
    router, started = Router(settings), time.process_time()
    for parts, state in seen:
        router.advance(state, parts, None, state.t)
    return (time.process_time() - started) / len(seen) * 1e6


def show(name: str, errors: list[float]) -> None:
    cells = (f"{ms:.2f}" for ms in np.percentile(np.abs(errors) * 1000, [50, 95, 99, 100]))
    print(f"| {name} | {len(errors):,}/{SECONDS * PULSES_PER_S:,} |", " | ".join(cells), "|", flush=True)


def main() -> None:
    for parts_per_s, fps in (5, 30), (100, 240):
        cost_us = router_cost_us(parts_per_s, fps)
        print(f"Router, {parts_per_s} parts and {fps} frames a second: {cost_us:.0f} µs a frame")
    print("\n| Link | Opened | Median, ms | p95 | p99 | Worst |\n" + "|---" * 6 + "|")
    show("`native` in simavr", firmware_errors_s(SECONDS))
    work = vision_load()
    show("`text`, ordinary priority", text_errors_s(work, real_time=False))
    try:
        show("`text`, real-time priority", text_errors_s(work, real_time=True))
        show("`modbus` TCP, real-time priority", modbus_errors_s(work, tcp=True))
        show("`modbus` RTU, real-time priority", modbus_errors_s(work, tcp=False))
    except PermissionError:
        print("Real-time priority is not allowed here: run as root, or after `ulimit -r 10`.")


if __name__ == "__main__":
    main()
