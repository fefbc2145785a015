"""`overfly plan`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from overfly.cli.options import (
    BandsOption,
    JsonOption,
    ModalityOption,
    ModelOption,
    PaperOption,
    split_numbers,
)
from overfly.cli.output import note, print_answer, working
from overfly.core.errors import InputError
from overfly.flight.limits import CRUISE_M, Limits

if TYPE_CHECKING:
    from overfly.core.answer import Answer


def _option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(*name.split(), metavar=metavar, help=text)


def plan(
    image: Annotated[
        str, typer.Argument(metavar="IMAGE", help="An image, or a folder of placed drone photos.")
    ],
    instruction: Annotated[
        str, typer.Argument(metavar="INSTRUCTION", help="Such as: fly to the westernmost ship.")
    ],
    start: Annotated[str | None, _option("--start", "LAT,LON", "Where to take off.")] = None,
    start_px: Annotated[str | None, _option("--start-px", "X,Y", "The same, in pixels.")] = None,
    landmarks: Annotated[
        list[str] | None,
        _option("--landmark --landmarks", "FILE|NAME=LAT,LON", "Named places. May be repeated."),
    ] = None,
    avoid: Annotated[
        list[Path] | None, _option("--avoid", "FILE", "Shapes to keep out of. May be repeated.")
    ] = None,
    dsm: Annotated[Path | None, _option("--dsm", "FILE", "A surface model to clear.")] = None,
    altitude: Annotated[
        float | None, _option("--altitude", "M", f"The cruise height.  [default: {CRUISE_M}]")
    ] = None,
    ceiling: Annotated[float, _option("--ceiling", "M", "The greatest height.")] = Limits.ceiling_m,
    hover: Annotated[
        float, _option("--hover", "M", "The height over the target.")
    ] = Limits.hover_m,
    range_m: Annotated[
        float, _option("--range", "M", "The greatest distance from the start.")
    ] = Limits.range_m,
    outputs: Annotated[
        list[Path] | None,
        _option(
            "-o --output", "FILE", "Write .plan, .waypoints, .geojson or .kml. May be repeated."
        ),
    ] = None,
    preview: Annotated[
        Path | None, _option("--preview", "FILE", "Draw the route and its heights: .png or .jpg.")
    ] = None,
    modality: ModalityOption = None,
    bands: BandsOption = None,
    model: ModelOption = None,
    paper: PaperOption = False,
    as_json: JsonOption = False,
) -> None:
    """Draft a checked flight to something in an image."""
    from overfly.dialect.flights import read_paper_prompt

    if start is None and start_px is None and not read_paper_prompt(instruction):
        raise InputError("Say where the flight starts: --start LAT,LON or --start-px X,Y.")
    _check_outputs(outputs or [], preview, [image, dsm, *(avoid or []), *(landmarks or [])])
    options = {
        "start": None if start is None else split_numbers(start, "--start", "LAT,LON"),
        "start_px": None if start_px is None else split_numbers(start_px, "--start-px", "X,Y"),
        "landmarks": landmarks or (), "avoid": avoid or (), "dsm": dsm, "altitude_m": altitude,
        "ceiling_m": ceiling, "hover_m": hover, "range_m": range_m,
    }  # fmt: skip
    with working(model, paper) as (agent, progress):
        answer = agent.plan(
            image, instruction, modality=modality, bands=bands, progress=progress, **options
        )
    print_answer(answer, as_json)
    _write(answer, outputs or [], preview)


def _check_outputs(outputs: list[Path], preview: Path | None, inputs: list[Any]) -> None:
    from overfly.exports import drawing
    from overfly.flight import missions
    from overfly.tasks.archive.run import check_outputs

    for path in outputs:
        missions.check_format(path)
    if preview:
        drawing.check_format(preview)
    check_outputs([*outputs, preview], [Path(entry) for entry in inputs if entry])


def _write(answer: "Answer", outputs: list[Path], preview: Path | None) -> None:
    if answer.plan and preview:
        answer.plan.write_preview(preview)
        note(f"Wrote {preview}.")
    for path in outputs:
        if answer.plan:
            answer.plan.write(path)
            note(f"Wrote {path}. It is a draft: check it in your ground station before you fly.")
        elif path.exists():
            note(f"Did not write {path}. What it holds is from an earlier run: do not fly it.")
