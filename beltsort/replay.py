"""Runs the line's own code on a recording, at full speed and with no sorter."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from beltsort.config import Config
from beltsort.parts_file import PartsFile
from beltsort.wiring import build_line, open_source
from edge.cameras.camera import Frame
from edge.cameras.sources import frame_count, frames, is_live
from edge.line import Line, Step
from edge.parts import PartRecord
from edge.vision.settings import Direction
from models.base.errors import BeltsortError
from models.base.pictures import is_picture
from models.base.progress import progress
from models.base.tables import table


@dataclass
class Replayed:
    records: list[PartRecord] = field(default_factory=list)
    frames: int = 0
    seconds: float = 0.0
    direction: Direction | None = None
    """None if the belt never moved."""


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
        video = None
        if annotate:
            from beltsort.annotation import AnnotatedVideo

            video = stack.enter_context(closing(AnnotatedVideo(annotate)))
        if stages:
            from beltsort.stages import StagePictures

            line.watcher.on_look = StagePictures(stages, line)
        parts = stack.enter_context(closing(PartsFile(parts_file))) if parts_file else None
        for step, frame in _steps(line, progress(frames(camera), "Replaying", frame_count(camera))):
            replayed.records += [part.record for part in step.parts]
            if parts:
                parts.add(step.parts)
            if frame:
                replayed.frames, replayed.seconds = replayed.frames + 1, frame.t - line.first_t
                if video:
                    video.show(line)
    replayed.direction = None if line.learning else line.watcher.direction
    return replayed


def _steps(line: Line, source: Iterable[Frame]) -> Iterator[tuple[Step, Frame | None]]:
    for frame in source:
        yield line.step(frame), frame
    yield line.finish(), None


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
