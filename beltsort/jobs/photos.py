"""Finds the parts in photos, for teaching and for scoring."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from edge.vision.geometry import Geometry
from edge.vision.settings import SegmentationSettings
from edge.vision.stills import MOST_SHARED, PhotoPart, find_parts, shared_backdrop
from models.base.errors import BeltsortError
from models.base.pictures import Picture, read_picture
from models.base.progress import progress
from models.evaluation.scores import LabelledPhotos
from models.parts import View, whole_view
from models.samples.store import list_labelled, list_parts

SURFACE_PROBES = 9


def photos_by_part(sources: Sequence[Path]) -> list[tuple[str, list[Path]]]:
    """The name and photos of each physical part in these files and folders."""
    parts = []
    for source in sources:
        found = list_parts(source) if source.is_dir() else {source.name: [source]}
        if not found:
            raise BeltsortError(f"There are no photos in {source}.", "Name a folder of JPEG or PNG files.")
        for name, paths in found.items():
            if len({path.parent for path in paths}) > 1:
                raise BeltsortError(
                    f"{source / name} holds further folders, so it is not the views of one part.",
                    f"Name the folder of one kind, such as {source / name}",
                )
            parts.append((name, paths))
    return parts


class Photos:
    """Photos that were handed in together, and so share what they show of the backdrop."""

    def __init__(self, paths: Sequence[Path], geometry: Geometry, segmentation: SegmentationSettings) -> None:
        self._paths, self._geometry, self._segmentation = paths, geometry, segmentation

    def parts_in(self, path: Path, picture: Picture) -> list[PhotoPart]:
        """The part that the photo is of, then any others of about its size. If it fills it, all of it."""
        try:
            parts = find_parts(picture, self._geometry, self._segmentation, self._backdrop, alike=True)
        except BeltsortError as error:
            raise BeltsortError(f"{path}: {error.cause}", error.remedy) from error
        return [replace(parts[0], view=self.whole(picture), flaw=None)] if parts and parts[0].fills else parts

    def whole(self, picture: Picture) -> View:
        return whole_view(picture, self._geometry.mm_per_px)

    def show_surfaces(self) -> bool:
        """Whether a sheet, a board or one part fills them: many show no whole part on a plain background."""
        plain = []
        for path, picture in self._some(SURFACE_PROBES):
            part = next(iter(self.parts_in(path, picture)), None)
            large = part and part.area_px > 0.002 * picture.shape[0] * picture.shape[1]
            plain.append(bool(part and large and part.alone and not (part.flaw or part.fills)))
        return sum(plain) <= 0.6 * len(plain)

    def are_filled(self) -> bool:
        """Whether nearly all show a part that fills them."""
        found = [self.parts_in(*probe) for probe in self._some(SURFACE_PROBES)]
        return sum(bool(parts and parts[0].fills) for parts in found) > 0.75 * len(found)

    @cached_property
    def _backdrop(self) -> Picture | None:
        with suppress(BeltsortError):  # each photo is named when its own turn comes
            return shared_backdrop((picture for _, picture in self._some(MOST_SHARED)), self._geometry)
        return None

    def _some(self, count: int) -> Iterator[tuple[Path, Picture]]:
        for path in self._paths[:: len(self._paths) // count + 1]:
            with suppress(BeltsortError):
                yield path, read_picture(path)


def read_cases(
    folder: Path,
    geometry: Geometry,
    segmentation: SegmentationSettings,
    whole: bool | None = False,
    keep_frames: bool = False,
) -> list[LabelledPhotos]:
    """The parts in `folder/<label>/[<part>/]photo`.

    A photo with no part in it gives a view of None; or, if `whole` is None, is taken whole.
    """
    parts = [(label, *part) for label, parts in list_labelled(folder).items() for part in parts.items()]
    if not parts:
        raise BeltsortError(
            f"There are no photos in {folder}/<label>/.",
            "Put each kind's photos in a folder named by its label.",
        )
    photos = Photos([paths[0] for _, _, paths in parts], geometry, segmentation)

    def view_of(path: Path) -> View | None:
        picture = read_picture(path)
        if not (found := [] if whole else photos.parts_in(path, picture)):
            return None if whole is False else photos.whole(picture)
        return found[0].view if keep_frames else replace(found[0].view, frame=None)

    return [
        LabelledPhotos(label, name, paths, [view_of(path) for path in paths])
        for label, name, paths in progress(parts, f"Reading {folder}")
    ]
