"""The `sorter` section of the config."""

from models.base.settings import Settings


class SorterSettings(Settings):
    pass
