"""The `sim` section of the config: the belt that `camera.source: sim` shows."""

from models.base.settings import Settings


class SimSettings(Settings):
    pass
