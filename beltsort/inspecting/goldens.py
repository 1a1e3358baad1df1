"""Compares photos with pictures of good parts."""

import logging
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from beltsort.config import Config
from beltsort.inspecting.photos import Finding, list_photos, read_photo
from beltsort.wiring import load_geometry
from models.base.errors import BeltsortError
from models.base.files import load_bundle, save_bundle
from models.base.progress import progress
from models.defects.checks import Checks, untaught_checks
from models.defects.inspector import examine
from models.defects.kinds import DefectKinds, learn_kinds
from models.defects.marks import read_marks
from models.defects.settings import LabelInspection
from models.parts import View, whole_view

GOLDEN_KINDS = ("defect classifier", 1)

log = logging.getLogger(__name__)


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

    def inspect(self, path: Path) -> Finding:
        view, checks = self._prepare(path)
        return Finding(view.image, None, [examine([view], checks, self._kinds, {})])

    def learn_marks(self, folder: Path) -> list[str]:
        """Replaces the classifier of defects, and gives its kinds."""
        marked = progress(
            list(read_marks(folder, list(self._goldens)).items()), "Learning the marked defects"
        )
        prepared = ((*self._prepare(path), marks) for path, marks in marked)
        looks = ((checks.run(view), marks) for view, checks, marks in prepared)
        kinds = learn_kinds(looks, self._config.classifier, keep_limit=False)
        save_bundle(self.kinds_file, kinds.bundle(), *GOLDEN_KINDS)
        return [name for name in kinds.names if name]

    def _prepare(self, path: Path) -> tuple[View, Checks]:
        view = whole_view(read_photo(path), self._mm_per_px)
        golden = self._read_golden(self._goldens[path])
        if not 0.7 < view.mask.size / golden.shape[0] / golden.shape[1] < 1.4:
            log.warning("%s is not the size of its golden. They are taken to be at the same scale.", path)
        return view, untaught_checks(self._settings, view, golden)
