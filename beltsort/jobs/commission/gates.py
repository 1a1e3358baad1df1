"""`calibrate gate`: the jog that measures a gate's distance, and the trial that sets its lead."""

import os
import re
import select
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from beltsort.config import Config
from beltsort.jobs.commission.session import Session, where
from beltsort.wiring import Setup, build_line
from calibration.drawings import belt_drawing
from calibration.findings import Finding
from calibration.gates import Jog
from edge.calibration import GateCorrection, GateTravel, datum_px
from edge.sorter.settings import REJECT, GateSettings, SorterSettings
from edge.vision.pipeline import Vision
from models.base.errors import BeltsortError
from models.base.progress import progress
from models.model import Model
from models.parts import Recognition, View

FAR_FROM_CONFIG = 0.3
MOST_LEAD_CHANGE_MS = 2000
ANSWER = re.compile(r"(\d+(?:[.,]\d+)?) *(?:mm)? *(early|late)")


def choose_gates(config: Config, name: str | None, *, one: bool) -> list[GateSettings]:
    """Nearest first."""
    gates = sorted(config.sorter.gates, key=lambda gate: gate.distance_mm)
    if not gates:
        raise BeltsortError(
            "The config has no gates.", "Add them under sorter.gates, each with a rough distance_mm."
        )
    chosen = [gate for gate in gates if name in (None, gate.name)]
    if not chosen or (one and len(chosen) > 1):
        raise BeltsortError(
            f"There is no gate `{name}`." if name else "This takes one gate at a time.",
            f"Name one of: {', '.join(gate.name for gate in gates)}",
        )
    return chosen


def jog(session: Session, gates: list[GateSettings]) -> None:
    """Live, Enter says that the part is at a gate. A clip must end there."""
    run = Jog(Vision(session.geometry, session.config.segmentation, live=session.footage.live))
    if not session.footage.live:
        if session.footage.endless:
            raise BeltsortError(
                "The simulated belt never stops.", "Use a camera, or a clip that ends at the gate."
            )
        for frame in progress(session.footage.play(), "Following the part"):
            run.see(frame)
        _store_travel(session, run, gates[0])
        return
    frames, keyboard = session.footage.play(), Keyboard()
    _say("Put one part on the belt upstream of the picture, and run the belt. No gate will open.")
    for gate in gates:
        _say(f"Stop with the middle of the part at the middle of gate {gate.name}, and press Enter.")
        for frame in frames:
            run.see(frame)
            if keyboard.line() is not None:
                try:
                    _store_travel(session, run, gate)
                    break
                except BeltsortError as error:
                    _say(f"{error}\nThen press Enter again; or Ctrl-C, to store nothing.")


def correct_lead(session: Session, gate: GateSettings, late_mm: float, speed_mm_s: float | None) -> None:
    """A gate that opened late opens sooner from now on. A delay is a time, so it holds at every speed."""
    if speed_mm_s is None:
        speed_mm_s = session.survey().speed_px_s * _scale(session)
    change_ms = 1000 * late_mm / max(speed_mm_s, 1e-3)
    if not abs(change_ms) <= MOST_LEAD_CHANGE_MS:
        raise BeltsortError(
            f"{abs(late_mm):g} mm at {speed_mm_s:.0f} mm/s takes over {MOST_LEAD_CHANGE_MS} ms.",
            f"Measure the distance first: beltsort calibrate gate {gate.name}",
        )
    extra_ms = round(_correction(session, gate).extra_lead_ms + change_ms, 1)
    _correct(session, gate, extra_lead_ms=extra_ms)
    change = f"{change_ms:+.1f} ms, at {speed_mm_s:.0f} mm/s"
    reading = f"opens {1000 * gate.lead_s + extra_ms:.1f} ms ahead of the part ({change})"
    session.tell([Finding(f"gate {gate.name}", reading)])


class _AnyPart:
    labels = ("trial",)

    def recognise(self, views: Sequence[View]) -> list[Recognition]:
        return [Recognition("trial", "trial", 1.0)]


def trial(session: Session, gate: GateSettings) -> None:
    """Runs the real line with one gate that takes every part, so that every real delay is in it."""
    _scale(session)
    keyboard = Keyboard()
    if session.config.sorter.port:
        session.config.sorter.check_wiring()
    _say(f"Gate {gate.name} will OPEN for every part. Is everyone clear of it? Type yes to start.")
    if keyboard.line(wait=True) not in ("y", "yes"):
        raise BeltsortError("Nothing was fired.", "Type yes to start the trial.")
    setup = Setup(
        session.geometry,
        session.config.camera,
        _only(session, gate),
        None,
        Model("trial", "trial", _AnyPart()),
    )
    line, link = build_line(session.config, setup, live=session.footage.live), session.footage.link()
    _say("Every gate should be SHUT now. If they are open, they are active-low: see docs/sorters.md.")
    _say("Feed single parts. If the gate misses their middle, type `5 early` or `5 late`, in mm. Enter ends.")
    with suppress(EOFError, KeyboardInterrupt):
        for frame in session.footage.stream():
            step = line.step(frame, time.monotonic, link.take_reports())
            link.serve(step.pulses, line.faults)
            for part in step.parts:
                _say(
                    f"Part {part.record.id}: "
                    + ("gate opened" if part.record.gate else f"{part.record.reason}")
                )
            if (typed := keyboard.line()) == "":
                break
            if typed and _answer(session, gate, typed, line.speed_mm_s):
                line.router.use(_only(session, gate))


