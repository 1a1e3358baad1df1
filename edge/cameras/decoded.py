"""From a video decoder's frame to the picture that a progressive camera with square pixels would give."""

import av
import av.filter
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from models.base.pictures import Picture

MOST_PIXELS = 70_000_000
DECODER_OPTIONS = {"max_pixels": str(MOST_PIXELS)}
MOST_STRETCH = 4
"""A stated shape of pixel beyond this is a damaged header."""
TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
BOTTOM_FIELD_FIRST = (3, 5)
"""FFmpeg's AV_FIELD_BB and AV_FIELD_BT."""


class Pictures:
    def __init__(self, stream: av.VideoStream) -> None:
        self._stream = stream
        stretch = float(stream.sample_aspect_ratio or 1)
        self._stretch = stretch if 1 / MOST_STRETCH <= stretch <= MOST_STRETCH else 1.0
        self._reformatter = VideoReformatter()
        self._fields: dict[tuple[int, int, str], av.filter.Graph] = {}

    def of(self, decoded: av.VideoFrame) -> Picture:
        layout = "gray" if decoded.format.name.startswith("gray") else "bgr24"
        size = round(decoded.width * self._stretch), decoded.height
        shown = self._first_field(decoded) if decoded.interlaced_frame else decoded
        image = self._reformatter.reformat(shown, format=layout).to_ndarray()
        if image.shape[1::-1] != size:
            image = cv2.resize(image, size, interpolation=cv2.INTER_CUBIC)
        quarters = round(decoded.rotation / 90) % 4
        return cv2.rotate(image, TURNS[quarters]) if quarters else np.ascontiguousarray(image)

    def _first_field(self, decoded: av.VideoFrame) -> av.VideoFrame:
        """The other was taken half a frame later, when every part had moved on."""
        shape = decoded.width, decoded.height, decoded.format.name
        if shape not in self._fields:
            graph = self._fields[shape] = av.filter.Graph()
            source = graph.add_buffer(
                width=decoded.width,
                height=decoded.height,
                format=decoded.format,
                time_base=self._stream.time_base,
            )
            field = "bottom" if self._stream.cctx.field_order in BOTTOM_FIELD_FIRST else "top"
            graph.link_nodes(source, graph.add("field", field), graph.add("buffersink")).configure()
        self._fields[shape].vpush(decoded)
        return self._fields[shape].vpull()
