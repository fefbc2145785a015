"""JSON, server-sent events, and errors in OpenAI's shape."""

import json
import logging
from collections.abc import AsyncIterator
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from overfly.core.errors import InputError, OverflyError, SetupError

Json = dict[str, Any]
EXPECTED = (OverflyError, HTTPException, RequestValidationError, ClientDisconnect)

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}
_HEADERS = {
    # Browsers then ask for the key themselves, and send it with every later request.
    401: {"WWW-Authenticate": 'Basic realm="Overfly"'},
    429: {"Retry-After": "2"},
    500: {"x-should-retry": "false"},
    503: {"x-should-retry": "false"},
}

_log = logging.getLogger(__name__)


def json_reply(body: Any, status: int = 200) -> Response:
    """Escaped to ASCII, since a user's text may hold what UTF-8 cannot."""
    return Response(json.dumps(body), status, _HEADERS.get(status), "application/json")


def event_stream(events: AsyncIterator[Json]) -> Response:
    """Server-sent events, ending as OpenAI's do. A failure on the way is the last event."""

    async def lines() -> AsyncIterator[str]:
        try:
            async for event in events:
                yield f"data: {json.dumps(event)}\n\n"
        except Exception as error:
            if not isinstance(error, EXPECTED):
                _log.exception("A streamed request failed.")
            yield f"data: {json.dumps(_describe(error)[0])}\n\n"
        yield "data: [DONE]\n\n"

    # A proxy must not hold events back.
    return StreamingResponse(lines(), 200, {"X-Accel-Buffering": "no"}, "text/event-stream")


async def error_reply(_: Request, error: Exception) -> Response:
    """The response to any exception."""
    return json_reply(*_describe(error))


def _describe(error: Exception) -> tuple[Json, int]:
    param = None
    match error:
        case InputError():
            status, message = 400, str(error)
        case SetupError():
            status, message = 503, str(error)
        case HTTPException():
            status, message = error.status_code, error.detail
        case RequestValidationError():
            status, (param, message) = 400, _first_fault(error)
        case ClientDisconnect():
            status, message = 499, "The client left."
        case _:
            status, message = 500, "Overfly failed on this request. The server's log says why."
    kind = _TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
    details = {"message": message, "type": kind, "param": param, "code": _CODES.get(status)}
    return {"error": details}, status


def _first_fault(error: RequestValidationError) -> tuple[str | None, str]:
    fault = error.errors()[0]
    # Where JSON does not parse, the place after `body` is an offset.
    if len(fault["loc"]) < 2 or not isinstance(fault["loc"][1], str):
        return None, "The body must be a JSON object, sent as application/json. See /docs."
    param = ".".join(map(str, fault["loc"][1:]))
    return param, f"{param}: {fault['msg'].removeprefix('Value error, ')}. See /docs."
