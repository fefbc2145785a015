"""The same search on Ray Data: one model per worker, and large scenes shared out by window."""

import atexit
import logging
import os
import pickle
import re
import shutil
import socket
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from overfly.core.errors import InputError, SetupError
from overfly.core.parallel import THREADS_VARIABLE
from overfly.core.progress import Progress, silent
from overfly.inference.merge import Candidates
from overfly.tasks.archive.jobs import Job
from overfly.tasks.archive.search import Report, Search, Searcher

# A few seconds of work: enough to pay for opening the scene again.
WINDOWS_PER_PART = 16
# An image that kills every worker that opens it must not be tried for ever.
_RETRIES = 4
_MOST_BLOCKS = 10_000


class _Part(NamedTuple):
    """Some windows of a job, or by default all of it."""

    job: Job
    windows: slice | None = None


# A finished job, the number of windows of one that is too large, or what some of them hold.
_Outcome = Report | int | Candidates


class _Worker:
    def __init__(self, search: Search, variables: dict[str, str]) -> None:
        # Ray gives each worker one core.
        os.environ.update(variables | {THREADS_VARIABLE: "1"})
        self._search = search
        self._searcher: Searcher | None = None

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        part = pickle.loads(row["part"])
        try:
            outcome = self._work(part)
        except Exception as error:  # Whatever one file does, the others still count.
            outcome = Report.of_failure(part.job, error)
        return {"outcome": pickle.dumps((part.job, outcome))}

    def _work(self, part: _Part) -> _Outcome:
        # Loaded here, since Ray would restart for ever a worker that failed while being made.
        searcher = self._searcher = self._searcher or Searcher(self._search)
        with searcher.open(part.job) as scene:
            scan = searcher.scan(scene)
            if part.windows:
                return scan.look_through(scan.windows[part.windows])
            if len(scan.windows) > WINDOWS_PER_PART and not scene.declined:
                return len(scan.windows)
            return searcher.report_scene(part.job, scene)


def report_on_ray(
    address: str, search: Search, jobs: Sequence[Job], progress: Progress = silent
) -> Iterator[Report]:
    """Reports as they come. Every worker must see the images and the model at the same paths."""
    with _connected(address) as variables:
        work = partial(_map, search, variables)
        large: dict[Job, range] = {}
        for job, outcome in work([_Part(job) for job in jobs]):
            if isinstance(outcome, int):
                large[job] = range(0, outcome, WINDOWS_PER_PART)
            else:
                yield outcome
        if large:
            yield from _report_large(Searcher(search), work, large, progress)


def _report_large(
    searcher: Searcher,
    work: Callable[[list[_Part]], Iterator[tuple[Job, Any]]],
    starts: dict[Job, range],
    progress: Progress,
) -> Iterator[Report]:
    parts = [_Part(job, slice(n, n + WINDOWS_PER_PART)) for job in starts for n in starts[job]]
    seen = defaultdict(list)
    for done, (job, outcome) in enumerate(work(parts), 1):
        progress("Parts of large scenes", done, len(parts))
        seen[job].append(outcome)
        if len(seen[job]) == len(starts[job]):
            outcomes = seen.pop(job)
            failures = [outcome for outcome in outcomes if isinstance(outcome, Report)]
            yield failures[0] if failures else searcher.report(job, parts=outcomes)


def _map(
    search: Search, variables: dict[str, str], parts: list[_Part]
) -> Iterator[tuple[Job, Any]]:
    import ray.data

    workers = min(len(parts), max(int(ray.cluster_resources().get("CPU", 1)), 1))
    rows = [{"part": pickle.dumps(part)} for part in parts]
    # Ray has no other way to limit retries.
    warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
    outcomes = ray.data.from_items(rows, override_num_blocks=min(len(rows), _MOST_BLOCKS)).map(
        _Worker,
        fn_constructor_args=(search, variables),
        compute=ray.data.ActorPoolStrategy(min_size=1, max_size=workers, initial_size=workers),
        num_cpus=1,
        max_task_retries=_RETRIES,
    )
    for row in outcomes.iter_rows():
        yield pickle.loads(row["outcome"])


@contextmanager
def _connected(address: str) -> Iterator[dict[str, str]]:
    """Yields the environment variables that workers need."""
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    if address == "local":
        # Keeps a cluster of our own to this machine's loopback. Ray reads it on import.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    try:
        import ray.data
    except ImportError as error:
        raise SetupError(
            "--ray needs Ray. In Overfly's clone, run: pip install '.[ray]'"
        ) from error
    with _unreported(address) as variables:
        _join(address)
    ray.data.DataContext.get_current().enable_progress_bars = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    try:
        yield variables
    except ray.exceptions.RayError as error:
        raise SetupError(
            f"Ray's workers kept failing ({type(error).__name__}). Check that Overfly is "
            "installed on each and that they have memory to spare, then run again with --resume."
        ) from error
    finally:
        ray.shutdown()


def _join(address: str) -> None:
    import ray

    try:
        # Ray itself would go on trying a wrong address for minutes.
        if re.fullmatch(r"[^/]+:\d+", address):
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, OverflowError, ValueError, ray.exceptions.RayError) as error:
        reason = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise InputError(
            f"Cannot join a Ray cluster at {address} ({reason}). "
            "Check its address and token, or give --ray local."
        ) from error


@contextmanager
def _unreported(address: str) -> Iterator[dict[str, str]]:
    """Start Ray without its usage reports. Yields the variables that give workers the real home.

    Even with reports off, a new cluster asks cloud metadata services where it is, unless it
    finds a cluster config in its home folder.
    """
    if address != "local":
        yield {}
        return
    home = str(Path.home())
    folder = Path(tempfile.mkdtemp(prefix="overfly-ray-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(HOME=str(folder), RAY_USAGE_STATS_ENABLED="0")
    try:
        yield {"HOME": home}
    finally:
        os.environ["HOME"] = home
