"""Listen on an address until stopped."""

import logging
import socket

import uvicorn

from overfly.agent import Agent
from overfly.core.errors import InputError
from overfly.server.app import create_app
from overfly.server.settings import Settings

_GRACE_S = 3

_log = logging.getLogger(__name__)


def serve(agent: Agent, settings: Settings) -> None:
    """Serve the page and the API. Port 0 takes any that is free."""
    is_v6 = ":" in settings.host
    family = socket.AF_INET6 if is_v6 else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=512)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {settings.host}, port {settings.port}: {error.strerror}. "
            "Choose another --port or --host."
        ) from error
    # Accepted sockets inherit this. Without it, each small reply waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # There is no access log, since the path of an open image is its secret.
    config = uvicorn.Config(
        create_app(agent, settings),
        log_level="warning",
        ws="none",
        timeout_graceful_shutdown=_GRACE_S,
    )
    host = f"[{settings.host}]" if is_v6 else settings.host
    url = f"http://{host}:{listener.getsockname()[1]}"
    _log.info("Overfly is at %s, and its API at %s/v1. Press Ctrl+C to stop.", url, url)
    if settings.api_key:
        _log.info("In a browser, give any user name, and the API key as the password.")
    uvicorn.Server(config).run([listener])
