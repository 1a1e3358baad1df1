"""A view as one ordinary PNG, as samples and the journal's rejects are stored."""

import io
import json
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from models.base.errors import BeltsortError
from models.base.files import check_version
from models.parts import View

VERSION = 1
BELT_ALPHA = 128  # a viewer shows the part solid on a faded belt, and no editor discards the belt's pixels


def encode_view(view: View) -> bytes:
    """The mask is its alpha, and the scale is in a text chunk."""
    colours = view.image if view.image.ndim == 2 else view.image[..., ::-1]
    alpha = np.where(view.mask > 0, np.uint8(255), np.uint8(BELT_ALPHA))
    notes, content = PngInfo(), io.BytesIO()
    notes.add_text("beltsort", json.dumps({"version": VERSION, "mm_per_px": view.mm_per_px}))
    Image.fromarray(np.dstack([colours, alpha])).save(content, "PNG", pnginfo=notes, compress_level=1)
    return content.getvalue()


def decode_view(content: bytes, path: Path = Path("A stored picture")) -> View:
    try:
        with Image.open(io.BytesIO(content), formats=["PNG"]) as file:
            notes = json.loads(file.info["beltsort"])
            check_version(path, notes["version"], VERSION)
            *colours, alpha = cv2.split(np.asarray(file))
        mask = cv2.compare(alpha, BELT_ALPHA, cv2.CMP_GT)
        return View(cv2.merge(colours[::-1]), mask, notes["mm_per_px"])
    except (OSError, KeyError, ValueError, SyntaxError, cv2.error) as error:
        raise BeltsortError(
            f"{path} is damaged, or is not a picture that beltsort cut out.",
            "Remove it. To add a photo, run: beltsort teach LABEL PHOTO",
        ) from error
