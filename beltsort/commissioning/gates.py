"""`calibrate gate`: the jog that measures a gate's distance, and the trial that sets its lead."""

import re
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from beltsort.calibrating import where
from beltsort.commissioning.bench import Bench
from beltsort.commissioning.keyboard import Keyboard
from beltsort.config import Config
from beltsort.wiring import Setup, build_line
from calibration.drawings import belt_drawing
from calibration.findings import Finding
from calibration.gate import Jog
from edge.calibration import GateCorrection, GateTravel, datum_px
from edge.sorter.settings import REJECT, GateSettings, SorterSettings
from edge.vision.warm_up import warm_up
from edge.vision.watcher import BeltWatcher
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


def jog(bench: Bench, gates: list[GateSettings]) -> None:
    """Live, Enter says that the part is at a gate. A clip must end there."""
    warm_up()
    run = Jog(BeltWatcher(bench.geometry, bench.config.segmentation, live=bench.footage.live))
    if not bench.footage.live:
        if bench.footage.endless:
            raise BeltsortError(
                "The simulated belt never stops.", "Use a camera, or a clip that ends at the gate."
            )
        for frame in progress(bench.footage.play(), "Following the part"):
            run.see(frame)
        _store_travel(bench, run, gates[0])
        return
    frames, keyboard = bench.footage.play(), Keyboard()
    _say("Put one part on the belt upstream of the picture, and run the belt. No gate will open.")
    for gate in gates:
        _say(f"Stop with the middle of the part at the middle of gate {gate.name}, and press Enter.")
        for frame in frames:
            run.see(frame)
            if keyboard.line() is not None:
                try:
                    _store_travel(bench, run, gate)
                    break
                except BeltsortError as error:
                    _say(f"{error}\nThen press Enter again; or Ctrl-C, to store nothing.")


def correct_lead(bench: Bench, gate: GateSettings, late_mm: float, speed_mm_s: float | None) -> None:
    """A gate that opened late opens sooner from now on. A delay is a time, so it holds at every speed."""
    if speed_mm_s is None:
        speed_mm_s = bench.survey().speed_px_s * _scale(bench)
    change_ms = 1000 * late_mm / max(speed_mm_s, 1e-3)
    if not abs(change_ms) <= MOST_LEAD_CHANGE_MS:
        raise BeltsortError(
            f"{abs(late_mm):g} mm at {speed_mm_s:.0f} mm/s takes over {MOST_LEAD_CHANGE_MS} ms.",
            f"Measure the distance first: beltsort calibrate gate {gate.name}",
        )
    extra_ms = round(_correction(bench, gate).extra_lead_ms + change_ms, 1)
    _correct(bench, gate, extra_lead_ms=extra_ms)
    change = f"{change_ms:+.1f} ms, at {speed_mm_s:.0f} mm/s"
    reading = f"opens {1000 * gate.lead_s + extra_ms:.1f} ms ahead of the part ({change})"
    bench.tell([Finding(f"gate {gate.name}", reading)])


class _AnyPart:
    labels = ("trial",)

    def recognise(self, views: Sequence[View]) -> list[Recognition]:
        return [Recognition("trial", "trial", 1.0)]


def trial(bench: Bench, gate: GateSettings) -> None:
    """Runs the real line with one gate that takes every part, so that every real delay is in it."""
    _scale(bench)
    keyboard = Keyboard()
    _say(f"Gate {gate.name} will OPEN for every part. Is everyone clear of it? Type yes to start.")
    if keyboard.line(wait=True) not in ("y", "yes"):
        raise BeltsortError("Nothing was fired.", "Type yes to start the trial.")
    setup = Setup(
        bench.geometry, bench.config.camera, _only(bench, gate), None, Model("trial", "trial", _AnyPart())
    )
    line, link = build_line(bench.config, setup, live=bench.footage.live), bench.footage.link()
    _say("Feed single parts. If the gate misses their middle, type `5 early` or `5 late`, in mm. Enter ends.")
    with suppress(EOFError, KeyboardInterrupt):
        for frame in bench.footage.stream():
            step = line.step(frame, time.monotonic)
            link.serve(step.pulses, line.router, line.faults)
            for part in step.parts:
                _say(
                    f"Part {part.record.id}: "
                    + ("gate opened" if part.record.gate else f"{part.record.reason}")
                )
            if (typed := keyboard.line()) == "":
                break
            if typed and _answer(bench, gate, typed, line.speed_mm_s):
                line.router.use(_only(bench, gate))


