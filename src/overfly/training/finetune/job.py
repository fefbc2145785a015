"""What the user asked for, and what each kind of learning works with."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from overfly.core.checkpoint import Checkpoint
from overfly.core.modality import Modality
from overfly.core.progress import Progress, silent
from overfly.training.loop import Run


@dataclass(frozen=True)
class Options:
    """The arguments of `overfly finetune`; docs/finetune.md describes them."""

    labels: Path
    output: Path
    model: str | Path | None = None
    modality: Modality | None = None
    minutes: float = 10
    image: Path | None = None
    area: Path | None = None
    field: str | None = None
    rename: dict[str, str] | None = None
    seed: int = 0
    steps: int | None = None


class Outcome(NamedTuple):
    """One held-out score before and after, out of 100. None where it could not be asked."""

    what: str
    before: float | None
    after: float | None
    remark: str = ""


class StoppedError(Exception):
    """The user asked for training to end early."""


@dataclass
class Job:
    """`start` is never written to. `checkpoint` is its copy, in a scratch folder."""

    options: Options
    start: Checkpoint
    checkpoint: Checkpoint
    progress: Progress = silent
    # When the work at hand should be over, by `time.monotonic`.
    deadline_s: float = 0
    stop: threading.Event = field(default_factory=threading.Event)

    def minutes_left(self, reserve_s: float) -> float:
        """The time to train for: all but `reserve_s`, and at least a third of the whole."""
        left_s = self.deadline_s - time.monotonic() - reserve_s
        return max(left_s / 60, self.options.minutes / 3)

    def budget(self, reserve_s: float, enough_steps: int | None = None) -> dict[str, Any]:
        """A stage's budget: the steps that the user asked for, or else the time that is left."""
        if self.options.steps:
            return {"steps": self.options.steps}
        return {"minutes": self.minutes_left(reserve_s), "steps": enough_steps}

    def run(self, name: str) -> Run:
        """A run that raises `StoppedError` between two steps, once `stop` is set."""
        from overfly.training.stages import new_accelerator

        def progress(what: str, done: int, total: int) -> None:
            self.progress(what, done, total)
            if self.stop.is_set() and what == name:
                raise StoppedError

        return Run(new_accelerator(), name, self.options.seed, progress=progress)


@contextmanager
def stop_on_interrupt(stop: threading.Event) -> Iterator[None]:
    """The first Ctrl-C, or a request to terminate, sets `stop`. A second Ctrl-C interrupts."""

    def handle(number: int, _: object) -> None:
        if stop.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.set()

    numbers = (signal.SIGINT, signal.SIGTERM)
    in_main = threading.current_thread() is threading.main_thread()
    earlier = {number: signal.signal(number, handle) for number in numbers if in_main}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
