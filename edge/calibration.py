"""The stored calibration, its lens correction, and how it joins the config. A key set in the config wins."""

import hashlib
import json
import logging
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml
from pydantic import Field, ValidationError

from edge.cameras.settings import CameraSettings, Exposure
from edge.sorter.settings import SorterSettings
from edge.vision.geometry import Box, Geometry
from edge.vision.scene import Scene
from edge.vision.settings import BeltSettings, Direction
from models.base.errors import BeltsortError
from models.base.files import check_version, write_atomic, write_together
from models.base.pictures import Picture
from models.base.settings import Settings

log = logging.getLogger(__name__)
VERSION = 1
FILE = "calibration.yaml"
SCENES = "scenes"
HISTORY = "history"
HEADER = "# Written by `beltsort calibrate`. A key set in the config wins over this file.\n"
SEAL = "# Checksum {}. To edit this file by hand, delete this line.\n"
SEALED = re.compile(rb"# Checksum (\w+)")
SAME_SCALE = 0.02
Polygon = list[tuple[int, int]]


class Distortion(Settings):
    """In units of half the frame's diagonal, about its middle, which keeps its place."""

    barrel: float = 0.0
    """k of the division model: a point at radius r belongs at r / (1 + k r²)."""
    keystone: tuple[float, float] = (0.0, 0.0)
    stretch: float = 0.0
    shear: float = 0.0
    zoom: float = 1.0
    """Under 1 where the straightened belt would not fit into the frame."""


