"""Atomic output."""

import tempfile
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

from overfly.core.errors import InputError


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path of the same name, moved over `path` only if the block succeeds."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".overfly-") as folder:
            scratch = Path(folder) / path.name
            yield scratch
            scratch.replace(path)
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"Cannot write {path}: {reason}. Choose another place.") from error


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def format_suffix(path: Path, suffixes: Container[str], choices: str) -> str:
    """The extension that chooses an output's format. `choices` names them to a user."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot tell a format from the name {path.name}. End it in {choices}.")
    return path.suffix.lower()
