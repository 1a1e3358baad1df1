"""A Mosquitto of the test's own, on loopback."""

import getpass
import json
import os
import shutil
import socket
import subprocess
from collections import defaultdict
from contextlib import contextmanager

import pytest

from tests.running_line import until


class Broker:
    def __init__(self, folder, *more_config):
        self.program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        if not self.program:
            pytest.skip("needs mosquitto")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.config = folder / "mosquitto.conf"
        lines = [f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1", "allow_anonymous true"]
        lines += ["persistence true", f"persistence_location {folder}/", "max_queued_messages 0"]
        self.config.write_text("\n".join([*lines, *more_config, ""]))

    def start(self):
        self.process = subprocess.Popen([self.program, "-c", self.config], stderr=subprocess.DEVNULL)
        until(self._is_listening)

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def _is_listening(self):
        assert self.process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    @contextmanager
    def subscriber(self):
        """Gives the messages by the last word of their topic. Its session outlives the broker."""
        paho = pytest.importorskip("paho.mqtt.client")
        heard, subscribed = defaultdict(list), []
        client = paho.Client(paho.CallbackAPIVersion.VERSION2, "plant", clean_session=False)
        client.on_message = lambda *told: heard[told[2].topic.split("/")[-1]].append(
            json.loads(told[2].payload)
        )
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.reconnect_delay_set(0.1, 0.1)
        client.connect("127.0.0.1", self.port)
        client.subscribe("#", qos=1)
        client.loop_start()
        try:
            until(lambda: subscribed)
            yield heard
        finally:
            client.disconnect()
            client.loop_stop()
