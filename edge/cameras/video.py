"""Video files, on their own timestamps."""

import logging
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from edge.cameras.camera import Frame
from models.base.errors import BeltsortError

log = logging.getLogger(__name__)


class VideoFile:
    """Upright frames, the first at t = 0. A damaged file plays as far as it can."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._container = av.open(str(path.absolute()), metadata_errors="replace")
        except av.FFmpegError as error:
            raise self._unreadable(error.strerror) from error
        if not self._container.streams.video:
            self.close()
            raise self._unreadable("it holds no pictures")
        self._stream = self._container.streams.video[0]
        self.frame_count = self._stream.frames or None
        self._frames = self._play()

    def read(self) -> Frame | None:
        return next(self._frames, None)

    def close(self) -> None:
        self._container.close()

    def _play(self) -> Iterator[Frame]:
        reformatter = VideoReformatter()
        period_s = 1 / float(self._stream.guessed_rate or 30)
        tick_s = float(self._stream.time_base or 0)
        # AVI stores no presentation times: with B-frames its `pts` come out of order.
        in_decode_order = self._container.format.name == "avi"
        t = origin_s = None
        for decoded in self._decode():
            ticks = decoded.dts if in_decode_order else decoded.pts
            expected = 0.0 if t is None else t + period_s
            if ticks is not None and (origin_s is None or ticks * tick_s - origin_s <= expected - period_s):
                origin_s = ticks * tick_s - expected
            t = expected if ticks is None or origin_s is None else ticks * tick_s - origin_s
            layout = "gray" if decoded.format.name.startswith("gray") else "bgr24"
            image = reformatter.reformat(decoded, format=layout).to_ndarray()
            yield Frame(np.ascontiguousarray(np.rot90(image, round(decoded.rotation / 90))), t)
        if t is None:
            raise self._unreadable("no frame of it can be decoded")

    def _decode(self) -> Iterator[av.VideoFrame]:
        for packet in self._container.demux(self._stream):
            try:
                yield from packet.decode()
            except av.FFmpegError:
                log.warning("%s is damaged.", self._path)

    def _unreadable(self, why: str) -> BeltsortError:
        return BeltsortError(
            f"{self._path} is not a readable video: {why}.",
            "Copy it again, or film it anew. An MP4 or MOV that was cut short has lost its index.",
        )
