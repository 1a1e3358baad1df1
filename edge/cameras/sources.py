"""Opens whatever `camera.source` names."""

from collections.abc import Iterator
from pathlib import Path

from edge.cameras.camera import Camera, Frame
from edge.cameras.live import Attached
from edge.cameras.settings import CameraSettings, kind_of
from models.base.errors import BeltsortError

FOLDER_FPS = 30.0


def is_live(source: str) -> bool:
    """A real camera, whose frames are on `time.monotonic()` and never end."""
    return kind_of(source) not in ("file", "sim")


def open_camera(settings: CameraSettings, source: str | Path | None = None) -> Camera:
    """The configured source, or another in its place. Each kind imports its library only when used."""
    name = str(source or settings.source)
    kind = kind_of(name)
    if kind == "v4l2":
        from edge.cameras.v4l2 import V4l2Camera

        return V4l2Camera(name, settings)
    if kind == "genicam":
        from edge.cameras.genicam import GenicamCamera

        return GenicamCamera(name, settings)
    if kind == "picamera":
        from edge.cameras.picamera import PiCamera

        return PiCamera(name, settings)
    path = Path(name)
    if path.is_dir():
        from edge.cameras.folder import PhotoFolder

        return PhotoFolder(path, settings.fps or FOLDER_FPS)
    if path.is_file():
        from edge.cameras.video import VideoFile

        return VideoFile(path)
    raise BeltsortError(
        f"There is no video or folder {path}.",
        "Check the path. A camera is named usb:N, genicam:SERIAL or picamera:N; see: beltsort cameras",
    )


def attached(settings: CameraSettings) -> tuple[list[Attached], list[BeltsortError]]:
    """The cameras of every kind, and why a kind could not be looked for."""
    from edge.cameras import gentl, picamera, v4l2

    found, problems = v4l2.attached(), []
    try:
        found += gentl.attached(settings)
    except BeltsortError as error:
        problems.append(error)
    try:
        found += picamera.attached()
    except BeltsortError as error:
        problems += [error] if Path("/proc/device-tree/model").exists() else []
    return found, problems


def frames(camera: Camera) -> Iterator[Frame]:
    return iter(camera.read, None)


def frame_count(camera: Camera) -> int | None:
    """For a progress bar: how many frames a file says that it holds."""
    return getattr(camera, "frame_count", None)
