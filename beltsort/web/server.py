"""The process that serves the page, on a listening socket that the line hands it."""

import logging
import os
import socket
import sys
import threading

import uvicorn

from beltsort.web.app import Site
from beltsort.web.child import Parent
from beltsort.web.guard import Guard

MOST_CONNECTIONS = 500
IDLE_S = 600
"""After so long with no request it ends, and gives its memory back. The next client starts it again."""


def main() -> None:
    line = Parent()
    config, token = next(line.values)
    site = Site(config)
    answered = -1

    async def end_if_idle() -> None:
        nonlocal answered
        server.should_exit = answered == server.server_state.total_requests and not site.is_training
        answered = server.server_state.total_requests

    def serve() -> None:
        try:
            server.run([socket.socket(fileno=int(sys.argv[1]))])
        except Exception:
            logging.exception("The page's server failed")
        finally:
            os._exit(0)

    settings = uvicorn.Config(
        Guard(site.app, token, config.web.names),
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
    for value in line.values:
        if value is None:
            break
        site.config, _ = value
    os._exit(0)  # no client is waited for


if __name__ == "__main__":
    main()
