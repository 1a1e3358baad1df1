"""Runs the line's own code on a recording, with no sorter, and compares its parts with an earlier run's."""

import bisect
import json
import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from beltsort.config import Config
from beltsort.outputs import ANNOTATED_VIDEO, REPLAY_PARTS, check_output, refuse_station_files, replacing
from beltsort.sinks.parts_file import PartsFile
from beltsort.wiring import Setup, build_line, load_setup, open_source
from edge.cameras.camera import Frame
from edge.cameras.sources import frame_count, frames, is_live
from edge.faults import Fault
from edge.line import Line
from edge.parts import PartRecord, Sink, Step
from edge.vision.scene import study_scene
from edge.vision.settings import Direction
from models.base.errors import BeltsortError
from models.base.pictures import is_picture
from models.base.progress import progress
from models.base.tables import table

SAME_PART_S = 0.25
SAME_PART_PX = 20.0
SAME_TIME_S = 0.005
NO_MOTION = Fault(
    "no_motion",
    "Nothing moved like a belt.",
    "If the belt did move, it is smooth and empty, or camera.roi misses it.",
)

log = logging.getLogger(__name__)


@dataclass
class Replayed:
    records: list[PartRecord] = field(default_factory=list)
    frames: int = 0
    seconds: float = 0.0
    direction: Direction | None = None
    """None if the belt never moved."""
    doubts: Sequence[Fault] = ()
    """Why the count cannot be trusted."""
    stopped: bool = False
    """A running line would have stopped sorting."""
    warnings: dict[str, Fault] = field(default_factory=dict)
    studied: bool = False
    """The count is from a study of this clip, which the calibration does not hold."""
    _first_t: float = 0.0

    @property
    def counted(self) -> list[PartRecord]:
        return [record for record in self.records if 0 <= record.t <= self.seconds]

    def take(self, step: Step) -> None:
        self.records += [part.record for part in step.parts]
        self.stopped |= any(not fault.warning for fault in step.faults)
        self.warnings |= {fault.name: fault for fault in step.faults if fault.name == "defocused"}
        if step.frame:
            self._first_t = self._first_t if self.frames else step.frame.t
            self.frames, self.seconds = self.frames + 1, step.frame.t - self._first_t


def replay(
    config: Config,
    source: str,
    *,
    parts_file: Path | None = None,
    annotate: Path | None = None,
    stages: Path | None = None,
) -> Replayed:
    if is_live(source) or (source == "sim" and config.sim.parts is None):
        raise BeltsortError(
            f"{source} never ends, so it cannot be replayed.", "Record a clip first: beltsort record clip.avi"
        )
    if is_picture(Path(source)) and Path(source).is_file():
        raise BeltsortError(
            f"{source} is one photo, so nothing moves in it.",
            "Name a video or a folder of its frames. For photos there are `evaluate` and `inspect`.",
        )
    for output, kind in (parts_file, REPLAY_PARTS), (annotate, ANNOTATED_VIDEO):
        if output and output.exists() and Path(source).exists() and output.samefile(source):
            raise BeltsortError(f"Writing {output} would destroy the recording.", "Choose another name.")
        if output:
            check_output(config, output, kind)
    if stages:
        refuse_station_files(config, stages)
    setup, outputs = load_setup(config), (parts_file, annotate, stages)
    with _faults_held_back() as held:
        plain = _play(config, setup, source, *outputs)
        if not plain.doubts or setup.geometry.scene or config.segmentation.method == "mog2":
            return plain
        told = len(held)
        setup, studied = _studied(config, setup, source)
        if studied is None or (len(studied.counted) == len(plain.counted) and not plain.stopped):
            del held[told:]
            return replace(plain, doubts=()) if studied and not studied.doubts else plain  # two methods agree
        del held[: None if any(outputs) else told]
        return replace(_play(config, setup, source, *outputs) if any(outputs) else studied, studied=True)


def _studied(config: Config, setup: Setup, source: str) -> tuple[Setup, Replayed | None]:
    log.info("This is no plain belt, so the clip is studied.")
    try:
        with closing(open_source(config, source)) as camera:
            scene = study_scene(progress(frames(camera), "Studying", frame_count(camera)), setup.geometry)
    except BeltsortError:  # the first doubt says more
        return setup, None
    setup = replace(setup, geometry=replace(setup.geometry, scene=scene))
    return setup, _play(config, setup, source)


@contextmanager
def _faults_held_back() -> Iterator[list[logging.LogRecord]]:
    """Logs at the end those that are still in the list, since a run that is set aside must alarm no one."""
    board_log, held = logging.getLogger(Fault.__module__), list[logging.LogRecord]()

    def hold(record: logging.LogRecord) -> bool:
        held.append(record)
        return False

    board_log.addFilter(hold)
    try:
        yield held
    finally:
        board_log.removeFilter(hold)
        for record in held:
            board_log.handle(record)


