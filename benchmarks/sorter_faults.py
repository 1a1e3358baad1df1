"""The fault campaign: `python -m benchmarks.sorter_faults [PARTS]`, in simulated time."""

import logging
import sys
from collections.abc import Sequence

from benchmarks.sorter_rig.belt import scatter
from benchmarks.sorter_rig.board import Board
from benchmarks.sorter_rig.far_ends import Plc, Sketch
from benchmarks.sorter_rig.plant import MISHAPS, Plant, Tally
from edge.sorter.settings import SorterSettings

LABELS = ("nut", "screw", "washer", "key")
SPEED_MM_S, GAP_MM = 500.0, 40.0
PLC = {"protocol": "modbus", "modbus": {"heartbeat_coil": 4, "ready_coil": 5, "fault_coil": 6}}
REJECT_GATE = {"end_takes": LABELS, "gates": [{"name": "out", "takes": "reject", "distance_mm": 300}]}


def good_gates(**more: object) -> dict:
    gates = [{"name": name, "takes": name, "distance_mm": 300 + 100 * n} for n, name in enumerate(LABELS)]
    return {"gates": [gate | more for gate in gates]}


LINKS = {
    "native": {"protocol": "native"} | good_gates(),
    "native, encoder": {"protocol": "native", "encoder_mm_per_count": 0.1} | good_gates(),
    "native, reject gate": {"protocol": "native"} | REJECT_GATE,
    "modbus, timed by the PLC": PLC | good_gates(device_timed=True),
    "modbus": PLC | good_gates(),
    "modbus, reject gate": PLC | REJECT_GATE,
    "text, timed by the device": good_gates(open="{gate}\n"),
    "text": good_gates(open="{gate} on\n", close="{gate} off\n"),
}


def campaign(
    link: str, parts: int, mishaps: Sequence[str] = MISHAPS, seed: int = 1, **timing: float
) -> Tally:
    settings = SorterSettings.model_validate(LINKS[link])
    far_end = {"native": lambda _: Board(exact=False), "modbus": Plc, "text": Sketch}[settings.protocol](
        settings
    )
    parcels = scatter(parts, LABELS, GAP_MM, seed, first_mm=1500)
    return Plant(settings, far_end, parcels, SPEED_MM_S).campaign(mishaps, seed, **timing)


def main() -> None:
    logging.disable()
    parts = int(sys.argv[1]) if sys.argv[1:] and sys.argv[1].isdigit() else 100_000
    print(
        "| Link | Mishaps | In its bin | Wrong good bin | Of those, no alarm | Longest opening | Stuck ",
        end="",
    )
    print("| Record names another bin | `fault`, yet in its bin | No record |\n" + "|---" * 10 + "|")
    for link in LINKS:
        tally = campaign(link, parts)
        longest = f"{tally.longest_open_s:.2f} s" if tally.longest_open_s else ""
        cells = [link, tally.mishaps.total(), tally.sorted_right, len(tally.wrong), tally.unflagged, longest]
        cells += [tally.stuck, len(tally.disagree), tally.unsure, tally.no_record]
        print("|", " | ".join(f"{c:,}" if isinstance(c, int) else c for c in cells), "|", flush=True)


if __name__ == "__main__":
    main()
