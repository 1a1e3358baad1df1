"""How punctual the gates are: `python -m benchmarks.sorter_timing`, on a quiet machine."""

import itertools
import os
import random
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.sorter_rig.belt import Vision, scatter
from benchmarks.sorter_rig.board import Board
from benchmarks.sorter_rig.cable import Cable
from benchmarks.sorter_rig.modbus_unit import ModbusUnit
from edge.faults import FaultBoard
from edge.sim.sorter import VirtualSorter
from edge.sorter.link import SorterLink
from edge.sorter.port import byte_time_s
from edge.sorter.pulses import Order, Pulse
from edge.sorter.router import Router
from edge.sorter.settings import SorterSettings

PULSES_PER_S, GATES, SECONDS = 100, 8, 20
AHEAD_S = 0.08


def sorter(pulse_ms: float = 20, **keys: object) -> SorterSettings:
    gates = [{"name": f"g{n}", "takes": f"g{n}", "distance_mm": 300 + 100 * n} for n in range(GATES)]
    return SorterSettings.model_validate({"gates": [gate | {"pulse_ms": pulse_ms} for gate in gates]} | keys)


def plan(start_t: float, seconds: float) -> list[Pulse]:
    """The gates take turns, at uneven times."""
    chance = random.Random(1)
    times = sorted(
        start_t + (n + chance.uniform(0, 2)) / PULSES_PER_S for n in range(round(seconds * PULSES_PER_S))
    )
    return [Pulse(n, f"g{n % GATES}", t, 0.02, 0.02) for n, t in enumerate(times)]


def in_turns(pulses: list[Pulse], clock: Callable[[], float]) -> Iterator[list[Pulse]]:
    """At each turn of a loop, those that are soon due, as the router would give them."""
    times, given = [pulse.t for pulse in pulses], 0
    while clock() < pulses[-1].end_t + 0.1:
        due = bisect_left(times, clock() + AHEAD_S)
        yield pulses[given:due]
        given = due


def errors_s(pulses: list[Pulse], openings: Sequence[tuple[str, float]]) -> list[float]:
    """From each opening to the nearest pulse of its gate."""
    planned = {gate: np.array([p.t for p in pulses if p.gate == gate]) for gate in {p.gate for p in pulses}}
    return [float(min(t - planned[gate], key=abs)) for gate, t in openings]


def firmware_errors_s(seconds: float) -> list[float]:
    board = Board(exact=True)
    board.turn(5000)
    cable = Cable(sorter(protocol="native"), board)
    driver, pulses = cable.start_driver(), plan(1.0, seconds)
    for turn in in_turns(pulses, lambda: cable.now):
        driver.obey(Order(cable.now, True, tuple(turn)))
        cable.run(cable.now + 1 / 30)
    return errors_s(pulses, [(opening.gate, opening.start) for opening in cable.openings()])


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
    router = Router(settings, faults)
    with SorterLink(settings) as link:
        link.wait_connected(30)
        timer = int(Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()[-1])
        policy = os.SCHED_FIFO if real_time else os.SCHED_OTHER
        os.sched_setscheduler(timer, policy, os.sched_param(10 if real_time else 0))
        pulses = plan(time.monotonic() + 0.5, SECONDS)
        for turn in in_turns(pulses, time.monotonic):
            work()
            link.serve(turn, router, faults)
    return pulses


def text_errors_s(work: Callable[[], object], real_time: bool) -> list[float]:
    with VirtualSorter(sorter()) as device:
        pulses = drive(device.settings, work, real_time)
    wire_s = len("ON 1\n") * byte_time_s(device.settings)  # the link allows for it, and a pty has none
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
    router, started = Router(settings, FaultBoard()), time.process_time()
    for parcels, state in seen:
        for parcel in parcels:
            router.add(parcel)
        router.advance(state, state.t)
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
