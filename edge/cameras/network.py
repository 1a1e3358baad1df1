"""Network cameras: RTSP through FFmpeg, and Motion JPEG over HTTP."""

import http.client
import math
import time
import urllib.error
import urllib.request
from abc import abstractmethod
from collections import deque
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import quote, unquote, urlsplit

import av

from edge.cameras.camera import Frame
from edge.cameras.decoded import DECODER_OPTIONS, Pictures
from edge.cameras.jpeg import whole_jpeg
from edge.cameras.live import FIRST_FRAME_S, DeviceClock, GapCounter, LiveCamera
from edge.cameras.settings import CameraSettings
from models.base.errors import BeltsortError
from models.base.pictures import Picture

SETTLE_S = 0.5
"""A stream starts with a burst of old frames, from which the camera's clock cannot be mapped."""
LONGEST_PAUSE_S = 1.0
"""After we have not read for longer, a new connection is quicker than working the backlog off."""
ALREADY_THERE_S = 0.002
MOST_JPEG_BYTES = 30_000_000
KEPT_DELAYS = 1000
Arrival = tuple[Picture | None, float | None, float]
"""The picture if it is whole, the camera's own time of it if there is one, and when it came."""


class NetworkCamera(LiveCamera):
    """Its name is the address alone, since makers put passwords in the path and the query too."""

    has_one_owner = False
    fetch_wait_s = FIRST_FRAME_S

    def __init__(self, source: str, settings: CameraSettings) -> None:
        scheme, _, rest = source.strip().partition("://")
        login, _, place = rest.rpartition("@")  # people paste passwords with @, / and # in them
        self._user, _, self._password = map(unquote, login.partition(":"))
        self._url = f"{scheme.lower()}://{quote(place, safe='/:?&=%[]+,;')}"
        try:
            address = urlsplit(self._url)
            name = f"{address.scheme}://{address.hostname}" + (f":{address.port}" if address.port else "")
        except ValueError:
            raise BeltsortError(
                "The camera's URL has no valid host and port.", "Copy it from the camera's manual."
            ) from None
        self.delays_s: deque[float] = deque(maxlen=KEPT_DELAYS)
        """How much later than the soonest each frame came. Empty if the stream has no times of its own."""
        super().__init__(name, settings)

    def adjust(self, key: str, value: Any = None) -> None:
        """Its exposure is set on its own web page."""

    def _start(self) -> None:
        self._fps = self._settings.fps
        self._wait_s = max(self._settings.timeout_s, 3 / (self._fps or math.inf))
        self._gaps = GapCounter()
        self._connect_afresh()

    def _connect_afresh(self) -> None:
        self._cleanup.close()
        self._clock = DeviceClock()
        self._settled_t: float | None = None
        self._arrivals = self._connect()
        self._read_t = time.monotonic()

    @abstractmethod
    def _connect(self) -> Iterator[Arrival]: ...

    def _fetch(self) -> Frame | None:
        if time.monotonic() - self._read_t > LONGEST_PAUSE_S:
            self._connect_afresh()
            self._patience_s = max(self._patience_s, FIRST_FRAME_S)
        try:
            image, own_s, arrived = next(self._arrivals)
        except StopIteration:
            raise self._lost("has ended its stream") from None
        except (OSError, av.FFmpegError, http.client.HTTPException) as error:
            raise self._lost(f"has stopped sending: {_reason(error)}") from None
        self._read_t = time.monotonic()
        t = arrived if own_s is None else self._clock.to_host(own_s, arrived)
        if self._clock.is_behind:
            raise BeltsortError(
                f"The stream of {self.name} has fallen behind: the network or this machine is too slow.",
                "Lower its size, frame rate or bit rate on the camera's own page.",
            )
        if image is None or t is None:
            return None
        self._settled_t = self._settled_t or arrived + SETTLE_S
        dropped = self._gaps.dropped_before(t)
        if arrived < self._settled_t:
            return None
        if own_s is not None:
            self.delays_s.append(arrived - t)
        return Frame(image, t, dropped)

    def _refusal(self, status: int | None, error: Exception) -> BeltsortError:
        if status in (401, 403):
            return BeltsortError(
                f"The camera {self.name} refuses the user name or the password.",
                "Write them in camera.source, before the host: USER:PASSWORD@. Write a % in them as %25.",
            )
        if status == 404:
            return BeltsortError(
                f"The camera {self.name} has no stream at that path.",
                "Copy the URL from the camera's manual.",
            )
        return self._lost(f"cannot be reached: {_reason(error)}")

    def _lost(self, what: str) -> BeltsortError:
        return BeltsortError(f"The camera {self.name} {what}.", "Check its address, cable and power.")


def _reason(error: Exception) -> str:
    """Never the error's whole text, which holds the URL."""
    cause = getattr(error, "reason", error)
    if isinstance(cause, TimeoutError | av.error.ExitError):
        return "it does not answer"
    return cause if isinstance(cause, str) else getattr(cause, "strerror", None) or type(cause).__name__


