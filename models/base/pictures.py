"""Pictures on disk. In memory a picture is uint8: height × width if grey, height × width × 3 if BGR."""

import re
from pathlib import Path

import cv2
import numpy as np

from models.base.errors import BeltsortError
from models.base.files import write_atomic

Picture = np.ndarray
PICTURE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"})


def natural_order(path: Path) -> list[str]:
    """A sort key that puts 2.jpg before 10.jpg, in any letter case."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part.casefold()) for part in path.parts]


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES and not path.name.startswith(".")


def list_pictures(folder: Path, *, deep: bool = False) -> list[Path]:
    """The pictures in a folder, without the stray files that desktops leave there."""
    paths = folder.rglob("*") if deep else folder.iterdir()
    visible = (p for p in paths if not any(part.startswith(".") for part in p.relative_to(folder).parts))
    files = [path for path in visible if path.is_file()]
    pictures = sorted(filter(is_picture, files), key=natural_order)
    stems = {path.with_suffix("") for path in pictures}
    for path in files:
        if path.suffix.lower() in (".heic", ".heif") and path.with_suffix("") not in stems:
            raise BeltsortError(
                f"{path} is a HEIC photo, which cannot be read.", "Export the photos as JPEG."
            )
    return pictures


def read_picture(path: Path) -> Picture:
    """Upright by its EXIF, 8 bits deep, without alpha."""
    content = np.fromfile(path, np.uint8)
    picture = cv2.imdecode(content, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH) if content.size else None
    if picture is None:
        raise BeltsortError(
            f"{path} is not a readable picture.", "Save it again as PNG or JPEG, or remove it."
        )
    if picture.dtype == np.uint16:
        # Industrial cameras keep 10, 12 or 14 bits in the low end of 16.
        depth = max(-(-int(picture.max()).bit_length() // 2) * 2, 8)
        return (picture >> (depth - 8)).astype(np.uint8)
    return picture if picture.dtype == np.uint8 else cv2.convertScaleAbs(picture, alpha=255)


def write_picture(path: Path, picture: Picture) -> None:
    write_atomic(path, cv2.imencode(path.suffix, picture)[1].tobytes())


def as_grey(picture: Picture) -> Picture:
    return picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)


def as_colour(picture: Picture) -> Picture:
    return picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR)
