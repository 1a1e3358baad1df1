"""The `mqtt` section of the config."""

from models.base.settings import Settings


class MqttSettings(Settings):
    pass
