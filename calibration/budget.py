"""Whether the camera, the processor, the gates and the wire can keep up with the belt."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibration.findings import Finding, judged
from calibration.survey import Survey
from edge.parts import VIEWS
from edge.sorter.settings import GateSettings, SorterSettings

LINK_DELAY_S = 0.005
MOST_TIMING_ERROR_MM, MOST_TIMING_ERROR_S = 3.0, 0.01
MOST_LATE_S = 0.2
MOST_COUNTS_PER_S = 5000
MOST_LOAD = 0.7
MOST_COASTING = 0.1
ASSUMED_PART = 0.15
"""The length of a part, as a share of the view, when none was seen."""


@dataclass(frozen=True)
class Pace:
    """Along the belt, in pixels."""

    speed_px_s: float
    fps: float
    view_px: float
    part_px: float
    decided_px: float
    """How far past the datum line a part may be when its last view is taken."""
    work_s: float
    """From that view to the decision."""


def pace_of(found: Survey, speed_px_s: float | None, recognise_s: float) -> Pace:
    """At the speed that was seen, or at a planned one, for which the belt need not move."""
    belt, speed_px_s = found.snapshot, speed_px_s or found.speed_px_s
    assert belt.roi
    view_px, scale = belt.roi[2 + belt.vertical], belt.geometry.mm_per_px or 1.0
    lengths_px = [part.footprint.length_mm / scale for part in found.parts]
    part_px = max(lengths_px, default=ASSUMED_PART * view_px)
    # Its views are taken once it is whole in the picture, and not long before the datum line.
    entry_px, due_px = -view_px / 2 if belt.learning else belt.entry_px, belt.decision_px
    decided_px = max(due_px, entry_px + part_px / 2 + VIEWS * speed_px_s / found.fps)
    seen_px = float(np.quantile(found.decided_px, 0.9)) if found.decided_px else decided_px
    work_s = float(np.quantile(found.work_s or [0], 0.98)) + recognise_s
    return Pace(speed_px_s, found.fps, view_px, part_px, max(decided_px, seen_px), work_s)


def belt_findings(found: Survey, sorter: SorterSettings) -> list[Finding]:
    has_encoder = sorter.encoder_mm_per_count is not None
    load = float(np.mean(found.work_s or [0])) * found.fps
    coasting = float(np.mean(found.coasting or [False]))
    travel = Finding(
        "travel", "measured by the encoder" if has_encoder else "measured from the belt's texture"
    )
    if coasting > MOST_COASTING and not has_encoder and sorter.ramp_mm_s2:
        travel = Finding(
            "travel",
            f"too smooth to follow in {coasting:.0%} of the frames, so good parts may be rejected",
            "note",
            "If this belt may stop or change speed, it needs an encoder. If not, set sorter.ramp_mm_s2 to 0.",
        )
    reading = f"vision takes {load:.0%} of one core (aim: under {MOST_LOAD:.0%})"
    return [
        travel,
        judged("processor", reading, load < MOST_LOAD, "Lower camera.fps or camera.size, or narrow the ROI."),
    ]


def pace_findings(
    pace: Pace, sorter: SorterSettings, mm_per_px: float | None, parts_per_s: float
) -> list[Finding]:
    scale, unit = (mm_per_px, "mm/s") if mm_per_px else (1.0, "px/s")
    whole_px = max(pace.view_px - pace.part_px, 0)
    views = math.floor(whole_px * pace.fps / max(pace.speed_px_s, 1e-3))
    findings = [
        judged(
            "views",
            f"a part is whole in {views} frames at {pace.speed_px_s * scale:.0f} {unit} (aim: {VIEWS})",
            views >= VIEWS,
            "Raise camera.fps, show more of the belt's length, or slow the belt.",
        )
    ]
    limits = {"the frame rate": whole_px * pace.fps / VIEWS * scale}
    # A frame reaches us about one period after it is taken: exposure, readout and transfer.
    latency_s = 1 / pace.fps + pace.work_s
    for gate in sorter.gates if mm_per_px else ():
        decided_mm = pace.decided_px * scale
        least_mm = max(math.ceil(least_distance_mm(gate, pace.speed_px_s * scale, decided_mm, latency_s)), 0)
        needs_s = least_distance_mm(gate, 1.0, 0.0, latency_s)
        limits[f"gate {gate.name}"] = max(gate.distance_mm - decided_mm, 0) / needs_s
        findings.append(
            judged(
                f"gate {gate.name}",
                f"{gate.distance_mm:.0f} mm from the datum line; the least distance is {least_mm} mm",
                gate.distance_mm >= least_mm,
                "Its parts would be too_late. Move it further from the camera, or slow the belt.",
            )
        )
    limit = min(limits, key=limits.__getitem__)
    findings.append(Finding("fastest belt", f"{limits[limit]:.0f} {unit}, set by {limit}"))
    if sorter.encoder_mm_per_count and mm_per_px:
        counts_per_s = pace.speed_px_s * scale / abs(sorter.encoder_mm_per_count)
        reading = (
            f"{counts_per_s:.0f} counts a second (aim: under {MOST_COUNTS_PER_S}, to which it is tested)"
        )
        advice = "Fit an encoder with fewer lines, or a larger wheel."
        findings.append(judged("encoder", reading, counts_per_s <= MOST_COUNTS_PER_S, advice))
    if sorter.gates:
        capacity = sorter.wire.device_type.pulses_per_s(sorter)
        reading = f"carries {capacity:.0f} pulses a second; {parts_per_s:.1f} parts a second were seen"
        findings.append(
            judged("wire", reading, capacity > 2 * parts_per_s, "Raise sorter.baud, or send shorter texts.")
        )
    return findings


def stream_finding(
    times: Sequence[float], delays_s: Sequence[float], speed_mm_s: float | None, has_gates: bool
) -> Finding:
    """Whether a network camera's delay is steady enough. `delays_s` is empty if it sends no times."""
    steps_s = np.diff(times)
    period_s = float(np.median(steps_s)) if steps_s.size else 1.0
    # A lost frame leaves a whole number of periods, which is no error of timing.
    uneven_s = np.abs(steps_s - np.maximum(np.round(steps_s / period_s), 1) * period_s)
    error_s, late_s = (float(np.quantile(each, 0.98)) if len(each) else 0.0 for each in (uneven_s, delays_s))
    error_mm = error_s * (speed_mm_s or 0)
    reading = (
        f"frames are timed {'by the camera' if delays_s else 'as they arrive'}, to {error_s * 1000:.0f} ms"
    )
    reading += f" or {error_mm:.1f} mm (aim: under {MOST_TIMING_ERROR_MM:g} mm)" if speed_mm_s else ""
    reading += f"; they come up to {late_s * 1000:.0f} ms later than the soonest" if delays_s else ""
    steady = error_mm < MOST_TIMING_ERROR_MM if speed_mm_s else error_s < MOST_TIMING_ERROR_S
    if steady and late_s < MOST_LATE_S:
        return Finding("delay", f"steady enough for gates: {reading}")
    advice = "Use RTSP over a cable of its own, at a constant frame rate, with no B-frames or smart codec."
    return Finding("delay", f"too unsteady for gates: {reading}", "fail" if has_gates else "note", advice)


def least_distance_mm(gate: GateSettings, speed_mm_s: float, decided_mm: float, latency_s: float) -> float:
    """The nearest that a gate can be, if parts are decided `decided_mm` past the datum, `latency_s` late."""
    return decided_mm + speed_mm_s * (latency_s + LINK_DELAY_S + max(gate.lead_s, 0))
