"""`run` on the simulated belt with the virtual sorter, which tells where each part really went."""

import os
import threading
import webbrowser
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from beltsort.config import Config
from beltsort.service.run import serve
from beltsort.service.status import describe_counts
from beltsort.wiring import open_source
from edge.cameras.capture import Paced
from edge.sim.camera import SimCamera, TruePart
from edge.sim.sorter import VirtualSorter
from edge.sorter.settings import REJECT
from models.base.errors import BeltsortError
from models.base.tables import table


@dataclass(frozen=True)
class SimulatedRun:
    status: dict[str, Any]
    """The line's own account."""
    takes: dict[str | None, list[str]]
    """What each bin is for, by its gate; None is the end of the belt."""
    fell: list[tuple[TruePart, str | None]]

    def belongs(self, part: TruePart, gate: str | None) -> bool:
        """A reject bin may hold anything, and a good bin only sound parts of its kinds."""
        return REJECT in self.takes[gate] or (part.label in self.takes[gate] and not part.defect)

    def __str__(self) -> str:
        rows = []
        for gate, takes in self.takes.items():
            parts = [part for part, taken_by in self.fell if taken_by == gate]
            held = Counter(self._describe(part) for part in parts).most_common()
            wrong = sum(not self.belongs(part, gate) for part in parts)
            contents = ", ".join(f"{count} {what}" for what, count in held)
            rows.append((gate or "(end)", ", ".join(takes), len(parts), wrong, contents))
        bins = table(("Bin", "Takes", "Parts", "Wrong", "What really fell in"), rows)
        return f"{describe_counts(self.status)}\n\n{bins}"

    def _describe(self, part: TruePart) -> str:
        if part.label not in self.status["labels"]:
            return f"untaught {part.label}"
        return f"{part.flaw or ('defective' if part.defect else 'good')} {part.label}"


def run_simulated(config: Config, parts_file: Path | None = None, browse: bool = False) -> SimulatedRun:
    if config.camera.source != "sim" or config.sorter.protocol in ("modbus", "native"):
        raise BeltsortError(
            "`sorter.port: sim` is the virtual sorter. It needs the simulated belt, and a simple protocol.",
            "Set `camera.source: sim`, and `sorter.protocol` to text, lcus or numato; or name a real port.",
        )
    source = open_source(config)
    assert isinstance(source, SimCamera)
    gates_end_mm = max((gate.distance_mm + gate.reach_mm for gate in config.sorter.gates), default=0)
    camera = SimCamera(replace(source.scene, run_out_mm=max(gates_end_mm - source.scene.view_mm[0] / 2, 0)))
    paced = Paced(camera)

    def show_page(url: str | None) -> None:
        # With no desktop, a text browser would take over the terminal.
        if browse and url and (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    with VirtualSorter(config.sorter) as sorter:
        status = serve(config, paced, parts_file=parts_file, on_ready=show_page, virtual=sorter.settings)

    # A line that is stopped early leaves parts on the belt.
    passed_mm = camera.travel_mm(camera.t) - gates_end_mm
    parts = [part for part in camera.parts if part.footprint.travel_mm < passed_mm]
    gates = sorter.bins(
        [part.footprint for part in parts], lambda t: camera.travel_mm(t - (paced.offset_s or 0))
    )
    takes: dict[str | None, list[str]] = {gate.name: gate.takes for gate in config.sorter.gates}
    return SimulatedRun(
        status, {**takes, None: config.sorter.end_takes}, list(zip(parts, gates, strict=True))
    )
