"""`check`: tries everything that `run` needs, and fires nothing."""

import time
from collections.abc import Iterator

from beltsort.config import Config
from beltsort.jobs.commission.footage import Footage
from beltsort.service.readiness import require_known_delay
from beltsort.wiring import load_geometry
from calibration.budget import belt_findings, pace_findings, pace_of, stream_finding
from calibration.findings import Finding, failure, judged
from calibration.host import Host
from calibration.survey import Survey, survey
from calibration.yields import yield_finding
from edge.calibration import load_calibration
from edge.cameras.network import NetworkCamera
from edge.cameras.v4l2 import V4l2Camera
from edge.parts import Part
from edge.sorter.settings import REJECT, SorterSettings
from edge.sorter.timer import probe
from edge.vision.geometry import Geometry
from models.base.errors import BeltsortError, without_passwords
from models.geometry import measure
from models.model import Model, has_model, load_model

LIVE_S, CLIP_S = 5.0, 30.0
MOST_UNKNOWN = 0.5
MOST_DROPPED = 0.02


def check(config: Config, source: str | None, speed_mm_s: float | None) -> Iterator[Finding]:
    """One failure hides no other: each part is tried with whatever the others gave."""
    yield Finding(
        "config",
        str(config.file or "none, so the defaults") + f"; recipe {config.recipe}" * bool(config.recipes),
    )
    yield from Host().findings(config.data_dir, source or config.camera.source, config.sorter.port)
    geometry, sorter, model = Geometry(), config.sorter, None
    try:
        calibration, geometry = load_calibration(config.calibration_dir), load_geometry(config)
        sorter = calibration.sorter(config.sorter, geometry)
        yield (
            Finding("calibration", calibration.name)
            if calibration.name
            else Finding("calibration", "none", "note", "Run: beltsort calibrate")
        )
    except BeltsortError as error:
        yield failure("calibration", error)
    scale = geometry.mm_per_px
    yield (
        Finding("scale", f"{scale:g} mm a pixel")
        if scale
        else _missing("scale", config, "beltsort calibrate scale")
    )
    try:
        if has_model(config.model_file, config.classifier):
            model = load_model(config.model_file, config.classifier, config.inspection)
            yield Finding("model", f"{model.name}: {', '.join(model.labels)}")
        else:
            yield _missing("model", config, "beltsort teach LABEL, for each kind; then beltsort train")
    except BeltsortError as error:
        yield failure("model", error)
    yield from _check_sorter(config.sorter, model)
    try:
        with Footage(config, source) as footage:
            take = footage.stream if footage.live else footage.play
            frames = take(LIVE_S if footage.endless else CLIP_S, encoder=False)
            found = survey(frames, geometry, config.segmentation, live=footage.live)
    except BeltsortError as error:
        yield failure("camera", error)
        return
    yield from _check_camera(found, footage)
    late_s = 0.0
    if isinstance(footage.camera, NetworkCamera):
        delays_s = list(footage.camera.delays_s)
        seen_mm_s = found.speed_px_s * scale if scale and not found.snapshot.learning else None
        yield stream_finding(found.times, delays_s, speed_mm_s or seen_mm_s, bool(sorter.gates))
        late_s = max(delays_s, default=0.0)
        try:
            require_known_delay(config)
        except BeltsortError as error:
            yield failure("delay", error)
    elif isinstance(footage.camera, V4l2Camera) and not config.camera.size:
        advice = "For more detail, set camera.size before you calibrate and teach."
        yield Finding("camera size", "none is set, so it was asked for 640×480", "note", advice)
    yield from _check_running(found, sorter, model, speed_mm_s, late_s)


def _missing(name: str, config: Config, command: str) -> Finding:
    return Finding(name, "none", "fail" if config.sorter.gates else "note", f"Run: {command}")


