"""`overfly ask` and `overfly chat`."""

import json
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from overfly.cli.options import (
    BandsOption,
    ImageArgument,
    ImagesArgument,
    JsonOption,
    ModalityOption,
    ModelOption,
    PaperOption,
    RegionOption,
    split_box,
    split_numbers,
)
from overfly.cli.output import note, print_answer, working
from overfly.core.errors import InputError
from overfly.core.progress import Progress

if TYPE_CHECKING:
    from overfly.conversation import Conversation
    from overfly.core.arrays import Box

_FAREWELLS = ("exit", "quit", "/exit", "/quit")


def ask(
    image: ImageArgument,
    question: Annotated[str, typer.Argument(metavar="QUESTION", help="Anything, in plain words.")],
    region: RegionOption = None,
    modality: ModalityOption = None,
    bands: BandsOption = None,
    model: ModelOption = None,
    paper: PaperOption = False,
    as_json: JsonOption = False,
) -> None:
    """Answer one question or request."""
    box = None if region is None else split_box(region, "--region")
    with working(model, paper) as (agent, progress):
        _reply(agent.conversation(image, modality, bands), question, as_json, progress, box)


def chat(
    images: ImagesArgument,
    start: Annotated[
        str | None, typer.Option("--start", metavar="LAT,LON", help="Where flights start.")
    ] = None,
    start_px: Annotated[
        str | None, typer.Option("--start-px", metavar="X,Y", help="The same, as a pixel.")
    ] = None,
    modality: ModalityOption = None,
    bands: BandsOption = None,
    model: ModelOption = None,
    paper: PaperOption = False,
    as_json: JsonOption = False,
) -> None:
    """Talk about images, one message a line."""
    flight = {
        "start": None if start is None else split_numbers(start, "--start", "LAT,LON"),
        "start_px": None if start_px is None else split_numbers(start_px, "--start-px", "X,Y"),
    }
    failed = False
    with working(model, paper) as (agent, progress):
        conversation = agent.conversation(images, modality, bands)
        conversation.flight = flight
        for message in _messages():
            try:
                _reply(conversation, message, as_json, progress)
            except InputError as error:
                failed = True
                note(f"Error: {error}")
                if as_json:
                    print(json.dumps({"image": conversation.scene.name, "error": str(error)}))
                    sys.stdout.flush()
    if failed and not sys.stdin.isatty():
        raise typer.Exit(2)


def _messages() -> Iterator[str]:
    """Lines of standard input, up to a farewell."""
    terminal = sys.stdin.isatty()
    if terminal:
        note("Ask in plain words, or type help. Ctrl-D ends the chat.")
    while True:
        print("> " * terminal, end="", file=sys.stderr, flush=True)
        line = sys.stdin.buffer.readline().decode("utf-8-sig", "replace")
        if not line or line.strip().lower() in _FAREWELLS:
            return
        if line.strip():
            yield line.strip()


def _reply(
    conversation: "Conversation",
    message: str,
    as_json: bool,
    progress: Progress,
    region: "Box | None" = None,
) -> None:
    def show(piece: str) -> None:
        progress("", 0, 0)
        print(piece, end="", flush=True)

    answer = conversation.ask(message, None if as_json else show, progress, region)
    if as_json:
        print_answer(answer, as_json)
    else:
        print(flush=True)
