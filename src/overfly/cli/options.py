"""Options that several commands share, and the reading of numbers typed in them."""

import math
from typing import Annotated

import typer

from overfly.core.errors import InputError

BOX = "X1,Y1,X2,Y2"

ImageArgument = Annotated[
    str, typer.Argument(metavar="IMAGE", help="An optical, SAR or infrared image.")
]
ImagesArgument = Annotated[
    list[str], typer.Argument(metavar="IMAGE...", help="Images, or folders of them.")
]
ModalityOption = Annotated[
    str | None,
    typer.Option("--modality", metavar="opt|sar|ir", help="The kind of image, if not recognised."),
]
BandsOption = Annotated[
    str | None,
    typer.Option("--bands", metavar="R,G,B", help="One band or three, counted from 1."),
]
ModelOption = Annotated[
    str | None,
    typer.Option("--model", metavar="DIR_OR_HUB_ID", help="A checkpoint, instead of the bundled."),
]
PaperOption = Annotated[
    bool,
    typer.Option("--paper", help="Let the language model write the whole answer, as in the paper."),
]
RegionOption = Annotated[
    str | None, typer.Option("--region", metavar=BOX, help="Look only at this box, in pixels.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one line of JSON per answer.")]


def split_list(text: str | None) -> list[str] | None:
    """The items of a comma-separated option."""
    return None if text is None else [item.strip() for item in text.split(",") if item.strip()]


def split_numbers(text: str, option: str, form: str) -> tuple[float, ...]:
    """The numbers of an option such as `--region`, as many as `form` (`X1,Y1,X2,Y2`) has."""
    try:
        numbers = tuple(float(part) for part in text.strip("[]() ").replace(",", " ").split())
    except ValueError:
        numbers = ()
    if len(numbers) != form.count(",") + 1 or not all(map(math.isfinite, numbers)):
        raise InputError(f"{option} takes the numbers {form}, not {text!r}.")
    return numbers


def split_box(text: str, option: str) -> tuple[float, float, float, float]:
    """The box that an option gives."""
    x1, y1, x2, y2 = split_numbers(text, option, BOX)
    return x1, y1, x2, y2
