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
    return sorted((path for path in visible if is_picture(path) and path.is_file()), key=natural_order)


def read_picture(path: Path) -> Picture:
    """Upright by its EXIF, 8 bits deep, without alpha."""
    content = np.fromfile(path, np.uint8)
    picture = cv2.imdecode(content, cv2.IMREAD_ANYCOLOR) if content.size else None
    if picture is None:
        raise BeltsortError(
            f"{path} is not a readable picture.", "Save it again as PNG or JPEG, or remove it."
        )
    return picture


def write_picture(path: Path, picture: Picture) -> None:
    write_atomic(path, cv2.imencode(path.suffix, picture)[1].tobytes())


def as_grey(picture: Picture) -> Picture:
    return picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)


def as_colour(picture: Picture) -> Picture:
    return picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR)
