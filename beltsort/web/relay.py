"""The process that publishes to MQTT."""

import threading
from typing import Any

from beltsort.service.client import ask
from beltsort.web.child import STOP_PATIENCE_S, Parent
from edge.journal.mqtt import Publisher, default_topic
from models.base.errors import BeltsortError


def main() -> None:
    line = Parent()
    config = next(line.values)

    def status() -> dict[str, Any] | None:
        try:
            return ask(config.data_dir, "status")
        except BeltsortError:
            return None

    topic = (config.mqtt.topic or default_topic(config.data_dir)).rstrip("/")
    publisher = Publisher(config.journal_dir, config.mqtt, topic, status, line.answer)
    thread = threading.Thread(target=publisher.run, daemon=True)
    thread.start()
    publisher.stop(orderly=None in line.values)
    thread.join(STOP_PATIENCE_S)


if __name__ == "__main__":
    main()
