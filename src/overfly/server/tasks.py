"""One endpoint for each task: upload an image, and get the line that `--json` prints."""

from contextlib import ExitStack, closing
from dataclasses import MISSING, fields
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response, UploadFile
from pydantic import BaseModel, Field, create_model

from overfly.conversation import Conversation
from overfly.core.answer import Answer
from overfly.core.errors import InputError
from overfly.core.modality import Modality
from overfly.core.pose import Waypoint
from overfly.imagery.scene import Scene
from overfly.server.desk_boxes import Row
from overfly.server.orders import ORDERS, Ask, Decide, Order, Plan
from overfly.server.replies import Json, json_reply
from overfly.server.service import Service, Shared
from overfly.server.uploads import File, Uploads, with_sidecars
from overfly.server.workers import Job

router = APIRouter(prefix="/v1", tags=["Tasks"])

_AS_JSON = {"detections": list[Row] | None, "waypoints": list[Waypoint] | None, "plan": Json | None}
_ANSWER_FIELDS: dict[str, Any] = {
    field.name: (_AS_JSON.get(field.name, field.type), ... if field.default is MISSING else None)
    for field in fields(Answer)
}
_ANSWER = create_model("Answer", **_ANSWER_FIELDS)


class Images(BaseModel):
    """The part of a form that every task has."""

    image: list[UploadFile] = Field(description="The image, and any world file or .prj of it.")
    modality: Modality | None = Field(None, description="If it is not recognised.")
    bands: str | None = Field(None, description="One band or three: `4,3,2`, `VH`.")
    paper: bool | None = Field(None, description="Let the language model write the whole answer.")


def _answer(service: Service, form: Any, job: Job) -> Json:
    """The uploads are deleted before the answer is sent."""
    groups = with_sidecars(form.image)
    if len(groups) > 1 and not isinstance(form, Ask | Decide):
        raise InputError(f"This task takes one image, not {len(groups)}. Send one at a time.")
    with ExitStack() as held:
        uploads = held.enter_context(closing(Uploads(service.scratch)))
        scenes = []
        for image, sidecars in groups:
            path = uploads.save(image, sidecars)
            scenes.append(
                held.enter_context(Scene.open(path, form.modality, form.bands, image.name))
            )
        paper = service.agent.paper if form.paper is None else form.paper
        conversation = Conversation(service.agent.operations, scenes, paper)
        if dsm := getattr(form, "dsm", None):
            return form.run(conversation, job, dsm=uploads.save(File.of(dsm), stem="dsm")).to_json()
        return form.run(conversation, job).to_json()


def _add_endpoint(name: str, order: type[Order]) -> None:
    surface: Any = {"dsm": (UploadFile | None, None)} if order is Plan else {}
    model = create_model(f"{order.__name__}Form", __base__=(order, Images), **surface)
    form_type: Any = Annotated[model, Form(media_type="multipart/form-data")]

    async def endpoint(form: form_type, request: Request, service: Shared) -> Response:
        return json_reply(
            await service.workers.result(request, lambda job: _answer(service, form, job))
        )

    router.post(f"/{name}", name=name, description=order.__doc__, response_model=_ANSWER)(endpoint)


for _name, _order in ORDERS.items():
    _add_endpoint(_name, _order)
