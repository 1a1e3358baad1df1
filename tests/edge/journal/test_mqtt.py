"""Against a real Mosquitto on loopback."""

import shutil
import subprocess
import threading
from contextlib import contextmanager

import pytest

pytest.importorskip("paho.mqtt")

from edge.faults import Fault
from edge.journal import mqtt
from edge.journal.reader import JournalReader
from edge.journal.settings import JournalSettings, MqttSettings
from edge.journal.writer import Journal
from tests.broker import Broker
from tests.journal_parts import part, write
from tests.running_line import until

STATUS = {"state": "sorting", "faults": [], "recipe": "default", "model": "svm-1"}


@pytest.fixture(autouse=True)
def hurry(monkeypatch):
    monkeypatch.setattr(mqtt, "POLL_EVERY_S", 0.02)
    monkeypatch.setattr(mqtt, "RETRY_EVERY_S", 0.05)


@contextmanager
def publishing(folder, broker, orderly=True, **settings):
    """Gives the list of warnings."""
    warnings = []
    settings = MqttSettings(**{"host": "127.0.0.1", "port": broker.port, **settings})
    publisher = mqtt.Publisher(folder, settings, "line", lambda: STATUS, warnings.append)
    thread = threading.Thread(target=publisher.run)
    thread.start()
    try:
        yield warnings
    finally:
        publisher.stop(orderly=orderly)
        thread.join()


def published(folder):
    with JournalReader(folder) as journal:
        return journal.published_seq("parts")


def test_no_record_is_lost_when_the_broker_restarts(tmp_path):
    journal = Journal(tmp_path / "journal", JournalSettings())
    with Broker(tmp_path) as broker, broker.subscriber() as heard:
        with publishing(tmp_path / "journal", broker) as warnings:
            journal.add(part(n) for n in range(1, 2001))
            until(lambda: heard["parts"])
            broker.stop()
            journal.add(part(n) for n in range(2001, 2501))
            journal.note_faults([Fault("dark", "The picture is dark.", "Check the lamp.")])
            journal.close()
            assert until(lambda: warnings[-1:] and warnings[-1]).name == "mqtt_down"
            broker.start()
            until(lambda: heard["parts"][-1]["id"] == 2500 and heard["faults"])
        until(lambda: heard["state"][-1] == {"state": "stopped"})
    assert list(dict.fromkeys(record["id"] for record in heard["parts"])) == list(range(1, 2501))
    assert heard["faults"][-1]["name"] == "dark" and heard["faults"][-1]["ended"]
    assert STATUS in heard["state"] and warnings[-1] is None


def test_a_restarted_line_goes_on_where_it_left_off_and_a_dead_one_leaves_its_will(tmp_path):
    with Broker(tmp_path) as broker, broker.subscriber() as heard:
        for numbers in ([1, 2], [3]):
            write(tmp_path / "journal", map(part, numbers))
            with publishing(tmp_path / "journal", broker, orderly=False):
                until(lambda last=numbers[-1]: len(heard["parts"]) >= last)
            until(lambda: heard["state"][-1:] == [{"state": "offline"}])
    assert [record["id"] for record in heard["parts"]] == [1, 2, 3]


def test_a_record_that_the_broker_refuses_goes_on_waiting(tmp_path):
    (tmp_path / "acl").write_text("topic readwrite line/state\n")
    write(tmp_path / "journal", [part(1)])
    with (
        Broker(tmp_path, f"acl_file {tmp_path}/acl") as broker,
        publishing(tmp_path / "journal", broker) as warnings,
    ):
        assert "Not authorized" in until(lambda: warnings)[0].cause
    assert published(tmp_path / "journal") == 0


@pytest.fixture
def guarded_broker(tmp_path):
    if not shutil.which("openssl") or not shutil.which("mosquitto_passwd"):
        pytest.skip("needs openssl and mosquitto_passwd")
    for command in (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=broker"
        " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem",
        "mosquitto_passwd -c -b accounts line secret",
    ):
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "password").write_bytes(b"\xef\xbb\xbfsecret\r\n")
    (tmp_path / "wrong").write_text("guess\n")
    write(tmp_path / "journal", [part(1)])
    files = {"certfile": "cert.pem", "cafile": "cert.pem", "keyfile": "key.pem", "password_file": "accounts"}
    lines = [f"{key} {tmp_path / name}" for key, name in files.items()]
    with Broker(tmp_path, *lines, "require_certificate true", "allow_anonymous false") as broker:
        yield broker


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({}, None),
        ({"version": 3}, None),
        ({"password_file": "wrong"}, "Not authorized"),
        ({"password_file": "absent"}, "absent"),
        ({"ca_file": None}, "certificate verify failed"),
        ({"host": "localhost"}, "not valid for 'localhost'"),
    ],
)
def test_credentials_and_tls(tmp_path, monkeypatch, guarded_broker, change, complaint):
    monkeypatch.chdir(tmp_path)
    files = {
        "password_file": "password",
        "ca_file": "cert.pem",
        "cert_file": "cert.pem",
        "key_file": "key.pem",
    }
    with publishing(tmp_path / "journal", guarded_broker, username="line", **{**files, **change}) as warnings:
        warning = until(lambda: warnings)[0]
    assert complaint in warning.cause if complaint else warning is None
    assert published(tmp_path / "journal") == (0 if complaint else 1)


def test_a_password_turns_tls_on_unless_it_is_turned_off():
    account = {"username": "line", "password_file": "password"}
    assert [MqttSettings(**keys).uses_tls for keys in ({}, account, {**account, "tls": False})] == [
        False,
        True,
        False,
    ]
