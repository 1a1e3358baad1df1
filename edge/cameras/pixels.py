"""From a GenICam buffer's bytes to an 8-bit picture."""

import math
import re

import cv2
import numpy as np

from models.base.errors import BeltsortError
from models.base.pictures import Picture

# GenICam names a pattern by its first row; OpenCV's two-letter names go by its second.
BAYER = {
    "BayerRG": cv2.COLOR_BayerRGGB2BGR,
    "BayerGR": cv2.COLOR_BayerGRBG2BGR,
    "BayerGB": cv2.COLOR_BayerGBRG2BGR,
    "BayerBG": cv2.COLOR_BayerBGGR2BGR,
}
LAYOUTS: dict[str, tuple[int, int | None]] = {
    "Mono": (1, None),
    "BGR": (3, None),
    "RGB": (3, cv2.COLOR_RGB2BGR),
    "RGBa": (4, cv2.COLOR_RGBA2BGR),
    "BGRa": (4, cv2.COLOR_BGRA2BGR),
    "YUV422_": (2, cv2.COLOR_YUV2BGR_YUY2),
    "YCbCr422_": (2, cv2.COLOR_YUV2BGR_YUY2),
    "UYVY": (2, cv2.COLOR_YUV2BGR_UYVY),
    **{name: (1, code) for name, code in BAYER.items()},
}
"""Values to a pixel, and the conversion to grey or BGR."""
OTHER_NAMES = {
    **dict.fromkeys(["YUV422_8_UYVY", "YUV422Packed", "YCbCr422_8_CbYCrY", "YCbCr601_422_8_CbYCrY"], "UYVY8"),
    **dict.fromkeys(["YUV422_YUYV_Packed", "YCbCr601_422_8"], "YUV422_8"),
    "RGBA8Packed": "RGBa8",
    "BGRA8Packed": "BGRa8",
}
NAME = re.compile(f"({'|'.join(LAYOUTS)})(8|10|12|14|16)(p|Packed|)")


def to_picture(raw: np.ndarray, pixel_format: str, width: int, height: int, padding_x: int = 0) -> Picture:
    """Always a copy, since the camera fills `raw` again. Deeper formats keep their top 8 bits."""
    name = NAME.fullmatch(OTHER_NAMES.get(pixel_format, pixel_format))
    if not name:
        raise BeltsortError(
            f"The camera sends {pixel_format}, which beltsort cannot read.",
            "Set camera.pixel_format to a Mono, Bayer, RGB or BGR format, such as Mono8.",
        )
    (channels, conversion), bits, packing = LAYOUTS[name[1]], int(name[2]), name[3]
    in_pairs = packing == "Packed" and channels == 1 and bits > 8
    stored_bits = bits if packing == "p" or bits == 8 else 12 if in_pairs else 16
    # With no padding, packed values run on from one row into the next.
    rows, count = (height, width * channels) if padding_x else (1, height * width * channels)
    row_bytes = math.ceil(count * stored_bits / 8)
    lines = np.lib.stride_tricks.sliding_window_view(raw, row_bytes)[:: row_bytes + padding_x][:rows]
    if stored_bits == 8:
        values = lines
    elif in_pairs:
        values = _top_bytes(lines, 12, [0, 16])
    else:
        group = math.lcm(stored_bits, 8) // stored_bits
        values = _top_bytes(lines, stored_bits, [place * stored_bits + bits - 8 for place in range(group)])
    image = values[:, :count].reshape((height, width) if channels == 1 else (height, width, channels))
    return image.copy() if conversion is None else cv2.cvtColor(image, conversion)


def _top_bytes(lines: np.ndarray, stored_bits: int, starts: list[int]) -> np.ndarray:
    """From each group of values that ends on a byte, the 8 bits at each of `starts`, lowest bit first."""
    group_bytes = len(starts) * stored_bits // 8
    if short := -lines.shape[1] % group_bytes:
        lines = np.pad(lines, ((0, 0), (0, short)))
    groups = lines.reshape(len(lines), -1, group_bytes)
    values = np.empty((*groups.shape[:2], len(starts)), np.uint8)
    for place, start in enumerate(starts):
        byte, shift = divmod(start, 8)
        low = groups[..., byte]
        values[..., place] = (low >> shift) | (groups[..., byte + 1] << (8 - shift)) if shift else low
    return values.reshape(len(lines), -1)
