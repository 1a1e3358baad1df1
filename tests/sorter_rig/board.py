"""The firmware on a simulated board, in simulated time."""

import ctypes
import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
FIRMWARE = HERE.parents[1] / "deploy" / "firmware"
READY_PIN, FIRST_GATE_PIN = 12, 4
CONFIRM_PIN, BIN_FULL_PIN, LOW_AIR_PIN = 14, 15, 16
QUEUE = 65536
BUILD = tempfile.TemporaryDirectory(prefix="beltsort-rig-")


def build(*command: object) -> None:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, cwd=BUILD.name)
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)


@functools.cache
def _firmware(sketch: str, active_low: bool) -> Path:
    build("make", "-C", FIRMWARE, f"BUILD={BUILD.name}", f"SKETCH={sketch}", f"ACTIVE_LOW={active_low:d}")
    return Path(BUILD.name, f"{sketch}-{active_low:d}.elf")


@functools.cache
def _library(exact: bool) -> Path:
    if exact:
        build(
            "gcc",
            "-O2",
            "-shared",
            "-fPIC",
            "-I/usr/include/simavr",
            HERE / "simavr.c",
            "-lsimavr",
            "-oavr.so",
        )
        return Path(BUILD.name, "avr.so")
    includes = f"-I{HERE / 'desktop'}", f"-I{FIRMWARE / 'beltsort'}"
    build(
        "g++",
        "-O2",
        "-shared",
        "-fPIC",
        "-fno-semantic-interposition",
        *includes,
        HERE / "desktop.cpp",
        "-opc.so",
    )
    return Path(BUILD.name, "pc.so")


class Board:
    """`exact` runs the real binary in simavr. `rate` is the speed of its resonator against true time."""

    def __init__(
        self, exact: bool, rate: float = 1.003, sketch: str = "beltsort", active_low: bool = False
    ) -> None:
        with tempfile.NamedTemporaryFile(dir=BUILD.name) as copy:  # each load of a copy is a new board
            shutil.copy(_library(exact), copy.name)
            self._board = ctypes.CDLL(copy.name)
        self._board.board_run.argtypes = [ctypes.c_double] * 2
        self._board.board_turn.argtypes = [ctypes.c_double]
        self._board.board_open(bytes(_firmware(sketch, active_low)) if exact else b"")
        self._rate, self._step_s = rate, 5e-6 if exact else 8e-5
        self._bytes, self._edges = ctypes.create_string_buffer(QUEUE), (ctypes.c_double * (3 * QUEUE))()
        self.edges: list[tuple[float, int, bool]] = []
        """Time, output (0 to 7 for the gates, 8 for ready) and level."""
        self.ready = False
        self.reset()

    def reset(self) -> None:
        self._board.board_reset()
        for pin, level in (2, 0), (3, 0), (CONFIRM_PIN, 1), (BIN_FULL_PIN, 0), (LOW_AIR_PIN, 0):
            self.set_pin(pin, level)

    def set_pin(self, pin: int, level: int) -> None:
        self._board.board_set_pin(pin, level)

    def turn(self, counts_per_s: float) -> None:
        self._board.board_turn(counts_per_s / self._rate)

    def hear(self, content: bytes, now: float) -> None:
        self._board.board_send(content, len(content))

    def run(self, now: float) -> bytes:
        """What it has said by now."""
        self._board.board_run(now * self._rate, self._step_s)
        for first in range(0, self._board.board_take_edges(self._edges), 3):
            t, pin, level = self._edges[first : first + 3]
            self.edges.append((t / self._rate, int(pin) - FIRST_GATE_PIN, bool(level)))
            self.ready = bool(level) if pin == READY_PIN else self.ready
        length = self._board.board_take_bytes(self._bytes)
        return ctypes.string_at(self._bytes, length)
