"""Finds the parts in photos, for teaching and for scoring."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from edge.vision.geometry import Geometry
from edge.vision.settings import SegmentationSettings
from edge.vision.sighting import Sighting
from edge.vision.stills import find_parts
from models.base.errors import BeltsortError
from models.base.pictures import read_picture
from models.base.progress import progress
from models.evaluation.scores import LabelledPhotos
from models.parts import View, whole_view
from models.samples.store import list_labelled, list_parts

SPECK = 0.2
"""Beside a cut-off part, something with less than this share of its area is not what the photo is of."""
ALIKE = 0.75
"""Beside the largest part, something with this share of its area is one more of its kind."""
SURFACE_PROBES = 5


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


def parts_in_photo(path: Path, geometry: Geometry, segmentation: SegmentationSettings) -> list[Sighting]:
    """The part that the photo is of, then any others of about its size."""
    picture = read_picture(path)
    try:
        sightings = find_parts(picture, geometry, segmentation)
    except BeltsortError as error:
        raise BeltsortError(f"{path}: {error.cause}", error.remedy) from error
    if not sightings:
        return []
    largest = max(sightings, key=lambda sighting: sighting.area_px)
    if sightings[0].area_px < SPECK * largest.area_px:
        return [largest]
    return [each for each in sightings if ALIKE <= each.area_px / sightings[0].area_px <= 1 / ALIKE]


def shows_surfaces(paths: Sequence[Path], geometry: Geometry, segmentation: SegmentationSettings) -> bool:
    """Whether a sheet or a board fills these photos: most show no whole part on a plain background."""

    def shows_part(path: Path) -> bool:
        picture = read_picture(path)
        sightings = find_parts(picture, geometry, segmentation)
        if not sightings or sightings[0].flaw == "partial":
            return False
        others = sum(
            each.area_px for each in sightings if not ALIKE <= each.area_px / sightings[0].area_px <= 1
        )
        return sightings[0].area_px > max(others, 0.002 * picture.shape[0] * picture.shape[1])

    probes = paths[:: len(paths) // SURFACE_PROBES + 1]
    return 2 * sum(map(shows_part, probes)) <= len(probes)


def read_cases(
    folder: Path,
    geometry: Geometry,
    segmentation: SegmentationSettings,
    whole: bool = False,
    keep_frames: bool = False,
) -> list[LabelledPhotos]:
    """The parts in `folder/<label>/[<part>/]photo`. A photo with no part in it gives a view of None."""

    def view_of(path: Path) -> View | None:
        if whole:
            return whole_view(read_picture(path), geometry.mm_per_px)
        sightings = parts_in_photo(path, geometry, segmentation)
        if not sightings:
            return None
        return sightings[0].view if keep_frames else replace(sightings[0].view, frame=None)

    parts = [(label, *part) for label, parts in list_labelled(folder).items() for part in parts.items()]
    if not parts:
        raise BeltsortError(
            f"There are no photos in {folder}/<label>/.",
            "Put each kind's photos in a folder named by its label.",
        )
    return [
        LabelledPhotos(label, name, paths, [view_of(path) for path in paths])
        for label, name, paths in progress(parts, f"Reading {folder}")
    ]
