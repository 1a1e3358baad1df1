"""The line's end of the Unix socket. `client.py` describes the wire."""

import inspect
import json
import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingUnixStreamServer
from typing import Any

from pydantic import ValidationError, validate_call

from beltsort.service.client import SOCKET_NAME, socket_address
from models.base.errors import BeltsortError

Commands = Mapping[str, Callable[..., dict[str, Any]]]
MAX_REQUEST_BYTES = 65_536
MAX_CLIENTS = 64
CLIENT_PATIENCE_S = 5.0

log = logging.getLogger(__name__)


@contextmanager
def serve_commands(data_dir: Path, commands: Commands) -> Iterator[None]:
    """Answers each client on a thread of its own. The caller owns `data_dir`, so an old socket is stale."""
    path = data_dir / SOCKET_NAME
    path.unlink(missing_ok=True)
    with socket_address(data_dir) as address:
        server = _Server(address, commands)
    with server:
        path.chmod(0o660)
        threading.Thread(target=server.serve_forever, args=(None,), name="control", daemon=True).start()
        try:
            yield
        finally:
            server.socket.shutdown(socket.SHUT_RDWR)  # wakes the thread, which otherwise never polls
            server.shutdown()
            server.see_clients_out()
            with suppress(OSError):  # the disk may have turned read-only
                path.unlink()


class _Server(ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = MAX_CLIENTS

    def __init__(self, address: str, commands: Commands) -> None:
        super().__init__(address, _Handler)
        self.commands = {name: validate_call(function) for name, function in commands.items()}
        self._seats = threading.Semaphore(MAX_CLIENTS)

    def see_clients_out(self) -> None:
        """A thread that is inside a library while Python exits would crash the process."""
        give_up_t = time.monotonic() + CLIENT_PATIENCE_S
        for _ in range(MAX_CLIENTS):
            self._seats.acquire(timeout=max(give_up_t - time.monotonic(), 0))

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._seats.acquire(timeout=CLIENT_PATIENCE_S)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with suppress(OSError):  # the client left, or never spoke
                super().finish_request(request, client_address)
        finally:
            self._seats.release()


class _Handler(StreamRequestHandler):
    timeout = CLIENT_PATIENCE_S
    server: _Server

    def handle(self) -> None:
        request = self.rfile.readline(MAX_REQUEST_BYTES)
        try:
            answer = dict(_obey(request, self.server.commands))
        except BeltsortError as error:
            answer = {"error": error.cause, "remedy": error.remedy}
        except OSError as error:
            answer = {"error": str(error), "remedy": "Check the path, its permissions and the free space."}
        except Exception as error:
            log.exception("A command failed")
            answer = {"error": f"The command failed: {error!r}.", "remedy": "The line's log has the details."}
        payload = answer.pop("payload", None)
        if payload is not None:
            answer["payload_bytes"] = memoryview(payload).nbytes
        self.wfile.write(json.dumps(answer).encode() + b"\n")
        if payload is not None:
            self.wfile.write(payload)


def _obey(request: bytes, commands: Commands) -> dict[str, Any]:
    try:
        arguments = json.loads(request)
        name = arguments.pop("command")
        command = commands[name]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise BeltsortError(
            "That is no command.",
            f'Send one line such as {{"command": "status"}}. The commands are {", ".join(commands)}.',
        ) from error
    try:
        return command(**arguments)
    except ValidationError as error:
        mistakes = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        takes = ", ".join(inspect.signature(command).parameters) or "no arguments"
        raise BeltsortError(f"`{name}` got bad arguments. {mistakes}.", f"It takes {takes}.") from error
