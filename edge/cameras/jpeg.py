"""Motion JPEG frames, which USB and network cameras now and then deliver torn."""

import av
import cv2
import numpy as np

from models.base.pictures import Picture

START, END = b"\xff\xd8", b"\xff\xd9"
SCAN = b"\xff\xda"
FILLER_LEVEL = 128
FILLER_PX = 128


def whole_jpeg(content: bytes) -> Picture | None:
    """None if its end, or a stretch of its middle, was lost on the way."""
    if not content.startswith(START) or content.rfind(END) < content.rfind(SCAN):
        return None
    try:
        image = cv2.imdecode(
            np.frombuffer(content, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION
        )
    except cv2.error:
        return None
    # Out of data, OpenCV paints the rest in one grey. A smooth belt may look the same: FFmpeg can tell.
    may_be_filler = image is not None and (image[-6:, -FILLER_PX:] == FILLER_LEVEL).all()
    return None if may_be_filler and not _decodes_strictly(content) else image


def _decodes_strictly(content: bytes) -> bool:
    decoder = av.CodecContext.create("mjpeg", "r")
    decoder.options = {"err_detect": "explode"}
    try:
        return bool(decoder.decode(av.Packet(content)))
    except av.FFmpegError:
        return False
