"""Slow work runs on a few threads, reports as it goes, and stops when its client leaves."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

from fastapi import Request
from starlette.requests import ClientDisconnect

from overfly.core.parallel import cores

Result = TypeVar("Result")


class Event(NamedTuple):
    """`progress`, a piece of `text`, or the `result`, which is the last."""

    kind: str
    value: Any


class Job:
    """What running work reports to. Each report raises once nobody is listening."""

    def __init__(self, deliver: Callable[[Event], object]) -> None:
        self._deliver = deliver
        self.abandoned = False

    def progress(self, what: str, done: int, total: int) -> None:
        """A `core.progress.Progress`."""
        self._report(Event("progress", {"what": what, "done": done, "total": total}))

    def on_text(self, piece: str) -> None:
        """More of the answer."""
        self._report(Event("text", piece))

    def _report(self, event: Event) -> None:
        if self.abandoned:
            raise ClientDisconnect
        self._deliver(event)


class Workers:
    """At least two, so that a long scan does not hold up everyone else."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(max(2, cores() // 4), "overfly-worker")
        self._unfinished: set[Future[Any]] = set()

    @property
    def jobs(self) -> int:
        """How many are waiting or running."""
        return len(self._unfinished)

    async def events(self, request: Request, work: Callable[[Job], Any]) -> AsyncIterator[Event]:
        """Queue work for a request whose body has been read. Its failure is raised."""
        reports: asyncio.Queue[Event | None] = asyncio.Queue()
        loop = asyncio.get_running_loop()
        job = Job(lambda event: loop.call_soon_threadsafe(reports.put_nowait, event))
        outcome = self._submit(work, job)
        outcome.add_done_callback(lambda _: reports.put_nowait(None))

        def abandon(_: object) -> None:
            job.abandoned = True
            outcome.cancel()

        leaving = asyncio.create_task(_departure(request))
        leaving.add_done_callback(abandon)
        try:
            while event := await reports.get():
                yield event
            if outcome.cancelled():
                raise ClientDisconnect
            yield Event("result", outcome.result())
        finally:
            leaving.cancel()

    async def result(self, request: Request, work: Callable[[Job], Result]) -> Result:
        """Queue work, and wait for it."""
        async for event in self.events(request, work):
            value = event.value
        return value

    def close(self) -> None:
        """Drop what waits, and wait for what runs."""
        self._pool.shutdown(cancel_futures=True)

    def _submit(self, work: Callable[[Job], Any], job: Job) -> asyncio.Future[Any]:
        future = self._pool.submit(work, job)
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return asyncio.wrap_future(future)


async def _departure(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
