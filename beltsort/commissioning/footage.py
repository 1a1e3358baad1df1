"""The camera or clip that a line is set up from."""

import itertools
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from beltsort.config import Config
from beltsort.wiring import open_source
from edge.cameras.camera import Camera, Frame
from edge.cameras.capture import Capture
from edge.cameras.paced import Paced
from edge.cameras.settings import kind_of
from edge.cameras.sources import frames, is_live, open_camera
from edge.sorter.link import SorterLink
from models.base.errors import BeltsortError

CONNECT_S = 10.0


class Footage(ExitStack):
    """Each `play` of a clip starts from its first frame; a live camera just goes on."""

    def __init__(self, config: Config, source: str | None = None, *, locked: bool = True) -> None:
        """Unless `locked`, the calibrated exposure is not applied."""
        super().__init__()
        self._config, self._locked = config, locked
        self.source = source or config.camera.source
        self.live = is_live(self.source)
        self.endless = self.live or (kind_of(self.source) == "sim" and config.sim.parts is None)
        self.is_folder = Path(self.source).is_dir()
        self.camera = self._open()
        self.callback(lambda: self.camera.close())
        self._played = False
        self._link: SorterLink | None = None

    def play(self, seconds: float | None = None, *, encoder: bool = True) -> Iterator[Frame]:
        start, source = None, frames(self._rewound())
        if self.live:  # what waited in the driver since the last step is from before the engineer acted
            called = time.monotonic()
            source = itertools.dropwhile(lambda frame: frame.t < called, source)
        for frame in self._with_encoder(source) if encoder else source:
            start = frame.t if start is None else start
            if seconds is not None and frame.t - start > seconds:
                return
            yield frame

    def stream(self) -> Iterator[Frame]:
        """In real time, through the capture thread. It ends the use of the camera."""
        camera = self._rewound()
        if self._config.sorter.encoder_mm_per_count and self.live:
            self.link()  # before frames begin to queue
        capture = self.enter_context(
            closing(Capture(lambda: camera if self.live else Paced(camera), live=False))
        )
        while not capture.ended:
            if frame := capture.take(1.0):
                yield from self._with_encoder([frame])

    def frame_size(self) -> tuple[int, int]:
        height, width = next(self.play(encoder=False)).image.shape[:2]
        return width, height

    def _with_encoder(self, source: Iterable[Frame]) -> Iterator[Frame]:
        link = self.link() if self.live and self._config.sorter.encoder_mm_per_count else None
        for frame in source:
            yield replace(frame, encoder_mm=link.encoder_mm(frame.t)) if link else frame

    def link(self) -> SorterLink:
        """Connected, with nothing armed."""
        if self._link is None:
            if self._config.sorter.port is None:
                raise BeltsortError(
                    "The config has no sorter.port.", "Set it to a name from /dev/serial/by-id/."
                )
            link = self.enter_context(SorterLink(self._config.sorter))
            if not link.wait_connected(CONNECT_S):
                cause = link.fault.cause if link.fault else "The sorter does not answer."
                raise BeltsortError(cause, "Check its cable and power, then run: beltsort check")
            self._link = link
        return self._link

    def _rewound(self) -> Camera:
        if self._played and not self.live:
            self.camera.close()
            self.camera = self._open()
        self._played = True
        return self.camera

    def _open(self) -> Camera:
        if self.live and not self._locked:
            return open_camera(self._config.camera, self.source)
        return open_source(self._config, self.source)
