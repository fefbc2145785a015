"""`overfly detect`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from overfly.cli.detect_output import print_findings, print_report
from overfly.cli.options import (
    BandsOption,
    ImagesArgument,
    JsonOption,
    ModalityOption,
    ModelOption,
    PaperOption,
    split_list,
    split_numbers,
)
from overfly.cli.output import show_progress
from overfly.core.errors import InputError
from overfly.core.progress import Progress

if TYPE_CHECKING:
    from overfly.tasks.archive.jobs import Job
    from overfly.tasks.archive.search import Report, Search

ClassesOption = Annotated[
    str | None, typer.Option("--classes", metavar="A,B", help="Search only for these.")
]
MinScoreOption = Annotated[
    float | None,
    typer.Option("--min-score", metavar="S", help="Replace every class's own threshold; 0 to 1."),
]
OutputOption = Annotated[
    Path | None,
    typer.Option(
        "-o", "--output", metavar="FILE", help="Write .geojson, .gpkg, .kml, .csv or .json (COCO)."
    ),
]
PreviewOption = Annotated[
    Path | None,
    typer.Option("--preview", metavar="FILE", help="Draw the boxes: a .png or .jpg, or a folder."),
]
BboxOption = Annotated[
    str | None,
    typer.Option("--bbox", metavar="X1,Y1,X2,Y2", help="Search only this box, in pixels."),
]
AreaOption = Annotated[
    Path | None, typer.Option("--area", metavar="FILE", help="Search only inside these polygons.")
]
ExcludeOption = Annotated[
    Path | None,
    typer.Option("--exclude", metavar="FILE", help="Leave out these polygons, such as land."),
]
ResumeOption = Annotated[
    bool,
    typer.Option("--resume", help="Skip the images that an earlier run with this -o finished."),
]
RayOption = Annotated[
    str | None,
    typer.Option(
        "--ray", metavar="ADDRESS", help="Run on a Ray cluster: HOST:PORT, auto or local."
    ),
]


def detect(
    images: ImagesArgument,
    classes: ClassesOption = None,
    min_score: MinScoreOption = None,
    output: OutputOption = None,
    preview: PreviewOption = None,
    bbox: BboxOption = None,
    area: AreaOption = None,
    exclude: ExcludeOption = None,
    modality: ModalityOption = None,
    bands: BandsOption = None,
    model: ModelOption = None,
    paper: PaperOption = False,
    as_json: JsonOption = False,
    resume: ResumeOption = False,
    ray: RayOption = None,
) -> None:
    """Find objects, and put them on the map."""
    from overfly.exports.vectors import check_format
    from overfly.inference.area import Area
    from overfly.tasks.archive.jobs import list_jobs, with_previews
    from overfly.tasks.archive.run import check_outputs
    from overfly.tasks.archive.search import Search

    if output:
        check_format(output)
    elif resume:
        raise InputError("--resume goes on with an output file. Give the same -o FILE as before.")
    bbox_px = None if bbox is None else split_numbers(bbox, "--bbox", "X1,Y1,X2,Y2")
    limits = Area.read(bbox_px, area, exclude)  # type: ignore[arg-type]
    search = Search(
        model=model, modality=modality, bands=bands, classes=split_list(classes),
        min_score=min_score, area=limits, paper=paper,
    ).checked()  # fmt: skip
    jobs = with_previews(list_jobs(images), preview) if preview else list_jobs(images)
    check_outputs(
        [output, *(job.preview for job in jobs)], [area, exclude, *(job.source for job in jobs)]
    )
    _run(jobs, search, output, as_json, resume, ray)


def _run(
    jobs: list["Job"],
    search: "Search",
    output: Path | None,
    as_json: bool,
    resume: bool,
    ray: str | None,
) -> None:
    from overfly.tasks.archive.journal import Journal
    from overfly.tasks.archive.run import conclude, run

    many = len(jobs) > 1
    journal = Journal(output, search) if output and (many or resume) else None
    reports, results = [], sys.stdout
    # Ray prints its warnings on standard output.
    with show_progress() as progress, redirect_stdout(sys.stderr):
        for report in run(jobs, _worker(search, ray, progress), journal, resume, progress):
            progress("", 0, 0)  # Clears the line of progress.
            print_report(report, as_json, many, results)
            reports.append(report)
    findings = conclude(jobs, reports, output)
    print_findings(findings, jobs, output, as_json)
    if findings.failed:
        raise typer.Exit(2)
    if journal and not resume:
        journal.path.unlink(missing_ok=True)


def _worker(
    search: "Search", ray: str | None, progress: Progress
) -> Callable[[list["Job"]], Iterator["Report"]]:
    from overfly.tasks.archive.search import Searcher

    if ray and search.paper:
        raise InputError("--paper does not run on Ray. Leave one of the two out.")
    if ray:
        from overfly.tasks.archive.cluster import report_on_ray

        return partial(report_on_ray, ray, search, progress=progress)
    answer = None
    if search.paper:
        from overfly.agent import Agent

        agent = Agent(search.model, paper=True)
        agent.operations.progress = progress
        answer = partial(agent.detect, classes=search.classes, progress=progress)
    return partial(Searcher(search, answer).report_all, progress=progress)
