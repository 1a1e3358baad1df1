"""Each kind of link, and a long run of mishaps on it in simulated time."""

from collections.abc import Sequence

from edge.sorter.protocols import SKETCH
from edge.sorter.settings import SorterSettings
from tests.sorter_rig.belt import scatter
from tests.sorter_rig.board import Board
from tests.sorter_rig.cable import FarEnd
from tests.sorter_rig.far_ends import GatesSketch, Plc, Sketch
from tests.sorter_rig.plant import MISHAPS, Plant, Tally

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
    "text": good_gates(),
    "text, own commands, timed by the device": good_gates(open="{gate}\n"),
    "text, own commands": good_gates(open="{gate} on\n", close="{gate} off\n"),
}


def far_end_of(settings: SorterSettings) -> FarEnd:
    if settings.protocol == "native":
        return Board(exact=False)
    if settings.protocol == "modbus":
        return Plc(settings)
    return GatesSketch(settings) if settings.wire is SKETCH else Sketch(settings)


def campaign(
    link: str, parts: int, mishaps: Sequence[str] = MISHAPS, seed: int = 1, **timing: float
) -> Tally:
    settings = SorterSettings.model_validate(LINKS[link])
    far_end = far_end_of(settings)
    parts = scatter(parts, LABELS, GAP_MM, seed, first_mm=1500)
    return Plant(settings, far_end, parts, SPEED_MM_S).campaign(mishaps, seed, **timing)
