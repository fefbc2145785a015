"""`overfly decide`."""

from typing import Annotated

import typer

from overfly.cli.options import (
    BandsOption,
    JsonOption,
    ModalityOption,
    ModelOption,
    PaperOption,
    split_numbers,
)
from overfly.cli.output import print_answer, working

_POSE = "X,Y,Z,ROLL,PITCH,YAW"
_UNITS = "metres east, north and up, then degrees; yaw is clockwise from north."


def decide(
    images: Annotated[
        list[str],
        typer.Argument(metavar="IMAGE...", help="The views in order, or a folder of them."),
    ],
    start: Annotated[str, typer.Option("--from", metavar="POSE", help=f"{_POSE}: {_UNITS}")],
    end: Annotated[str, typer.Option("--to", metavar="POSE", help="The pose to end in.")],
    modality: ModalityOption = None,
    bands: BandsOption = None,
    model: ModelOption = None,
    paper: PaperOption = False,
    as_json: JsonOption = False,
) -> None:
    """Say in steps how to fly from one pose to another."""
    poses = split_numbers(start, "--from", _POSE), split_numbers(end, "--to", _POSE)
    with working(model, paper) as (agent, progress):
        answer = agent.decide(images, *poses, modality=modality, bands=bands, progress=progress)
    print_answer(answer, as_json)
