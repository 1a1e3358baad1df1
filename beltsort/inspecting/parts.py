"""Finds the parts in photos and inspects each, with the trained model or with built-in limits."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import cv2

from beltsort.config import Config
from beltsort.inspecting.photos import Finding, list_photos, read_photo
from beltsort.wiring import load_geometry
from calibration.teach_photos import parts_in_photo, shows_surfaces
from models.base.errors import BeltsortError
from models.base.pictures import Picture
from models.base.progress import progress
from models.defects.checks import untaught_checks
from models.defects.inspector import Examination, PartInspector, examine
from models.defects.marks import read_marks, store_marked
from models.defects.settings import LabelInspection, require_scale
from models.model import load_model
from models.parts import Defect, Inspection, View, whole_view

WIDEST_SCRATCH_PX = 41
UNINSPECTED_SCORE = 10.0
"""Of a photo with no known part in it: far over the limit of 1, since nothing may pass unseen."""

log = logging.getLogger(__name__)


def _uninspected(view: View, why: str) -> Examination:
    x, y, w, h = cv2.boundingRect(view.mask)
    defect = Defect(x + view.origin[0], y + view.origin[1], w, h, why, UNINSPECTED_SCORE)
    return Examination(Inspection("defect", [defect], view), UNINSPECTED_SCORE, None)


def _is_broad(view: View) -> bool:
    return cv2.distanceTransform(view.mask, cv2.DIST_L2, 3).max() > WIDEST_SCRATCH_PX / 2


class _Parts:
    """Finds the parts in photos, unless a surface fills them."""

    def __init__(self, config: Config) -> None:
        self.geometry, self._segmentation = load_geometry(config), config.segmentation

    def are_surfaces(self, photos: Sequence[Path]) -> bool:
        return shows_surfaces(photos, self.geometry, self._segmentation)

    def find(self, path: Path, surfaces: bool) -> tuple[Picture, list[View]]:
        photo = read_photo(path)
        if surfaces:
            return photo, [whole_view(photo, self.geometry.mm_per_px)]
        sightings = parts_in_photo(path, self.geometry, self._segmentation)
        return self.geometry.prepare(photo), [sighting.view for sighting in sightings]


class Untaught:
    def __init__(self, config: Config, photos: Sequence[Path], settings: LabelInspection) -> None:
        self._parts, self._settings = _Parts(config), settings
        require_scale({"LABEL": settings}, self._parts.geometry.mm_per_px)
        self._surfaces = self._parts.are_surfaces(photos)
        log.info("Nothing is taught, so the limits are the built-in ones.")

    def inspect(self, path: Path) -> Finding:
        photo, views = self._parts.find(path, self._surfaces)
        # A scratch on a plain sheet looks just like a thin part on a plain belt.
        may_be_sheet = "scratch" in self._settings.checks and not self._settings.gauges
        if may_be_sheet and not any(map(_is_broad, views)):
            views = [whole_view(photo, self._parts.geometry.mm_per_px)]
        verdicts = []
        for view in views:
            checks = untaught_checks(self._settings, view) if self._settings.checks else None
            verdicts.append(examine([view], checks, None, self._settings.gauges))
        return Finding(photo, None, verdicts or [_uninspected(whole_view(photo), "no_part")])


class WithModel:
    def __init__(self, config: Config, photos: Sequence[Path], label: str | None) -> None:
        self._config, self._parts, self._label = config, _Parts(config), label
        require_scale(config.inspection, self._parts.geometry.mm_per_px)
        self._model = load_model(config.model_file, config.classifier, config.inspection)
        inspected = [each for each in self._model.labels if each in config.inspection]
        if label and label not in self._model.labels:
            raise BeltsortError(f"The model has no kind `{label}`.", "Teach it, then run: beltsort train")
        if not inspected or label not in (None, *inspected):
            example = label or self._model.labels[0]
            raise BeltsortError(
                f"The config has no inspection for `{example}`.",
                f"Write `inspection: {{{example}: [template]}}`, then run: beltsort train",
            )
        self._inspector = cast(PartInspector, self._model.inspector)
        surfaces = {self._inspector.takes_whole_photos(each) for each in ([label] if label else inspected)}
        self._surfaces = surfaces.pop() if len(surfaces) == 1 else self._parts.are_surfaces(photos)

    def inspect(self, path: Path) -> Finding:
        photo, views = self._parts.find(path, self._surfaces)
        labels = [self._recognise(view) for view in views]
        verdicts = [
            self._inspector.examine(label, [view]) if label else _uninspected(view, "unknown")
            for label, view in zip(labels, views, strict=True)
        ]
        return Finding(
            photo, next(iter(labels), None), verdicts or [_uninspected(whole_view(photo), "no_part")]
        )

    def store_marks(self, folder: Path) -> int:
        """Keeps the marked parts for `train`, and gives their number."""
        stored = 0
        for path, marks in progress(
            list(read_marks(folder, list_photos(folder)).items()), "Cutting out the marked parts"
        ):
            views = self._parts.find(path, self._surfaces)[1]
            inspected = [
                (label, view) for view in views if (label := self._recognise(view)) in self._inspector.checks
            ]
            if not inspected:
                log.warning("Left out: %s shows no part of a kind that is inspected.", path)
            for label, view in inspected:
                store_marked(self._config.recipe_dir / "marked" / str(label), view, marks)
                stored += 1
        return stored

    def _recognise(self, view: View) -> str | None:
        """A damaged part may not be recognised for sure; then its likeliest kind's inspection decides."""
        if self._label or len(self._model.labels) == 1:
            return self._label or self._model.labels[0]
        answer = self._model.recogniser.recognise([view])[0]
        return answer.label or (answer.best_guess if answer.best_guess in self._inspector.checks else None)
