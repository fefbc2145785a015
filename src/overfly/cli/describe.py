"""`overfly caption` and `overfly classify`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from overfly.cli.options import (
    BandsOption,
    ImagesArgument,
    JsonOption,
    ModalityOption,
    ModelOption,
    PaperOption,
    RegionOption,
    split_box,
)
from overfly.cli.output import note, print_answer, working
from overfly.core.errors import InputError
from overfly.core.modality import parse_modality
from overfly.core.progress import Progress

if TYPE_CHECKING:
    from overfly.core.answer import Answer


def caption(
    images: ImagesArgument,
    detail: Annotated[bool, typer.Option("--detail", help="Write a paragraph.")] = False,
    region: RegionOption = None,
    modality: ModalityOption = None,
    bands: BandsOption = None,
    model: ModelOption = None,
    paper: PaperOption = False,
    as_json: JsonOption = False,
) -> None:
    """Describe each image in a sentence."""
    options = _options(region, modality, bands)
    with working(model, paper) as (agent, progress):
        _each(
            images,
            lambda image: agent.caption(image, detail, progress=progress, **options),
            as_json,
            progress,
        )


def classify(
    images: ImagesArgument,
    labels: Annotated[
        str | None, typer.Option("--labels", metavar="A,B,C", help="Choose among your own labels.")
    ] = None,
    region: RegionOption = None,
    modality: ModalityOption = None,
    bands: BandsOption = None,
    model: ModelOption = None,
    paper: PaperOption = False,
    as_json: JsonOption = False,
) -> None:
    """Name the kind of scene in each image."""
    from overfly.tasks.classify import checked_labels

    options = _options(region, modality, bands)
    choices = None if labels is None else checked_labels(labels)
    with working(model, paper) as (agent, progress):
        _each(images, lambda image: agent.classify(image, choices, **options), as_json, progress)


def _options(region: str | None, modality: str | None, bands: str | None) -> dict[str, Any]:
    """Checked once, not for every image."""
    return {
        "region": None if region is None else split_box(region, "--region"),
        "modality": None if modality is None else parse_modality(modality),
        "bands": bands,
    }


def _each(
    images: list[str], answer: Callable[[Any], "Answer"], as_json: bool, progress: Progress
) -> None:
    """A bad file is reported and does not lose the others; the exit status says so."""
    from overfly.imagery.sources import list_images

    sources, failed = list_images(images), False
    for done, source in enumerate(sources):
        progress("Images", done, len(sources))
        try:
            reply = answer(source)
        except InputError as error:
            failed = True
            progress("", 0, 0)
            note(f"Error: {error}")
        else:
            progress("", 0, 0)
            print_answer(reply, as_json, named=len(sources) > 1)
    if failed:
        raise typer.Exit(2)
