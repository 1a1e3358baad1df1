"""The photos to inspect, and what each is found to show."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from models.base.errors import BeltsortError
from models.base.pictures import Picture, list_pictures, read_picture
from models.defects.checks import draw_heat_map
from models.defects.inspector import Examination
from models.parts import Defect

LEAST_SIDE_PX, MOST_SIDE_PX, MOST_PIXELS = 32, 30_000, 50_000_000
HEAT_MAP_SUFFIX = ".heat.jpg"


@dataclass(frozen=True, eq=False)
class Finding:
    """What one photo shows."""

    photo: Picture
    label: str | None
    verdicts: Sequence[Examination]

    @property
    def score(self) -> float:
        return max(verdict.score for verdict in self.verdicts)

    @property
    def defects(self) -> list[Defect]:
        return [defect for verdict in self.verdicts for defect in verdict.inspection.defects]

    def heat_map(self) -> Picture:
        return draw_heat_map(self.photo, [each.result for each in self.verdicts if each.result], self.defects)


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
