"""The process that publishes the journal to MQTT, and the line's side of it."""

import os
import threading
import time
from typing import Any

from beltsort.config import Config
from beltsort.service.client import ask
from edge.child import STOP_PATIENCE_S, BackgroundChild, parent
from edge.faults import Fault
from models.base.errors import BeltsortError, import_extra


class Mqtt:
    """With no broker in the config, it does nothing."""

    def __init__(self, config: Config) -> None:
        self._publisher, self._closing = BackgroundChild(__name__), threading.Event()
        if config.mqtt.host:
            import_extra("paho.mqtt", "plc")
            self._publisher.tell(config)
            threading.Thread(target=self._keep_running, name="mqtt", daemon=True).start()

    @property
    def warning(self) -> Fault | None:
        return self._publisher.answer

    def close(self) -> None:
        self._closing.set()
        self._publisher.stop()

    def _keep_running(self) -> None:
        while not self._closing.is_set():
            self._publisher.run_and_rest(self._closing)


def main() -> None:
    from edge.journal.mqtt import Publisher, default_topic

    line = parent()
    config, told = next(line.receive(wait=True)), None

    def status() -> dict[str, Any] | None:
        try:
            return ask(config.data_dir, "status")
        except BeltsortError:
            return None

    def warn(warning: Fault | None) -> None:
        nonlocal told
        if warning != told:
            told = warning
            line.send(warning, wait=True)

    topic = (config.mqtt.topic or default_topic(config.data_dir)).rstrip("/")
    publisher = Publisher(config.journal_dir, config.mqtt, topic, status, warn)

    def end_with_the_line() -> None:
        publisher.stop(orderly=None in line.receive(wait=True))
        time.sleep(STOP_PATIENCE_S)  # for the last records
        os._exit(0)

    threading.Thread(target=end_with_the_line, daemon=True).start()
    publisher.run()


if __name__ == "__main__":
    main()
