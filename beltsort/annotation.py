"""Writes a video of what the line sees."""

from fractions import Fraction
from pathlib import Path

import av

from edge.line import Line
from edge.overlay import Overlay, draw, overlay_of
from models.base.errors import BeltsortError
from models.base.pictures import Picture

SUFFIXES = (".mp4", ".mkv", ".mov", ".avi")


class AnnotatedVideo:
    """One frame out for each frame in, at the rate of the first few."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in SUFFIXES:
            raise BeltsortError(
                f"Cannot write a video named {path}.", f"End its name in {', '.join(SUFFIXES)}."
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        self._container = av.open(path, "w")
        self._stream: av.VideoStream | None = None
        self._first: list[tuple[float, Picture]] = []

    def show(self, line: Line) -> None:
        """Call it after each step."""
        if frame := line.watcher.frame:
            state = "learning the belt" if line.learning else ""
            caption = ", ".join(fault.name for fault in line.faults.active) or state
            self.add(frame.t, frame.image, overlay_of(line), caption)

    def add(self, t: float, picture: Picture, overlay: Overlay, caption: str = "") -> None:
        drawn = draw(picture, overlay, caption)
        if self._stream:
            self._encode(self._stream, drawn)
            return
        self._first.append((t, drawn))
        if len(self._first) == 10:
            self._begin()

    def close(self) -> None:
        if self._first:
            self._begin()
        if self._stream:
            self._container.mux(self._stream.encode())
        self._container.close()

    def _begin(self) -> None:
        first, self._first = self._first, []
        span_s = first[-1][0] - first[0][0]
        rate = Fraction((len(first) - 1) / span_s).limit_denominator(100) if span_s > 0 else Fraction(30)
        options = {"preset": "ultrafast", "crf": "25"}
        self._stream = stream = self._container.add_stream("h264", max(rate, Fraction(1)), options=options)
        stream.cctx.height, stream.cctx.width = (size // 2 * 2 for size in first[0][1].shape[:2])
        for _, drawn in first:
            self._encode(stream, drawn)

    def _encode(self, stream: av.VideoStream, drawn: Picture) -> None:
        frame = av.VideoFrame.from_ndarray(drawn[: stream.cctx.height, : stream.cctx.width], "bgr24")
        self._container.mux(stream.encode(frame))
