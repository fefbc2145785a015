"""Where bound graphs are kept. An entry is whole or absent, whoever else is running."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from overfly.core.errors import SetupError

CACHE_VARIABLE = "OVERFLY_CACHE"
# Each is 100 MB or more, and every newly trained checkpoint adds one.
MAX_ENTRIES = 8

T = TypeVar("T")


def cache_folder() -> Path:
    """The cache, which may be deleted at any time."""
    shared = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get(CACHE_VARIABLE) or shared / "overfly") / "graphs"


def cached(key: str, build: Callable[[Path], None], load: Callable[[Path], T]) -> T:
    """Load an entry's folder. If it is absent or does not load, build it first."""
    entry = cache_folder() / key
    if entry.is_dir():
        with suppress(OSError):  # A cache that is read-only still serves.
            os.utime(entry)
        with suppress(Exception):  # ONNX Runtime's errors have no common base.
            return load(entry)
    from filelock import FileLock

    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(entry.parent / ".lock"):
            with suppress(Exception):  # Another process may have built it while we waited.
                return load(entry)
            _build(entry, build)
            return load(entry)
    except OSError as error:
        raise SetupError(
            f"Cannot write to the cache {entry.parent}: {error.strerror or error}. "
            f"Make room, or set {CACHE_VARIABLE} to another folder."
        ) from error


def _build(entry: Path, build: Callable[[Path], None]) -> None:
    # One name will do under the lock, and so a killed process leaves nothing behind for long.
    unfinished = entry.with_name(".unfinished")
    entries = sorted(entry.parent.glob("*coder-*"), key=lambda path: -path.stat().st_mtime)
    for stale in (unfinished, entry, *entries[MAX_ENTRIES - 1 :]):
        shutil.rmtree(stale, ignore_errors=True)
    unfinished.mkdir()
    build(unfinished)
    for path in unfinished.iterdir():
        with path.open("r+b") as file:
            os.fsync(file.fileno())
    unfinished.rename(entry)
