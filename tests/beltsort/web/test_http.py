"""The API, the metrics and the guards, on a running line."""

import json
import os
import pwd
import re
import shutil
import signal
import socket
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from beltsort.config import Config
from beltsort.service.page import Page
from beltsort.sinks.fault_file import FaultFile
from beltsort.web.metrics import Metrics
from edge.faults import Fault
from models.base.errors import BeltsortError
from tests.broker import Broker
from tests.running_line import PATIENCE_S, RunningLine, until

ALERTS = Path(__file__).parents[3] / "deploy" / "prometheus"
SIM = {"size": [640, 360], "mm_per_px": 0.5, "speed_mm_s": 400, "fps": 20}
needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")


def client(url):
    return httpx.Client(base_url=url, timeout=PATIENCE_S, trust_env=False)


def children(line, module):
    command = ["pgrep", "--parent", str(line.process.pid), "--full", module]
    return list(map(int, subprocess.run(command, capture_output=True).stdout.split()))


def write_config(folder, **sections):
    sections = {"camera": {"source": "sim"}, "sim": SIM, "web": {"listen": "127.0.0.1:0"}, **sections}
    (folder / "config.yaml").write_text(yaml.safe_dump(sections))


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    folder = tmp_path_factory.mktemp("counting")
    write_config(folder, recipes={"spare": {}})
    line = RunningLine(folder)
    try:
        line.status_when(lambda status: status["parts"])
        assert not children(line, "beltsort.web"), "with no viewer there is no server"
        yield line
        line.stop()
    finally:
        line.process.kill()


@pytest.fixture
def http(line):
    with client(line.ask("status")["page"]) as http:
        yield http


def test_the_api_is_the_sockets(line, http):
    assert http.get("/api/status").json().keys() == line.ask("status").keys()
    assert http.post("/api/reset").json() == line.ask("reset")
    for name in ("spare", "default"):
        assert http.post("/api/recipe", json={"name": name}).json()["changed"]
        assert http.get("/api/status").json()["recipe"] == name
    assert http.get("/healthz").json() == {"state": "counting", "faults": []}


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("GET", "/api/reset", "", 405),
        ("GET", "/page/train", "", 404),
        ("GET", "/page/picture?seq=99999999999999999999", "", 400),
        ("GET", "/page/picture?seq=999999", "", 400),
        ("GET", "/static/%2e%2e/app.py", "", 404),
        ("POST", "/api/frame", "", 404),
        ("POST", "/api/dance", "", 400),
        ("POST", "/api/recipe", '{"name": "none such"}', 400),
        ("POST", "/api/recipe", "[1]", 400),
        ("POST", "/api/recipe", "{", 400),
        ("POST", "/api/recipe", " " * 100_000, 413),
        ("POST", "/api/teach", '{"label": "../outside"}', 400),
        ("POST", "/api/teach", '{"label": "nut", "count": 0}', 400),
        ("POST", "/page/teach", '{"seq": 1, "label": "../outside"}', 400),
        ("POST", "/page/roi", '{"roi": [600, 0, 100, 100]}', 400),
        ("POST", "/page/roi", '{"roi": "all"}', 400),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_gets_its_cause_and_remedy_and_changes_nothing(line, http, method, path, body, status):
    answer = http.request(method, path, content=body)
    assert answer.status_code == status and answer.json().keys() == {"error", "remedy"}
    assert not {"outside", "samples", "calibration"} & {path.name for path in line.folder.glob("data/*")}


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Host": "localhost.other.example"},
        {"Host": "192.0.2.7:8080"},
    ],
    ids=str,
)
def test_another_website_can_neither_read_nor_command(line, http, headers):
    for path in ("/api/status", "/metrics", "/page/frame"):
        assert http.get(path, headers=headers).status_code == 403
    assert http.post("/api/recipe", json={"name": "spare"}, headers=headers).status_code == 403
    assert line.ask("status")["recipe"] == "default"


def test_a_link_or_a_tunnel_opens_the_page_but_no_frame_may_hold_it(http):
    page = http.get("/", headers={"Sec-Fetch-Site": "cross-site", "Host": "localhost:9000"})
    assert page.status_code == 200 and "frame-ancestors 'none'" in page.headers["content-security-policy"]


def test_slow_and_broken_clients_hold_up_nobody(line, http):
    address = ("127.0.0.1", http.base_url.port)
    requests = [
        b"",
        b"\x16\x03\x01 not http",
        b"POST /api/reset HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{",
        b"GET /page/frame HTTP/1.1\r\nHost: localhost\r\n\r\n" * 50,  # and never reads
    ]
    with ExitStack() as open_sockets:
        for request in requests * 10:
            open_sockets.enter_context(socket.create_connection(address)).sendall(request)
        line.goes_on()
        assert until(lambda: http.get("/page/frame").json())["size"] == [640, 360]


def test_a_server_that_dies_comes_back(line, http):
    http.get("/healthz")
    [server] = children(line, "beltsort.web.server")
    os.kill(server, signal.SIGKILL)
    until(lambda: server not in children(line, "beltsort.web.server"))
    with client(http.base_url) as fresh:
        assert fresh.get("/healthz").status_code == 200


