"""The bytes that open and close a gate, for users' own sketches and for relay boards."""

import re
from dataclasses import dataclass

from edge.sorter.pulses import Pulse
from edge.sorter.settings import GateSettings, SorterSettings

FIELD = re.compile(rb"\{(label|pulse_ms|length_mm|width_mm)\}")


@dataclass(frozen=True, slots=True)
class Commands:
    open: bytes
    """With its fields not yet filled in."""
    close: bytes
    """Empty if the device times the pulse."""

    def opening(self, pulse: Pulse) -> bytes:
        if b"{" not in self.open:
            return self.open
        fields = {
            b"label": _printable(pulse.label),
            b"pulse_ms": f"{pulse.duration_s * 1000:.0f}",
            b"length_mm": f"{pulse.length_mm:.1f}",
            b"width_mm": f"{pulse.width_mm:.1f}",
        }
        return FIELD.sub(lambda field: fields[field[1]].encode(), self.open)


def commands_of(settings: SorterSettings) -> dict[str, Commands]:
    outputs = settings.outputs
    return {gate.name: _commands(gate, outputs[gate.name], settings.protocol) for gate in settings.gates}


def _commands(gate: GateSettings, output: int, protocol: str) -> Commands:
    if protocol == "lcus":
        return Commands(*(bytes([0xA0, output, on, (0xA0 + output + on) & 0xFF]) for on in (1, 0)))
    if protocol == "numato":
        relay = "0123456789ABCDEFGHIJKLMNOPQRSTUV"[output]
        return Commands(f"relay on {relay}\r".encode(), f"relay off {relay}\r".encode())
    texts = (gate.open, gate.close or "") if gate.open else ("ON {output}\n", "OFF {output}\n")
    name, number = _printable(gate.name).encode(), str(output).encode()
    return Commands(
        *(t.encode("latin-1").replace(b"{output}", number).replace(b"{gate}", name) for t in texts)
    )


def _printable(text: str) -> str:
    """A line end inside a label would start a command of its own."""
    return "".join(character if character.isprintable() else " " for character in text)
