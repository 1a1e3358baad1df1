"""The `classifier.deep` section of the config."""

from models.base.settings import Settings


class DeepSettings(Settings):
    pass