def _answer(session: Session, gate: GateSettings, typed: str, speed_mm_s: float | None) -> bool:
    answer = ANSWER.fullmatch(typed)
    if not answer or not speed_mm_s:
        _say("With the belt running, type a number and `early` or `late`; or just Enter.")
        return False
    try:
        correct_lead(
            session, gate, float(answer[1].replace(",", ".")) * (1 if answer[2] == "late" else -1), speed_mm_s
        )
    except BeltsortError as error:
        _say(str(error))
        return False
    return True


def _only(session: Session, gate: GateSettings) -> SorterSettings:
    open_to_all = gate.model_copy(update={"takes": ["trial"], "length_mm": None, "width_mm": None})
    sorter = session.config.sorter.model_copy(update={"gates": [open_to_all], "end_takes": [REJECT]})
    return session.calibration.sorter(sorter, session.geometry)


def _store_travel(session: Session, run: Jog, gate: GateSettings) -> None:
    travel_px, belt, scale = run.travel_px(), run.vision.snapshot(), session.geometry.mm_per_px
    assert run.part
    measure = {"travel_px": round(travel_px, 2)}
    if mm_per_count := session.config.sorter.encoder_mm_per_count:
        measure = {"travel_counts": round(travel_px * _scale(session) / abs(mm_per_count), 1)}
        if not belt.by_encoder:
            raise BeltsortError(
                "These frames have no encoder readings.", "Use the camera, or `beltsort record`."
            )
    reading = f"{travel_px:.1f} px from the datum line"
    if scale:
        reading = f"{travel_px * scale:.1f} mm from the datum line (config: {gate.distance_mm:g})"
        if abs(travel_px * scale - gate.distance_mm) > FAR_FROM_CONFIG * gate.distance_mm + gate.reach_mm:
            key = where(
                session.config, "sorter", "gates", session.config.sorter.gates.index(gate), "distance_mm"
            )
            raise BeltsortError(
                f"Gate {gate.name} would be {reading}. The part is elsewhere, or another was followed.",
                f"Try again with one part; or mend {key}.",
            )
    direction = belt.direction
    session.calibration = session.calibration.but(direction=direction)
    view, datum = (
        session.calibration.view(direction),
        datum_px(replace(session.geometry, direction=direction)),
    )
    _correct(
        session,
        gate,
        travel=GateTravel(
            configured_mm=gate.distance_mm, view=view, datum_px=datum, mm_per_px=scale, **measure
        ),
    )
    finding = Finding(f"gate {gate.name}", reading)
    if len(run.passed) > 1:
        advice = f"{len(run.passed)} parts passed. Check that gate.jpg shows the one at the gate."
        finding = replace(finding, verdict="note", advice=advice)
    session.tell([finding])
    followed = run.part.views[0]
    assert followed.frame is not None
    session.draw(
        "gate",
        belt_drawing(followed.frame, session.geometry, [followed]),
        "magenta: the part followed",
        reading,
    )


def _correction(session: Session, gate: GateSettings) -> GateCorrection:
    return session.calibration.gates.get(gate.name, GateCorrection())


def _correct(session: Session, gate: GateSettings, **changes: object) -> None:
    correction = _correction(session, gate).model_copy(update=changes)
    session.calibration = session.calibration.but(gates={**session.calibration.gates, gate.name: correction})


def _scale(session: Session) -> float:
    if not session.geometry.mm_per_px:
        raise BeltsortError("There is no scale.", "Run: beltsort calibrate scale")
    return session.geometry.mm_per_px


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Keyboard:
    """Reads the descriptor itself, since lines in the buffer of `sys.stdin` are hidden from `select`."""

    def __init__(self) -> None:
        self._typed = b""

    def line(self, *, wait: bool = False) -> str | None:
        """None if no whole line has come. Raises EOFError when none can."""
        while b"\n" not in self._typed and select.select([0], [], [], None if wait else 0)[0]:
            if not (more := os.read(0, 4096)) and not self._typed:
                raise EOFError
            self._typed += more or b"\n"
        if b"\n" not in self._typed:
            return None
        line, _, self._typed = self._typed.partition(b"\n")
        return line.decode(errors="replace").strip().lower()
