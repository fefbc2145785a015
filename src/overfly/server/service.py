"""What the endpoints of one server share."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends, Request

from overfly.agent import Agent
from overfly.server.settings import Settings
from overfly.server.shelf import Shelf
from overfly.server.workers import Workers

if TYPE_CHECKING:
    from overfly.server.chat_thread import Chat
    from overfly.server.desk import Desk

DESK_IDLE_S = 3600
_CHAT_IDLE_S = 900


class Service:
    """The model, the workers, the open images and the recent chats."""

    def __init__(self, agent: Agent, settings: Settings) -> None:
        self.agent, self.settings = agent, settings
        self.workers = Workers()
        self.desks: Shelf[Desk] = Shelf(DESK_IDLE_S)
        self.chats: Shelf[Chat] = Shelf(_CHAT_IDLE_S)
        self._scratch = tempfile.TemporaryDirectory(prefix="overfly-", ignore_cleanup_errors=True)

    @property
    def scratch(self) -> Path:
        """A folder that only the server's user can read."""
        return Path(self._scratch.name)

    def sweep(self) -> None:
        """Forget what has lain idle."""
        self.desks.sweep()
        self.chats.sweep()

    def close(self) -> None:
        """Stop working, and delete every upload."""
        self.workers.close()
        self._scratch.cleanup()


async def _service(request: Request) -> Service:
    return request.app.state.service


Shared = Annotated[Service, Depends(_service)]
