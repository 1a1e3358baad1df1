"""The steps of `calibrate` that need no help: the ROI and the lighting."""

import sys
from dataclasses import replace

from beltsort.calibrating import refuse_if_hidden, where, with_roi
from beltsort.commissioning.bench import Bench
from calibration.drawings import belt_drawing, lighting_drawing
from calibration.exposure import lock_exposure
from calibration.findings import Finding
from calibration.lighting import lighting_findings
from calibration.meters import flat_field
from calibration.roi import find_belt, without_wandering_edges
from calibration.survey import KEPT_PARTS, Survey
from edge.cameras.live import LiveCamera
from edge.cameras.settings import Exposure
from edge.vision.geometry import Box
from edge.vision.grid import MIN_ROI_PX
from models.base.errors import BeltsortError
from models.base.progress import progress

FEW_CUT_OFF = 4
"""So many may be cut off just by the start and the end of the watching."""


def calibrate_all(bench: Bench) -> None:
    """A camera that was locked stays so: a model may have been taught under that exposure."""
    found = _survey(bench) if bench.config.camera.roi else _find_roi(bench)
    _find_direction(bench, found)
    if bench.footage.live and bench.calibration.exposure == Exposure():
        _lock(bench, found)
        found = bench.survey()
    _judge_lighting(bench, found)


def calibrate_roi(bench: Bench, box: Box | None) -> None:
    if box:
        bench.calibration = with_roi(bench.config, bench.calibration, box)
    _find_direction(bench, _survey(bench) if box else _find_roi(bench), may_stand=box is not None)


def calibrate_lighting(bench: Bench) -> None:
    found = bench.survey()
    if bench.footage.live:
        _lock(bench, found)
        found = bench.survey()
    _judge_lighting(bench, found)


def what_is_left(bench: Bench) -> list[str]:
    config, measured = bench.config, bench.calibration.gates
    gates = [
        gate.name
        for gate in config.sorter.gates
        if not (gate.name in measured and measured[gate.name].travel)
    ]
    steps = {
        "beltsort calibrate scale --length MM    with a part of known length": not bench.geometry.mm_per_px,
        f"beltsort calibrate gate                 for {', '.join(gates)}": gates,
        "beltsort teach LABEL, for each kind; then beltsort train": not config.model_file.exists(),
        "beltsort check": True,
    }
    return [step for step, is_left in steps.items() if is_left]


def _survey(bench: Bench) -> Survey:
    return bench.survey(replace(bench.geometry, direction=None))


def _find_roi(bench: Bench) -> Survey:
    geometry = bench.geometry
    frames = progress(bench.footage.play(bench.seconds, encoder=False), "Finding the belt")
    belt = find_belt(geometry.prepare(frame.image) for frame in frames)
    if belt is None or min(belt[0][2:]) < MIN_ROI_PX:
        raise BeltsortError(
            "No moving belt was found in the picture.",
            "Run it, with a few parts on it; or give its place: beltsort calibrate roi --box X Y W H",
        )
    refuse_if_hidden(bench.config, "camera", "roi", belt[0])
    bench.calibration = bench.calibration.but(roi=belt[0], belt_outlines=belt[1])
    found = _survey(bench)
    roi = without_wandering_edges(belt[0], found.belt.heading.vertical, found.cut_off)
    if roi == belt[0] or bench.config.camera.roi:
        return found
    bench.calibration = bench.calibration.but(roi=roi)
    return _survey(bench)


def _find_direction(bench: Bench, found: Survey, *, may_stand: bool = False) -> None:
    geometry = bench.geometry
    roi = f"{list(geometry.roi or ())}" + (", with rails masked" if geometry.belt_mask is not None else "")
    given = f", from {where(bench.config, 'camera', 'roi')}" if bench.config.camera.roi else ""
    findings = [Finding("roi", roi + given)]
    if found.watcher.learning and may_stand:
        findings.append(Finding("direction", "not measured, since the belt stands still", "note"))
    else:
        direction = found.belt.heading.direction
        if found.belt.travel_px < 0:
            raise BeltsortError("The belt ran both ways.", "Run it forwards only, and try again.")
        refuse_if_hidden(bench.config, "belt", "direction", direction)
        bench.calibration = bench.calibration.but(direction=direction)
        speed = f"{found.speed_px_s / found.fps:.1f} px a frame; parts seen: {found.part_count}"
        findings.append(Finding("direction", f"{direction}, at {speed}"))
    bench.tell([*findings, *_edge_findings(found)])
    assert found.picture is not None
    views = [view for part in found.parts for view in part.views]
    bench.draw(
        "roi",
        belt_drawing(found.picture, bench.geometry, views),
        "green: ROI   red: not watched",
        "yellow: datum and direction",
    )


def _edge_findings(found: Survey) -> list[Finding]:
    """A belt's edge that wanders moves like the belt, so it is taken into the ROI, and then counted."""
    whole = len(found.parts)
    flawed = found.part_count - whole
    if whole == KEPT_PARTS or flawed <= max(FEW_CUT_OFF, whole / 2):
        return []
    reading = f"{flawed} of the {found.part_count} parts seen were cut off, or touching"
    advice = "If so many were not there, the belt's edge is in the ROI: beltsort calibrate roi --box X Y W H"
    return [Finding("edges", reading, "note", advice)]


def _lock(bench: Bench, found: Survey) -> None:
    camera, before = bench.footage.camera, bench.calibration.exposure
    assert isinstance(camera, LiveCamera)
    print("Setting the exposure. Keep parts coming.", file=sys.stderr)
    speed_px_s = 0 if found.watcher.learning else found.speed_px_s
    locks = lock_exposure(camera, bench.geometry.roi, speed_px_s, found.fps, bench.config.camera)
    bench.calibration = bench.calibration.but(exposure=locks)
    in_force = bench.calibration.camera(bench.config.camera)
    values = {key: getattr(in_force, key) for key in Exposure.model_fields}
    reading = ", ".join(f"{key} {value}" for key, value in values.items() if value is not None)
    if in_force.exposure_us is None:
        advice = "If its brightness wanders, use a camera with manual exposure."
        bench.tell([Finding("exposure", "this camera does not let it be locked", "note", advice)])
    else:
        bench.tell([Finding("exposure", f"locked and read back: {reading}")])
    if not speed_px_s:
        bench.tell(
            [Finding("exposure", "set for a standing belt", "fail", "Run this again with the belt moving.")]
        )
    if locks != before and bench.config.model_file.exists():
        advice = "Run `beltsort check` with parts on the belt. If it no longer knows them, teach again."
        bench.tell([Finding("model", "it was taught under another exposure", "note", advice)])


def _judge_lighting(bench: Bench, found: Survey) -> None:
    exposure_us = bench.calibration.camera(bench.config.camera).exposure_us if bench.footage.live else None
    bench.tell(lighting_findings(found, exposure_us))
    assert found.picture is not None
    drawing = lighting_drawing(found.picture, bench.geometry, flat_field(found.levels_on_belt()))
    bench.draw("lighting", drawing, "numbers: % of the brightest belt", "blue: clipped")
