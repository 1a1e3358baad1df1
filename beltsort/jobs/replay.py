"""Runs the line's own code on a recording, with no sorter, and compares its parts with an earlier run's."""

import bisect
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from beltsort.config import Config
from beltsort.sinks.parts_file import PartsFile
from beltsort.wiring import build_line, open_source
from edge.cameras.camera import Frame
from edge.cameras.sources import frame_count, frames, is_live
from edge.line import Line
from edge.parts import PartRecord, Sink, Step
from edge.vision.settings import Direction
from models.base.errors import BeltsortError
from models.base.pictures import is_picture
from models.base.progress import progress
from models.base.tables import table

SAME_PART_S = 0.25
SAME_PART_PX = 20.0
SAME_TIME_S = 0.005


@dataclass
class Replayed:
    records: list[PartRecord] = field(default_factory=list)
    frames: int = 0
    seconds: float = 0.0
    direction: Direction | None = None
    """None if the belt never moved."""
    _first_t: float = 0.0

    def take(self, step: Step) -> None:
        self.records += [part.record for part in step.parts]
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
    for output in (parts_file, annotate):
        if output and output.exists() and Path(source).exists() and output.samefile(source):
            raise BeltsortError(f"Writing {output} would destroy the recording.", "Choose another name.")
    replayed = Replayed()
    with ExitStack() as stack:
        camera = stack.enter_context(closing(open_source(config, source)))
        line = build_line(config)
        sinks: list[Sink] = [replayed]
        if annotate or stages:
            from beltsort.sinks.pictures import AnnotatedVideo, StagePictures

            sinks += [stack.enter_context(closing(AnnotatedVideo(annotate, line.vision)))] if annotate else []
            line.vision.on_stages = StagePictures(stages, line) if stages else None
        if parts_file:
            sinks.append(stack.enter_context(closing(PartsFile(parts_file))))
        for step in _steps(line, progress(frames(camera), "Replaying", frame_count(camera))):
            for sink in sinks:
                sink.take(step)
    belt = line.vision.snapshot()
    replayed.direction = None if belt.learning else belt.direction
    return replayed


def _steps(line: Line, source: Iterable[Frame]) -> Iterator[Step]:
    yield from map(line.step, source)
    yield line.finish()


def summarise(replayed: Replayed) -> str:
    clip = f"{replayed.frames} frames, {replayed.seconds:.1f} s"
    if replayed.direction is None:
        return (
            f"0 parts: nothing moved like a belt in {clip}.\n"
            "If the belt did move, it is smooth and empty, or camera.roi misses it."
        )
    counted = [record for record in replayed.records if 0 <= record.t <= replayed.seconds]
    rows = Counter((record.label or "-", record.reason or "-", record.gate or "-") for record in counted)
    lines = [f"{_parts(len(counted))} crossed the datum line in {clip}. The belt moves {replayed.direction}."]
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
