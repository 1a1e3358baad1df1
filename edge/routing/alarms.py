"""The faults that routing raises."""

from edge.faults import Fault
from edge.sorter.settings import REJECT, SorterSettings

TRAVEL_UNSURE = Fault(
    "travel_unsure",
    "Good parts are rejected, since the belt's travel cannot be measured all the way to their gates.",
    "Fit an encoder, or mark the belt. If its speed never changes, set sorter.ramp_mm_s2 to 0.",
    warning=True,
)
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


def after_a_kill(settings: SorterSettings) -> list[Fault]:
    """What the next start must find latched, if this line does not end in good order."""
    faults = [belt_unchecked(settings)] if settings.end_is_good else []
    for gate in settings.gates:
        if settings.host_closes(gate) and REJECT not in gate.takes:
            cause = "The line was killed, and a gate that it must close itself may have been left open."
            return [*faults, Fault("bin_suspect", cause, "Check the bins, then: beltsort reset", True, True)]
    return faults
