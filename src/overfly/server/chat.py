"""`/v1/models` and `/v1/chat/completions`, as OpenAI's clients use them."""

import secrets
import time
from collections.abc import AsyncIterator

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool

from overfly.server.chat_request import MODALITY_MODELS, MODEL, PAPER_MODEL, ChatRequest
from overfly.server.chat_thread import NO_IMAGE, Reply, reply_to
from overfly.server.replies import Json, event_stream, json_reply
from overfly.server.service import Service, Shared
from overfly.server.workers import Event

router = APIRouter(prefix="/v1", tags=["OpenAI"])

_MODELS = {
    name: {"id": name, "object": "model", "created": int(time.time()), "owned_by": MODEL}
    for name in (MODEL, *MODALITY_MODELS, PAPER_MODEL)
}


@router.get("/models")
async def list_models() -> Json:
    """One model under several names: as it is, with the modality given, and in the paper's way."""
    return {"object": "list", "data": list(_MODELS.values())}


@router.get("/models/{name}")
async def get_model(name: str) -> Json:
    """One entry of the list."""
    if name not in _MODELS:
        raise HTTPException(404, f"There is no such model. Use {', '.join(_MODELS)}.")
    return _MODELS[name]


@router.post("/chat/completions")
async def complete_chat(body: ChatRequest, request: Request, service: Shared) -> Response:
    """Answer the user's last message. Boxes and waypoints come in the extra field `overfly`."""
    events = _events(body, request, service)
    head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time())}
    head["model"] = body.model
    if body.stream:
        # The status line waits for the first words, so that bad input is still a 400.
        first = await anext(events)
        with_usage = bool(body.stream_options and body.stream_options.include_usage)
        return event_stream(_chunks(head, first, events, with_usage))
    reply: Reply = [event async for event in events][-1].value
    message = {"role": "assistant", "content": reply.text, "refusal": None}
    choices = _choices({"message": message}, reply)
    ending = {"choices": choices, "usage": _usage(reply), "overfly": reply.answer}
    return json_reply(head | {"object": "chat.completion"} | ending)


async def _events(body: ChatRequest, request: Request, service: Service) -> AsyncIterator[Event]:
    """Pieces of text, then the reply. A request with no image, as for a title, takes no worker."""
    turns = await run_in_threadpool(body.turns)
    if not any(turn.pictures for turn in turns):
        yield Event("text", NO_IMAGE)
        yield Event("result", Reply(NO_IMAGE))
        return
    async for event in service.workers.events(
        request, lambda job: reply_to(service, body, turns, job)
    ):
        if event.kind != "progress" and event.value:
            yield event


async def _chunks(
    head: Json, event: Event, events: AsyncIterator[Event], with_usage: bool
) -> AsyncIterator[Json]:
    head = head | {"object": "chat.completion.chunk"} | ({"usage": None} if with_usage else {})
    yield head | {"choices": _choices({"delta": {"role": "assistant", "content": ""}})}
    while event.kind == "text":
        yield head | {"choices": _choices({"delta": {"content": event.value}})}
        event = await anext(events)
    reply: Reply = event.value
    yield head | {"choices": _choices({"delta": {}}, reply), "overfly": reply.answer}
    if with_usage:
        yield head | {"choices": [], "usage": _usage(reply)}


def _choices(content: Json, finished: Reply | None = None) -> list[Json]:
    reason = finished and ("length" if finished.cut_short else "stop")
    return [{"index": 0, **content, "logprobs": None, "finish_reason": reason}]


def _usage(reply: Reply) -> Json:
    return {
        "prompt_tokens": reply.prompt_tokens,
        "completion_tokens": reply.completion_tokens,
        "total_tokens": reply.prompt_tokens + reply.completion_tokens,
    }
