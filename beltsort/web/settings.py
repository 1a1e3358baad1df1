"""The `web` section of the config."""

from models.base.settings import Settings


class WebSettings(Settings):
    pass
