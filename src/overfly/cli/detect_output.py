"""What `overfly detect` prints."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from overfly.cli.output import note
from overfly.core.modality import MODALITY_NAMES
from overfly.core.words import counted, tally

if TYPE_CHECKING:
    from overfly.tasks.archive.jobs import Job
    from overfly.tasks.archive.run import Findings
    from overfly.tasks.archive.search import Report

_MOST_LINES = 20


def print_report(report: "Report", as_json: bool, many: bool, file: TextIO) -> None:
    """One line for one image of many; for an image on its own, its objects too."""
    if report.error:
        note(f"Error: {report.error}")
    elif as_json:
        print(json.dumps(report.to_json()), file=file, flush=True)
    else:
        modality = report.answer["modality"]
        kind = f" ({MODALITY_NAMES[modality]})" if modality else ""
        print(f"{report.job.name}{kind}: {report.answer['answer']}", file=file, flush=True)
        if report.layer and report.layer.rows and not many:
            print(_table(report.layer.rows, lambda row: [*_cells(row), _box(row)]), file=file)


def print_findings(
    findings: "Findings", jobs: list["Job"], output: Path | None, as_json: bool
) -> None:
    """The ranking and totals of many images, and notes on the files."""
    if len(jobs) > 1:
        # Standard output keeps to one line of JSON per image.
        (note if as_json else print)(_summary(findings))
    searched = {layer.image for layer in findings.layers}
    previews = [job.preview for job in jobs if job.preview and job.name in searched]
    for path in findings.files + previews * (len(previews) == 1):
        note(f"Wrote {path}")
    if len(previews) > 1:
        note(f"Wrote {len(previews):,} previews in {previews[0].parent}")
    if output and not findings.files and not findings.failed:
        note(f"Nothing was searched, so {output} was not written.")
    unplaced = sum("lonlat" not in row for layer in findings.layers for row in layer.rows)
    if output and unplaced and output.suffix.lower() != ".json":
        note(
            f"No place on the map is known for {counted(unplaced, 'detection')}: "
            f"{output} gives only their pixels. A georeferenced image gives coordinates."
        )
    if findings.failed and len(jobs) > 1:
        note(f"Error: {len(findings.failed):,} of {len(jobs):,} images failed, as said above.")


def _summary(findings: "Findings") -> str:
    from overfly.tasks.archive.sightings import rank

    ranked = rank(findings.layers)
    rows = [row for layer in ranked for row in layer.rows if not row.get("inland")]
    totals = tally(dict(Counter(row["label"] for row in rows).most_common())) or "nothing"
    lines = [f"\nIn {counted(len(findings.layers), 'image')} searched: {totals}."]
    if ranked:
        table = _table(ranked, lambda layer: [layer.image, *_cells(layer.rows[0])])
        lines += ["\nImages, by their best sighting:", table]
    if findings.sightings:
        points = [sighting.feature()[1] for sighting in findings.sightings]
        totals = tally(dict(Counter(row["label"] for row in points).most_common()))
        table = _table(points, lambda row: [*_cells(row), f"in {counted(row['photos'], 'photo')}"])
        lines += [f"\nGrouped by ground position: {totals}.", table]
    return "\n".join(lines)


def _cells(row: dict[str, Any]) -> list[str]:
    place = ""
    if "lonlat" in row:
        lon, lat = row["lonlat"]
        place = f"{abs(lat):.6f} {'NS'[lat < 0]}, {abs(lon):.6f} {'EW'[lon < 0]}"
    if "uncertainty_m" in row:
        place += f" within {row['uncertainty_m']:.0f} m"
    length_m = row.get("length_m")
    length = "" if length_m is None else f"{length_m:.{int(length_m < 20)}f} m long"
    return [row["label"] + " (inland)" * row.get("inland", 0), f"{row['score']:.2f}", place, length]


def _box(row: dict[str, Any]) -> str:
    return ",".join(f"{value:.0f}" for value in row["xyxy_px"]) + " px"


def _table(rows: Sequence[Any], cells: Callable[[Any], list[str]]) -> str:
    shown = [[f"{number:>3}", *cells(row)] for number, row in enumerate(rows[:_MOST_LINES], 1)]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    lines = [
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width)
        for row in shown
    ]
    if len(rows) > len(shown):
        lines.append(f"     and {len(rows) - len(shown):,} more; -o FILE holds them all")
    return "\n".join(map(str.rstrip, lines))
