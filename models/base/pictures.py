"""Pictures on disk. In memory a picture is uint8: height × width if grey, height × width × 3 if BGR."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from models.base.errors import BeltsortError
from models.base.files import write_atomic

Picture = np.ndarray
PICTURE_SUFFIXES = frozenset(
    ".avif .bmp .jfif .jp2 .jpe .jpeg .jpg .pbm .pgm .png .pnm .ppm .tif .tiff .webp".split()  # noqa: SIM905
)
VIDEO_SUFFIXES = frozenset(
    ".3gp .264 .265 .asf .avi .dav .flv .gif .h264 .h265 .hevc .m2ts .m4v .mjpeg .mjpg .mkv .mov .mp4 .mpeg "  # noqa: SIM905
    ".mpg .mts .mxf .ogv .ts .webm .wmv .y4m".split()
)
UNREAD_PHOTOS = {
    **dict.fromkeys([".heic", ".heif", ".hif"], "HEIC"),
    **dict.fromkeys([".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".raw", ".rw2"], "raw"),
    **{".exr": "OpenEXR", ".jxl": "JPEG XL", ".psd": "Photoshop", ".tga": "Targa"},
}
HEADER_FORMATS = ["JPEG", "PNG", "TIFF", "BMP", "WEBP", "AVIF", "PPM", "JPEG2000", "GIF"]
MOST_PIXELS = 120_000_000
MOST_BYTES = 1_000_000_000
log = logging.getLogger(__name__)


def natural_order(path: Path) -> list[str]:
    """A sort key that puts 2.jpg before 10.jpg, in any letter case."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part.casefold()) for part in path.parts]


def is_picture(path: Path) -> bool:
    return not path.name.startswith(".") and (path.suffix.lower() in PICTURE_SUFFIXES or _is_still_gif(path))


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.name.startswith(".") and not _is_still_gif(path)


def _is_still_gif(path: Path) -> bool:
    if path.suffix.lower() == ".gif":
        with suppress(BeltsortError, OSError), _header_of(path) as header:
            return not getattr(header, "is_animated", False)
    return False


def refuse_unread_photo(path: Path) -> None:
    if kind := UNREAD_PHOTOS.get(path.suffix.lower()):
        raise BeltsortError(f"{path} is a {kind} photo, which cannot be read.", "Export the photos as JPEG.")


def list_pictures(folder: Path, *, deep: bool = False) -> list[Path]:
    """The pictures in a folder, without the stray files that desktops leave there."""
    paths = folder.rglob("*") if deep else folder.iterdir()
    visible = (p for p in paths if not any(part.startswith(".") for part in p.relative_to(folder).parts))
    files = [path for path in visible if path.is_file()]
    pictures = sorted(filter(is_picture, files), key=natural_order)
    stems = {path.with_suffix("") for path in pictures}
    for path in files:
        if path.with_suffix("") not in stems:  # cameras save the same shot in two formats
            refuse_unread_photo(path)
    return pictures


@contextmanager
def _header_of(path: Path) -> Iterator[Image.Image]:
    refuse_unread_photo(path)
    too_large = BeltsortError(
        f"{path} is over {MOST_PIXELS // 10**6} megapixels, or {MOST_BYTES // 10**9} GB.",
        "Scale it down, or crop it to the part.",
    )
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # Pillow's limit is lower
        try:
            header = Image.open(file, formats=HEADER_FORMATS)
            if header.width * header.height > MOST_PIXELS or path.stat().st_size > MOST_BYTES:
                raise too_large
            yield header
        except Image.DecompressionBombError:
            raise too_large from None
        except BeltsortError:
            raise
        except Exception as error:  # a damaged header raises what it likes
            raise _unreadable(path) from error


def _unreadable(path: Path) -> BeltsortError:
    return BeltsortError(f"{path} is not a readable picture.", "Save it again as PNG or JPEG, or remove it.")


def read_picture(path: Path) -> Picture:
    """Upright by its EXIF, 8 bits deep, without alpha."""
    with _header_of(path) as header:
        if header.format != "MPO" and getattr(header, "is_animated", False):  # MPO: a phone's extra previews
            log.warning("%s holds several pictures, and only the first is read.", path)
        if header.format == "AVIF":  # OpenCV does not turn these upright
            return np.array(ImageOps.exif_transpose(header).convert("RGB"))[..., ::-1].copy()
        picture = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    if picture is None:
        raise _unreadable(path)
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