@needs_promtool
def test_prometheus_takes_the_metrics_and_the_rules(line, http):
    before = line.ask("status")["parts"]
    http.post("/api/reset")
    text = http.get("/metrics").text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    counted = sum(sample.value for sample in samples if sample.name == "beltsort_parts_total")
    assert 0 < before <= counted <= line.ask("status")["parts"]

    status = line.ask("status") | {"margin_ms": 1.0, "faults": [{"name": "dark", "warning": False}]}
    status["counts"][0]["label"] = 'a "b"\\\n'
    full = Metrics(status, 0).text()
    subprocess.run(["promtool", "check", "metrics"], input=full, check=True)
    subprocess.run(["promtool", "test", "rules", "alerts_test.yml"], cwd=ALERTS, check=True)
    for name in re.findall(r"beltsort_\w+", (ALERTS / "alerts.yml").read_text()):
        assert f"\n{name}".encode() in full


@pytest.mark.skipif(os.getuid() != 0, reason="only root can act as another account")
@pytest.mark.parametrize("host", ["127.0.0.1", "::ffff:127.0.0.1"])
def test_on_loopback_another_account_may_watch_and_changes_nothing_without_the_token(line, host):
    nobody, port = pwd.getpwnam("nobody"), urlsplit(line.status_when(bool)["page"]).port

    def status_of(request, headers=""):
        os.seteuid(nobody.pw_uid)
        try:
            connection = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        finally:
            os.seteuid(0)
        with connection:
            connection.connect((host, port))
            connection.sendall(f"{request} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n".encode())
            return int(connection.recv(100).split()[1])

    data = line.folder / "data"
    assert [status_of(request) for request in ("GET /metrics", "POST /api/status")] == [200, 200]
    assert [status_of(request) for request in ("POST /api/teach", "POST /page/train")] == [401, 401]
    token = (data / "web-token").read_text().strip()
    assert status_of("POST /api/reset", f"Authorization: Bearer {token}\r\n") == 200
    os.chown(data / "line.sock", -1, nobody.pw_gid)
    assert status_of("POST /api/reset") == 200
    os.chown(data / "line.sock", -1, 0)


def test_beyond_loopback_it_makes_a_token_and_needs_it(tmp_path):
    config = Config.model_validate({"data_dir": tmp_path, "web": {"listen": "0.0.0.0:0"}})
    with (
        closing(Page(config, line=None)) as page,
        client(f"http://127.0.0.1:{urlsplit(page.url).port}") as http,
    ):
        token = (tmp_path / "web-token").read_text().strip()
        assert stat.S_IMODE((tmp_path / "web-token").stat().st_mode) == 0o600 and token not in page.url
        for headers in ({}, {"Authorization": "Bearer guess"}, {"Authorization": "Bearer é".encode()}):
            for path in ("/", "/api/status", "/metrics", "/healthz", "/page/rejects"):
                assert http.get(path, headers=headers).status_code == 401
            assert http.post("/page/train", headers=headers).status_code == 401
        http.headers["Authorization"] = f"Bearer {token}"
        for host, status in [("192.0.2.7", 200), (f"{socket.gethostname()}.local", 200), ("a.example", 403)]:
            assert http.get("/page/rejects", headers={"Host": host}).status_code == status
        assert http.get("/healthz").status_code == 503  # no line runs here
    with closing(Page(config, line=None)):
        assert (tmp_path / "web-token").read_text().strip() == token
    (tmp_path / "web-token").write_text("short")
    with closing(Page(config, line=None)) as page:
        assert page.url is None and "16 or more" in page.warning.cause


def test_a_taken_port_is_a_warning_until_it_is_free(tmp_path, start):
    FaultFile(tmp_path / "data").store([Fault("jam", "A jam.", "Clear it.", latches=True)])
    with socket.create_server(("127.0.0.1", 0)) as other:
        write_config(tmp_path, web={"listen": f"127.0.0.1:{other.getsockname()[1]}"})
        line = start()
        line.showing("page_down")
        line.goes_on()
    with client(line.status_when(lambda status: status["page"])["page"]) as http:
        health = http.get("/healthz")
        assert (health.status_code, health.json()) == (503, {"state": "fault", "faults": ["jam"]})
        [server] = children(line, "beltsort.web.server")
        line.process.kill()
        until(lambda: not Path(f"/proc/{server}/fd/0").exists())


def test_every_part_reaches_a_broker_that_restarts_in_mid_run(tmp_path, start):
    with Broker(tmp_path) as broker, broker.subscriber() as heard:
        write_config(tmp_path, mqtt={"host": "127.0.0.1", "port": broker.port})
        line = start()
        until(lambda: heard["parts"])
        broker.stop()
        line.showing("mqtt_down")
        line.goes_on()
        broker.start()
        line.status_when(lambda status: not status["faults"])
        line.stop()
        until(lambda: heard["state"][-1] == {"state": "stopped"})
    records = {record["seq"]: record for record in heard["parts"]}.values()
    assert [{key: record[key] for key in line.parts[0]} for record in records] == line.parts
    assert "mqtt_down" in [fault["name"] for fault in heard["faults"]]
    assert "counting" in json.dumps(heard["state"])


def test_a_line_that_is_being_watched_stops_cleanly(tmp_path, start):
    def watch():
        with suppress(BeltsortError):
            while True:
                line.ask("frame")

    write_config(tmp_path)
    line = start()
    line.in_state("counting")
    with ThreadPoolExecutor() as viewers:
        for _ in range(3):
            viewers.submit(watch)
        line.goes_on()
        line.stop()
