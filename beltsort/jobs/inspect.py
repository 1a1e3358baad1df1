"""`inspect` and `mark`: photos against the model, golden pictures, or checks that need no teaching."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import cast

import cv2

from beltsort.config import Config
from beltsort.jobs.photos import Photos
from beltsort.wiring import load_geometry
from models.base.attic import Attic
from models.base.errors import BeltsortError
from models.base.files import load_bundle, save_bundle
from models.base.pictures import Picture, list_pictures, read_picture
from models.base.progress import progress
from models.defects.checks import Checks, draw_heat_map, untaught_checks
from models.defects.inspector import Examination, PartInspector, examine
from models.defects.kinds import DefectKinds, learn_kinds
from models.defects.marks import SOMEWHERE, read_marks, store_marked
from models.defects.settings import CheckName, LabelInspection, require_scale
from models.model import has_model, load_model
from models.parts import Defect, Inspection, View, whole_view

LEAST_SIDE_PX, MOST_SIDE_PX, MOST_PIXELS = 32, 30_000, 50_000_000
HEAT_MAP_SUFFIX = ".heat.jpg"
GOLDEN_KINDS = ("defect classifier", 1)
log = logging.getLogger(__name__)
WIDEST_SCRATCH_PX = 41
UNINSPECTED_SCORE = 10.0
"""Of a photo with no known part in it: far over the limit of 1, since nothing may pass unseen."""


@dataclass(frozen=True, eq=False)
class InspectedPhoto:
    """What one photo shows."""

    photo: Picture
    label: str | None
    examinations: Sequence[Examination]

    @property
    def score(self) -> float:
        return max(examination.score for examination in self.examinations)

    @property
    def defects(self) -> list[Defect]:
        return [defect for examination in self.examinations for defect in examination.inspection.defects]

    def heat_map(self) -> Picture:
        return draw_heat_map(
            self.photo, [each.result for each in self.examinations if each.result], self.defects
        )


def list_photos(source: Path) -> list[Path]:
    """Without the heat maps of an earlier run."""
    photos = [source] if source.is_file() else []
    if source.is_dir():
        photos = [
            path for path in list_pictures(source, deep=True) if not path.name.endswith(HEAT_MAP_SUFFIX)
        ]
    if not photos:
        raise BeltsortError(
            f"There are no photos at {source}.", "Name a photo, or a folder of PNG or JPEG files."
        )
    return photos


def read_photo(path: Path) -> Picture:
    photo = read_picture(path)
    height, width = photo.shape[:2]
    if (
        min(height, width) < LEAST_SIDE_PX
        or max(height, width) > MOST_SIDE_PX
        or height * width > MOST_PIXELS
    ):
        raise BeltsortError(
            f"{path} is {width}×{height} pixels.",
            f"Use {LEAST_SIDE_PX} to {MOST_SIDE_PX} px a side, {MOST_PIXELS // 10**6} million at most.",
        )
    return photo


def settings_for(config: Config, label: str | None) -> LabelInspection:
    if label and label not in config.inspection:
        raise BeltsortError(
            f"`{label}` is not under `inspection` in the config.", "Add it, or leave out --label."
        )
    return config.inspection[label] if label else LabelInspection()


def choose_way(
    config: Config, source: Path, golden: Path | None, label: str | None, checks: Sequence[CheckName]
) -> AgainstGoldens | Untaught | WithModel:
    photos = list_photos(source)
    if not golden and not checks and has_model(config.model_file, config.classifier):
        return WithModel(config, photos, label)
    if not golden and not checks and len(config.inspection) == 1:
        label = next(iter(config.inspection))
    settings = settings_for(config, label)
    settings = settings.model_copy(update={"checks": tuple(checks) or settings.checks})
    if golden:
        return AgainstGoldens(config, pair_goldens(photos, source, golden), settings)
    if "template" in settings.checks or not (settings.checks or settings.gauges):
        raise BeltsortError(
            "There is no trained model, and no golden picture to compare with.",
            "Teach good parts, list them under `inspection` and run `beltsort train`; or give --golden; "
            "or give --check scratch or --check morphology, which need no teaching.",
        )
    return Untaught(config, photos, settings)


def pair_goldens(photos: Sequence[Path], source: Path, golden: Path) -> dict[Path, Path]:
    """By file name, whatever its case and suffix. Failing that, `17_test` pairs with `17_temp` or `17`."""
    goldens = list_photos(golden)
    if not golden.is_dir():
        return dict.fromkeys(photos, golden)

    def names(path: Path, folder: Path) -> list[str]:
        name = path.relative_to(folder).as_posix()
        stem = path.stem.casefold()
        start, _, end = stem.rpartition("_")
        return [name, name.rpartition(".")[0].casefold(), stem, start if start and end.isalpha() else stem]

    by_name: dict[tuple[int, str], list[Path]] = {}
    for path in goldens:
        for key in enumerate(names(path, golden)):
            by_name.setdefault(key, []).append(path)
    pairs = {}
    for photo in photos:
        keys = enumerate(names(photo, source if source.is_dir() else source.parent))
        found = next((by_name[key] for key in keys if key in by_name), [])
        if len(found) != 1:
            raise BeltsortError(
                f"{golden} has {len(found) or 'no'} pictures named like {photo}.",
                "Give each photo one golden of the same file name, or name a single golden picture.",
            )
        if found[0].samefile(photo):
            raise BeltsortError(f"{photo} would be its own golden.", "Keep the goldens in another folder.")
        pairs[photo] = found[0]
    return pairs


class AgainstGoldens:
    def __init__(self, config: Config, goldens: dict[Path, Path], settings: LabelInspection) -> None:
        self._config, self._goldens, self._settings = config, goldens, settings
        self._mm_per_px = load_geometry(config).mm_per_px
        self._read_golden = lru_cache(1)(read_photo)
        self.kinds_file = config.recipe_dir / "golden_kinds.npz"

    @cached_property
    def _kinds(self) -> DefectKinds | None:
        return (
            DefectKinds.load(load_bundle(self.kinds_file, *GOLDEN_KINDS))
            if self.kinds_file.exists()
            else None
        )

    def inspect(self, path: Path) -> InspectedPhoto:
        view, checks = self._prepare(path)
        return InspectedPhoto(view.image, None, [examine([view], checks, self._kinds, {})])

    def learn_marks(self, folder: Path) -> list[str]:
        """Replaces the classifier of defects, and gives its kinds."""
        marked = progress(
            list(read_marks(folder, list(self._goldens)).items()), "Learning the marked defects"
        )
        prepared = ((*self._prepare(path), marks) for path, marks in marked)
        results = ((checks.run(view), marks) for view, checks, marks in prepared)
        kinds = learn_kinds(results, self._config.classifier, keep_limit=False)
        Attic(self.kinds_file.parent).keep_copy(self.kinds_file)
        save_bundle(self.kinds_file, kinds.bundle(), *GOLDEN_KINDS)
        return [name for name in kinds.names if name]

    def _prepare(self, path: Path) -> tuple[View, Checks]:
        view = whole_view(read_photo(path), self._mm_per_px)
        golden = self._read_golden(self._goldens[path])
        if not 0.7 < view.mask.size / golden.shape[0] / golden.shape[1] < 1.4:
            log.warning("%s is not the size of its golden. They are taken to be at the same scale.", path)
        return view, untaught_checks(self._settings, view, golden)


def _uninspected(view: View, why: str) -> Examination:
    x, y, w, h = cv2.boundingRect(view.mask)
    defect = Defect(x + view.origin[0], y + view.origin[1], w, h, why, UNINSPECTED_SCORE)
    return Examination(Inspection("defect", [defect], view), UNINSPECTED_SCORE, None)


def _is_broad(view: View) -> bool:
    return cv2.distanceTransform(view.mask, cv2.DIST_L2, 3).max() > WIDEST_SCRATCH_PX / 2


class _Parts:
    """Finds the parts in photos, unless a surface fills them."""

    def __init__(self, config: Config, photos: Sequence[Path]) -> None:
        self.geometry = load_geometry(config)
        self._photos = Photos(photos, self.geometry, config.segmentation)

    def are_surfaces(self) -> bool:
        return self._photos.show_surfaces()

    def find(self, path: Path, surfaces: bool) -> tuple[Picture, list[View]]:
        photo = read_photo(path)
        if surfaces:
            return photo, [self._photos.whole(photo)]
        return self.geometry.prepare(photo), [part.view for part in self._photos.parts_in(path, photo)]


class Untaught:
    def __init__(self, config: Config, photos: Sequence[Path], settings: LabelInspection) -> None:
        self._parts, self._settings = _Parts(config, photos), settings
        require_scale({"LABEL": settings}, self._parts.geometry.mm_per_px)
        self._surfaces = self._parts.are_surfaces()
        log.info("Nothing is taught, so the limits are the built-in ones.")

    def inspect(self, path: Path) -> InspectedPhoto:
        photo, views = self._parts.find(path, self._surfaces)
        # A scratch on a plain sheet looks just like a thin part on a plain belt.
        may_be_sheet = "scratch" in self._settings.checks and not self._settings.gauges
        if may_be_sheet and not any(map(_is_broad, views)):
            views = [whole_view(photo, self._parts.geometry.mm_per_px)]
        examinations = []
        for view in views:
            checks = untaught_checks(self._settings, view) if self._settings.checks else None
            examinations.append(examine([view], checks, None, self._settings.gauges))
        return InspectedPhoto(photo, None, examinations or [_uninspected(whole_view(photo), "no_part")])


class WithModel:
    def __init__(self, config: Config, photos: Sequence[Path], label: str | None) -> None:
        self._config, self._parts, self._label = config, _Parts(config, photos), label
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
        self._surfaces = surfaces.pop() if len(surfaces) == 1 else self._parts.are_surfaces()

    def inspect(self, path: Path) -> InspectedPhoto:
        photo, views = self._parts.find(path, self._surfaces)
        labels = [self._recognise(view) for view in views]
        examinations = [
            self._inspector.examine(label, [view]) if label else _uninspected(view, "unknown")
            for label, view in zip(labels, views, strict=True)
        ]
        return InspectedPhoto(
            photo, next(iter(labels), None), examinations or [_uninspected(whole_view(photo), "no_part")]
        )

    def store_marks(self, folder: Path, all_bad: bool = False) -> int:
        """Keeps the marked parts for `train`, and gives their number."""
        stored, photos, attic = 0, list_photos(folder), Attic(self._config.recipe_dir)
        marked = {path: [SOMEWHERE] for path in photos} if all_bad else read_marks(folder, photos)
        for path, marks in progress(list(marked.items()), "Cutting out the marked parts"):
            views = self._parts.find(path, self._surfaces)[1]
            inspected = [
                (label, view) for view in views if (label := self._recognise(view)) in self._inspector.checks
            ]
            if not inspected:
                log.warning("Left out: %s shows no part of a kind that is inspected.", path)
            for label, view in inspected:
                store_marked(self._config.recipe_dir / "marked" / str(label), view, marks, attic)
                stored += 1
        return stored

    def _recognise(self, view: View) -> str | None:
        """A damaged part may not be recognised for sure; then its likeliest kind's inspection decides."""
        if self._label or len(self._model.labels) == 1:
            return self._label or self._model.labels[0]
        answer = self._model.recogniser.recognise([view])[0]
        return answer.label or (answer.best_guess if answer.best_guess in self._inspector.checks else None)
