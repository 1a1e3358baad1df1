"""The `journal` section of the config."""

from pydantic import Field

from models.base.settings import Settings


class JournalSettings(Settings):
    max_mb: float = Field(512, ge=1, le=100_000)
    """The journal's size on disk. Beyond it the oldest records and pictures go; their counts stay."""
    picture_mb_per_hour: float = Field(60, ge=0, le=100_000)
    """How much may be written for pictures of rejects, which spares an SD card. 0 keeps none."""
