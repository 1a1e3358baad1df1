"""Who may read and command the line over HTTP."""

import hmac
import ipaddress
import re
import socket

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from beltsort.config import Config
from beltsort.web.accounts import is_own_user

HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::\d+)?", re.ASCII)
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def refusal(status: int, cause: str, remedy: str) -> Response:
    return JSONResponse({"error": cause, "remedy": remedy}, status)


class Guard:
    """The token travels in a header: a browser would hand a cookie to every port of the box."""

    def __init__(self, app: ASGIApp, config: Config, token: str | None, on_loopback: bool) -> None:
        self._app = app
        self._token, self._on_loopback = token, on_loopback
        self._names = {name.lower() for name in config.web.names}
        self._data_dir = config.data_dir

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        admitted = self._has_token(headers) or (self._on_loopback and self._admits_locally(scope))

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
                if not admitted and scope["path"] == "/" and message["status"] == 200:
                    message["status"] = 401  # the empty page, which asks for the token
                if message["status"] == 401:
                    MutableHeaders(scope=message)["WWW-Authenticate"] = "Bearer"
            await send(message)

        await (self._refuse(scope, headers, admitted) or self._app)(scope, receive, send_guarded)

    def _refuse(self, scope: Scope, headers: Headers, admitted: bool) -> Response | None:
        host = headers.get("host", "").lower()
        if not self._is_our_name(host):  # a website can point its own name at this box
            return refusal(403, "This line does not go by that name.", "Use its address, or see web.names.")
        is_asset = scope["method"] in ("GET", "HEAD") and (
            scope["path"] == "/" or scope["path"].startswith("/static/")
        )
        origin = headers.get("origin")
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") or (
            origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}")
        )
        if is_foreign and not (is_asset and origin is None):  # a link to the page is fine
            return refusal(403, "Another website may not use this line.", "Open the line's own page.")
        if not admitted and not is_asset:
            remedy = "Send `Authorization: Bearer TOKEN`. The token is in the file web-token in data_dir."
            remedy += " An account in the line's group needs none." * self._on_loopback
            return refusal(401, "This needs the line's token.", remedy)
        return None

    def _admits_locally(self, scope: Scope) -> bool:
        """Any account of this machine may watch. Only the line's own may change it with no token."""
        only_reads = scope["method"] in ("GET", "HEAD") or scope["path"] == "/api/status"
        ends = scope.get("client"), scope.get("server")
        return only_reads or (all(ends) and is_own_user(scope["client"], scope["server"], self._data_dir))

    def _has_token(self, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        return self._token is not None and (
            scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), self._token.encode())
        )

    def _is_our_name(self, host: str) -> bool:
        found = HOST.fullmatch(host)
        if not found:
            return False
        name = found[1] or found[2]
        try:
            return ipaddress.ip_address(name).is_loopback or not self._on_loopback
        except ValueError:
            is_host_name = name.split(".")[0] == socket.gethostname().split(".")[0].lower()
            return name == "localhost" or (not self._on_loopback and (is_host_name or name in self._names))
