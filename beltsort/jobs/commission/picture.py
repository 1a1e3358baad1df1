"""The steps of `calibrate` that make a good picture: focus, the ROI and the lighting."""

import sys
from contextlib import suppress
from dataclasses import replace

from beltsort.config import Config
from beltsort.jobs.commission.footage import Footage
from beltsort.jobs.commission.parts import study_view
from beltsort.jobs.commission.session import Session, refuse_if_hidden, store, where, with_roi
from calibration.drawings import belt_drawing, captioned, lighting_drawing
from calibration.findings import Finding
from calibration.focus import find_focus
from calibration.lighting import lighting_findings, lock_exposure
from calibration.meters import crop, flat_field, sharpness
from calibration.roi import find_belt, without_wandering_edges
from calibration.survey import KEPT_PARTS, Survey
from edge.calibration import load_calibration
from edge.cameras.live import LiveCamera
from edge.cameras.settings import Exposure
from edge.vision.geometry import MIN_ROI_PX, Box, checked_roi
from models.base.errors import BeltsortError
from models.base.pictures import write_picture
from models.base.progress import progress

FEW_CUT_OFF = 4
"""So many may be cut off just by the start and the end of the watching."""
METER_EVERY_S, LOG_EVERY_S = 0.15, 1.0
UNWATCHED_S = 10.0
METER_WIDTH = 40


def calibrate_all(session: Session) -> None:
    """A camera that was locked stays so: a model may have been taught under that exposure."""
    found = _survey(session) if session.config.camera.roi else _find_roi(session)
    found = _without_doubt(session, found)
    _find_direction(session, found)
    if session.footage.live and session.calibration.exposure == Exposure():
        _lock(session, found)
        found = session.survey()
    _judge_lighting(session, found)


def calibrate_roi(session: Session, box: Box | None) -> None:
    if box:
        session.calibration = with_roi(session.config, session.calibration, box)
    found = _survey(session) if box else _find_roi(session)
    found = found if box and found.snapshot.learning else _without_doubt(session, found)
    _find_direction(session, found, may_stand=box is not None)


def calibrate_lighting(session: Session) -> None:
    found = session.survey()
    if session.footage.live:
        _lock(session, found)
        found = session.survey()
    _judge_lighting(session, found)


def what_is_left(session: Session) -> list[str]:
    config, measured = session.config, session.calibration.gates
    gates = [
        gate.name
        for gate in config.sorter.gates
        if not (gate.name in measured and measured[gate.name].travel)
    ]
    has_motor = getattr(session.footage.camera, "focus_range", None)
    steps = {
        "beltsort calibrate focus                with print on the standing belt": has_motor
        and session.calibration.camera(config.camera).focus is None,
        "beltsort calibrate scale --length MM    with a part of known length": not session.geometry.mm_per_px,
        f"beltsort calibrate gate                 for {', '.join(gates)}": gates,
        "beltsort teach LABEL, for each kind; then beltsort train": not config.model_file.exists(),
        "beltsort check": True,
    }
    return [step for step, is_left in steps.items() if is_left]


def _survey(session: Session) -> Survey:
    return session.survey(replace(session.geometry, direction=None))


def _without_doubt(session: Session, found: Survey) -> Survey:
    """A view that is not plain is studied. If the count is still in doubt, nothing is stored."""
    if (found.snapshot.doubts or found.snapshot.learning) and not session.calibration.scene:
        with suppress(BeltsortError):  # the first doubt says more
            found = study_view(session, [], 0)
            session.tell([Finding("view", "not a plain belt, so it was studied")])
    for doubt in found.moving_belt.doubts:
        raise BeltsortError(f"{doubt.cause} Nothing was stored.", doubt.remedy)
    return found


def _find_roi(session: Session) -> Survey:
    geometry = session.geometry
    frames = progress(session.footage.play(session.seconds, encoder=False), "Finding the belt")
    belt = find_belt(geometry.prepare(frame.image) for frame in frames)
    if belt is None or min(belt[0][2:]) < MIN_ROI_PX:
        raise BeltsortError(
            "No moving belt was found in the picture.",
            "Run it, with a few parts on it; or give its place: beltsort calibrate roi --box X Y W H",
        )
    refuse_if_hidden(session.config, "camera", "roi", belt[0])
    session.calibration = session.calibration.but(roi=belt[0], belt_outlines=belt[1])
    found = _survey(session)
    roi = without_wandering_edges(
        belt[0], found.moving_belt.vertical, found.cut_off, geometry.mm_per_px or 1.0
    )
    if roi == belt[0] or session.config.camera.roi:
        return found
    session.calibration = session.calibration.but(roi=roi)
    return _survey(session)


