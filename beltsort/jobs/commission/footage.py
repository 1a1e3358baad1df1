"""The camera or clip that a line is set up from, and `record`, which keeps it in a file."""

import itertools
import math
import signal
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

from beltsort.config import Config
from beltsort.outputs import refuse_station_files
from beltsort.wiring import open_source
from edge.calibration import load_calibration
from edge.cameras.camera import Camera, Frame
from edge.cameras.capture import Capture, Paced
from edge.cameras.recording import Recorder
from edge.cameras.settings import Exposure
from edge.cameras.sources import frames, is_live, kind_of, open_camera
from edge.sorter.link import SorterLink
from models.base.errors import BeltsortError
from models.base.progress import progress

CONNECT_S = 10.0
RATE_FRAMES = 5


class Footage(ExitStack):
    """Each `play` of a clip starts from its first frame; a live camera just goes on."""

    def __init__(
        self, config: Config, source: str | None = None, *, locked: bool = True, focused: bool = True
    ) -> None:
        """The calibrated exposure is applied only if `locked`, and the focus only if `focused`."""
        super().__init__()
        self._config, self._locked, self._focused = config, locked, focused
        self.source = source or config.camera.source
        self.live = is_live(self.source)
        self.endless = self.live or (kind_of(self.source) == "sim" and config.sim.parts is None)
        self.is_folder = Path(self.source).is_dir()
        self.camera = self._open()
        self.callback(lambda: self.camera.close())
        self._played = False
        self._link: SorterLink | None = None

    def play(self, seconds: float | None = None, *, encoder: bool = True) -> Iterator[Frame]:
        """As fast as the frames come. The camera may be adjusted meanwhile."""
        return self._take(frames(self._rewound()), seconds, encoder)

    def stream(self, seconds: float | None = None, *, encoder: bool = True) -> Iterator[Frame]:
        """In real time, through the capture thread, as `run` does. It ends the use of the camera."""
        return self._take(self._captured(), seconds, encoder)

    def frame_size(self) -> tuple[int, int]:
        height, width = next(self.play(encoder=False)).image.shape[:2]
        return width, height

    def link(self) -> SorterLink:
        """Connected, with nothing armed."""
        if self._link is None:
            if self._config.sorter.port is None:
                raise BeltsortError(
                    "The config has no sorter.port.", "Set it to a name from /dev/serial/by-id/."
                )
            if self._config.sorter.port == "sim":
                raise BeltsortError(
                    "The virtual sorter serves only `run`.",
                    "Set sorter.port to a name from /dev/serial/by-id/.",
                )
            link = self.enter_context(SorterLink(self._config.sorter))
            if not link.wait_connected(CONNECT_S):
                cause = link.fault.cause if link.fault else "The sorter does not answer."
                raise BeltsortError(cause, "Check its cable and power, then run: beltsort check")
            self._link = link
        return self._link

    def _take(self, source: Iterator[Frame], seconds: float | None, encoder: bool) -> Iterator[Frame]:
        link = self.link() if encoder and self.live and self._config.sorter.encoder_mm_per_count else None
        # What has waited in the driver since the last step is from before the engineer acted.
        fresh_t, start = time.monotonic() if self.live else -math.inf, None
        for frame in itertools.dropwhile(lambda frame: frame.t < fresh_t, source):
            start = frame.t if start is None else start
            if seconds is not None and frame.t - start > seconds:
                return
            yield replace(frame, encoder_mm=link.encoder_mm(frame.t)) if link else frame

    def _captured(self) -> Iterator[Frame]:
        camera = self._rewound() if self.live else Paced(self._rewound())
        capture = self.enter_context(closing(Capture(lambda: camera, live=False)))  # a lost camera ends it
        while not capture.ended:
            if frame := capture.take(1.0):
                yield frame

    def _rewound(self) -> Camera:
        if self._played and not self.live:
            self.camera.close()
            self.camera = self._open()
        self._played = True
        return self.camera

    def _open(self) -> Camera:
        if not self.live:
            return open_source(self._config, self.source)
        stored = load_calibration(self._config.calibration_dir)
        stored = stored if self._locked else stored.but(exposure=Exposure())
        stored = stored if self._focused else stored.but(focus=None)
        return open_camera(stored.camera(self._config.camera), self.source)


@dataclass
class Recorded:
    frames: int = 0
    seconds: float = 0.0
    dropped: int = 0


def record(config: Config, file: Path, seconds: float | None, *, lossy: bool) -> Recorded:
    """Until `seconds` have passed, the source ends, or Ctrl-C."""
    refuse_station_files(config, file)
    if file.exists():  # a recording cannot be made again, so not even an earlier one is replaced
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
