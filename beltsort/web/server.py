"""The process that serves the page, on a listening socket that the line hands it."""

import os
import socket
import sys
import threading

import uvicorn

from beltsort.web.app import Site
from beltsort.web.child import Parent
from beltsort.web.guard import Guard

MOST_CONNECTIONS = 500


def main() -> None:
    line = Parent()
    config, token = next(line.values)
    site = Site(config)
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
    )
    listener = socket.socket(fileno=int(sys.argv[1]))
    threading.Thread(target=uvicorn.Server(settings).run, args=([listener],), daemon=True).start()
    for value in line.values:
        if value is None:
            break
        site.config, _ = value
    os._exit(0)  # no client is waited for


if __name__ == "__main__":
    main()
