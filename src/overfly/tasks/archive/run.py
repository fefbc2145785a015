"""A whole run: search every image, keep a journal, and write the files."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from overfly.core.errors import InputError
from overfly.core.progress import Progress, silent
from overfly.exports import vectors
from overfly.exports.layer import Layer
from overfly.tasks.archive.jobs import Job
from overfly.tasks.archive.journal import Journal
from overfly.tasks.archive.search import Report
from overfly.tasks.archive.sightings import Sighting, survey

_notes = logging.getLogger(__name__)


@dataclass(frozen=True)
class Findings:
    """The end of a run: the layers in the order of their jobs, and the files that were written."""

    layers: list[Layer]
    sightings: list[Sighting]
    failed: list[Job]
    files: list[Path]


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | str | None]) -> None:
    """Refuse, before any work, an output that is an input or that cannot be written."""
    read = {path.resolve() for path in inputs if isinstance(path, Path)}
    for path in filter(None, outputs):
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        faults = {
            "it is one of the inputs": path.resolve() in read,
            "it is a folder": path.is_dir(),
            f"{folder} is not a writable folder": not (
                folder.is_dir() and os.access(folder, os.W_OK)
            ),
        }
        for fault in filter(faults.get, faults):
            raise InputError(f"Cannot write {path}: {fault}. Choose another place.")


def run(
    jobs: list[Job],
    work: Callable[[list[Job]], Iterator[Report]],
    journal: Journal | None = None,
    resume: bool = False,
    progress: Progress = silent,
) -> Iterator[Report]:
    """A report for each job: first those that a journal holds, then the rest as they are done."""
    kept = {report.job: report for report in (journal.begin(jobs, resume) if journal else [])}
    left = [job for job in jobs if job not in kept]
    if kept:
        _notes.info(f"Resuming: {len(kept):,} of {len(jobs):,} images are done already.")
    for done, report in enumerate(chain(kept.values(), work(left) if left else ()), 1):
        if journal and report.job not in kept:
            journal.add(report)
        yield report
        progress("Images", done, len(jobs))


def conclude(jobs: list[Job], reports: Iterable[Report], output: Path | None) -> Findings:
    """Rank and group what was found, and write it. Nothing is written if no image was searched."""
    by_job = {report.job: report for report in reports}
    layers = [layer for job in jobs if (layer := by_job[job].layer)]
    failed = [job for job in jobs if by_job[job].error]
    layers, sightings = survey(layers) if len(jobs) > 1 else (layers, [])
    if not (output and layers):
        return Findings(layers, sightings, failed, [])
    vectors.write(output, layers)
    suffix = ".geojson" if output.suffix.lower() == ".json" else output.suffix
    points = output.with_name(f"{output.stem}-sightings{suffix}")
    # An earlier run's sightings must not be left to pass for this one's.
    if not (sightings or points.exists()):
        return Findings(layers, sightings, failed, [output])
    vectors.write_points(points, [sighting.feature() for sighting in sightings])
    return Findings(layers, sightings, failed, [output, points])
