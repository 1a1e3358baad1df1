"""The stock stack: MOG2, opening and closing, ByteTrack, scikit-image's HOG and LBP, and an SVC.

It is told the belt's direction, and has the same ROI, datum line and scale as the product.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
import supervision as sv
from skimage.feature import hog, local_binary_pattern
from sklearn.svm import SVC
from trackers import ByteTrackTracker

from edge.cameras.camera import Frame
from edge.parts import PartRecord
from edge.vision.geometry import Geometry
from models.base.pictures import Picture, as_grey

MIN_AREA_SHARE = 0.0004
SPEED_FRAMES = 15


@dataclass(frozen=True)
class Setting:
    shrink: int
    open_px: int
    close_px: int
    crop_px: int
    cell_px: int


SETTINGS = {
    "stock": Setting(shrink=1, open_px=3, close_px=11, crop_px=256, cell_px=64),
    # Shrinking removes the specks. Any wider opening would remove thin screws too.
    "tuned": Setting(shrink=4, open_px=1, close_px=3, crop_px=64, cell_px=16),
}


@dataclass
class _Track:
    times: list[float] = field(default_factory=list)
    centres: list[np.ndarray] = field(default_factory=list)
    counted: bool = False


class StockStack:
    """Counts and classifies a part when its track crosses the datum, and times the gate by its speed."""

    def __init__(
        self,
        setting: Setting,
        geometry: Geometry,
        classifier: SVC | None = None,
        gates: Mapping[str, tuple[float, float]] | None = None,
    ) -> None:
        """Every part goes to the first of `gates`, which gives `distance_mm` and `lead_ms` by name."""
        self.features: list[np.ndarray] = []
        """Of each part so far, to train on."""
        self._setting, self._geometry, self._classifier, self._gates = setting, geometry, classifier, gates
        self._axis = 0 if geometry.direction in ("left", "right") else 1
        self._sign = 1 if geometry.direction in ("right", "down") else -1
        self._background = cv2.createBackgroundSubtractorMOG2()
        self._opening, self._closing = (
            cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
            for side in (setting.open_px, setting.close_px)
        )
        self._tracker = ByteTrackTracker()
        self._tracks: dict[int, _Track] = {}

    def step(self, frame: Frame) -> list[PartRecord]:
        size = frame.image.shape[1::-1]
        left, top, width, height = self._geometry.roi or (0, 0, *size)
        datum_px = self._geometry.datum_px or (size[self._axis] - 1) / 2
        image = frame.image[top : top + height, left : left + width]
        outlines = self._segment(image)
        boxes = np.array([cv2.boundingRect(outline) for outline in outlines], float).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        found = sv.Detections(boxes, confidence=np.ones(len(boxes)), class_id=np.arange(len(boxes)))
        tracked = self._tracker.update(found, timestamp=frame.t)

        records = []
        for _, _, _, index, track_id, _ in tracked:
            if index is None or track_id is None or track_id < 0:
                continue
            track = self._tracks.setdefault(track_id, _Track())
            if track.counted:
                continue
            moments = cv2.moments(outlines[index])
            track.times.append(frame.t)
            track.centres.append(np.array([moments["m10"], moments["m01"]]) / moments["m00"] + (left, top))
            first, last = (self._sign * (track.centres[end][self._axis] - datum_px) for end in (0, -1))
            if first < 0 <= last:
                track.counted = True
                records.append(self._record(track, datum_px, image, outlines[index]))
        return records

    def finish(self) -> list[PartRecord]:
        return []

    def _segment(self, image: Picture) -> list[np.ndarray]:
        shrink = self._setting.shrink
        if shrink > 1:
            image = cv2.resize(image, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
        # What MOG2 takes for shadow stays in: dropping it loses most steel parts on a white belt.
        mask = self._background.apply(image)
        mask = cv2.morphologyEx(
            cv2.morphologyEx(mask, cv2.MORPH_OPEN, self._opening), cv2.MORPH_CLOSE, self._closing
        )
        outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        large = (outline for outline in outlines if cv2.contourArea(outline) >= MIN_AREA_SHARE * mask.size)
        return [outline * shrink + shrink // 2 for outline in large]

    def _record(self, track: _Track, datum_px: float, image: Picture, outline: np.ndarray) -> PartRecord:
        times, centres = np.array(track.times[-SPEED_FRAMES:]), np.array(track.centres[-SPEED_FRAMES:])
        velocity, place = np.polyfit(times - times[-1], centres, 1)
        speed_px_s = max(self._sign * velocity[self._axis], 1e-3)
        since_s = self._sign * (centres[-1][self._axis] - datum_px) / speed_px_s
        t = float(times[-1] - since_s)
        x, y = (place - velocity * since_s).tolist()

        box = cv2.minAreaRect(outline)
        self.features.append(self._describe(image, cv2.boxPoints(box)))
        label = str(self._classifier.predict(self.features[-1:])[0]) if self._classifier else None

        gate = fire_t = length_mm = width_mm = None
        if mm_per_px := self._geometry.mm_per_px:
            width_mm, length_mm = sorted(side * mm_per_px for side in box[1])
            if self._gates:
                gate, (distance_mm, lead_ms) = next(iter(self._gates.items()))
                fire_t = t + distance_mm / mm_per_px / speed_px_s - lead_ms / 1000
        return PartRecord(
            len(self.features), "", t, x, y, label, None, None, gate, fire_t, length_mm, width_mm, None
        )

    def _describe(self, image: Picture, corners: np.ndarray) -> np.ndarray:
        """Of the part's box, turned level and stretched to a square."""
        side, cell = self._setting.crop_px, self._setting.cell_px
        if math.dist(*corners[:2]) < math.dist(*corners[1:3]):
            corners = corners[1:]
        square = side * np.array([(0.05, 0.05), (0.95, 0.05), (0.95, 0.95)], np.float32)
        grey = as_grey(cv2.warpAffine(image, cv2.getAffineTransform(corners[:3], square), (side, side)))
        patterns = local_binary_pattern(grey, 8, 1, "uniform").astype(int)
        cells = patterns.reshape(side // cell, cell, -1, cell).swapaxes(1, 2).reshape(-1, cell * cell)
        texture = [np.bincount(codes, minlength=10) / codes.size for codes in cells]
        return np.concatenate([hog(grey, 10, (cell, cell), (2, 2)), *texture])


def train(features: Mapping[str, Sequence[np.ndarray]]) -> SVC | None:
    """None if the stack found parts of fewer than two kinds to learn from."""
    labels = [label for label, rows in features.items() for _ in rows]
    if len(set(labels)) < 2:
        return None
    return SVC(C=10).fit([row for rows in features.values() for row in rows], labels)
