"""The three ways to open an image: an upload, the demo scene, and the operator's folder."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, HTTPException, Request, Response, UploadFile

from overfly.core.errors import InputError
from overfly.imagery.scene import Scene
from overfly.imagery.simulate import write_harbour
from overfly.imagery.sources import list_images
from overfly.server.desk import Desk
from overfly.server.replies import Json, json_reply
from overfly.server.service import Service, Shared
from overfly.server.uploads import SIDECARS, Uploads, with_sidecars
from overfly.server.workers import Job

router = APIRouter(prefix="/v1", tags=["Open images"])

_DEMO = "simulated-harbour.tif"


@router.get("/limits")
async def upload_limits(service: Shared) -> Json:
    """The largest upload, and the endings of the files that may come with an image."""
    return {"max_upload_mb": service.settings.max_upload_mb, "sidecars": SIDECARS}


@router.post("/images")
async def upload_image(image: list[UploadFile], request: Request, service: Shared) -> Response:
    """Keep an image open, with any world file or .prj of it. Only its `id` leads to it."""
    (file, sidecars), *others = with_sidecars(image)
    if others:
        raise InputError("Open one image at a time.")
    return await _open(request, service, file.name, lambda own: own.save(file, sidecars))


@router.post("/images/demo")
async def open_demo(request: Request, service: Shared) -> Response:
    """Open a simulated SAR scene of a harbour."""

    def write(uploads: Uploads) -> Path:
        write_harbour(uploads.folder / _DEMO)
        return uploads.folder / _DEMO

    return await _open(request, service, _DEMO, write)


@router.get("/folder")
def list_folder(service: Shared) -> Response:
    """The images in the folder that `--folder` names."""
    return json_reply({"names": list(_offered(service))})


@router.post("/folder")
async def open_from_folder(
    name: Annotated[str, Body(embed=True)], request: Request, service: Shared
) -> Response:
    """Open one of those. The name is looked up in the list, and never used as a path."""

    def look_up(_: Uploads) -> Path:
        if path := _offered(service).get(name):
            return path
        raise HTTPException(404, "The server has no such image. GET /v1/folder lists them.")

    return await _open(request, service, None, look_up)


async def _open(
    request: Request, service: Service, name: str | None, place: Callable[[Uploads], Path]
) -> Response:
    def work(job: Job) -> Json:
        with ExitStack() as on_failure:
            uploads = Uploads(service.scratch)
            on_failure.callback(uploads.close)
            desk = Desk(service, Scene.open(place(uploads), name=name), uploads)
            # Nobody could close an image whose client has left without its id.
            job.progress("Opening", 1, 1)
            if not service.desks.put(desk.id, desk):
                raise HTTPException(429, "Too many images are open. Close one, or try later.")
            on_failure.pop_all()
        return desk.describe()

    return json_reply(await service.workers.result(request, work))


def _offered(service: Service) -> dict[str, Path]:
    if (folder := service.settings.folder) is None:
        return {}
    try:
        paths = map(Path, list_images([folder]))
    except InputError:  # It holds no image yet.
        return {}
    return {path.relative_to(folder).as_posix(): path for path in paths}
