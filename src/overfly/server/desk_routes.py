"""Work on an open image: its tiles, its tasks as streams of events, its boxes and downloads."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, HTTPException, Query, Request, Response
from pydantic import Field

from overfly.core.modality import Modality
from overfly.server import tiles
from overfly.server.desk import Desk
from overfly.server.desk_boxes import Boxes, BoxFormat, FlightFormat, boxes_file, flight_file
from overfly.server.orders import ORDERS, Decide, Order
from overfly.server.replies import Json, event_stream, json_reply
from overfly.server.service import Service, Shared
from overfly.server.settings import MAX_IMAGES
from overfly.server.workers import Job

router = APIRouter(prefix="/v1/images/{image_id}", tags=["Open images"])

_EVENTS = "Server-sent events: any `progress` and `text`, then a `result` or an `error`."


class DecideOverViews(Decide):
    """Steps from one pose to another, past what some open images show."""

    views: list[str] = Field([], max_length=MAX_IMAGES, description="Their ids, in order.")


async def _desk(image_id: str, service: Shared) -> Desk:
    if desk := service.desks.get(image_id):
        return desk
    raise HTTPException(404, "That image is no longer open. Open it again.")


Opened = Annotated[Desk, Depends(_desk)]
Coordinate = Annotated[float, Query(gt=-1e8, lt=1e8)]


@router.get("")
def describe_image(desk: Opened) -> Response:
    """What `overfly info` says of it, and the classes that can be found in it."""
    return json_reply(desk.describe())


@router.patch("")
async def set_modality(
    modality: Annotated[Modality, Body(embed=True)], desk: Opened, request: Request, service: Shared
) -> Response:
    """Take it for another modality. Its conversation and boxes start afresh."""
    await service.workers.result(request, lambda _: desk.reopen(modality))
    return json_reply(desk.describe())


@router.delete("", status_code=204)
def close_image(desk: Opened, service: Shared) -> None:
    """Delete it from the server."""
    service.desks.drop(desk.id)


@router.get("/tiles/{level}/{column}/{row}")
def get_tile(level: int, column: int, row: int, desk: Opened) -> Response:
    """A square of 512 px. Level 0 is full detail, and each level above halves it."""
    return tiles.tile(desk.scene, level, column, row)


@router.get("/thumbnail")
def get_thumbnail(desk: Opened) -> Response:
    """The whole image, very small."""
    return tiles.thumbnail(desk.scene)


@router.get("/place")
def locate_pixel(x_px: Coordinate, y_px: Coordinate, desk: Opened) -> Json:
    """A pixel's longitude and latitude, and its width on the ground. Null where unknown."""
    return desk.locate((x_px, y_px))


@router.post("/boxes", response_description=_EVENTS)
async def scan(desk: Opened, request: Request, service: Shared) -> Response:
    """The boxes that every count rests on. The image is scanned if it has not been."""
    return _stream(request, service, desk.boxes)


@router.put("/boxes")
async def correct_boxes(body: Boxes, desk: Opened, request: Request, service: Shared) -> Response:
    """Replace those boxes. Later answers use the new ones."""
    return json_reply(
        await service.workers.result(request, lambda job: desk.boxes(job, body.on(desk.scene)))
    )


@router.post("/objects.{kind}")
def download_boxes(kind: BoxFormat, body: Boxes, desk: Opened, service: Shared) -> Response:
    """Some boxes as a file. `json` is COCO, which `overfly finetune` reads."""
    return boxes_file(desk.scene, body.on(desk.scene), kind, service.scratch)


@router.get("/flights/{flight_id}.{kind}")
def download_flight(flight_id: str, kind: FlightFormat, desk: Opened, service: Shared) -> Response:
    """The flight of an earlier answer as a file."""
    if flight_id not in desk.flights:
        raise HTTPException(404, "That flight is no longer kept. Ask for it again.")
    return flight_file(desk.flights[flight_id], kind, service.scratch)


def _stream(request: Request, service: Service, work: Callable[[Job], Json]) -> Response:
    events = service.workers.events(request, work)
    return event_stream({event.kind: event.value} async for event in events)


def _add_endpoint(name: str, order: type[Order]) -> None:
    body_type: Any = order

    async def endpoint(
        body: body_type, desk: Opened, request: Request, service: Shared
    ) -> Response:
        views = [await _desk(view, service) for view in getattr(body, "views", ())]
        return _stream(request, service, lambda job: desk.answer(body, job, views))

    words: Json = {"description": order.__doc__, "response_description": _EVENTS}
    router.post(f"/{name}", name=f"stream_{name}", **words)(endpoint)


for _name, _order in (ORDERS | {"decide": DecideOverViews}).items():
    _add_endpoint(_name, _order)
