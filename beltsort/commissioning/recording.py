"""`record`: from the configured source, and the encoder if there is one, to a file."""

import itertools
import signal
import statistics
import threading
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from beltsort.commissioning.footage import Footage
from beltsort.config import Config
from edge.cameras.recording import Recorder
from models.base.errors import BeltsortError
from models.base.progress import progress

RATE_FRAMES = 5


@dataclass
class Recorded:
    frames: int = 0
    seconds: float = 0.0
    dropped: int = 0


def record(config: Config, file: Path, seconds: float | None, *, lossy: bool) -> Recorded:
    """Until `seconds` have passed, the source ends, or Ctrl-C."""
    if file.exists():
        raise BeltsortError(f"{file} is already there.", "Choose another name, or remove it.")
    stop, done = threading.Event(), Recorded()
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        footage = stack.enter_context(Footage(config))
        source = footage.stream() if footage.live or (footage.endless and not seconds) else footage.play()
        start = list(itertools.islice(source, RATE_FRAMES))
        steps_s = [after.t - before.t for before, after in itertools.pairwise(start)] or [1 / 30]
        fps = round(1 / max(statistics.median(steps_s), 1e-3), 2)
        file.parent.mkdir(parents=True, exist_ok=True)
        recorder = stack.enter_context(closing(Recorder(file, start[0], max(fps, 0.1), lossy=lossy)))
        for frame in progress(
            itertools.chain(start, source), "Recording", round((seconds or 0) * fps) or None
        ):
            elapsed_s = frame.t - start[0].t
            if stop.is_set() or (seconds and elapsed_s >= seconds):
                break
            recorder.write(frame)
            done = Recorded(done.frames + 1, elapsed_s + 1 / fps, done.dropped + frame.dropped)
    return done
