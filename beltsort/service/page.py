"""The line's side of the page, whose server is a process of its own."""

import errno
import ipaddress
import logging
import secrets
import select
import socket
import threading
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from beltsort.config import Config, split_address
from beltsort.sinks.lesson import LiveLesson
from edge.cameras.camera import Frame
from edge.child import BackgroundChild
from edge.faults import Fault
from edge.line import Line
from edge.parts import Step
from models.base.errors import BeltsortError

log = logging.getLogger(__name__)

TOKEN_FILE = "web-token"
SHORTEST_TOKEN = 16
RETRY_EVERY_S = 3.0
FRAME_PATIENCE_S = 0.3
FRAME_TRIES = 3


class Page:
    """Holds the port, and starts the server when its first client comes. Nothing here can stop the line."""

    def __init__(self, config: Config, line: Line) -> None:
        self.url: str | None = None
        self.warning: Fault | None = None
        self.commands = {"frame": self._frame, "teach": self._teach}
        self._config, self._line = config, line
        self._shown: Frame | None = None
        self._stepped = threading.Event()
        self._lesson: LiveLesson | None = None
        self._server = BackgroundChild("beltsort.web.server")
        self._listener: socket.socket | None = None
        self._token: str | None = None
        self._on_loopback = False
        self._closing = threading.Event()
        if config.web.listen:
            self._listen(config.web.listen)
            threading.Thread(target=self._serve, args=(config.web.listen,), name="page", daemon=True).start()

    def use(self, config: Config) -> None:
        if self._lesson and config.samples_dir != self._config.samples_dir:
            self._lesson.stop()
        self._config = config
        self._server.tell((config, self._token, self._on_loopback))

    def take(self, step: Step) -> None:
        if step.frame:
            self._shown = step.frame
            if not self._stepped.is_set():
                self._stepped.set()
        if self._lesson:
            self._lesson.take(step)

    def close(self) -> None:
        self._closing.set()
        self._stepped.set()
        if self._lesson:
            self._lesson.stop()
        self._server.stop()
        if self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)  # wakes the thread that waits for a client
            self._listener.close()

    def _frame(self) -> dict[str, Any]:
        """The latest picture, raw, with what to draw on it."""
        for _ in range(FRAME_TRIES):
            # Just after a step, the outlines fit the picture, and the loop has no need of the interpreter.
            self._stepped.clear()
            self._stepped.wait(FRAME_PATIENCE_S)
            if self._closing.is_set() or not (frame := self._shown):
                return {}
            overlay = self._line.vision.overlay()
            drawing = {**vars(overlay), "outlines": [vars(outline) for outline in overlay.outlines]}
            answer = {**drawing, "t": frame.t, "shape": frame.image.shape, "payload": frame.image.data}
            if self._line.vision.snapshot().frame is frame:  # the next step has not begun meanwhile
                break
        return answer

    def _teach(
        self, label: str | None = None, count: Annotated[int, Field(ge=1, le=1000)] = 30, stop: bool = False
    ) -> dict[str, Any]:
        """With no arguments, it says how the latest lesson stands."""
        if label is not None:
            if self._lesson and self._lesson.teaching:
                raise BeltsortError("A kind is being taught already.", "Stop that first.")
            since_t = self._shown.t - self._line.first_t if self._shown else 0.0
            self._lesson = LiveLesson(self._config.samples_dir, label, count, since_t)
        if not self._lesson:
            return {"teaching": False}
        if stop:
            self._lesson.stop()
        return self._lesson.progress()

    def _listen(self, address: str) -> None:
        host, port = split_address(address)
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, port), family=family)
        except OSError as error:
            why = "another program has that port" if error.errno == errno.EADDRINUSE else error.strerror
            self._warn(f"The page cannot listen on {address}: {why}.", "Choose another web.listen.")
            return
        host, port = listener.getsockname()[:2]
        bound = ipaddress.ip_address(host)
        self._on_loopback = bound.is_loopback and not self._config.web.names
        path = self._config.data_dir / TOKEN_FILE
        try:
            self._token = _token(path)
        except (OSError, ValueError) as error:
            if not self._on_loopback:  # there the line's own users can do without
                listener.close()
                self._warn(f"The page has no token: {error}.", f"Delete {path}, and a new one is made.")
                return
        if not self._on_loopback:
            log.info("The page's token is in %s.", path)
        host = socket.gethostname() if bound.is_unspecified else f"[{host}]" if bound.version == 6 else host
        self.url, self._listener, self.warning = f"http://{host}:{port}/", listener, None
        self.use(self._config)

    def _serve(self, address: str) -> None:
        while not self._listener:
            if self._closing.wait(RETRY_EVERY_S):
                return
            self._listen(address)
        clients = select.poll()
        clients.register(self._listener, select.POLLIN)
        while clients.poll() and not self._closing.is_set():
            self._server.run_and_rest(self._closing, [self._listener.fileno()])

    def _warn(self, cause: str, remedy: str) -> None:
        self.warning = Fault("page_down", cause, f"{remedy} Sorting goes on.", warning=True)


def _token(path: Path) -> str:
    if not path.exists() or not path.stat().st_size:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        path.chmod(0o600)
        path.write_text(secrets.token_urlsafe(18) + "\n")
    token = path.read_text("utf-8-sig").strip()
    if len(token) < SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
        raise ValueError(f"{path} must hold {SHORTEST_TOKEN} or more ASCII characters on one line")
    return token
