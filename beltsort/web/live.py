"""The live picture and its meters: fetched and encoded once, however many look."""

import asyncio
import base64
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from beltsort.service.client import ask
from beltsort.web.shared import Shared
from calibration import meters
from models.base.errors import BeltsortError
from models.base.pictures import Picture, as_grey

FRAME_EVERY_S = 0.1
MOST_BYTES_PER_S = 30e6
"""Copied out of the line; a large frame is shown less often."""
LONGEST_SIDE_PX = 1280
JPEG_QUALITY = 80


def as_data_url(picture: Picture) -> str:
    while max(picture.shape) > LONGEST_SIDE_PX:  # halving is much the fastest way down
        picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    content = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
    return "data:image/jpeg;base64," + base64.b64encode(content).decode()


class Live:
    def __init__(self, data_dir: Path) -> None:
        self._data_dir = data_dir
        self._frames = Shared(self._fetch, FRAME_EVERY_S)
        self._latest: tuple[Picture, dict[str, Any]] | None = None
        self.meters = Shared(self._measure, 0.45)

    async def frame(self, after: str = "") -> dict[str, Any]:
        """A frame other than that of time `after`; nothing if the next fetch brings none."""
        for _ in range(2):
            frame = await self._frames.get()
            if frame and frame["t"] != after:
                return frame
            await asyncio.sleep(self._frames.due_in_s)
        return {}

    def size(self) -> tuple[int, int]:
        if not (frame := self._fetch()):
            raise BeltsortError("The camera has given no picture yet.", "Try again when it does.")
        return frame["size"]

    def _fetch(self) -> dict[str, Any]:
        answer = ask(self._data_dir, "frame")
        if not answer:
            return {}
        picture = np.frombuffer(answer.pop("payload"), np.uint8).reshape(answer.pop("shape"))
        self._frames.every_s = max(FRAME_EVERY_S, picture.nbytes / MOST_BYTES_PER_S)
        size = picture.shape[1::-1]
        frame = {**answer, "t": str(answer["t"]), "size": size, "roi": answer["roi"] or (0, 0, *size)}
        self._latest = picture, frame
        return {**frame, "picture": as_data_url(picture)}

    def _measure(self) -> dict[str, Any]:
        if not self._latest:
            return {}
        picture, roi = self._latest[0], self._latest[1]["roi"]
        return {
            "brightness": float(np.median(as_grey(meters.crop(picture, roi))[::8, ::8])) / 255,
            "findings": [asdict(finding) for finding in meters.picture_findings(picture, roi)],
            "sharpness": meters.sharpness(picture, roi),
        }
