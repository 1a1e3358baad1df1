"""Against GStreamer's RTSP server and FFmpeg's HTTP server; and a server of our own for makers' quirks."""

import base64
import io
import shutil
import socket
import subprocess
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beltsort.config import Config
from beltsort.service.readiness import require_known_delay
from calibration.budget import stream_finding
from edge.cameras import network
from edge.cameras.capture import Capture
from edge.cameras.network import mjpeg_parts
from edge.cameras.settings import CameraSettings
from edge.cameras.sources import open_camera
from models.base.errors import BeltsortError, without_passwords
from tests.running_line import until

PASSWORD = "s3cr@t/#1"
FPS = 25


def opened(source):
    return closing(open_camera(CameraSettings(source=source, timeout_s=20)))


def numbered(number):
    """A bar whose place tells the frame's number."""
    image = np.full((48, 640, 3), 40, np.uint8)
    image[:, number % 600 : number % 600 + 8] = 250
    return image


def number_of(frame):
    return int((frame.image[24, :, 1] > 145).argmax())


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("network") / "clip.mkv"
    with av.open(path, "w") as container:
        options = {"tune": "zerolatency", "g": "10", "preset": "ultrafast"}
        stream = container.add_stream("libx264", FPS, options=options, width=640, height=48)
        for number in range(1500):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(numbered(number), "bgr24")))
        container.mux(stream.encode())
    return path


@pytest.fixture
def rtsp(clip):
    servers = []

    def serve(port=0):
        script = Path(__file__).parents[2] / "rtsp_server.py"
        command = ["/usr/bin/python3", "-I", script, clip, str(port), "admin", PASSWORD]
        servers.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        if not (port := servers[-1].stdout.readline().strip()):
            pytest.skip("needs python3-gi and gir1.2-gst-rtsp-server-1.0")
        return servers[-1], int(port)

    yield serve
    for server in servers:
        with server:
            server.kill()


def test_rtsp_frames_keep_the_cameras_times_across_a_pause_of_ours(rtsp, monkeypatch):
    monkeypatch.setattr(network, "LONGEST_PAUSE_S", 60)
    with opened(f"rtsp://admin:{PASSWORD}@127.0.0.1:{rtsp()[1]}/belt") as camera:
        taken = [camera.read() for _ in range(10)]
        time.sleep(0.5)
        taken += [camera.read() for _ in range(5)]
        now = time.monotonic()
    assert np.diff([number_of(frame) for frame in taken]).tolist() == [1] * 14
    assert taken[10].t - taken[9].t == pytest.approx(1 / FPS, abs=0.001)
    assert taken[10].t < now - 0.4 < now - 0.3 and max(camera.delays_s) > 0.4


def test_rtsp_refusals_are_named_and_never_show_the_password(rtsp):
    server, port = rtsp()
    for login, path, cause in [
        ("admin:s3cr-wrong", "belt", "refuses the user name or the password"),
        (f"admin:{PASSWORD}", "other?password=s3cr", "has no stream at that path"),
        (f"admin:{PASSWORD}", "belt", "cannot be reached: Connection refused"),
    ]:
        if "reached" in cause:
            server.kill(), server.wait()
        with pytest.raises(BeltsortError, match=cause) as refusal:
            opened(f"rtsp://{login}@127.0.0.1:{port}/{path}")
        assert "s3cr" not in str(refusal.value) and refusal.value.__cause__ is None


def test_a_line_takes_the_camera_up_again_after_its_reboot(rtsp):
    server, port = rtsp()
    settings = CameraSettings(source=f"rtsp://admin:{PASSWORD}@127.0.0.1:{port}/belt", timeout_s=5)
    with closing(Capture(lambda: open_camera(settings), live=True)) as capture:
        before = capture.take(60)
        server.kill(), server.wait()
        assert "s3cr" not in until(lambda: capture.fault).cause
        while capture.take(0):
            pass
        rtsp(port)
        assert capture.take(60).t > before.t and capture.fault is None


def test_check_judges_the_delay_and_writes_a_report_with_no_secret(rtsp, beltsort, tmp_path):
    source = f"rtsp://admin:{PASSWORD}@127.0.0.1:{rtsp()[1]}/belt"
    (tmp_path / "config.yaml").write_text(
        f"# The PIN is s3cr.\ncamera: {{source: '{source}', timeout_s: 20}}"
    )
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "web-token").write_text("s3cr" * 5)
    done = beltsort("check", "--report", "bug.txt", ok=None)
    report = (tmp_path / "bug.txt").read_text()
    assert "frames are timed by the camera" in done.stdout and "timed by the camera" in report
    assert "timeout_s: 20" in report and "numpy" in report
    assert "s3cr" not in done.stdout + done.stderr + report


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_mjpeg_with_no_times_is_timed_on_arrival_and_its_backlog_dropped(clip, monkeypatch):
    monkeypatch.setattr(network, "LONGEST_PAUSE_S", 60)
    with socket.create_server(("127.0.0.1", 0)) as free:
        url = f"http://127.0.0.1:{free.getsockname()[1]}/video"
    serving = ["-f", "mpjpeg", "-content_type", "multipart/x-mixed-replace;boundary=ffmpeg", "-listen", "1"]
    with subprocess.Popen(["ffmpeg", "-v", "quiet", "-nostdin", "-re", "-i", clip, *serving, url]) as server:

        def connect():
            with suppress(BeltsortError):
                return opened(url)

        try:
            with until(connect) as camera:
                before = [camera.read() for _ in range(5)][-1]
                time.sleep(1)
                after = camera.read()
        finally:
            server.kill()
    assert after.t - before.t >= 1 and not camera.delays_s
    assert number_of(after) > number_of(before) + 1 and after.dropped


