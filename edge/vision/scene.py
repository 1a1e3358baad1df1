"""A view that has been studied: which way its belt runs, and what its backdrop and its parts look like."""

import io
import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import cv2
import numpy as np

from edge.cameras.camera import Frame
from edge.vision.appearance import Backdrop
from edge.vision.examples import Example
from edge.vision.finder import Finder
from edge.vision.geometry import Box, Geometry, checked_roi
from edge.vision.heading import Heading, Moves
from edge.vision.network import Network
from edge.vision.settings import Direction
from edge.vision.split import Shape
from edge.vision.study import Study
from models.base.errors import BeltsortError
from models.base.pictures import Picture

VERSION = 1
CELLS_IN_VIEW = 24_000, 90_000
"""The least and the most pixels of the small picture. Between them, it follows the size of a part."""
CELLS_ALONG_A_PART = 22
STUDIED_FRAMES = 900
LEAST_BOX_PX = 6


@dataclass(frozen=True, slots=True)
class Lookout:
    """Makes small pictures of the ROI."""

    roi: Box
    size: tuple[int, int]

    @classmethod
    def over(cls, roi: Box, boxes: Sequence[Box]) -> Self:
        area, (least, most) = roi[2] * roi[3], CELLS_IN_VIEW
        part = np.median([w * h for _, _, w, h in boxes]) if boxes else area / 75
        zoom = min(math.sqrt(np.clip(CELLS_ALONG_A_PART**2 / part, least / area, most / area)), 1)
        return cls(roi, (max(round(roi[2] * zoom), 16), max(round(roi[3] * zoom), 16)))

    @property
    def cell_px(self) -> np.ndarray:
        return np.divide(self.roi[2:], self.size)

    def shrink(self, picture: Picture) -> Picture:
        x, y, w, h = self.roi
        picture = picture[y : y + h, x : x + w]
        while picture.shape[1] >= 2 * self.size[0] and min(picture.shape[:2]) > 1:
            picture = cv2.resize(
                picture, (picture.shape[1] // 2, picture.shape[0] // 2)
            )  # far quicker than by area
        return cv2.resize(picture, self.size)

    def within(self, cells: tuple[slice, slice]) -> Self:
        first, last = np.array([(side.start, side.stop) for side in cells[::-1]]).T
        corner, end = np.rint(self.to_frame(np.array([first, last]) - 0.5)).astype(int)
        return type(self)((*corner.tolist(), *(end - corner).tolist()), tuple((last - first).tolist()))

    def to_frame(self, cells: np.ndarray) -> np.ndarray:
        """The middles of cells, in a frame whose top left corner is 0, 0."""
        return (cells + 0.5) * self.cell_px + self.roi[:2]

    def to_cells(self, box: Box) -> Box:
        """What of a box lies in the ROI."""
        corners = (np.array([box[:2], np.add(box[:2], box[2:])]) - self.roi[:2]) / self.cell_px
        (left, top), (right, bottom) = np.rint(corners).clip(0, self.size).astype(int).tolist()
        return left, top, right - left, bottom - top


@dataclass(frozen=True, eq=False)
class Scene:
    lookout: Lookout
    heading: Heading
    finder: Finder
    pointed_out: bool
    """A person boxed the parts. Else the study chose them by itself."""

    def dump(self) -> bytes:
        finder, content = self.finder, io.BytesIO()
        arrays: dict[str, Any] = {"version": VERSION, "reach": finder.reach, "pointed_out": self.pointed_out}
        parts: tuple[Any, ...] = (
            self.lookout,
            self.heading,
            finder.backdrop,
            finder.look,
            finder.shape,
            finder.cores,
        )
        for name, part in zip(
            ("lookout", "heading", "backdrop", "look", "shape", "cores"), parts, strict=True
        ):
            arrays |= {f"{name}.{field.name}": getattr(part, field.name) for field in fields(part)}
        np.savez_compressed(content, **arrays)
        return content.getvalue()

    @classmethod
    def load(cls, content: bytes) -> Self:
        with np.load(io.BytesIO(content)) as stored:
            if stored["version"] != VERSION:
                raise ValueError(f"it is of format {stored['version']}")

            def read(name: str, kind: Any) -> Any:
                arrays = [stored[f"{name}.{field.name}"] for field in fields(kind)]
                return kind(
                    *(
                        a if a.dtype == np.float32 else tuple(a.tolist()) if a.ndim else a.item()
                        for a in arrays
                    )
                )

            backdrop, look, reach = read("backdrop", Backdrop), read("look", Network), stored["reach"].item()
            finder = Finder(backdrop, look, reach, read("shape", Shape), read("cores", Network))
            return cls(
                read("lookout", Lookout), read("heading", Heading), finder, stored["pointed_out"].item()
            )


def study_scene(
    frames: Iterable[Frame], geometry: Geometry, boxes: Sequence[Box] = (), boxed_frame: int = 0
) -> Scene:
    """`boxes` lie round parts in one of the frames, in the camera's own pixels. With none, it picks some."""
    pictures: deque[Picture] = deque(maxlen=STUDIED_FRAMES)
    lookout, count, size = None, 0, (0, 0)
    for count, frame in enumerate(frames, 1):
        picture = geometry.prepare(frame.image)
        if lookout is None:
            size, boxes = picture.shape[1::-1], [geometry.straightened(box) for box in boxes]
            lookout = Lookout.over(checked_roi(picture, geometry.roi), boxes)
            _check_boxes(boxes, lookout)
        pictures.append(lookout.shrink(picture))
        if count >= max(STUDIED_FRAMES, boxed_frame + STUDIED_FRAMES // 2):
            break
    if boxed_frame >= count or count < 3 or lookout is None:
        raise BeltsortError(
            f"The footage has only {count} frames.",
            "Name a frame within it, counting from 0, of a clip in which the belt moves.",
        )
    study = Study(list(pictures))
    examples = [Example(boxed_frame - (count - len(pictures)), lookout.to_cells(box)) for box in boxes]
    examples = examples or study.own_examples()
    finder = study.learn(examples) if examples else None
    if finder is None or not study.riders:
        raise BeltsortError(
            "Nothing like the boxed parts was seen to move." if boxes else "No part was seen to move.",
            "Use footage of the running belt, and box whole parts: beltsort calibrate parts",
        )
    return Scene(lookout, _heading(study, lookout, geometry, size), finder, bool(boxes))


def _check_boxes(boxes: Sequence[Box], lookout: Lookout) -> None:
    for box in boxes:
        inside = np.multiply(lookout.to_cells(box)[2:], lookout.cell_px)
        if min(box[2:]) < LEAST_BOX_PX or min(lookout.to_cells(box)[2:]) < 3:
            trouble = "is too small" if inside.prod() > 0.3 * box[2] * box[3] else "lies outside the ROI"
        elif inside.prod() < 0.3 * box[2] * box[3]:
            trouble = "lies mostly outside the ROI"
        else:
            continue
        raise BeltsortError(
            f"The box {list(box)} {trouble}.",
            f"Give x, y, width and height in pixels of the whole frame, within the ROI {list(lookout.roi)}.",
        )


def _heading(study: Study, lookout: Lookout, geometry: Geometry, size: Sequence[int]) -> Heading:
    """A slanting belt crosses an upright and a level datum line: the one that more parts cross holds."""
    centres = lookout.to_frame(np.array([piece.centre for piece, _ in study.riders]))
    ways = np.array([motion / math.hypot(*motion) for _, motion in study.riders])
    datums = np.array([geometry.datum_within(side) for side in size])
    near = np.exp(-(((centres - datums) / np.array(lookout.roi[2:]) * 4) ** 2)) + 0.05
    flux = (ways * np.abs(ways) * near).sum(axis=0)
    vertical = bool(abs(flux[1]) > abs(flux[0]))
    seen: Direction = ("up", "down")[int(flux[1] > 0)] if vertical else ("left", "right")[int(flux[0] > 0)]
    direction = geometry.direction or seen
    heading = Heading.towards(direction, float(datums[int(direction in ("up", "down"))]), lookout.roi)
    moves = [
        Moves(lookout.to_frame(cells), sample.flow[cells[:, 1], cells[:, 0]] * lookout.cell_px)
        for sample, cells in study.moving_pixels()
    ]
    return heading.fitted(moves, max(lookout.roi[2:]))
