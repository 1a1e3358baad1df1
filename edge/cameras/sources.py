"""The table of cameras, and the opening of whatever `camera.source` names."""

import pkgutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from models.base.errors import BeltsortError

if TYPE_CHECKING:
    from edge.cameras.camera import Camera, Frame
    from edge.cameras.live import Attached, LiveCamera
    from edge.cameras.settings import CameraSettings

FOLDER_FPS = 30.0
LIVE_CAMERAS = {
    "edge.cameras.v4l2:V4l2Camera": ("usb:", "/dev/"),
    "edge.cameras.genicam:GenicamCamera": ("genicam:",),
    "edge.cameras.picamera:PiCamera": ("picamera:",),
    "edge.cameras.network:RtspCamera": ("rtsp://", "rtsps://"),
    "edge.cameras.network:MjpegCamera": ("http://", "https://"),
}
"""Each `LiveCamera`, and how its sources begin. It is imported only when used, and its library with it."""


def kind_of(source: str) -> str:
    """`file`, `sim`, or a key of LIVE_CAMERAS."""
    name = source.lower()
    for kind, prefixes in LIVE_CAMERAS.items():
        if name.startswith(prefixes) and not name.startswith("/dev/shm/"):
            return kind
    return "sim" if name == "sim" else "file"


def is_live(source: str) -> bool:
    """A real camera, whose frames are on `time.monotonic()` and never end."""
    return kind_of(source) in LIVE_CAMERAS


def is_on_network(source: str) -> bool:
    return kind_of(source).startswith("edge.cameras.network:")


def open_camera(settings: CameraSettings, source: str | Path | None = None) -> Camera:
    """The configured source, or another in its place."""
    name = str(source or settings.source)
    if is_live(name):
        return _camera_type(kind_of(name))(name, settings)
    from edge.cameras.playback import PhotoFolder, VideoFile

    path = Path(name)
    if path.is_dir():
        return PhotoFolder(path, settings.fps or FOLDER_FPS)
    if path.is_file():
        return VideoFile(path, settings.fps)
    raise BeltsortError(
        f"There is no video or folder {path}.",
        "Check the path. A camera is named usb:N, genicam:SERIAL or picamera:N, or by an RTSP or HTTP URL."
        " To list those attached: beltsort cameras",
    )


def attached(settings: CameraSettings) -> tuple[list[Attached], list[BeltsortError]]:
    """The cameras of every kind, and why a kind could not be looked for."""
    found, problems = [], []
    for kind in LIVE_CAMERAS:
        try:
            found += _camera_type(kind).attached(settings)
        except BeltsortError as error:
            problems.append(error)
    return found, problems


def frames(camera: Camera) -> Iterator[Frame]:
    return iter(camera.read, None)


def frame_count(camera: Camera) -> int | None:
    """For a progress bar: how many frames a file says that it holds."""
    return getattr(camera, "frame_count", None)


def _camera_type(kind: str) -> type[LiveCamera]:
    return pkgutil.resolve_name(kind)
