"""What a sorter can keep up with, for `check`."""

from edge.sorter.commands import commands_of
from edge.sorter.port import byte_time_s
from edge.sorter.settings import GateSettings, SorterSettings

LINK_DELAY_S = 0.005
NATIVE_PULSE_BYTES, NATIVE_POLL_BYTES_PER_S = 17, 1000
MODBUS_EXCHANGE_BYTES, MODBUS_TURNAROUND_S, MODBUS_HEARTBEATS_PER_S = 18, 0.004, 10


def least_distance_mm(gate: GateSettings, speed_mm_s: float, decided_mm: float, latency_s: float) -> float:
    """The nearest that a gate can be, if parts are decided `decided_mm` past the datum, `latency_s` late."""
    return decided_mm + speed_mm_s * (latency_s + LINK_DELAY_S + max(gate.lead_s, 0))


def pulses_per_s(settings: SorterSettings) -> float:
    """How many pulses the wire carries, over all gates."""
    bytes_per_s = 1 / byte_time_s(settings)
    if settings.protocol == "native":
        return (bytes_per_s - NATIVE_POLL_BYTES_PER_S) / NATIVE_PULSE_BYTES
    if settings.protocol == "modbus":
        exchanges_per_s = 1 / (MODBUS_EXCHANGE_BYTES / bytes_per_s + MODBUS_TURNAROUND_S)
        return max(exchanges_per_s - MODBUS_HEARTBEATS_PER_S, 0) / 2
    lengths = [len(each.open) + len(each.close) for each in commands_of(settings).values()]
    return bytes_per_s / max(lengths, default=1)
