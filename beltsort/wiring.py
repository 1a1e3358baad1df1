"""Builds a line from the config, the calibration and the model."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import cv2

from beltsort.config import Config
from edge.calibration import Calibration, load_calibration, with_scene
from edge.cameras.camera import Camera
from edge.cameras.settings import CameraSettings
from edge.cameras.sources import kind_of, open_camera
from edge.faults import FaultBoard
from edge.line import Line
from edge.routing.router import Router
from edge.sorter.settings import SorterSettings
from edge.vision.geometry import Geometry
from edge.vision.pipeline import Vision
from edge.vision.stills import find_parts
from models.base.errors import BeltsortError
from models.base.pictures import list_pictures, read_picture
from models.base.progress import progress
from models.defects.settings import require_scale, require_trusted
from models.model import Model, has_model, load_model
from models.parts import View

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Setup:
    """The config's settings with the calibration applied, and the model if there is one."""

    geometry: Geometry
    camera: CameraSettings
    sorter: SorterSettings
    calibration: str | None
    model: Model | None


def load_setup(config: Config) -> Setup:
    calibration, geometry = load_calibration(config.calibration_dir), load_geometry(config)
    model = None
    if has_model(config.model_file, config.classifier):
        model = load_model(config.model_file, config.classifier, config.inspection)
        if model.unscaled and geometry.mm_per_px:
            raise unknown_scale("The model was")
        require_trusted(model.weakly_inspected, config.inspection)
        model = replace(model, bins=_bins(config, model.labels))
    require_scale(config.inspection, geometry.mm_per_px)
    sorter = calibration.sorter(config.sorter, geometry)
    return Setup(geometry, calibration.camera(config.camera), sorter, calibration.name, model)


def unknown_scale(what_was: str) -> BeltsortError:
    return BeltsortError(
        f"{what_was} taught with no scale, so one size of a part could pass for another.",
        "If the camera and lens are as they were then, run: beltsort train --same-position. "
        "If not, remove those samples and teach again.",
    )


def _bins(config: Config, labels: Sequence[str]) -> dict[str, tuple[bool, ...]]:
    """Which gates take each kind. An inspected kind has to be known for sure, to get its own inspection."""
    takers = [gate.takes for gate in config.sorter.gates] + [config.sorter.end_takes]
    bins = {
        label: tuple(label in takes for takes in takers) for label in labels if label not in config.inspection
    }
    return {label: taken for label, taken in bins.items() if any(taken)}


def load_geometry(config: Config, calibration: Calibration | None = None) -> Geometry:
    """By the stored calibration, or by another in its place."""
    calibration = calibration or load_calibration(config.calibration_dir)
    geometry = calibration.geometry(config.camera, config.belt)
    if calibration.scene:
        geometry = with_scene(geometry, config.calibration_dir, calibration.scene)
    if kind_of(config.camera.source) == "sim" and geometry.mm_per_px is None:
        return replace(geometry, mm_per_px=config.sim.mm_per_px)
    return geometry


def build_line(
    config: Config,
    setup: Setup | None = None,
    *,
    faults: FaultBoard | None = None,
    first_id: int = 1,
    live: bool = False,
) -> Line:
    """Compiled and warm. A `live` line takes a picture that repeats exactly for a fault."""
    setup, faults = setup or load_setup(config), faults or FaultBoard()
    sorter = setup.sorter
    if sorter.gates and not setup.geometry.mm_per_px:
        log.warning("There is no scale, so no gate is timed. Run: beltsort calibrate scale")
        sorter = sorter.model_copy(update={"gates": []})
    cv2.setNumThreads(1)  # on pictures as small as a part, waking its workers costs more than they save
    vision = Vision(setup.geometry, config.segmentation, live=live)
    return Line(vision, setup.model, Router(sorter), faults, _time_of_day, first_id)


def _time_of_day() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def open_source(config: Config, source: str | Path | None = None) -> Camera:
    """The configured source, or another in its place."""
    if kind_of(str(source or config.camera.source)) == "sim":
        from edge.sim.camera import open_sim

        return open_sim(config.sim, cut_outs(config.sim.photos) if config.sim.photos else None)
    return open_camera(load_calibration(config.calibration_dir).camera(config.camera), source)


def cut_outs(folder: Path) -> dict[str, list[View]]:
    """The part in each photo under `folder/<label>/`, for the simulator to carry."""
    views: dict[str, list[View]] = {}
    for path in progress(list_pictures(folder, deep=True), "Cutting out parts"):
        found = find_parts(read_picture(path)) if path.parent != folder else []
        if found and not found[0].flaw:
            views.setdefault(path.relative_to(folder).parts[0], []).append(replace(found[0].view, frame=None))
    if not views:
        raise BeltsortError(
            f"No photo under {folder} shows a part.", "Keep photos in a folder for each label."
        )
    return views
