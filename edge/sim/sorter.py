"""A sorter on a real pty, which tells from the bytes and their timing alone which bin each part fell into."""

import math
import os
import re
import subprocess
import sys
import tempfile
import tty
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from edge.parts import Footprint
from edge.sorter.protocols import SKETCH
from edge.sorter.settings import GateSettings, SorterSettings
from edge.sorter.text import FIELD, commands_of

# In a process of its own, so that the simulator's work cannot delay the reading of the clock.
LISTENER = """
import contextlib, os, select, sys, time
with contextlib.suppress(PermissionError):
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(10))
pty, answers, begun = int(sys.argv[1]), sys.argv[2] == "True", b""
while select.select([pty, 0], [], [])[0] != [0]:
    print(time.monotonic(), (heard := os.read(pty, 4096)).hex(), flush=True)
    *lines, begun = (begun + heard).split(b"\\n") if answers else [b""]
    os.write(pty, b"".join(b"OK %s\\n" % line[-4:] for line in lines))
"""


@dataclass(frozen=True, slots=True)
class Opening:
    gate: str
    start: float
    end: float
    """Infinite if it was never closed."""


def decode(settings: SorterSettings, heard: Iterable[tuple[float, bytes]]) -> list[Opening]:
    """What the gates did, given when each piece of the stream arrived."""
    pieces, commands = list(heard), commands_of(settings)
    stream, ends = b"".join(piece for _, piece in pieces), list(accumulate(len(piece) for _, piece in pieces))
    if settings.wire is SKETCH:
        return _decode_sketch(settings, stream, lambda end: pieces[bisect_left(ends, end)][0])
    known = {text for each in commands.values() for text in (each.open, each.close) if text}
    texts = sorted(known, key=len, reverse=True)
    patterns = [b"(%s)" % b"[^\r\n]*?".join(map(re.escape, FIELD.split(text)[::2])) for text in texts]
    openings: list[Opening] = []
    open_since: dict[str, float] = {}
    for command in re.finditer(b"|".join(patterns), stream) if texts else ():
        text, t = texts[(command.lastindex or 0) - 1], pieces[bisect_left(ends, command.end())][0]
        for gate in settings.gates:
            if text == commands[gate.name].open and not commands[gate.name].close:
                openings.append(Opening(gate.name, t, t + gate.pulse_ms / 1000))
            elif text == commands[gate.name].open:
                open_since.setdefault(gate.name, t)
            elif text == commands[gate.name].close and gate.name in open_since:
                openings.append(Opening(gate.name, open_since.pop(gate.name), t))
    openings += [Opening(gate, start, math.inf) for gate, start in open_since.items()]
    return sorted(openings, key=lambda opening: opening.start)


def _decode_sketch(settings: SorterSettings, stream: bytes, time_at: Callable[[int], float]) -> list[Opening]:
    gates = {output: name for name, output in settings.outputs.items()}
    openings: list[Opening] = []
    for command in re.finditer(rb"(?:PULSE (\d+) (\d+)|STOP) .*\n", stream):
        t = time_at(command.end())
        if command[1]:
            openings.append(Opening(gates[int(command[1])], t, t + int(command[2]) / 1000))
        else:
            openings = [Opening(each.gate, each.start, min(each.end, t)) for each in openings]
    return openings


def fall(
    parts: Sequence[Footprint],
    gates: Sequence[GateSettings],
    openings: Iterable[Opening],
    travel_mm: Callable[[float], float],
    by_edge: bool = False,
) -> list[str | None]:
    """The gate that takes each part, or None if it runs off the end.

    A gate takes a part whose centroid comes within its reach while it is open; with `by_edge`, any that
    it touches.
    """
    order = sorted(range(len(parts)), key=lambda index: parts[index].travel_mm)
    places = [parts[index].travel_mm for index in order]
    longest_mm = max((part.ahead_mm + part.behind_mm for part in parts), default=0)
    by_name = {gate.name: gate for gate in gates}
    bins: list[str | None] = [None] * len(parts)
    for opening in sorted(openings, key=lambda opening: opening.start):
        gate = by_name[opening.gate]
        travels = [travel_mm(t) if t < math.inf else t for t in (opening.start, opening.end)]
        first_mm = min(travels) - gate.distance_mm - gate.reach_mm / 2
        last_mm = max(travels) - gate.distance_mm + gate.reach_mm / 2
        low_mm, high_mm = gate.lane_mm or (-math.inf, math.inf)
        for index in order[
            bisect_left(places, first_mm - longest_mm) : bisect_left(places, last_mm + longest_mm)
        ]:
            part = parts[index]
            ahead_mm, behind_mm = (part.ahead_mm, part.behind_mm) if by_edge else (0, 0)
            near_mm, far_mm = part.across_mm if by_edge else (sum(part.across_mm) / 2,) * 2
            swept = first_mm - behind_mm <= part.travel_mm <= last_mm + ahead_mm
            if bins[index] is None and swept and near_mm <= high_mm and far_mm >= low_mm:
                bins[index] = gate.name
    return bins


class VirtualSorter:
    """Speaks `text` and the relay-board presets. Times are `time.monotonic()`."""

    def __init__(self, settings: SorterSettings) -> None:
        self._far_end, self._near_end = os.openpty()
        tty.setraw(self._near_end)
        self.settings = settings.model_copy(update={"port": os.ttyname(self._near_end), "settle_s": 0.0})
        """For the line that is to talk to it."""
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the sorter
        self._heard: list[tuple[float, bytes]] = []
        self._listener = subprocess.Popen(
            [sys.executable, "-IS", "-c", LISTENER, str(self._far_end), str(settings.wire is SKETCH)],
            stdin=subprocess.PIPE,
            stdout=self._log,
            pass_fds=[self._far_end],
            start_new_session=True,  # Ctrl-C is for the line
        )

    def __enter__(self) -> VirtualSorter:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Unplug it. What it has heard stays."""
        if not self._log.closed:
            self._listener.communicate()
            self._heard = self.heard
            self._log.close()
            os.close(self._far_end)
            os.close(self._near_end)

    @property
    def heard(self) -> list[tuple[float, bytes]]:
        if self._log.closed:
            return self._heard
        log = os.pread(self._log.fileno(), os.fstat(self._log.fileno()).st_size, 0).decode()
        return [(float(t), bytes.fromhex(content)) for t, content in map(str.split, log.split("\n")[:-1])]

    @property
    def openings(self) -> list[Opening]:
        return decode(self.settings, self.heard)

    def bins(self, parts: Sequence[Footprint], travel_mm: Callable[[float], float]) -> list[str | None]:
        return fall(parts, self.settings.gates, self.openings, travel_mm)