def _answer(bench: Bench, gate: GateSettings, typed: str, speed_mm_s: float | None) -> bool:
    answer = ANSWER.fullmatch(typed)
    if not answer or not speed_mm_s:
        _say("With the belt running, type a number and `early` or `late`; or just Enter.")
        return False
    try:
        correct_lead(
            bench, gate, float(answer[1].replace(",", ".")) * (1 if answer[2] == "late" else -1), speed_mm_s
        )
    except BeltsortError as error:
        _say(str(error))
        return False
    return True


def _only(bench: Bench, gate: GateSettings) -> SorterSettings:
    open_to_all = gate.model_copy(update={"takes": ["trial"], "length_mm": None, "width_mm": None})
    sorter = bench.config.sorter.model_copy(update={"gates": [open_to_all], "end_takes": [REJECT]})
    return bench.calibration.sorter(sorter, bench.geometry)


def _store_travel(bench: Bench, run: Jog, gate: GateSettings) -> None:
    travel_px, belt, scale = run.travel_px(), run.watcher.belt, bench.geometry.mm_per_px
    assert belt and run.part
    measure = {"travel_px": round(travel_px, 2)}
    if mm_per_count := bench.config.sorter.encoder_mm_per_count:
        measure = {"travel_counts": round(travel_px * _scale(bench) / abs(mm_per_count), 1)}
        if belt.encoder_start_mm is None:
            raise BeltsortError(
                "These frames have no encoder readings.", "Use the camera, or `beltsort record`."
            )
    reading = f"{travel_px:.1f} px from the datum line"
    if scale:
        reading = f"{travel_px * scale:.1f} mm from the datum line (config: {gate.distance_mm:g})"
        if abs(travel_px * scale - gate.distance_mm) > FAR_FROM_CONFIG * gate.distance_mm + gate.reach_mm:
            key = where(bench.config, "sorter", "gates", bench.config.sorter.gates.index(gate), "distance_mm")
            raise BeltsortError(
                f"Gate {gate.name} would be {reading}. The part is elsewhere, or another was followed.",
                f"Try again with one part; or mend {key}.",
            )
    direction = belt.heading.direction
    bench.calibration = bench.calibration.but(direction=direction)
    view, datum = bench.calibration.view(direction), datum_px(replace(bench.geometry, direction=direction))
    _correct(
        bench,
        gate,
        travel=GateTravel(
            configured_mm=gate.distance_mm, view=view, datum_px=datum, mm_per_px=scale, **measure
        ),
    )
    finding = Finding(f"gate {gate.name}", reading)
    if len(run.spots) > 1:
        advice = f"{len(run.spots)} parts passed. Check that gate.jpg shows the one at the gate."
        finding = replace(finding, verdict="note", advice=advice)
    bench.tell([finding])
    followed = run.part.views[0]
    assert followed.frame is not None
    bench.draw(
        "gate",
        belt_drawing(followed.frame, bench.geometry, [followed]),
        "magenta: the part followed",
        reading,
    )


def _correction(bench: Bench, gate: GateSettings) -> GateCorrection:
    return bench.calibration.gates.get(gate.name, GateCorrection())


def _correct(bench: Bench, gate: GateSettings, **changes: object) -> None:
    correction = _correction(bench, gate).model_copy(update=changes)
    bench.calibration = bench.calibration.but(gates={**bench.calibration.gates, gate.name: correction})


def _scale(bench: Bench) -> float:
    if not bench.geometry.mm_per_px:
        raise BeltsortError("There is no scale.", "Run: beltsort calibrate scale")
    return bench.geometry.mm_per_px


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
