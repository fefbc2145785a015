"""Who may come in, and with how much. All of it is settled before a body is read."""

import base64
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from overfly.server.replies import error_reply
from overfly.server.settings import MAX_JSON_BYTES, MB, Settings, is_loopback

_POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
_INLINE = "; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
}


class Guard:
    """ASGI middleware: the key, other sites' requests, the queue's length and the body's size."""

    def __init__(self, app: ASGIApp, settings: Settings, upload_paths: Collection[str]) -> None:
        self._app, self._settings, self._upload_paths = app, settings, upload_paths
        self._admitted = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, send = Request(scope), _with_headers(send, scope["path"])
        try:
            if scope["path"] != "/health":
                _refuse_other_sites(request)
                self._identify(request)
            with self._place_in_queue(request):
                await self._app(scope, self._limited(request, receive), send)
        except HTTPException as refusal:
            await (await error_reply(request, refusal))(scope, receive, send)

    def _identify(self, request: Request) -> None:
        key = self._settings.api_key
        if key and not secrets.compare_digest(_offered_key(request), key.encode()):
            raise HTTPException(
                401, "Give the API key: as a bearer token, or in a browser as the password."
            )
        # Any site can point a name of its own at 127.0.0.1, and so pass for this one.
        if not key and not is_loopback(_hostname(request.headers.get("host", ""))):
            raise HTTPException(
                403, "With no API key, Overfly answers only as localhost. Use that, or set a key."
            )

    @contextmanager
    def _place_in_queue(self, request: Request) -> Iterator[None]:
        places = int(request.method in ("POST", "PUT", "PATCH"))
        if self._admitted + places > self._settings.queue:
            raise HTTPException(429, "Overfly's queue is full. Try again in a moment.")
        self._admitted += places
        try:
            yield
        finally:
            self._admitted -= places

    def _limited(self, request: Request, receive: Receive) -> Receive:
        """A body that declares too much is refused at once; any other, when it gets there."""
        limit, remedy = self._settings.max_upload_mb * MB, "Serve larger scenes with --folder."
        if limit > MAX_JSON_BYTES and request.scope["path"] not in self._upload_paths:
            limit, remedy = MAX_JSON_BYTES, "Upload a larger image as a file: see /docs."
        too_large = HTTPException(413, f"The request is over {limit // MB:,} MB. {remedy}")
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large
        received = 0

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise too_large
            return message

        return counting


def _refuse_other_sites(request: Request) -> None:
    """Browsers say where a request comes from. Another site may link to the page, and no more."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        is_link = request.method == "GET" and request.scope["path"] in ("/", "/docs")
        ours = is_link or site in ("same-origin", "none")
    else:
        ours = "origin" not in headers or headers["origin"].split("://")[-1] == headers.get("host")
    if not ours:
        raise HTTPException(403, "Overfly takes no requests from other web sites.")


def _offered_key(request: Request) -> bytes:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return value.strip().encode()
    try:
        return base64.b64decode(value).partition(b":")[2]
    except ValueError:
        return b""


def _hostname(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _with_headers(send: Send, path: str) -> Send:
    # Swagger UI starts from an inline script.
    policy = {"Content-Security-Policy": _POLICY + _INLINE * (path == "/docs")}

    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            headers.update(_HEADERS | policy)
            headers.setdefault("Cache-Control", "no-cache")
        await send(message)

    return sending
