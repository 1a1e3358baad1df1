"""The `camera` section of the config."""

from pydantic import NonNegativeInt, PositiveInt

from models.base.settings import Settings


class CameraSettings(Settings):
    source: str = "usb:0"
    """usb:N, /dev/v4l/by-id/..., genicam:SERIAL, picamera:N, sim, a video or a folder of photos."""
    roi: tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt] | None = None
    """x, y, width and height of the belt in the frame, in pixels."""