def _find_direction(session: Session, found: Survey, *, may_stand: bool = False) -> None:
    geometry = session.geometry
    roi = f"{list(geometry.roi or ())}" + (", with rails masked" if geometry.belt_mask is not None else "")
    given = f", from {where(session.config, 'camera', 'roi')}" if session.config.camera.roi else ""
    findings = [Finding("roi", roi + given)]
    if found.snapshot.learning and may_stand:
        findings.append(Finding("direction", "not measured, since the belt stands still", "note"))
    else:
        direction = found.moving_belt.direction
        if found.moving_belt.travel_px < 0:
            raise BeltsortError("The belt ran both ways.", "Run it forwards only, and try again.")
        refuse_if_hidden(session.config, "belt", "direction", direction)
        session.calibration = session.calibration.but(direction=direction)
        speed = f"{found.speed_px_s / found.fps:.1f} px a frame; parts seen: {found.part_count}"
        findings.append(Finding("direction", f"{direction}, at {speed}"))
    session.tell([*findings, *_edge_findings(found)])
    assert found.picture is not None
    views = [view for part in found.parts for view in part.views]
    session.draw(
        "roi",
        belt_drawing(found.picture, session.geometry, views),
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


def _lock(session: Session, found: Survey) -> None:
    camera, before = session.footage.camera, session.calibration.exposure
    assert isinstance(camera, LiveCamera)
    print("Setting the exposure. Keep parts coming.", file=sys.stderr)
    speed_px_s = 0 if found.snapshot.learning else found.speed_px_s
    locks = lock_exposure(camera, session.geometry.roi, speed_px_s, found.fps, session.config.camera)
    session.calibration = session.calibration.but(exposure=locks)
    in_force = session.calibration.camera(session.config.camera)
    values = {key: getattr(in_force, key) for key in Exposure.model_fields}
    reading = ", ".join(f"{key} {value}" for key, value in values.items() if value is not None)
    if in_force.exposure_us is None:
        advice = "If its brightness wanders, use a camera with manual exposure."
        session.tell([Finding("exposure", "this camera does not let it be locked", "note", advice)])
    else:
        session.tell([Finding("exposure", f"locked and read back: {reading}")])
    if not speed_px_s:
        session.tell(
            [Finding("exposure", "set for a standing belt", "fail", "Run this again with the belt moving.")]
        )
    if locks != before and session.config.model_file.exists():
        advice = "Run `beltsort check` with parts on the belt. If it no longer knows them, teach again."
        session.tell([Finding("model", "it was taught under another exposure", "note", advice)])


def _judge_lighting(session: Session, found: Survey) -> None:
    exposure_us = (
        session.calibration.camera(session.config.camera).exposure_us if session.footage.live else None
    )
    session.tell(lighting_findings(found, exposure_us))
    assert found.picture is not None
    drawing = lighting_drawing(found.picture, session.geometry, flat_field(found.levels_on_belt()))
    session.draw("lighting", drawing, "numbers: % of the brightest belt", "blue: clipped")


def _lock_focus(config: Config, camera: LiveCamera, roi: Box | None) -> None:
    print("Keep the belt still, with print on it, while the lens moves.", file=sys.stderr)
    focus, before = find_focus(camera, roi), load_calibration(config.calibration_dir)
    refuse_if_hidden(config, "camera", "focus", focus)
    store(config, before.but(focus=focus))
    print(f"The lens is locked at {focus:g}. To go back: beltsort calibrate undo")
    if before.mm_per_px and focus != before.focus:
        print("Focus changes the scale a little. Measure that again: beltsort calibrate scale")


def show_focus(config: Config, source: str | None, seconds: float | None) -> None:
    """Sets and stores a motorised lens. For any other it is a meter, and stores nothing but a picture."""
    calibration, terminal = load_calibration(config.calibration_dir), sys.stderr.isatty()
    best = now = 0.0
    shown_t, picture = -float("inf"), None
    with Footage(config, source, focused=False) as footage, suppress(KeyboardInterrupt):
        roi = config.camera.roi or (
            calibration.roi if calibration.frame_size == footage.frame_size() else None
        )
        if isinstance(footage.camera, LiveCamera) and footage.camera.focus_range:
            _lock_focus(config, footage.camera, roi)
            seconds = METER_EVERY_S
        elif footage.endless:
            if calibration.focus is not None and footage.live and not source:  # the camera was changed
                store(config, calibration.but(focus=None))
            print(
                "Stop the belt, lay print on it, and turn the focus to the peak. Ctrl-C ends.",
                file=sys.stderr,
            )
            seconds = seconds or (None if terminal else UNWATCHED_S)
        for frame in footage.play(seconds, encoder=False):
            if frame.t - shown_t >= (METER_EVERY_S if terminal else LOG_EVERY_S):
                shown_t, picture = (
                    frame.t,
                    crop(frame.image, checked_roi(frame.image, roi)),
                )
                now = sharpness(picture)
                best = max(best, now, 1e-6)
                bar = ("#" * round(METER_WIDTH * now / best)).ljust(METER_WIDTH, ".")
                print(f"{bar} {now:6.1f}  best {best:6.1f}", end="\r" if terminal else "\n", file=sys.stderr)
    if picture is not None:
        reading = f"Sharpness {now:.1f}: {now / best:.0%} of the best seen."
        write_picture(path := config.calibration_dir / "focus.jpg", captioned(picture, [reading]))
        print(f"\n{reading}\nLook at {path}")
