"""Draws what the line sees: as a video, and as pictures of each stage of the vision."""

import logging
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from beltsort.outputs import VIDEO_NOTE
from edge.cameras.camera import Frame
from edge.line import Line
from edge.parts import Step
from edge.vision.geometry import checked_roi
from edge.vision.pipeline import Vision
from edge.vision.snapshot import Overlay, Point
from models.base.errors import BeltsortError
from models.base.pictures import Picture, as_colour, write_picture

SUFFIXES = (".mp4", ".mkv", ".mov", ".avi")
log = logging.getLogger(__name__)
PANEL_PX = 640
MOST_PICTURES = 5000
GOOD, REJECTED, UNDECIDED, GUIDE = (110, 220, 70), (80, 80, 255), (235, 235, 235), (255, 200, 70)


class AnnotatedVideo:
    """One frame out for each frame in, at the rate of the first few."""

    @staticmethod
    def check_name(path: Path) -> None:
        if path.suffix.lower() not in SUFFIXES:
            raise BeltsortError(
                f"Cannot write a video named {path}.", f"End its name in {', '.join(SUFFIXES)}."
            )

    def __init__(self, path: Path, vision: Vision) -> None:
        self._vision = vision
        self._container = av.open(path, "w")
        self._container.metadata["comment"] = VIDEO_NOTE
        self._stream: av.VideoStream | None = None
        self._first: list[tuple[float, Picture]] = []

    def take(self, step: Step) -> None:
        if frame := step.frame:
            state = "learning the belt" if self._vision.snapshot().learning else ""
            caption = ", ".join(fault.name for fault in step.faults) or state
            self._add(frame.t, frame.image, self._vision.overlay(), caption)

    def _add(self, t: float, picture: Picture, overlay: Overlay, caption: str = "") -> None:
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


class StagePictures:
    """Writes one sheet for each frame that is searched for parts, named by its time."""

    def __init__(self, folder: Path, line: Line) -> None:
        self._folder, self._line = folder, line
        self._written = 0

    def __call__(self, frame: Frame, stages: dict[str, Picture]) -> None:
        self._written += 1
        if self._written == MOST_PICTURES + 1:
            log.warning("Wrote %d stage pictures, which is the limit. Replay a shorter clip.", MOST_PICTURES)
        if self._written > MOST_PICTURES:
            return
        overlay = self._line.vision.overlay()
        x, y, w, h = checked_roi(frame.image, overlay.roi)
        panels = stages | {"4 parts": draw(frame.image, overlay)[y : y + h, x : x + w]}
        size = round(w * PANEL_PX / max(w, h)), round(h * PANEL_PX / max(w, h))
        bare = Overlay([], None, None, None)
        drawn = [draw(cv2.resize(panel, size), bare, name) for name, panel in panels.items()]
        sheet = np.vstack([np.hstack(drawn[:2]), np.hstack(drawn[2:])])
        write_picture(self._folder / f"{frame.t - self._line.first_t:09.3f}s.jpg", sheet)


def draw(picture: Picture, overlay: Overlay, caption: str = "") -> Picture:
    canvas = as_colour(picture).copy()
    size = max(max(canvas.shape[:2]) / 1280, 0.6)
    thickness = max(round(2 * size), 1)
    if overlay.roi:
        cv2.rectangle(canvas, overlay.roi, GUIDE, 1)
    if overlay.datum:
        cv2.line(canvas, *overlay.datum, GUIDE, thickness, cv2.LINE_AA)
    for outline in overlay.outlines:
        colour = UNDECIDED if not outline.decided else REJECTED if outline.reason else GOOD
        points = np.array(outline.points, np.int32)
        cv2.polylines(canvas, [points], True, colour, thickness if outline.decided else 1, cv2.LINE_AA)
        if text := ": ".join(filter(None, (outline.label, outline.reason))):
            _tag(canvas, text, (int(points[:, 0].min()), int(points[:, 1].min()) - 6), colour, size)
    if caption:
        _tag(canvas, caption, (8, 0), UNDECIDED, size)
    return canvas


def _tag(canvas: Picture, text: str, at: Point, colour: tuple[int, int, int], size: float) -> None:
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.65 * size, 1)
    x, y = at[0], max(at[1] - below, height + 8)
    cv2.rectangle(canvas, (x - 4, y - height - 3), (x + width + 4, y + below + 1), colour, cv2.FILLED)
    cv2.putText(canvas, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.65 * size, (20, 20, 20), 1, cv2.LINE_AA)
