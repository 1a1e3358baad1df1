"""Publishes the journal to an MQTT broker: every record at least once, and in order."""

import json
import logging
import socket
import sqlite3
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from edge.faults import Fault
from edge.journal import store
from edge.journal.reader import JournalReader
from edge.journal.settings import MqttSettings, line_name
from models.base.errors import BeltsortError

log = logging.getLogger(__name__)

POLL_EVERY_S = 0.5
RETRY_EVERY_S = 2.0
STATE_EVERY_S = 10.0
SAVE_EVERY_S = 5.0
KEEPALIVE_S = 15
BATCH = 200
IN_FLIGHT = 10
"""The least that common brokers allow."""
NEWS = ("state", "faults", "recipe", "model")
"""A change in any of these is published at once."""
TABLES = {"faults": JournalReader.faults_after, "parts": JournalReader.parts_after}


def default_topic(data_dir: Path) -> str:
    return f"beltsort/{socket.gethostname()}/{line_name(data_dir)}".replace("#", "_").replace("+", "_")


class Publisher:
    """A record counts as published only when the broker has acknowledged it."""

    def __init__(
        self,
        folder: Path,
        settings: MqttSettings,
        topic: str,
        status: Callable[[], dict[str, Any] | None],
        warn: Callable[[Fault | None], None],
    ) -> None:
        self._folder, self._settings, self._topic = folder, settings, topic
        self._status, self._warn = status, warn
        self._port = settings.port or (8883 if settings.uses_tls else 1883)
        self._answers: list[ReasonCode] = []
        self._published: dict[str, int] = {}
        self._saved: dict[str, int] = {}
        self._saved_t = self._state_t = 0.0
        self._news: list[object] = []
        self._stopping = threading.Event()
        self._orderly = False

    def stop(self, *, orderly: bool) -> None:
        """If the line did not stop in order, the broker publishes its last will."""
        self._orderly = orderly
        self._stopping.set()

    def run(self) -> None:
        while True:
            try:
                self._session()
                return
            except (OSError, ValueError, BeltsortError) as error:
                cause = str(error.cause if isinstance(error, BeltsortError) else error).rstrip(".")
                self._warn(
                    Fault(
                        "mqtt_down",
                        f"Nothing reaches the MQTT broker {self._settings.host}:{self._port}: {cause}.",
                        "Check the broker and the config's mqtt section. Records wait in the journal.",
                        warning=True,
                    )
                )
            if self._stopping.wait(RETRY_EVERY_S):
                return

    def _session(self) -> None:
        client = self._new_client()
        self._answers.clear()
        self._published, self._news = {}, []
        try:
            client.connect(str(self._settings.host), self._port, KEEPALIVE_S)
            self._await_answers(client, 1)
            while True:
                last_round = self._stopping.is_set()
                if not last_round:
                    self._publish_state(client)
                behind = self._publish_records(client)
                self._warn(None)
                if last_round and not behind:
                    break
                if not behind:
                    self._stopping.wait(POLL_EVERY_S)
                    self._turn(client, 0)
                if time.monotonic() - self._saved_t > SAVE_EVERY_S:
                    self._save_progress()
            if self._orderly:
                self._publish(client, "state", [{"state": "stopped"}])
                client.disconnect()
        finally:
            if connection := client.socket():
                connection.close()
            self._save_progress()

    def _new_client(self) -> paho.Client:
        """One for each connection, so that the journal is the only queue."""
        settings = self._settings
        protocol = paho.MQTTv5 if settings.version == 5 else paho.MQTTv311
        # Always the same, so that the broker drops a dead connection before this one reports the state.
        name = f"beltsort{uuid.uuid5(uuid.NAMESPACE_URL, self._topic).hex[:12]}"
        client = paho.Client(CallbackAPIVersion.VERSION2, name, protocol=protocol, reconnect_on_failure=False)
        client.on_connect = client.on_publish = lambda *told: self._answers.append(told[3])
        client.max_inflight_messages = IN_FLIGHT
        client.will_set(f"{self._topic}/state", json.dumps({"state": "offline"}), qos=1, retain=True)
        if settings.username:
            file = settings.password_file
            password = file.read_text("utf-8-sig").strip("\r\n") if file else None
            client.username_pw_set(settings.username, password)
        if settings.uses_tls:
            files = (settings.ca_file, settings.cert_file, settings.key_file)
            for file in filter(None, files):
                file.open().close()  # unlike ssl, this names the file that it cannot read
            ca, cert, key = (str(file) if file else None for file in files)
            client.tls_set(ca, cert, key)
        return client

    def _publish_state(self, client: paho.Client) -> None:
        if status := self._status():
            news = [status[key] for key in NEWS]
            if news != self._news or time.monotonic() - self._state_t > STATE_EVERY_S:
                self._publish(client, "state", [status])
                self._news, self._state_t = news, time.monotonic()

    def _publish_records(self, client: paho.Client) -> bool:
        """True if more are waiting."""
        behind = False
        for table, rows_after in TABLES.items():
            with JournalReader(self._folder) as journal:
                seq = self._published.setdefault(table, journal.published_seq(table))
                if seq > journal.last_seq(table):  # the journal has begun anew
                    seq = self._published[table] = 0
                records = rows_after(journal, seq, BATCH)
            if records:
                if table == "parts" and seq and (gap := records[0]["seq"] - seq - 1):
                    log.warning("%d records outgrew journal.max_mb before the MQTT broker took them.", gap)
                self._publish(client, table, records)
                self._published[table] = records[-1]["seq"]
            behind |= len(records) == BATCH
        return behind

    def _publish(self, client: paho.Client, subtopic: str, messages: list[dict[str, Any]]) -> None:
        for message in messages:
            client.publish(f"{self._topic}/{subtopic}", json.dumps(message), 1, retain=subtopic == "state")
        self._await_answers(client, len(messages))

    def _await_answers(self, client: paho.Client, expected: int) -> None:
        deadline = time.monotonic() + 4 * KEEPALIVE_S
        while len(self._answers) < expected:
            if time.monotonic() > deadline:
                raise TimeoutError("it does not answer")
            self._turn(client, 1)
        self._answers.clear()

    def _turn(self, client: paho.Client, patience_s: float) -> None:
        failed = client.loop(patience_s)
        if refusal := next((answer for answer in self._answers if answer.is_failure), None):
            raise ConnectionRefusedError(f"it answers '{refusal}'")
        if failed:
            raise ConnectionError(paho.error_string(failed))

    def _save_progress(self) -> None:
        """In the journal itself, so that a power cut cannot leave the mark ahead of the records."""
        self._saved_t = time.monotonic()
        if self._published != self._saved and any(self._published.values()):
            # On a disk that takes nothing, some records are published twice.
            with (
                suppress(sqlite3.Error, OSError, BeltsortError),
                closing(store.open_to_write(self._folder)) as database,
            ):
                with database:
                    database.executemany("REPLACE INTO published VALUES (?, ?)", self._published.items())
                self._saved = dict(self._published)
