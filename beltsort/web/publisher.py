"""The process that publishes to MQTT."""

import os
import threading
import time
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

    def end_with_the_line() -> None:
        publisher.stop(orderly=None in line.values)
        time.sleep(STOP_PATIENCE_S)  # for the last records
        os._exit(0)

    threading.Thread(target=end_with_the_line, daemon=True).start()
    publisher.run()


if __name__ == "__main__":
    main()
