"""The application: the API, its docs and the page, behind one guard."""

import asyncio
import logging
import mimetypes
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from xstatic.pkg import leaflet

from overfly.agent import Agent
from overfly.core.errors import OverflyError
from overfly.server import chat, desk_opening, desk_routes, tasks
from overfly.server.guard import Guard
from overfly.server.orders import ORDERS
from overfly.server.replies import EXPECTED, Json, error_reply
from overfly.server.service import Service, Shared
from overfly.server.settings import Settings

_PAGE = Path(__file__).parent.parent / "web"
_SWEEP_S = 30

_log = logging.getLogger(__name__)

# Windows can map this to plain text, which browsers refuse to run.
mimetypes.add_type("text/javascript", ".js")


def create_app(agent: Agent, settings: Settings) -> FastAPI:
    """An ASGI application for one process."""
    app = FastAPIOffline(
        title="Overfly",
        version=version("overfly"),
        summary="Ask optical, SAR and infrared images in plain words.",
        redoc_url=None,
        lifespan=_lifespan,
        exception_handlers=dict.fromkeys((*EXPECTED, Exception), error_reply),
    )
    app.state.service = Service(agent, settings)
    upload_paths = {"/v1/images", *(f"/v1/{name}" for name in ORDERS)}
    app.add_middleware(Guard, settings=settings, upload_paths=upload_paths)
    for module in (chat, tasks, desk_opening, desk_routes):
        app.include_router(module.router)
    app.get("/health", tags=["Health"])(health)
    app.get("/", include_in_schema=False)(page)
    app.mount("/leaflet", StaticFiles(directory=leaflet.BASE_DIR))
    app.mount("/web", StaticFiles(directory=_PAGE))
    return app


async def health(service: Shared) -> Json:
    """Answers at once, and needs no key. `jobs` are waiting or running."""
    return {"status": "ok", "jobs": service.workers.jobs}


async def page() -> FileResponse:
    """The analyst's desk."""
    return FileResponse(_PAGE / "index.html")


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    service: Service = app.state.service
    threading.Thread(target=_warm_up, args=[service.agent], daemon=True).start()
    sweeping = asyncio.create_task(_keep_sweeping(service))
    try:
        yield
    finally:
        sweeping.cancel()
        service.close()


async def _keep_sweeping(service: Service) -> None:
    while True:
        await asyncio.sleep(_SWEEP_S)
        await asyncio.to_thread(service.sweep)


def _warm_up(agent: Agent) -> None:
    """Load the language model while the first visitor is still choosing an image."""
    try:
        agent.operations.engine  # noqa: B018
    except OverflyError as error:
        _log.warning("Only detection will work. %s", error)