class Streamer(BaseHTTPRequestHandler):
    """Like mjpg-streamer, it stamps each part. Every fifth JPEG is torn."""

    def do_GET(self):
        if (
            self.headers["Authorization"]
            != f"Basic {base64.b64encode(f'admin:{PASSWORD}'.encode()).decode()}"
        ):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            return self.end_headers()
        self.send_response(200)
        kind = "text/html" if self.path == "/" else "multipart/x-mixed-replace; boundary=--frame"
        self.send_header("Content-Type", kind)
        self.end_headers()
        start = time.monotonic()
        with suppress(OSError):
            for number in range(500):
                time.sleep(max(0, start + number / FPS - time.monotonic()))
                jpeg = cv2.imencode(".jpg", numbered(number))[1].tobytes()[
                    : -200 if number % 5 == 4 else None
                ]
                length = f"Content-Length: {len(jpeg)}\r\n" * (self.path == "/sized")
                head = f"--frame\r\n{length}X-Timestamp: {1e9 + number / FPS:.6f}\r\n\r\n"
                self.wfile.write(head.encode() + jpeg + b"\r\n")
        return None

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def streamer():
    with ThreadingHTTPServer(("127.0.0.1", 0), Streamer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("path", ["sized", "unsized"])
def test_mjpeg_keeps_its_stamps_and_torn_frames_are_counted(streamer, path):
    with opened(f"http://admin:{PASSWORD}@{streamer}/{path}") as camera:
        camera.read()
        time.sleep(0.4)
        taken = [camera.read() for _ in range(8)]
    numbers = np.array([number_of(frame) for frame in taken])
    assert not (numbers % 5 == 4).any()
    assert [frame.dropped for frame in taken[1:]] == (np.diff(numbers) - 1).tolist()
    assert np.diff([frame.t for frame in taken]) == pytest.approx(np.diff(numbers) / FPS, abs=0.001)


def test_after_a_long_pause_of_ours_the_next_frame_is_fresh(streamer):
    with opened(f"http://admin:{PASSWORD}@{streamer}/sized") as camera:
        camera.read()
        time.sleep(1.1)
        asked = time.monotonic()
        assert camera.read().t > asked


def test_http_refusals_are_named(streamer):
    with pytest.raises(BeltsortError, match="refuses the user name"):
        opened(f"http://admin:wrong@{streamer}/sized")
    with pytest.raises(BeltsortError, match="sends text/html at that path"):
        opened(f"http://admin:{PASSWORD}@{streamer}/")


PIECES = [b"--b\r\n", b"\r\n", b"\n", b"Content-Length: ", b"X-Timestamp: ", b"-1", b"5", b"nan", b"1e99"]


@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=8), max_size=40))
def test_no_stream_trips_the_parser(pieces):
    content = b"".join(pieces)
    assert all(part.content in content for part in mjpeg_parts(io.BytesIO(content), b"b"))


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://admin:s3cr t@h@camera/1",
        "rtmp:/admin:s3cr@camera",
        "http://camera/videostream.cgi?user=admin&pwd=s3cr&rate=0",
        "rtsp://camera/user=admin_password=s3cr_channel=1",
    ],
)
def test_no_message_shows_a_password(url):
    assert "s3cr" not in str(BeltsortError(f"There is no {url}", "")) and "camera" in without_passwords(url)


def test_an_unsteady_delay_fails_only_a_line_with_gates():
    even = np.delete(np.arange(100) / FPS, [30, 60])  # lost frames are no unsteadiness
    uneven = even + np.random.default_rng(0).uniform(0, 0.018, 98)
    assert stream_finding(even, [0.03] * 98, 300, has_gates=True).verdict == "pass"
    assert stream_finding(even, [0.4] * 98, 300, has_gates=True).verdict == "fail"
    assert stream_finding(uneven, [], 300, has_gates=True).verdict == "fail"
    assert stream_finding(uneven, [], 300, has_gates=False).verdict == "note"


def test_gates_wait_until_the_cameras_delay_is_known(tmp_path):
    def config(**more):
        gates = [{"name": "nuts", "takes": ["nut"], "distance_mm": 400, "output": 1, **more}]
        return Config(data_dir=tmp_path, camera={"source": "rtsp://camera/1"}, sorter={"gates": gates})

    with pytest.raises(BeltsortError, match="delay is not known for nuts"):
        require_known_delay(config())
    require_known_delay(config(lead_ms=250))
