"""Pictures of each stage of the vision, for finding out why a part was missed."""

import logging
from pathlib import Path

import cv2
import numpy as np

from edge.cameras.camera import Frame
from edge.line import Line
from edge.overlay import Overlay, draw, overlay_of
from edge.vision.evidence import ANY, STRONG, TINTED, VIVID
from models.base.pictures import Picture, write_picture

log = logging.getLogger(__name__)
PANEL_PX = 640
MOST_PICTURES = 5000


class StagePictures:
    """Writes one sheet for each frame that is searched for parts, named by its time."""

    def __init__(self, folder: Path, line: Line) -> None:
        self._folder, self._line = folder, line
        self._written = 0

    def __call__(self, frame: Frame, cells: Picture, mask: Picture) -> None:
        belt = self._line.watcher.belt
        self._written += 1
        if self._written == MOST_PICTURES + 1:
            log.warning("Wrote %d stage pictures, which is the limit. Replay a shorter clip.", MOST_PICTURES)
        if belt is None or self._written > MOST_PICTURES:
            return
        model, (x, y, w, h) = belt.segmenter.belt, belt.grid.roi
        bits = belt.segmenter.compare(cells)
        difference = np.zeros((*bits.shape, 3), np.uint8)
        for bit, colour in ((ANY, 90), (TINTED, (20, 110, 150)), (STRONG, 255), (VIVID, (40, 190, 255))):
            difference[bits & bit > 0] = colour
        panels = {
            "1 learnt belt": np.clip(model.picture * model.gain, 0, 255).astype(np.uint8),
            "2 difference (amber: in colour)": difference,
            "3 opened and closed": mask,
            "4 parts": draw(frame.image, overlay_of(self._line))[y : y + h, x : x + w],
        }
        size = round(w * PANEL_PX / max(w, h)), round(h * PANEL_PX / max(w, h))
        bare = Overlay([], None, None, None)
        drawn = [draw(cv2.resize(panel, size), bare, name) for name, panel in panels.items()]
        sheet = np.vstack([np.hstack(drawn[:2]), np.hstack(drawn[2:])])
        write_picture(self._folder / f"{frame.t - self._line.first_t:09.3f}s.jpg", sheet)
