"""The recording format: an ordinary AVI, each of whose frames ends in a stamp that decoders ignore.

A stamp holds the exact capture time, the encoder's reading and the frames dropped. Since it closes its
frame, it also tells a whole frame from one that a power cut tore.
"""

import math
import os
import struct
import time
import zlib
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import cv2

from edge.cameras.camera import Frame
from models.base.files import check_version, naming

VERSION = 1
MAGIC = b"beltsort"
STAMP = struct.Struct("<ddIH8s")
"""t, encoder_mm or NaN, dropped, VERSION, MAGIC. Every version ends in the last two."""
CHECK = struct.Struct("<I4s")
"""Before the stamp: the CRC-32 of the frame and its stamp, and CHECK_MAGIC. Older recordings have none."""
CHECK_MAGIC = b"crc1"
SYNC_S = 1.0
JPEG_QUALITY = 92
LONGEST_PAUSE_FRAMES = 1000
"""AVI spells out every empty frame, so other players see long pauses shortened."""


@dataclass(frozen=True, slots=True)
class Stamp:
    t: float
    encoder_mm: float | None
    dropped: int


class DamagedFrame(Exception):
    pass


def read_stamp(packet: av.Packet, path: Path) -> Stamp | None:
    tail = bytes(memoryview(packet)[-STAMP.size :]) if packet.size > STAMP.size else b""
    if not tail.endswith(MAGIC):
        return None
    content = memoryview(packet)[: -STAMP.size]
    if content[-4:] == CHECK_MAGIC and len(content) >= CHECK.size:
        checksum, _ = CHECK.unpack(content[-CHECK.size :])
        if checksum != zlib.crc32(tail, zlib.crc32(content[: -CHECK.size])):
            raise DamagedFrame
    t, encoder_mm, dropped, version, _ = STAMP.unpack(tail)
    check_version(path, version, VERSION)
    return Stamp(t, None if math.isnan(encoder_mm) else encoder_mm, dropped)


class Recorder:
    """Writes frames like `first` to a new file: as MagicYUV, which is lossless and quick, or as JPEG."""

    def __init__(self, path: Path, first: Frame, fps: float, *, lossy: bool = False) -> None:
        self._path, self._file = path, path.open("xb")  # to claim the name, and to sync
        self._container = av.open(path, "w", format="avi", container_options={"flush_packets": "1"})
        self._rate = Fraction(fps).limit_denominator(1001)
        self._lossy = lossy
        self._grey = first.image.ndim == 2
        self._stream: av.VideoStream = self._container.add_stream(
            "mjpeg" if lossy else "magicyuv", self._rate
        )
        self._stream.cctx.height, self._stream.cctx.width = first.image.shape[:2]
        self._stream.cctx.pix_fmt = "yuvj420p" if lossy else "gray" if self._grey else "gbrp"
        self._origin_s = first.t
        self._last_t = first.t
        self._slot = -1
        self._synced_at = time.monotonic()

    def write(self, frame: Frame) -> None:
        encoder_mm = math.nan if frame.encoder_mm is None else frame.encoder_mm
        stamp = STAMP.pack(frame.t - self._origin_s, encoder_mm, frame.dropped, VERSION, MAGIC)
        picture = self._encode(frame)
        check = CHECK.pack(zlib.crc32(stamp, zlib.crc32(picture)), CHECK_MAGIC)
        packet = av.Packet(picture + check + stamp)
        self._slot += min(max(1, round((frame.t - self._last_t) * self._rate)), LONGEST_PAUSE_FRAMES)
        self._last_t = frame.t
        packet.stream, packet.time_base, packet.is_keyframe = self._stream, 1 / self._rate, True
        packet.pts = packet.dts = self._slot
        with naming(self._path):
            self._container.mux(packet)
            if time.monotonic() - self._synced_at > SYNC_S:
                os.fdatasync(self._file)
                self._synced_at = time.monotonic()

    def close(self) -> None:
        with naming(self._path), self._file:
            self._container.close()
            os.fsync(self._file)

    def _encode(self, frame: Frame) -> bytes:
        if self._lossy:
            return cv2.imencode(".jpg", frame.image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
        picture = av.VideoFrame.from_numpy_buffer(frame.image, "gray" if self._grey else "bgr24")
        (packet,) = self._stream.encode(picture)
        return bytes(packet)
