"""Clocks, and the table that they fill."""

import os
import statistics
import subprocess
import sysconfig
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

OVERFLY = Path(sysconfig.get_path("scripts")) / "overfly"
HEADER = "| Work | Peer | Overfly | Peer | Ratio | Target | Note |\n|---|---|---|---|---|---|---|"


class Row(NamedTuple):
    """One comparison. `target` is the least that the peer's time over ours should be."""

    work: str
    peer: str
    ours_s: float
    peer_s: float | None
    target: float | None
    note: str = ""

    def __str__(self) -> str:
        cells = [
            self.work,
            self.peer,
            f"{self.ours_s:.3g} s",
            f"{self.peer_s:.3g} s" if self.peer_s else "",
            f"{self.peer_s / self.ours_s:.1f}x" if self.peer_s else "",
            f"{self.target:g}x" if self.target else "",
            self.note,
        ]
        return f"| {' | '.join(cells)} |"


def cache_bytecode() -> None:
    """Let warm-up runs cache bytecode, or each timed process compiles its libraries."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def seconds(work: Callable[[], object]) -> float:
    """The wall time of one call."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_s(work: Callable[[], object], repeats: int = 3) -> float:
    """The median wall time, after one call to warm up."""
    work()
    return statistics.median(seconds(work) for _ in range(repeats))


def output_of(argv: Sequence[str | Path]) -> str:
    """Run a command that must succeed."""
    done = subprocess.run(argv, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, argv))} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def command_s(argv: Sequence[str | Path], repeats: int = 3) -> float:
    """The median wall time of a whole process, after one run to warm the disk cache."""
    return median_s(lambda: output_of(argv), repeats)