class LensCorrection:
    def __init__(self, distortion: Distortion, frame_size: tuple[int, int]) -> None:
        self._size = frame_size
        self._middle = (np.array(frame_size) - 1) / 2
        self._unit_px = np.hypot(*frame_size) / 2
        self._barrel = distortion.barrel
        wide, shear = 1 + distortion.stretch, distortion.shear
        self._untilt = np.array(
            [[wide, shear, 0], [shear, (1 + shear**2) / wide, 0], [*distortion.keystone, 1]]
        )
        self._untilt[:2] *= distortion.zoom
        self._maps: tuple[np.ndarray, np.ndarray] | None = None

    def straighten(self, image: Picture) -> Picture:
        if self._maps is None:
            width, height = self._size
            sources = np.empty((height, width, 2), np.float32)
            for y in range(height):  # by rows, to stay small in memory
                sources[y] = self.bend(np.column_stack([np.arange(width), np.full(width, y)]))
            self._maps = cv2.convertMaps(sources, None, cv2.CV_16SC2)
        return cv2.remap(image, *self._maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def to_frame(self, x: float, y: float) -> tuple[float, float]:
        frame_x, frame_y = self.bend(np.array([[x, y]]))[0].tolist()
        return frame_x, frame_y

    def from_frame(self, x: float, y: float) -> tuple[float, float]:
        straight_x, straight_y = self.unbend(np.array([[x, y]]))[0].tolist()
        return straight_x, straight_y

    def unbend(self, points: np.ndarray) -> np.ndarray:
        """n × 2 points of the camera's frame, in the straightened picture."""
        seen = (points - self._middle) / self._unit_px
        flat = seen / (1 + self._barrel * (seen**2).sum(1, keepdims=True))
        return _project(self._untilt, flat) * self._unit_px + self._middle

    def bend(self, points: np.ndarray) -> np.ndarray:
        """n × 2 points of the straightened picture, in the camera's frame."""
        flat = _project(np.linalg.inv(self._untilt), (points - self._middle) / self._unit_px)
        root = np.sqrt(np.maximum(1 - 4 * self._barrel * (flat**2).sum(1, keepdims=True), 0))
        return 2 * flat / (1 + root) * self._unit_px + self._middle


def _project(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    projected = points @ homography[:, :2].T + homography[:, 2]
    return projected[:, :2] / projected[:, 2:]


class GateTravel(Settings):
    """How far the belt ran to bring a part to a gate. No scale enters it, so an error of scale cancels."""

    configured_mm: float
    """The gate's `distance_mm` at the time. Once that is edited, the gate is taken to have moved."""
    view: str
    """`Calibration.view` at the time."""
    datum_px: float
    mm_per_px: float | None = None
    """The scale at the time, or the last one that was said to be for the same camera position."""
    travel_px: float | None = None
    travel_counts: float | None = None
    """In place of `travel_px`, where an encoder measures the belt."""


class GateCorrection(Settings):
    travel: GateTravel | None = None
    extra_lead_ms: float = Field(default=0.0, ge=-10_000, le=10_000)
    """Added to the configured lead: the delays of camera, link and actuator."""


class Calibration(Settings):
    """Pixels are those of the straightened picture, if there is a `distortion`."""

    frame_size: tuple[int, int] | None = None
    sensor_offset: tuple[int, int] | None = None
    moves: int = 0
    """How often the camera or its lens was said to have moved."""
    distortion: Distortion | None = None
    roi: Box | None = None
    belt_outlines: list[Polygon] = Field(default_factory=list)
    """Polygons around the moving belt; none if it fills the ROI."""
    scene: str | None = Field(default=None, pattern="^[0-9a-f]{8}$")
    """Names the file that holds the study of a view which is not plain."""
    direction: Direction | None = None
    mm_per_px: float | None = Field(default=None, gt=0.0005, le=50)
    exposure: Exposure = Field(default_factory=Exposure)
    focus: float | None = Field(default=None, ge=0, le=65_535)
    gates: dict[str, GateCorrection] = Field(default_factory=dict)

    @property
    def name(self) -> str | None:
        """Follows from the content, and names its copy in the history. None if nothing is calibrated."""
        return _digest(self.text()) if self.model_dump(exclude_defaults=True) else None

    def view(self, direction: Direction | None) -> str:
        """Changes whenever a pixel comes to mean another place on the belt."""
        lens = self.distortion and self.distortion.model_dump()
        return _digest(repr((self.frame_size, self.sensor_offset, lens, self.moves, direction)))

    def text(self) -> str:
        values = {"version": VERSION, **self.model_dump(mode="json", exclude_defaults=True)}
        return HEADER + yaml.safe_dump(values, sort_keys=False, default_flow_style=None, allow_unicode=True)

    def but(self, **changes: Any) -> Calibration:
        """A scene goes with the view in which it was studied."""
        changed = Calibration.model_validate({**dict(self), **changes})
        moved = (changed.view(None), changed.roi) != (self.view(None), self.roi)
        if moved and changed.scene and "scene" not in changes:
            log.warning("The view has changed, so its study is dropped. Run again: beltsort calibrate parts")
            return changed.model_copy(update={"scene": None})
        return changed

    def outdated_gates(self, direction: Direction | None) -> list[str]:
        travels = {name: correction.travel for name, correction in self.gates.items()}
        return [name for name, travel in travels.items() if travel and travel.view != self.view(direction)]

    def camera(self, settings: CameraSettings) -> CameraSettings:
        """The camera's settings, with the calibrated exposure, gain, white balance and focus."""
        found = (*self.exposure, ("focus", self.focus))
        locks = {key: value for key, value in found if getattr(settings, key) is None}
        return settings.model_copy(update=locks)

    def geometry(self, camera: CameraSettings, belt: BeltSettings) -> Geometry:
        if self.frame_size and camera.sensor_offset != self.sensor_offset:
            raise BeltsortError(
                f"camera.sensor_offset is {camera.sensor_offset}, and was {self.sensor_offset} when the line "
                "was calibrated, so the datum and the gates have moved.",
                "Set it back, or run: beltsort calibrate",
            )
        return Geometry(
            roi=camera.roi or self.roi,
            direction=self.direction if belt.direction == "auto" else belt.direction,
            mm_per_px=belt.mm_per_px or self.mm_per_px,
            datum_px=belt.datum_px,
            belt_mask=None if camera.roi not in (None, self.roi) else self._belt_mask(),
            lens=self.lens(),
            frame_size=self.frame_size,
        )

    def lens(self) -> LensCorrection | None:
        return (
            LensCorrection(self.distortion, self.frame_size) if self.distortion and self.frame_size else None
        )

    def sorter(self, settings: SorterSettings, geometry: Geometry) -> SorterSettings:
        """The sorter's settings, with each gate's measured distance and lead."""
        gates = []
        for gate in settings.gates:
            correction = self.gates.get(gate.name, GateCorrection())
            changes = {"lead_ms": gate.lead_s * 1000 + correction.extra_lead_ms}
            travel = correction.travel
            if travel and travel.configured_mm != gate.distance_mm:
                log.warning(
                    "Gate %s: distance_mm has changed since it was measured, so the config's %g mm holds. "
                    "To measure it: beltsort calibrate gate",
                    *(gate.name, gate.distance_mm),
                )
            elif travel and geometry.mm_per_px:
                changes["distance_mm"] = self._distance_mm(gate.name, travel, settings, geometry)
            gates.append(gate.model_copy(update=changes) if gate.name in self.gates else gate)
        return settings.model_copy(update={"gates": gates})

    def _distance_mm(
        self, gate: str, travel: GateTravel, sorter: SorterSettings, geometry: Geometry
    ) -> float:
        remedy = "Run `beltsort calibrate gate`; or `beltsort calibrate forget gates`, to go by the config."
        if gate in self.outdated_gates(geometry.direction):
            raise BeltsortError(
                f"Gate {gate} was measured before the camera's place, picture or direction changed.", remedy
            )
        assert geometry.mm_per_px
        if travel.mm_per_px and abs(geometry.mm_per_px / travel.mm_per_px - 1) > SAME_SCALE:
            log.warning(
                "Gate %s stays where it was measured, though the scale has changed. "
                "If the camera or its lens has moved, run: beltsort calibrate gate",
                gate,
            )
        if sorter.encoder_mm_per_count and travel.travel_counts is not None:
            travel_mm = travel.travel_counts * abs(sorter.encoder_mm_per_count)
        elif not sorter.encoder_mm_per_count and travel.travel_px is not None:
            travel_mm = travel.travel_px * geometry.mm_per_px
        else:
            raise BeltsortError(f"An encoder has come or gone since gate {gate} was measured.", remedy)
        downstream = 1 if geometry.direction in ("right", "down") else -1
        return travel_mm + downstream * (travel.datum_px - datum_px(geometry)) * geometry.mm_per_px

    def _belt_mask(self) -> Picture | None:
        if not (self.belt_outlines and self.frame_size):
            return None
        mask = np.zeros(self.frame_size[::-1], np.uint8)
        return cv2.fillPoly(mask, [np.array(outline, np.int32) for outline in self.belt_outlines], 255)


def datum_px(geometry: Geometry) -> float:
    """For a geometry whose direction and frame size are known."""
    assert geometry.frame_size
    return geometry.datum_within(geometry.frame_size[geometry.direction in ("up", "down")])


def load_calibration(folder: Path) -> Calibration:
    """An empty one, if the line was never calibrated."""
    return _read(folder / FILE) if (folder / FILE).exists() else Calibration()


def save_calibration(folder: Path, calibration: Calibration) -> None:
    """Every calibration that was ever in force stays in the history, under its name."""
    text = calibration.text()
    content = (SEAL.format(_checksum(yaml.safe_load(text))) + text).encode()
    contents = {folder / HISTORY / f"{calibration.name or 'none'}.yaml": content}
    if (folder / FILE).exists():
        before = (folder / FILE).read_bytes()
        if before in (content, text.encode()):
            return
        try:
            kept = folder / HISTORY / f"{_read(folder / FILE).name or 'none'}.yaml"
            contents |= {} if kept.exists() else {kept: before}  # one that was edited by hand
            contents[folder / "previous.yaml"] = before
        except BeltsortError:  # a damaged one must not push a good one out
            contents[folder / HISTORY / f"damaged-{hashlib.sha256(before).hexdigest()[:8]}.yaml"] = before
    write_together({**contents, folder / FILE: content})


def save_scene(folder: Path, scene: Scene) -> str:
    """Gives its name, which follows from its content. No calibration uses it until one names it."""
    content = scene.dump()
    name = hashlib.sha256(content).hexdigest()[:8]
    write_atomic(folder / SCENES / f"{name}.npz", content)
    return name


def with_scene(geometry: Geometry, folder: Path, name: str) -> Geometry:
    path = folder / SCENES / f"{name}.npz"
    remedy = "Run `beltsort calibrate parts` again, or do without it: beltsort calibrate forget parts"
    try:
        scene = Scene.load(path.read_bytes())
    except Exception as error:  # a damaged zip raises what it likes
        raise BeltsortError(f"{path}, the study of the view, cannot be read: {error}.", remedy) from error
    roi, direction = geometry.roi or (0, 0, *(geometry.frame_size or ())), scene.heading.direction
    if roi != scene.lookout.roi or geometry.direction not in (None, direction):
        studied = f"the ROI {list(scene.lookout.roi)} and a belt that moves {direction}"
        raise BeltsortError(f"The view was studied with {studied}, which no longer holds.", remedy)
    return replace(geometry, scene=scene)


def restore_calibration(folder: Path, name: str | None = None) -> Calibration:
    """Swap the calibration with the one before it, or with one from the history."""
    path = folder / "previous.yaml"
    if name is not None:
        history = {file.stem: file for file in _history(folder)}
        if name not in history:
            raise BeltsortError(
                f"There is no calibration {name}.",
                f"The latest are, newest first: {', '.join([*history][:10])}",
            )
        path = history[name]
    if not path.exists():
        raise BeltsortError(
            "There is no earlier calibration.", "To start afresh: beltsort calibrate forget all"
        )
    restored = _read(path)
    save_calibration(folder, restored)
    return restored


def _history(folder: Path) -> list[Path]:
    """Newest first."""
    files = (file for file in (folder / HISTORY).glob("*.yaml") if not file.name.startswith("damaged"))
    return sorted(files, key=lambda file: -file.stat().st_mtime)


def _read(path: Path) -> Calibration:
    content = path.read_bytes()
    try:
        values = yaml.safe_load(content)
        if not isinstance(values, dict) or not values.get("version"):
            raise ValueError("it is empty, or cut short")
        check_version(path, values["version"], VERSION)
        calibration = Calibration.model_validate({key: values[key] for key in values if key != "version"})
        if seal := SEALED.search(content):
            if seal[1].decode() != _checksum(values):
                raise ValueError("it was cut short, damaged or edited, since its checksum is wrong")
        elif path.parent.name != HISTORY and _is_cut_short(content, path.parent):
            raise ValueError("it is cut short")
        return calibration
    except (yaml.YAMLError, TypeError, ValueError) as error:
        first = error.errors()[0] if isinstance(error, ValidationError) else None
        why = f"{'.'.join(map(str, first['loc']))}: {first['msg']}" if first else " ".join(str(error).split())
        copies = [file.stem for file in _history(path.parent) if file.read_bytes().startswith(content)]
        undo = f"beltsort calibrate undo {copies[0]}" if copies else "beltsort calibrate undo"
        raise BeltsortError(
            f"{path} is not a whole calibration: {why}.",
            f"Go back with `{undo}`, or start afresh with `beltsort calibrate forget all`.",
        ) from error


def _is_cut_short(content: bytes, folder: Path) -> bool:
    """With no checksum: it ends within a line, or is the mere beginning of one in the history."""
    stored = [file.read_bytes() for file in _history(folder)]
    is_a_beginning = content not in stored and any(whole.startswith(content) for whole in stored)
    return is_a_beginning or not content.endswith(b"\n")


def _checksum(values: dict[str, Any]) -> str:
    """Of the values, so that line ends and comments may change."""
    return _digest(json.dumps(values, sort_keys=True))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