def _check_sorter(sorter: SorterSettings, model: Model | None) -> Iterator[Finding]:
    if not sorter.gates:
        yield Finding("gates", "none, so parts are only counted", "note")
        return
    try:
        named = [
            label for takes in (sorter.end_takes, *(gate.takes for gate in sorter.gates)) for label in takes
        ]
        sorter.check_for_run(model.labels if model else named)
        if unrouted := [label for label in (model.labels if model else ()) if label not in named]:
            yield Finding(
                "routing", f"nothing takes {', '.join(unrouted)}, so those parts are rejected", "note"
            )
    except BeltsortError as error:
        yield failure("sorter", error)
    if kept_open := [
        gate.name for gate in sorter.gates if sorter.host_closes(gate) and REJECT not in gate.takes
    ]:
        reading = f"a cable that fails in mid-pulse leaves {', '.join(kept_open)} open"
        yield Finding("pulses", reading, "note", "Let the device end each pulse: see docs/sorters.md.")
    try:
        if sorter.port == "sim":
            yield Finding("port", "the virtual sorter, which `run` starts")
        elif sorter.port:
            yield Finding("port", probe(sorter))
    except BeltsortError as error:
        yield failure("port", error)


def _check_camera(found: Survey, footage: Footage) -> Iterator[Finding]:
    assert found.picture is not None
    height, width, *colour = found.picture.shape
    picture = f"{width}×{height} {'colour' if colour else 'grey'}, {found.fps:.1f} frames a second"
    yield judged(
        "camera",
        f"{without_passwords(footage.source)}: {picture}, {found.dropped} of {len(found.times)} dropped",
        not footage.live or found.dropped <= MOST_DROPPED * len(found.times),
        "Lower camera.fps or camera.size, or give the camera a port of its own.",
    )
    for fault in (found.faults | {doubt.name: doubt for doubt in found.snapshot.doubts}).values():
        yield Finding(fault.name, fault.cause, "note" if fault.warning else "fail", fault.remedy)


def _check_running(
    found: Survey, sorter: SorterSettings, model: Model | None, speed_mm_s: float | None, late_s: float
) -> Iterator[Finding]:
    recognise_s, scale = 0.0, found.snapshot.geometry.mm_per_px
    labels: list[str | None] = []
    if model and found.parts:
        started = time.thread_time()
        labels = [model.recogniser.recognise(part.views)[0].label for part in found.parts]
        known = sum(map(bool, labels))
        recognise_s = (time.thread_time() - started) / len(found.parts)
        yield judged(
            "recognition",
            f"the model knows {known} of the {len(found.parts)} whole parts seen",
            known >= (1 - MOST_UNKNOWN) * len(found.parts),
            "If they are of taught kinds, the light, lens or scale has changed: calibrate, or teach again.",
        )
    if not (belt := found.snapshot).learning:
        backwards = belt.travel_px < 0
        advice = "Mend belt.direction, or run: beltsort calibrate roi"
        yield judged("direction", f"{'against ' * backwards}{belt.direction}", not backwards, advice)
        yield from belt_findings(found, sorter)
    elif not (speed_mm_s and scale):
        advice = "Run it with parts on it; or, with a scale, give the planned speed with --speed."
        yield Finding(
            "timing",
            "not checked, since the belt was not seen to move",
            "fail" if sorter.gates else "note",
            advice,
        )
        return
    if speed_mm_s and not scale:
        yield Finding("timing", "--speed needs a scale, so this is at the speed seen", "note")
    pace = pace_of(found, speed_mm_s / scale if speed_mm_s and scale else None, recognise_s + late_s)
    yield from pace_findings(pace, sorter, scale, found.part_count * found.fps / len(found.times))
    if labels and scale and sorter.gates:
        yield yield_finding(_feed(found, labels, scale), sorter, pace.speed_px_s * scale, found.fps)


def _feed(found: Survey, labels: list[str | None], mm_per_px: float) -> list[Part]:
    parts = [Part(number, each, None, "touching", 0, 0) for number, each in enumerate(found.flawed)]
    for seen, label in zip(found.parts, labels, strict=True):
        length_mm, width_mm = (size_px * mm_per_px for size_px in measure(seen.views[0].mask))
        parts.append(
            Part(len(parts), seen.footprint, label, None if label else "unknown", length_mm, width_mm)
        )
    return parts
