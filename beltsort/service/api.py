"""What a running line can be asked, and its end of the Unix socket. `client` describes the wire.

Commands run on the asker's thread, never on the loop's.
"""

import inspect
import json
import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingUnixStreamServer
from typing import Any

from pydantic import ValidationError, validate_call

from beltsort import __version__
from beltsort.config import Config, choose_recipe
from beltsort.service.client import SOCKET_NAME, reset_faults, socket_address
from beltsort.service.readiness import fixed_while_running, runnable_setup, way_of_seeing
from beltsort.service.station import Change, Station
from edge.faults import Fault
from edge.vision.pipeline import Vision
from models.base.errors import BeltsortError

log = logging.getLogger(__name__)
Commands = Mapping[str, Callable[..., dict[str, Any]]]
MAX_REQUEST_BYTES = 65_536
MAX_CLIENTS = 64
CLIENT_PATIENCE_S = 5.0


class StationCommands:
    def __init__(self, station: Station) -> None:
        self._station = station
        self._changing = threading.Lock()

    def by_name(self) -> Commands:
        own = {"status": self.status, "reset": self.reset, "reload": self.reload, "recipe": self.recipe}
        return {**own, **self._station.page.commands}

    def status(self) -> dict[str, Any]:
        station, line = self._station, self._station.line
        config, model, margin_s = station.config, line.model, line.router.margin_s
        return {
            "state": self._state(),
            "faults": [asdict(fault) for fault in line.faults.active],
            "recipe": config.recipe,
            "recipes": config.recipe_names,
            "model": model.name if model else None,
            "labels": list(model.labels) if model else [],
            "gates": [{"name": gate.name, "takes": gate.takes} for gate in config.sorter.gates],
            "speed_mm_s": line.speed_mm_s,
            "margin_ms": None if margin_s is None else round(margin_s * 1000, 1),
            **station.tally.figures(),
            "page": station.page.url,
            "version": __version__,
            "pid": os.getpid(),
        }

    def reset(self) -> dict[str, Any]:
        return reset_faults(self._station.line.faults)

    def reload(self) -> dict[str, Any]:
        """A refusal stays on show as a warning, since the next start would read the same files."""
        faults = self._station.line.faults
        with self._changing:
            try:
                self._change_to(self._station.config.read_again(self._station.config.recipe))
            except Exception as error:
                cause = " ".join(str(error).split()).rstrip(".") + "."
                remedy = "The line runs on as before. Mend that, then: beltsort reload"
                faults.follow("reload", [Fault("reload_refused", cause, remedy, warning=True)])
                raise
            model = self._station.line.model
            return {"recipe": self._station.config.recipe, "model": model.name if model else None}

    def recipe(self, name: str | None = None) -> dict[str, Any]:
        answer = {}
        if name is not None:
            with self._changing:
                answer["changed"] = name != self._station.config.recipe
                self._change_to(self._station.config.read_again(name))
        return {**answer, "recipe": self._station.config.recipe, "recipes": self._station.config.recipe_names}

    def _state(self) -> str:
        station = self._station
        if station.line.faults.stopping:
            return "fault"
        if station.frame is None:
            return "starting"
        if station.line.vision.snapshot().learning:
            return "learning"
        return "sorting" if station.config.sorter.gates else "counting"

    def _change_to(self, config: Config) -> None:
        """All that can fail or take time happens here, before the loop sees any of it."""
        station, setup = self._station, runnable_setup(config)
        before, after = fixed_while_running(station.config, station.setup), fixed_while_running(config, setup)
        if changed := [name for name in before if before[name] != after[name]]:
            raise BeltsortError(
                f"A change to {' and '.join(changed)} needs a restart.",
                "Restart the line; for a service: sudo systemctl restart beltsort@NAME",
            )
        relearn = way_of_seeing(config, setup) != way_of_seeing(station.config, station.setup)
        if station.frame:
            Vision(setup.geometry, config.segmentation).see(station.frame)  # does it fit this camera?
        if config.recipe != station.config.recipe:
            choose_recipe(config.data_dir, config.recipe)
        station.change(Change(config, setup, relearn))
        station.page.use(config)
        station.line.faults.follow("reload", [])
        log.info("Now on recipe %s, model %s.", config.recipe, setup.model.name if setup.model else "none")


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
