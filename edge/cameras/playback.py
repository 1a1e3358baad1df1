"""Video files, on their own timestamps, and folders of photos that play as one clip."""

import logging
from collections.abc import Iterator
from pathlib import Path

import av

from edge.cameras.camera import Frame
from edge.cameras.decoded import DECODER_OPTIONS, MOST_PIXELS, Pictures
from edge.cameras.recording import DamagedFrame, Stamp, read_stamp
from models.base.errors import BeltsortError
from models.base.pictures import as_colour, as_grey, list_pictures, read_picture, refuse_unread_photo

log = logging.getLogger(__name__)
UNTIMED_FORMATS = ("h264", "hevc", "vvc", "m4v", "mjpeg", "mpjpeg", "jpeg_pipe", "mpegvideo", "obu", "av1")
"""Bare streams, for whose frames FFmpeg makes up times."""


class VideoFile:
    """Upright frames, the first at t = 0. A damaged file plays as far as it can, and says so."""

    def __init__(self, path: Path, fps: float | None = None) -> None:
        """`fps` counts only for a file that has no times of its own."""
        self._path = path
        refuse_unread_photo(path)
        try:
            self._container = av.open(path, options={"protocol_whitelist": "file", **DECODER_OPTIONS})
        except av.FFmpegError as error:
            raise self._unreadable(str(error.strerror)) from error
        if not self._container.streams.video:
            self.close()
            raise self._unreadable("it holds no pictures")
        self._stream = self._container.streams.video[0]
        if self._stream.cctx is None:
            self.close()
            raise self._unreadable("FFmpeg has no decoder for it")
        self._stream.cctx.options = dict(DECODER_OPTIONS)
        self.frame_count = self._stream.frames or None
        self._is_untimed = self._container.format.name in UNTIMED_FORMATS
        stated_fps = (self._is_untimed and self._stream.cctx.framerate) or self._stream.guessed_rate or 30
        self._period_s = 1 / float(fps if fps and self._is_untimed else stated_fps)
        if self._is_untimed and not fps:
            log.warning(
                "%s has no times, so it plays at %g frames a second. If that is wrong, set camera.fps.",
                *(path, 1 / self._period_s),
            )
        self._pictures = Pictures(self._stream)
        self._t: float | None = None
        self._origin_s: float | None = None
        self._damaged = 0
        self._frames = self._play()

    def read(self) -> Frame | None:
        return next(self._frames, None)

    def close(self) -> None:
        self._container.close()

    def _play(self) -> Iterator[Frame]:
        shape, counted = None, 0
        for decoded, stamp in self._decode():
            image = self._pictures.of(decoded)
            shape = shape or image.shape
            if image.shape != shape:
                raise BeltsortError(
                    f"{self._path} changes its frame size or colour after {self._t:.1f} s.",
                    "Cut it in two there.",
                )
            stamp = stamp or Stamp(self._time_of(decoded), None, 0)
            self._t = stamp.t
            yield Frame(image, stamp.t, stamp.dropped + self._damaged - counted, stamp.encoder_mm)
            counted = self._damaged
        if self._t is None:
            raise self._unreadable(f"its frames are damaged, or over {MOST_PIXELS // 10**6} megapixels each")
        last_s = float((decoded.duration or 0) * (self._stream.time_base or 0))
        if self._damaged or self._t + last_s + 5 * self._period_s < self._stated_length_s():
            log.warning(
                "%s is damaged or cut short. Its whole frames played, to %.1f s.", self._path, self._t
            )

    def _stated_length_s(self) -> float:
        if self._is_untimed:
            return 0.0
        if self._stream.duration and self._stream.time_base:
            return float(self._stream.duration * self._stream.time_base)
        silent = len(self._container.streams) == 1
        return (self._container.duration or 0) / av.time_base if silent else 0.0

    def _decode(self) -> Iterator[tuple[av.VideoFrame, Stamp | None]]:
        recorded = False
        for packet in self._packets():
            try:
                stamp = read_stamp(packet, self._path)
            except DamagedFrame:
                stamp, recorded = None, True
            recorded = recorded or stamp is not None
            if packet.is_corrupt or (recorded and packet.size and stamp is None):
                self._damaged += 1
                continue
            try:
                pictures = self._stream.decode(packet)
            except av.FFmpegError:
                self._damaged += 1
                continue
            for decoded in pictures:
                if decoded.is_corrupt:
                    self._damaged += 1
                else:
                    yield decoded, stamp

    def _packets(self) -> Iterator[av.Packet]:
        try:
            yield from self._container.demux(self._stream)
        except av.FFmpegError:
            self._damaged += 1
            yield av.Packet()  # flushes the decoder

    def _time_of(self, decoded: av.VideoFrame) -> float:
        """Always later than the last, even where times are missing or joined clips start theirs again."""
        # AVI stores no presentation times: with B-frames its `pts` come out of order.
        ticks = decoded.dts if self._container.format.name == "avi" else decoded.pts
        expected = 0.0 if self._t is None else self._t + self._period_s
        if self._is_untimed or ticks is None or self._stream.time_base is None:
            return expected
        stated = float(ticks * self._stream.time_base)
        if self._origin_s is None or self._t is None or stated - self._origin_s <= self._t:
            self._origin_s = stated - expected
        return stated - self._origin_s

    def _unreadable(self, why: str) -> BeltsortError:
        return BeltsortError(
            f"{self._path} is not a readable video: {why}.",
            "Copy it again, or film it anew. An MP4 or MOV that was cut short may have lost its index.",
        )


class PhotoFolder:
    """In the order of their names, 2.jpg before 10.jpg."""

    def __init__(self, folder: Path, fps: float) -> None:
        paths = list_pictures(folder)
        if not paths:
            raise BeltsortError(
                f"There are no pictures in {folder}.", "Name the folder that holds the frames themselves."
            )
        self.frame_count = len(paths)
        self._paths = enumerate(paths)
        self._fps = fps
        self._shape: tuple[int, ...] | None = None

    def read(self) -> Frame | None:
        for place, path in self._paths:
            image = read_picture(path)
            shape = self._shape = self._shape or image.shape
            if image.shape[:2] != shape[:2]:
                raise BeltsortError(
                    f"{path} is {image.shape[1]}×{image.shape[0]}, and the frames before it are "
                    f"{shape[1]}×{shape[0]}.",
                    "Keep only the frames of one clip in the folder.",
                )
            return Frame(as_grey(image) if len(shape) == 2 else as_colour(image), place / self._fps)
        return None

    def close(self) -> None:
        pass
