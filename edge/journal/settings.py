"""The `journal` section of the config."""

from models.base.settings import Settings


class JournalSettings(Settings):
    pass
