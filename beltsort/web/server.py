"""The process that serves the page, and its routes: `/api` is the line's own socket, `/page` the rest."""

import asyncio
import json
import logging
import os
import socket
import sys
import threading
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import uvicorn
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from beltsort.config import Config
from beltsort.service.client import NotRunning, ask
from beltsort.web.guard import Guard, refusal
from beltsort.web.metrics import Metrics
from beltsort.web.shared import NoAnswer, Shared
from edge.child import parent
from edge.journal.reader import JournalReader
from models.base.errors import BeltsortError

if TYPE_CHECKING:
    from beltsort.web.actions import PageActions

STATIC = Path(__file__).parent / "static"
MAX_BODY_BYTES = 60_000
STUCK_AFTER_S = 5.0
COMMAND_GAP_S = 0.05
"""With two at a time, the line gets at most 40 commands a second, whatever clients do."""
MOST_CONNECTIONS = 500
IDLE_S = 600
"""After so long with no request it ends, and gives its memory back. The next client starts it again."""


class Site:
    def __init__(self, config: Config) -> None:
        self.config = config
        self._status = Shared(partial(ask, config.data_dir, "status"), 0.25)
        self._turns = asyncio.Semaphore(2)
        routes = [
            Route("/", lambda _: FileResponse(STATIC / "index.html")),
            Mount("/static", StaticFiles(directory=STATIC)),
            Route("/healthz", self._health),
            Route("/metrics", self._metrics),
            Route("/api/status", self._show_status, methods=["GET", "POST"]),
            Route("/api/{name}", self._command_line, methods=["POST"]),
            Route("/page/{name}", self._show_actions),
            Route("/page/{name}", self._command_actions, methods=["POST"]),
        ]
        mistakes = (BeltsortError, HTTPException, ValidationError, OSError, ClientDisconnect)
        self.app = Starlette(routes=routes, exception_handlers=dict.fromkeys(mistakes, _explain))

    @cached_property
    def _actions(self) -> PageActions:
        from beltsort.web.actions import (
            PageActions,  # a line that only Prometheus looks at does without OpenCV
        )

        return PageActions(lambda: self.config)

    @property
    def is_training(self) -> bool:
        return "_actions" in vars(self) and self._actions.training.progress()["running_s"] is not None

    async def _show_status(self, _: Request) -> Response:
        return JSONResponse(await self._status.get())

    async def _health(self, _: Request) -> Response:
        status = await self._status.get()
        state = "stuck" if status["loop_age_s"] > STUCK_AFTER_S else status["state"]
        answer = {"state": state, "faults": [fault["name"] for fault in status["faults"]]}
        return JSONResponse(answer, 503 if state in ("stuck", "fault") else 200)

    async def _metrics(self, _: Request) -> Response:
        metrics = Metrics(await self._status.get(), await asyncio.to_thread(self._mqtt_backlog))
        return Response(metrics.text(), media_type="text/plain; version=0.0.4")

    def _mqtt_backlog(self) -> int | None:
        if not self.config.mqtt.host:
            return None
        try:
            with JournalReader(self.config.journal_dir) as journal:
                return journal.last_seq("parts") - journal.published_seq("parts")
        except BeltsortError:
            return None  # the line has a warning for it, which the metrics must still show

    async def _command_line(self, request: Request) -> Response:
        name = request.path_params["name"]
        if name == "frame":  # its answer is not JSON
            raise HTTPException(404)
        return await self._obey(partial(ask, self.config.data_dir, name), request)

    async def _show_actions(self, request: Request) -> Response:
        return JSONResponse(await _named(self._actions.questions, request)(**request.query_params))

    async def _command_actions(self, request: Request) -> Response:
        return await self._obey(_named(self._actions.commands, request), request)

    async def _obey(self, command: Callable[..., Any], request: Request) -> Response:
        arguments = await _arguments(request)
        async with self._turns:
            try:
                return JSONResponse(await asyncio.to_thread(partial(command, **arguments)))
            finally:
                self._status.forget()
                if "_actions" in vars(self):
                    self._actions.setup.forget()
                await asyncio.sleep(COMMAND_GAP_S)


def _named(functions: dict[str, Callable[..., Any]], request: Request) -> Callable[..., Any]:
    if request.path_params["name"] not in functions:
        raise HTTPException(404)
    return functions[request.path_params["name"]]


async def _arguments(request: Request) -> dict[str, Any]:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413)
    try:
        return {**json.loads(body.strip() or "{}")}
    except (ValueError, TypeError, RecursionError) as error:
        raise BeltsortError("The body is not a JSON object.", 'Send one such as {"name": "m6"}.') from error


def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, BeltsortError):
        return refusal(503 if isinstance(error, NotRunning | NoAnswer) else 400, error.cause, error.remedy)
    if isinstance(error, HTTPException):
        return refusal(error.status_code, f"{error.detail}.", "docs/page.md describes the API.")
    if isinstance(error, OSError):
        return refusal(500, f"{error}.", "Check the path, its permissions and the free space.")
    return refusal(400, "The request is cut short, or has bad arguments.", "Reload the page.")


def main() -> None:
    line = parent()
    config, token, on_loopback = next(line.receive(wait=True))
    site = Site(config)
    answered = -1

    async def end_if_idle() -> None:
        nonlocal answered
        server.should_exit = answered == server.server_state.total_requests and not site.is_training
        answered = server.server_state.total_requests

    def serve() -> None:
        try:
            server.run([socket.socket(fileno=int(sys.argv[2]))])
        except Exception:
            logging.exception("The page's server failed")
        finally:
            os._exit(0)

    settings = uvicorn.Config(
        Guard(site.app, config, token, on_loopback),
        log_config=None,
        log_level="error",  # what broken clients send must not flood the line's log
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        limit_concurrency=MOST_CONNECTIONS,
        timeout_graceful_shutdown=1,
        callback_notify=end_if_idle,
        timeout_notify=IDLE_S,
    )
    server = uvicorn.Server(settings)
    threading.Thread(target=serve, daemon=True).start()
    for value in line.receive(wait=True):
        if value is None:
            break
        site.config, *_ = value
    os._exit(0)  # no client is waited for


if __name__ == "__main__":
    main()
