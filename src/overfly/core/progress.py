"""How long work reports on itself."""

from collections.abc import Callable

# Called with (what, done, total). Raising from it cancels the work.
Progress = Callable[[str, int, int], None]


def silent(what: str, done: int, total: int) -> None:
    """Report nothing."""