class RtspCamera(NetworkCamera):
    def _connect(self) -> Iterator[Arrival]:
        login = f"{quote(self._user, safe='')}:{quote(self._password, safe='')}@" if self._user else ""
        options = {
            "rtsp_transport": "tcp",  # over UDP, one lost packet smears every frame up to the next key frame
            "allowed_media_types": "video",  # beside sound, FFmpeg would shift the times to match it
            "analyzeduration": "100000",
            "fpsprobesize": "0",
            **DECODER_OPTIONS,
        }
        url = self._url.replace("://", f"://{login}", 1)
        try:
            container = av.open(url, format="rtsp", options=options, timeout=(FIRST_FRAME_S, self._wait_s))
        except av.FFmpegError as error:
            statuses: dict[type, int] = {
                av.error.HTTPUnauthorizedError: 401,
                av.error.HTTPForbiddenError: 403,
                av.error.HTTPNotFoundError: 404,
            }
            raise self._refusal(statuses.get(type(error)), error) from None
        self._cleanup.callback(container.close)
        if not container.streams.video or container.streams.video[0].cctx is None:
            raise BeltsortError(f"{self.name} sends no video that can be read.", "Set it to H.264 or H.265.")
        return self._decode(container)

    def _decode(self, container: av.container.InputContainer) -> Iterator[Arrival]:
        stream = container.streams.video[0]
        stream.cctx.thread_type = "SLICE"  # a thread for each frame would hold as many frames back
        pictures, is_whole = Pictures(stream), False
        for packet in container.demux(stream):
            try:
                decoded_frames = stream.decode(packet)
            except av.InvalidDataError:
                decoded_frames, is_whole = [], False
            if not decoded_frames:
                yield None, None, time.monotonic()
            for decoded in decoded_frames:
                arrived = time.monotonic()
                # Each frame builds on the last, so damage lasts until the next key frame.
                is_whole = (is_whole or decoded.key_frame) and not (decoded.is_corrupt or packet.is_corrupt)
                timed = decoded.pts is not None
                yield pictures.of(decoded) if is_whole and timed else None, decoded.time, arrived


class MjpegCamera(NetworkCamera):
    """FFmpeg reads these streams too, but it drops each part's X-Timestamp and assumes 25 frames a second."""

    def _connect(self) -> Iterator[Arrival]:
        logins = urllib.request.HTTPPasswordMgrWithDefaultRealm()
        logins.add_password(None, urlsplit(self._url).netloc, self._user, self._password)
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}),  # a plant's proxy leads out of the plant
            urllib.request.HTTPDigestAuthHandler(logins),
            urllib.request.HTTPBasicAuthHandler(logins),
        )
        try:
            stream = self._cleanup.enter_context(opener.open(self._url, timeout=max(self._wait_s, 2.0)))
        except urllib.error.HTTPError as error:
            error.close()
            raise self._refusal(error.code, error) from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise self._refusal(None, error) from None
        if stream.headers.get_content_maintype() != "multipart":
            raise BeltsortError(
                f"{self.name} sends {stream.headers.get_content_type()} at that path, and no Motion JPEG.",
                "Copy the URL of its MJPEG or RTSP stream from the camera's manual.",
            )
        return self._decode(stream, str(stream.headers.get_param("boundary", "")).strip("-").encode())

    def _decode(self, stream: BinaryIO, boundary: bytes) -> Iterator[Arrival]:
        last_s = None
        for part in mjpeg_parts(stream, boundary):
            own_s, last_s = (None if part.stated_s == last_s else part.stated_s), part.stated_s
            # With no time of its own, nobody knows how old a frame is that had to wait for us.
            is_stale = own_s is None and part.waited_s < ALREADY_THERE_S
            yield None if is_stale else whole_jpeg(part.content), own_s, part.arrived


class MjpegPart(NamedTuple):
    content: bytes
    stated_s: float | None
    arrived: float
    waited_s: float


def mjpeg_parts(stream: BinaryIO, boundary: bytes) -> Iterator[MjpegPart]:
    at_boundary = False
    while True:
        asked, busy_s = time.monotonic(), time.thread_time()
        if not at_boundary:
            _read_to_boundary(stream, boundary)
        headers = http.client.parse_headers(stream)
        arrived = time.monotonic()
        length = int(_number(headers.get("Content-Length")) or 0)
        at_boundary = not 0 < length <= MOST_JPEG_BYTES
        content = _read_to_boundary(stream, boundary) if at_boundary else stream.read(length)
        if not content:
            return
        waited_s = time.monotonic() - asked - (time.thread_time() - busy_s)
        yield MjpegPart(content, _number(headers.get("X-Timestamp")), arrived, waited_s)


def _read_to_boundary(stream: BinaryIO, boundary: bytes) -> bytes:
    """Cameras disagree on how many dashes belong to a boundary."""
    content = bytearray()
    while (line := stream.readline(MOST_JPEG_BYTES)) and not (
        line.strip() and line.strip(b"-\r\n ") == boundary
    ):
        content += line
        if len(content) > MOST_JPEG_BYTES:
            raise OSError(0, f"a frame is over {MOST_JPEG_BYTES // 10**6} MB")
    return bytes(content)


def _number(text: str | None) -> float | None:
    try:
        return number if math.isfinite(number := float(text or "")) else None
    except ValueError:
        return None
