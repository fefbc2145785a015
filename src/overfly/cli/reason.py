"""`overfly relate` and `overfly decompose`."""

from typing import Annotated

import typer

from overfly.cli.options import (
    BOX,
    BandsOption,
    ImageArgument,
    JsonOption,
    ModalityOption,
    ModelOption,
    PaperOption,
    split_box,
)
from overfly.cli.output import print_answer, working


def relate(
    image: ImageArgument,
    subject: Annotated[str, typer.Option("--subject", metavar=BOX, help="One object, in pixels.")],
    other: Annotated[str, typer.Option("--object", metavar=BOX, help="The other.")],
    modality: ModalityOption = None,
    bands: BandsOption = None,
    model: ModelOption = None,
    paper: PaperOption = False,
    as_json: JsonOption = False,
) -> None:
    """Name two objects and how they are related."""
    pair = split_box(subject, "--subject"), split_box(other, "--object")
    with working(model, paper) as (agent, progress):
        answer = agent.relate(image, *pair, modality=modality, bands=bands, progress=progress)
    print_answer(answer, as_json)


def decompose(
    image: ImageArgument,
    region: Annotated[
        str, typer.Option("--region", metavar=BOX, help="In pixels, or in words: 'upper left'.")
    ],
    modality: ModalityOption = None,
    bands: BandsOption = None,
    model: ModelOption = None,
    paper: PaperOption = False,
    as_json: JsonOption = False,
) -> None:
    """Analyse a region: its objects and their relations."""
    with working(model, paper) as (agent, progress):
        answer = agent.decompose(image, region, modality=modality, bands=bands, progress=progress)
    print_answer(answer, as_json)