def _play(
    config: Config,
    setup: Setup,
    source: str,
    parts_file: Path | None = None,
    annotate: Path | None = None,
    stages: Path | None = None,
) -> Replayed:
    replayed = Replayed()
    with ExitStack() as stack:
        camera = stack.enter_context(closing(open_source(config, source)))
        line = build_line(config, setup)
        sinks: list[Sink] = [replayed]
        if annotate or stages:
            from beltsort.sinks.pictures import AnnotatedVideo, StagePictures

            if annotate:
                AnnotatedVideo.check_name(annotate)
                draft = stack.enter_context(replacing(annotate, ANNOTATED_VIDEO))
                sinks.append(stack.enter_context(closing(AnnotatedVideo(draft, line.vision))))
            line.vision.on_stages = StagePictures(stages, line) if stages else None
        if parts_file:
            draft = stack.enter_context(replacing(parts_file, REPLAY_PARTS))
            sinks.append(stack.enter_context(closing(PartsFile(draft))))
        for step in _steps(line, progress(frames(camera), "Replaying", frame_count(camera))):
            for sink in sinks:
                sink.take(step)
    belt = line.vision.snapshot()
    if belt.misread and not belt.learning:  # a recording can be played again, now that its belt is known
        setup = replace(setup, geometry=replace(belt.geometry, direction=belt.direction))
        return _play(config, setup, source, parts_file, annotate, stages)
    replayed.direction = None if belt.learning else belt.direction
    replayed.doubts = belt.doubts or ([NO_MOTION] if belt.learning else [])
    return replayed


def _steps(line: Line, source: Iterable[Frame]) -> Iterator[Step]:
    yield from map(line.step, source)
    yield line.finish()


def as_json(replayed: Replayed) -> str:
    faults = [
        {"name": fault.name, "cause": fault.cause, "remedy": fault.remedy}
        for fault in (*replayed.doubts, *replayed.warnings.values())
    ]
    return json.dumps({"count": len(replayed.counted), "trusted": not replayed.doubts, "faults": faults})


def summarise(replayed: Replayed) -> str:
    clip = f"{replayed.frames} frames, {replayed.seconds:.1f} s"
    if replayed.direction is None:
        return (
            f"0 parts: nothing moved like a belt in {clip}.\n"
            "If the belt did move, it is smooth and empty, or camera.roi misses it."
        )
    counted = replayed.counted
    rows = Counter((record.label or "-", record.reason or "-", record.gate or "-") for record in counted)
    lines = [f"{_parts(len(counted))} crossed the datum line in {clip}. The belt moves {replayed.direction}."]
    for doubt in replayed.doubts:
        lines += ["", f"This count cannot be trusted. {doubt.cause}", doubt.remedy]
    if replayed.studied and not replayed.doubts:
        lines += [
            "",
            "The view had to be studied. So that `run` sees it the same way: beltsort calibrate parts CLIP",
        ]
    if rows:
        lines += [
            "",
            table(("Label", "Rejected as", "Gate", "Parts"), [(*key, n) for key, n in rows.most_common()]),
        ]
    before = sum(record.t < 0 for record in replayed.records)
    after = len(replayed.records) - len(counted) - before
    if before or after:
        lines += ["", f"Not counted: {_parts(before)} already past the line, {after} short of it at the end."]
    return "\n".join(lines)


def _parts(count: int) -> str:
    return f"{count} part{'' if count == 1 else 's'}"


def differences(expected: Sequence[PartRecord], found: Sequence[PartRecord]) -> list[str]:
    """A line for each part that differs. Parts pair up by where and when they crossed the datum line."""
    found = sorted(found, key=lambda record: record.t)
    times = [record.t for record in found]
    pairs = sorted(
        (abs(found[new].t - was.t) / SAME_PART_S + distance / SAME_PART_PX, old, new)
        for old, was in enumerate(expected)
        for new in range(bisect.bisect(times, was.t - SAME_PART_S), bisect.bisect(times, was.t + SAME_PART_S))
        if (distance := math.hypot(found[new].x - was.x, found[new].y - was.y)) < SAME_PART_PX
    )
    missing, extra = set(range(len(expected))), set(range(len(found)))
    lines: list[tuple[PartRecord, str]] = []
    for _, old, new in pairs:
        if old in missing and new in extra:
            missing.remove(old)
            extra.remove(new)
            if changes := _changes(expected[old], found[new]):
                lines.append((expected[old], changes))
    lines += [(expected[old], "expected, and not found") for old in missing]
    lines += [(found[new], "found, and not expected") for new in extra]
    lines.sort(key=lambda line: line[0].t)
    return [f"Part {part.id} at {part.t:.3f} s ({part.x:.0f}, {part.y:.0f}): {what}" for part, what in lines]


def _changes(was: PartRecord, now: PartRecord) -> str:
    changes = []
    for key in ("label", "reason", "gate", "t", "fire_t"):
        old, new = getattr(was, key), getattr(now, key)
        timed = isinstance(old, float) and isinstance(new, float)
        if abs(new - old) > SAME_TIME_S if timed else old != new:
            changes.append(f"{key} was {'none' if old is None else old}, is {'none' if new is None else new}")
    return "; ".join(changes)
