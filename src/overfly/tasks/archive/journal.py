"""A record of each finished image, from which an interrupted run goes on."""

import hashlib
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from overfly.core.checkpoint import Checkpoint
from overfly.core.errors import InputError
from overfly.exports.layer import Layer
from overfly.tasks.archive.jobs import Job
from overfly.tasks.archive.search import Report, Search

FORMAT_VERSION = 1


class Journal:
    """JSON Lines beside the output, only ever added to.

    An entry counts only for the same file, unchanged, under the same options and model.
    """

    def __init__(self, output: Path, search: Search) -> None:
        self.path = output.with_name(f".{output.name}.resume")
        model = sorted(Checkpoint.open(search.model).folder.iterdir())
        area = search.area and (
            search.area.bbox_px,
            [[shape.wkb for shape in part] for part in (search.area.include, search.area.exclude)],
        )
        self._settings = _digest(replace(search, area=None), area, [*map(_stamp, model)])
        self._keys: dict[Job, str] = {}

    def begin(self, jobs: list[Job], resume: bool) -> list[Report]:
        """Note the state of the jobs' files, and give the reports of those that are done."""
        self._keys = {job: _digest(self._settings, job.name, _stamp(job.source)) for job in jobs}
        waiting = {key: job for job, key in self._keys.items()}
        self._append("")
        done = []
        with self.path.open("rb") as file:
            for line in file if resume else ():
                # A crash may have torn the last line.
                with suppress(ValueError, LookupError, TypeError):
                    entry = json.loads(line)
                    job, layer = waiting[entry["key"]], entry["layer"] and Layer(**entry["layer"])
                    drawn = not (job.preview and layer) or job.preview.exists()
                    if entry["format_version"] == FORMAT_VERSION and drawn:
                        done.append(Report(job, entry["answer"], layer))
                        del waiting[entry["key"]]
        return done

    def add(self, report: Report) -> None:
        """Record a finished job. One that failed is left to be tried again."""
        if not report.error:
            entry = {"format_version": FORMAT_VERSION, "key": self._keys[report.job]}
            layer = report.layer and vars(report.layer)
            self._append(json.dumps(entry | {"answer": report.answer, "layer": layer}))

    def _append(self, line: str) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a", encoding="utf-8") as file:
                file.write(line + "\n")
        except OSError as error:
            raise InputError(
                f"Cannot write in {self.path.parent}: {error.strerror}. Choose another place."
            ) from error


def _stamp(source: Path | str) -> object:
    if isinstance(source, str):
        return source.split("?")[0]
    with suppress(OSError):
        status = source.stat()
        return str(source), status.st_size, status.st_mtime_ns
    return None


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()
