"""The `camera` section of the config."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, ValidationInfo, field_validator

from edge.cameras.sources import kind_of
from models.base.settings import ConfigPath, Settings, beside_config

Offset = Annotated[int, Field(ge=0, le=20_000)]
Extent = Annotated[int, Field(ge=16, le=20_000)]
Ratio = Annotated[float, Field(gt=0, le=32)]


class Exposure(Settings):
    """What sets a picture's brightness and colour. None leaves it to the camera."""

    exposure_us: float | None = Field(default=None, ge=1, le=1_000_000)
    """A fixed exposure time. `beltsort calibrate lighting` finds one."""
    gain: float | None = Field(default=None, ge=0, le=100_000)
    """A fixed gain, in the camera's own unit: dB for GenICam, a factor for a Pi camera."""
    white_balance: tuple[Ratio, Ratio] | None = None
    """Fixed red and blue gains, for GenICam and Pi cameras."""
    white_balance_k: int | None = Field(default=None, ge=0, le=20_000)
    """A fixed colour temperature, for USB cameras."""


class CameraSettings(Exposure):
    source: str = Field(default="usb:0", min_length=1)
    """usb:N, /dev/v4l/by-id/..., genicam:SERIAL, picamera:N, an rtsp:// or http:// URL, sim, a video or a
    folder of photos."""
    roi: tuple[Offset, Offset, Extent, Extent] | None = None
    """x, y, width and height of the belt in the frame, in pixels."""
    size: tuple[Extent, Extent] | None = None
    """The width and height of the frames to ask the camera for; by default 640×480 over USB, 1280×720
    on a Pi, and else its own choice."""
    fps: float | None = Field(default=None, ge=0.1, le=2000)
    """The frame rate to ask the camera for. A folder of photos, or a bare stream such as .h264, plays at
    this rate."""
    focus: float | None = Field(default=None, ge=0, le=65_535)
    """The place of a motorised lens: in dioptres on a Pi, and in the camera's own unit over USB.
    `beltsort calibrate focus` finds it."""
    pixel_format: str | None = Field(default=None, pattern=r"^\w+$")
    """MJPG, YUYV or GREY for USB; a name such as Mono8, Mono12p or BayerRG8 for GenICam."""
    producer: ConfigPath | None = None
    """The GenTL producer, a .cti file; by default those in GENICAM_GENTL64_PATH."""
    sensor_offset: tuple[Offset, Offset] | None = None
    """GenICam: x and y of the window on the sensor that is read out. `size` is its width and height."""
    trigger: str | None = Field(default=None, pattern=r"^\w+$")
    """GenICam: the input that starts each frame, such as Line1; by default the camera runs free."""
    nodes: dict[str, str] = Field(default_factory=dict)
    """GenICam: any other nodes and their values, set in this order before the keys above."""
    timeout_s: float = Field(default=1.0, ge=0.1, le=86_400)
    """With no frame for this long, or for three frame periods if that is longer, the camera is lost."""

    @field_validator("source")
    @classmethod
    def _beside_config(cls, source: str, info: ValidationInfo) -> str:
        return str(beside_config(Path(source), info).absolute()) if kind_of(source) == "file" else source
