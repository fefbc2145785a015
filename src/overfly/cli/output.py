"""Results go to standard output; progress, notes and errors go to standard error."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from overfly.core.progress import Progress

if TYPE_CHECKING:
    from overfly.agent import Agent
    from overfly.core.answer import Answer

# Seconds before the first report and between reports, on a terminal and in a log.
_TERMINAL_PAUSE_S = 0.3
_LOG_PAUSE_S = 5.0


def note(text: str) -> None:
    """Tell the user something that is not a result."""
    print(text, file=sys.stderr, flush=True)


def print_answer(answer: "Answer", as_json: bool, named: bool = False) -> None:
    """Print one answer, after its image's name if `named`."""
    if as_json:
        print(json.dumps(answer.to_json()), flush=True)
    else:
        print(f"{answer.image}: {answer}" if named else answer, flush=True)


@contextmanager
def show_progress() -> Iterator[Progress]:
    """Report on work that takes long: one changing line on a terminal, a few lines in a log."""
    terminal = sys.stderr.isatty()
    pause_s = _TERMINAL_PAUSE_S if terminal else _LOG_PAUSE_S
    last_s = time.monotonic()
    shown = False

    def clear() -> None:
        nonlocal shown
        if shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        shown = False

    def report(what: str, done: int, total: int) -> None:
        nonlocal last_s, shown
        if done >= total:
            clear()
        elif time.monotonic() - last_s >= pause_s:
            clear()
            last_s, shown = time.monotonic(), terminal
            line = f"{what}: {done:,} of {total:,} ({done / total:.0%})"
            print(line, end="" if terminal else "\n", file=sys.stderr, flush=True)

    try:
        yield report
    finally:
        clear()


@contextmanager
def working(model: str | None, paper: bool) -> Iterator[tuple["Agent", Progress]]:
    """An agent, and the progress display that also hears of its one-time preparation."""
    from overfly.agent import Agent

    agent = Agent(model, paper)
    with show_progress() as progress:
        agent.operations.progress = progress
        yield agent, progress
