"""The table of wire protocols. A new one is a `Device`, and a row here."""

import pkgutil
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from edge.sorter.device import Device

ProtocolName = Literal["text", "lcus", "numato", "modbus", "native"]


class WireProtocol(NamedTuple):
    device: str
    """Named, and not imported, so that reading a config stays quick."""
    outputs: range
    first_output: int
    baud: int = 115_200
    answers: bool = False
    """It says whether it has fired a pulse."""
    ends_pulses: bool = False
    pause_ms: float = 0

    @property
    def device_type(self) -> type[Device]:
        return pkgutil.resolve_name(self.device)


PROTOCOLS: dict[ProtocolName, WireProtocol] = {
    "text": WireProtocol("edge.sorter.text:TextDevice", range(65_536), 1),
    "lcus": WireProtocol("edge.sorter.text:TextDevice", range(1, 256), 1, baud=9600, pause_ms=15),
    "numato": WireProtocol("edge.sorter.text:TextDevice", range(32), 0),
    "modbus": WireProtocol("edge.sorter.modbus:ModbusDevice", range(65_536), 0, answers=True),
    "native": WireProtocol("edge.sorter.native:NativeDevice", range(1, 9), 1, answers=True, ends_pulses=True),
}


SKETCH = WireProtocol("edge.sorter.sketch:SketchDevice", range(65_536), 1, answers=True, ends_pulses=True)
"""What `text` speaks where the config spells out no command."""
