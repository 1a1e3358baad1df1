"""The faults of routing and of the link, but for those of a port."""

from edge.faults import Fault
from edge.sorter.pulses import Pulse
from edge.sorter.settings import SorterSettings

CONNECTING = Fault("sorter_connecting", "The link to the sorter is starting.", "Wait a few seconds.")
TIMER_LOST = Fault(
    "timer_lost",
    "The process that times the gates ended or hung.",
    "It restarts by itself. The log may say why.",
)
INPUTS = {
    "bin_full": Fault(
        "bin_full", "A bin is full.", "Empty it and put it back, then: beltsort reset", latches=True
    ),
    "low_air": Fault(
        "low_air", "The air pressure is low.", "Check the supply. Sorting resumes with the pressure."
    ),
}
_CLEAR_BELT = "Clear the belt beyond the reject gate and check the good bin, then: beltsort reset"


def _threat_to_good_bin(name: str, cause: str, settings: SorterSettings) -> Fault:
    # With no output to stop the belt, to stop sorting would let every reject through.
    return Fault(name, cause, _CLEAR_BELT, warning=not settings.has_ready, latches=True)


def reject_missed(settings: SorterSettings) -> Fault:
    cause = "A reject was not removed, and is on its way to the good bin."
    return _threat_to_good_bin("reject_missed", cause, settings)


def belt_unchecked(settings: SorterSettings) -> Fault:
    cause = "Sorting was interrupted while the belt moved, so rejects may have passed the reject gate."
    return _threat_to_good_bin("belt_unchecked", cause, settings)


def bin_suspect(gate: str, because: str) -> Fault:
    cause = f"Gate `{gate}` may have taken a wrong part: {because}."
    return Fault("bin_suspect", cause, "Check its bin, then: beltsort reset", warning=True, latches=True)


def many_rejects(count: int) -> Fault:
    remedy = "Look at their reasons (beltsort report), the recipe, the light and the lens."
    return Fault("many_rejects", f"{count} parts in a row were rejected.", remedy, warning=True)


def part_unconfirmed(pulse: Pulse) -> Fault:
    cause = f"The confirmation sensor saw no part after gate `{pulse.gate}` fired."
    remedy = "Find the part; check the air, the gate and the sensor; then: beltsort reset"
    return Fault("part_unconfirmed", cause, remedy, latches=True)
